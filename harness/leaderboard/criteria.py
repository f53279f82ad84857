"""The criteria by which Stewart et al. 2014 and Rajavel and Sathidevi 2010 judge a rule against the single streams."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from harness.arrays import Array
from harness.interfaces.corruption import CLEAN
from harness.leaderboard.scorecard import Scorecard
from harness.leaderboard.statistics import ALPHA


@dataclass
class PaperCriteria:
    card: Scorecard
    conditions: Sequence[str]
    baselines: Sequence[str]
    """The single streams, and `majority` where there is one. A rule has to beat the best of them."""

    def of(self, rule: str) -> dict[str, Any]:
        """The columns `attenuating`, `beats_both` and `keeps_up` of a ranking, as far as they apply."""
        if not self.baselines or rule in self.baselines:
            return {}
        excess = np.array([self.card.losses(rule, condition) for condition in self.conditions]) - self._best_baseline
        columns: dict[str, Any] = {"attenuating": int((excess.sum(axis=1) > 1e-6).sum())}
        if not self._heavy.all():
            (sign,) = self._signs(excess[~self._heavy].sum(axis=0, keepdims=True))
            columns["beats_both"] = {-1: "yes", 0: "tie", 1: "no"}[sign]
        if self._heavy.any():
            columns["keeps_up"] = "no" if (self._signs(excess[self._heavy]) > 0).any() else "yes"
        return columns

    def _signs(self, differences: Array) -> Array:
        significant = self.card.clusters.adjusted_p_values(differences) <= ALPHA
        return np.where(significant, np.sign(differences.sum(axis=1)), 0)

    @cached_property
    def _heavy(self) -> Array:
        """`(conditions,)` whether some stream's error is at least halfway from its clean error to chance."""
        chance = 100 * (1 - 1 / len(set(self.card.test_set.references)))
        heavy = np.zeros(len(self.conditions), bool)
        streams = [rule for rule in self.baselines if self.card.rows[rule, self.conditions[0]]["single_stream"]]
        for stream in streams:
            clean = self.card.wer(stream, CLEAN) if (stream, CLEAN) in self.card.repeats else 0
            heavy |= [c != CLEAN and self.card.wer(stream, c) >= (clean + chance) / 2 for c in self.conditions]
        return heavy

    @cached_property
    def _best_baseline(self) -> Array:
        """`(conditions, clusters)` losses of the baseline that is best under each condition."""
        losses = self.card.losses
        return np.array([min((losses(rule, c) for rule in self.baselines), key=np.sum) for c in self.conditions])
