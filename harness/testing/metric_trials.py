"""Made-up answers for metrics."""

from collections.abc import Iterator
from dataclasses import fields, replace

import numpy as np

from harness.arrays import Array, read_only
from harness.errors import UserError
from harness.interfaces.metric import GradedAnswers, Metric
from harness.leaderboard.measurements import loss_of, measure
from harness.search.posteriors import log_posterior
from harness.tasks import Classes
from harness.tasks.batch import Decisions
from harness.tasks.calibration import Temperature
from harness.testing.trials import Case, Trial, finite

TOKENS, UNITS = 120, 6


class MetricTrial(Trial):
    def __init__(self, plugin: Metric) -> None:
        super().__init__(plugin)
        self.classes = next((count for count in (4, 2, 3, 10) if plugin.objection(count) is None), 0)
        if not self.classes:
            raise UserError(f"The metric {plugin.spec} can't be checked: it {plugin.objection(4)}.")

    def _answers(self, seed: int, lead: float, spread: float, units: int = UNITS) -> GradedAnswers:
        rng, labels = np.random.default_rng(seed), np.arange(TOKENS) % self.classes
        scores = log_posterior(lead * np.eye(self.classes)[labels] + spread * rng.normal(size=(TOKENS, self.classes)))
        decisions = Decisions(scores.argmax(axis=1), scores)
        beliefs = Classes().beliefs(Temperature(1.0), decisions, labels)
        arrays = labels, decisions.answers, Classes().errors_of(labels, decisions.answers), np.ones(TOKENS, int)
        true, predicted, errors, lengths = map(read_only, arrays)
        wanted = {name: read_only(beliefs[name], float) for name in self.plugin.needs}
        of_token = read_only(rng.permutation(TOKENS) % units)
        return GradedAnswers(true, predicted, errors, lengths, self.classes, of_token, units, **wanted)

    def inputs(self, case: Case) -> list[GradedAnswers]:
        if case == "extreme":  # surely right, surely wrong, and with no idea
            return [self._answers(0, 2000, 1), self._answers(0, -2000, 1), self._answers(0, 0, 0)]
        return [self._answers(seed, 1, 1, TOKENS if case == "one-frame" else UNITS) for seed in range(2)]

    def apply(self, plugin: Metric, sample: GradedAnswers) -> Array:
        measurement = measure(plugin, sample, sample.sums()[:, 0] / TOKENS)
        value = measurement.value
        result = finite(np.array([value]))
        if plugin.higher_is_better and plugin.unit != "%":
            raise ValueError("higher can be better only for a metric in per cent")
        if loss_of(plugin, value) < -1e-9 or (plugin.unit == "%" and not -1e-9 <= value <= 100 + 1e-9):
            raise ValueError(f"its value is {value:g}. It must be at least 0, and in per cent at most 100")
        if plugin.diagram:
            finite(np.array(plugin.points(measurement.curve)))
        return result

    def arrays(self, sample: GradedAnswers) -> list[Array]:
        return list(_arrays_by_name(sample).values())

    def regrouped(self, plugin: Metric) -> Iterator[tuple[Array, Array]]:
        """The value must not depend on the tokens' order, or on how they fall into units."""
        sample = self.inputs("ordinary")[0]
        backwards = {name: values[::-1] for name, values in _arrays_by_name(sample).items()}
        for other in (replace(sample, **backwards), replace(sample, units=sample.units % 2, unit_count=2)):  # type: ignore[arg-type]
            yield self.apply(plugin, sample), self.apply(plugin, other)


def _arrays_by_name(answers: GradedAnswers) -> dict[str, Array]:
    values = {field.name: getattr(answers, field.name) for field in fields(answers)}
    return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
