"""The contract for metrics, which turn a rule's answers and probabilities into one number."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from harness.arrays import Array
from harness.interfaces.plugin import Plugin

OF_CLASSES_ONLY = frozenset({"label_probability", "squared_probabilities", "margin", "probabilities"})


@dataclass(frozen=True)
class GradedAnswers:
    """One rule's answers under one condition, beside the labels. Each array has an entry for each token.

    A field that defaults to None is there if the metric names it in `needs`.
    """

    labels: Array
    predictions: Array
    """Both are the numbers of classes. For sentences, use `errors`."""
    errors: Array
    """0 or 1 for a class, and the word errors for a sentence."""
    lengths: Array
    """How much each token counts in an error rate: 1 for a class, and its words for a sentence."""
    classes: int
    """The number of classes, or 0 for sentences."""
    units: Array
    """The independent unit, such as a speaker, that each token belongs to. `sums` adds up within them."""
    unit_count: int
    confidence: Array | None = None
    """The calibrated chance that the answer has no error."""
    label_probability: Array | None = None
    """The calibrated probability of the true class."""
    squared_probabilities: Array | None = None
    """The sum of the squares of all classes' probabilities."""
    margin: Array | None = None
    """For two classes: the rule's own score of the second, minus that of the first."""
    probabilities: Array | None = None
    """`(tokens, classes)`. They are large, so a run keeps them only for the metric of its `--metric`."""

    def sums(self, values: ArrayLike | None = None, bins: Array | None = None, size: int = 1) -> Array:
        """`(units, size)` sums of the tokens' values, or their counts, in each unit and in each of `size` bins."""
        cells = self.units if bins is None else self.units * size + bins
        weights = None if values is None else np.asarray(values)
        return np.bincount(cells, weights, self.unit_count * size).reshape(self.unit_count, size)


class Diagram(NamedTuple):
    """A figure that goes with a metric. `bench plot --diagram NAME` draws it."""

    name: str
    x_label: str
    y_label: str
    axes: Literal["plain", "diagonal", "probit"] = "plain"
    """Both axes are in per cent. `diagonal` adds the line y = x, and `probit` spaces them as a DET curve does."""


class Metric(Plugin):
    """A measure of a rule's answers, in two steps: `tally` adds up within units, and `value` reads the totals.

    The harness leaves each unit out in turn, which gives every metric its intervals and paired tests.

    class MeanConfidenceWhenWrong(Metric):
        name = "overconfidence"
        needs = frozenset({"confidence"})

        def tally(self, answers):
            return answers.sums(100 * answers.confidence * (answers.errors > 0))
    """

    kind = "metric"

    needs: ClassVar[frozenset[str]] = frozenset()
    """The optional fields of `GradedAnswers` that it reads. With none, it can be read from any stored result."""
    higher_is_better: ClassVar[bool] = False
    unit: ClassVar[str] = "%"
    """Values in per cent lie between 0 and 100. Others only have to be at least 0, and lower must be better."""
    scale: ClassVar[float] = 100
    """For a unit other than per cent: about what one plainly wrong token costs. Intervals allow for unseen ones."""
    weighs_classes: ClassVar[bool] = False
    """Whether a rare class counts as much as a common one, so that its few tokens limit the precision."""
    suits_uneven_classes: ClassVar[bool] = False
    """Whether it is shown beside the error rate, unasked, where the classes are far from even."""
    roughness: ClassVar[float] = 1
    """Widens intervals and tests, for a value that moves in steps. Leaving one unit out shows too little of that."""
    diagram: ClassVar[Diagram | None] = None

    @abstractmethod
    def tally(self, answers: GradedAnswers) -> Array:
        """`(units, ...)` sums from `answers.sums`, so that any units' tallies can be added."""

    def value(self, totals: Array, tokens: Array) -> Array:
        """`(sets,)` values from `(sets, ...)` added tallies of `(sets,)` tokens. By default, the mean per token."""
        return totals[:, 0] / tokens

    def objection(self, classes: int) -> str | None:
        """Why it can't measure this many classes, as the end of a sentence about it. Sentences have 0 classes."""
        return "is for classes, and these are sentences" if not classes and self.needs & OF_CLASSES_ONLY else None

    def bias(self, tallies: Array) -> float:
        """By how much chance alone may worsen the value. The better end of its interval reaches that much farther."""
        return 0.0

    def curve(self, total: Array) -> Array:
        """For a `diagram`: a few numbers from all units' added tallies. Conditions and seeds average them."""
        return np.empty(0)

    def points(self, curve: Array) -> tuple[Array, Array]:
        """The x and y of a `diagram`, from a mean of `curve`."""
        raise NotImplementedError

    @property
    def title(self) -> str:
        """What tables and axes call it."""
        return self.spec


class ErrorRate(Metric):
    """The share of wrong answers, or for sentences the word or character errors over the references' length."""

    name = "error"
    revision = 1

    def tally(self, answers: GradedAnswers) -> Array:
        return np.hstack([answers.sums(answers.errors), answers.sums(answers.lengths)])

    def value(self, totals: Array, tokens: Array) -> Array:
        return 100 * totals[:, 0] / totals[:, 1]
