"""What one rule yields under one condition, gathered batch by batch."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from harness.arrays import Array
from harness.evaluation.fitted import FittedFusion
from harness.interfaces.rule_calls import in_fitted_order
from harness.tasks.batch import Batch, Decisions


@dataclass
class Outcome:
    items: list[Array] = field(default_factory=list)
    """For each batch, the places of its tokens among the source's items."""
    answers: list[Array] = field(default_factory=list)
    seconds: float = 0.0
    """The rule's own time."""
    scoring_seconds: float = 0.0
    diagnostics: Counter[str] = field(default_factory=Counter)
    measured: defaultdict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    fitted: dict[int | None, dict[str, Any]] = field(default_factory=dict)
    """What each fold's fit chose. An oracle has one fit for all folds."""
    fit_seconds: dict[int | None, float] = field(default_factory=dict)
    beliefs: dict[str, list[Array]] = field(default_factory=dict)
    """For each batch, the calibrated confidences and the other probabilities that metrics need, by name."""

    @classmethod
    def of(cls, fusion: FittedFusion, batch: Batch, decisions: Decisions, seconds: float) -> Self:
        outcome = cls([batch.items], [decisions.answers], seconds, batch.scoring_seconds)
        rule = fusion.fitted_rule.rule
        counts = rule.diagnose(in_fitted_order(rule, batch.evidence))
        outcome.diagnostics.update({str(name): float(count) for name, count in counts.items()})
        outcome.measured.update({name: list(values) for name, values in batch.measured.items()})
        return outcome

    def add(self, other: Outcome) -> None:
        self.items += other.items
        self.answers += other.answers
        self.fitted |= other.fitted
        self.fit_seconds |= other.fit_seconds
        for name, batches in other.beliefs.items():
            self.beliefs.setdefault(name, []).extend(batches)
        self.seconds += other.seconds
        self.scoring_seconds += other.scoring_seconds
        self.diagnostics.update(other.diagnostics)
        for name, values in other.measured.items():
            self.measured[name] += values

    def merge_batches(self, order: Array) -> None:
        """Merge the batches into one, sorted as in `order`. Its `items` then hold places in `order`."""
        place_of_item = np.empty(order.max() + 1, np.int64)
        place_of_item[order] = np.arange(len(order))
        places = place_of_item[np.concatenate(self.items)]
        rising = places.argsort()
        self.items, self.answers = [places[rising].astype(np.int32)], [np.concatenate(self.answers)[rising]]
        self.beliefs = {name: [np.concatenate(batches)[rising]] for name, batches in self.beliefs.items()}
