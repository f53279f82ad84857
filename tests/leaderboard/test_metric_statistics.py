"""Simulates every metric's intervals and paired tests. STREAMFUSE_DRAWS raises the number of draws."""

import os

import numpy as np
import pyarrow as pa
import pytest

import harness
from harness.leaderboard.row_measures import RowMeasures
from harness.leaderboard.schema import TOKEN
from harness.leaderboard.scorecard import figures_of
from harness.leaderboard.tokens import TestSet
from harness.tasks import Classes
from harness.tasks.batch import Decisions
from harness.tasks.calibration import Temperature

DRAWS = int(os.environ.get("STREAMFUSE_DRAWS", 150))
METRICS = "accuracy balanced-accuracy macro-f1 log-loss brier ece aurc auc eer".split()
DESIGNS = {
    # (speakers, tokens of each, the classes' shares, the true class's lead in deviations)
    "8 speakers": (8, 100, [0.25] * 4, 2.0),
    "30 speakers, few errors": (30, 25, [0.5, 0.5], 3.0),
    "items, 5% of one class": (800, 1, [0.95, 0.05], 2.0),
    "10 speakers, 10% of one class": (10, 40, [0.9, 0.1], 1.5),
    "12 speakers, uneven": (12, 60, [0.7, 0.2, 0.07, 0.03], 1.5),
}


def simulate(rng, speakers, each, shares, lead, rules=1):
    """Equally good rules on one test set. Each rule suits some speakers better, and they share half of their noise."""
    labels, speaker = rng.choice(len(shares), speakers * each, p=shares), np.arange(speakers * each) // each
    names = pa.array(speaker.astype(str))
    tokens = pa.StructArray.from_arrays([names, pa.array(labels, pa.int32()), names, names], fields=list(TOKEN))
    test_set, common = (
        TestSet(list(map(str, range(len(shares)))), tokens, Classes(), True),
        rng.normal(size=(len(labels), len(shares))),
    )
    for _ in range(rules):
        skill = lead * rng.gamma(25, 1 / 25, speakers)[speaker, None]
        noise = (common + rng.normal(size=common.shape)) / np.sqrt(2)
        scores = lead * (skill * np.eye(len(shares))[labels] + noise) + np.log(shares)
        decisions = Decisions(scores.argmax(axis=1), scores)
        beliefs = Classes().beliefs(Temperature(1.0), decisions, labels)
        yield RowMeasures(test_set, decisions.answers, test_set.errors(decisions.answers), beliefs.copy)


@pytest.mark.parametrize("design", DESIGNS)
def test_intervals_cover_and_equal_rules_are_rarely_called_different(design):
    rng, (_, _, shares, lead) = np.random.default_rng(0), DESIGNS[design]
    metrics = [m for m in map(harness.get_plugin, METRICS) if not m.objection(len(shares))]
    (population,) = simulate(rng, 300_000, 1, shares, lead)
    truths = [population.by(metric).measurement.value for metric in metrics]
    covered, differences = np.zeros(len(metrics)), []
    for _ in range(DRAWS):
        a, b = simulate(rng, *DESIGNS[design], rules=2)
        figures = [figures_of(a, metric) for metric in metrics]
        covered += [low <= truth <= high for truth, (_, low, high) in zip(truths, figures, strict=True)]
        differences.append([a.by(metric).losses - b.by(metric).losses for metric in metrics])
    for number, metric in enumerate(metrics):
        tests = a.test_set.clusters_for(metric).test(np.array([own[number] for own in differences]))
        alarms = np.mean([found.p_value <= 0.05 for found in tests])
        print(design, metric.name, round(covered[number] / DRAWS, 3), round(alarms, 3))
        noise = 2 * np.sqrt(0.06 / DRAWS)
        assert covered[number] / DRAWS >= 0.92 - noise, metric.name
        assert alarms <= 0.06 + noise, metric.name
