"""Measures development decisions by the run's metric, so that sweeps, fits and oracles optimise what is reported."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from harness.arrays import Array
from harness.evaluation.confidence import calibrated
from harness.interfaces.metric import ErrorRate, GradedAnswers, Metric
from harness.leaderboard.measurements import loss_of, measure
from harness.tasks import Task
from harness.tasks.batch import Decisions, Vocabulary
from harness.tasks.classes import LARGEST_SCORE

KEPT_VALUES = 200_000
"""A metric of probabilities judges each candidate of a fit on about this many scores."""


def value_of(metric: Metric, task: Task, decisions: Decisions, truths: Array, vocabulary: Vocabulary) -> float:
    """The metric of these decisions. Any probabilities are calibrated on the same tokens, with one or two numbers."""
    beliefs = task.beliefs(calibrated(task, decisions, truths, vocabulary), decisions, truths) if metric.needs else {}
    errors, lengths = task.errors_of(truths, decisions.answers), task.lengths_of(truths)
    classes = max(len(vocabulary.words), int(truths.max()) + 1) if task.fixed_classes else 0
    wanted = {name: beliefs[name] for name in metric.needs}
    one_unit = np.zeros(len(truths), np.int64)
    graded = GradedAnswers(truths, decisions.answers, errors, lengths, classes, one_unit, 1, **wanted)
    return measure(metric, graded, np.ones(1)).value


def loss_by(metric: Metric, task: Task, decisions: Decisions, truths: Array, vocabulary: Vocabulary) -> float:
    """`value_of`, turned so that less is better. An undefined value is the worst."""
    return float(np.nan_to_num(loss_of(metric, value_of(metric, task, decisions, truths, vocabulary)), nan=np.inf))


@dataclass(frozen=True)
class MetricJudge:
    """The `Judge` behind `Examples.losses`."""

    metric: Metric
    task: Task
    vocabulary: Vocabulary
    stride: int
    """A metric of probabilities keeps one token in this many."""

    @classmethod
    def of(cls, metric: Metric, task: Task, vocabulary: Vocabulary, tokens: int) -> Self | None:
        """A judge, or None where errors are counted, as they always are for sentences, which lack probabilities."""
        if isinstance(metric, ErrorRate) or not task.fixed_classes:
            return None
        return cls(metric, task, vocabulary, tokens * len(vocabulary.words) // KEPT_VALUES + 1)

    def kept(self, scores: Array, labels: Array) -> tuple[Array, Array]:
        if not self.metric.needs:
            return scores.argmax(axis=1), labels
        sampled = np.random.default_rng(len(labels)).random(len(labels)) * self.stride < 1
        return np.clip(scores[sampled], -LARGEST_SCORE, LARGEST_SCORE), labels[sampled]

    def loss(self, kept: Array, labels: Array) -> float:
        decisions = Decisions(kept.argmax(axis=1), kept) if self.metric.needs else Decisions(kept, kept[:, None])
        return loss_by(self.metric, self.task, decisions, labels, self.vocabulary)
