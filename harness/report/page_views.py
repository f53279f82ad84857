"""The rankings among which a page's reader chooses: one for each system, suite and metric."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.errors import UserError
from harness.interfaces.metric import Metric
from harness.leaderboard.ranking import Ranking
from harness.leaderboard.scope import Asked

EVERYTHING = "all"
"""What the page calls the conditions that `show` ranks on by default, or that the report was asked for."""
MOST_SINGLE_CONDITIONS = 6
"""A board without suites, and with at most this many conditions, offers each condition as a choice."""


@dataclass(frozen=True)
class View:
    system: int
    suite: str
    ranking: Ranking
    options: Sequence[str]
    """The arguments of `show` and `compare` that choose its conditions and metric."""

    @property
    def metric(self) -> Metric:
        return self.ranking.card.metric

    @property
    def decimals(self) -> int:
        return self.ranking.card.test_set.wording.captions(self.metric)["decimals"]

    @property
    def command(self) -> str:
        """The command that prints its ranking. It names no local folder."""
        ranking = self.ranking
        rules = ["--fusion", ",".join(ranking.asked.typed_rules)] if ranking.asked.fusion else []
        return shlex.join(
            ["bench", "show", ranking.commands.board, "--system", ranking.system.name, *rules, *self.options]
        )


def views_of(rankings: Sequence[Ranking]) -> list[View]:
    """All views that have figures. The first is the first of the rankings, as it was asked for."""
    asked, test_set = rankings[0].asked, rankings[0].card.test_set
    metrics = {metric.spec: metric for metric in (asked.chosen_metric, *asked.metrics_for(test_set))}
    views = []
    for number, ranking in enumerate(rankings):
        for suite, suite_asked in _suites(ranking):
            for metric in metrics.values():
                narrowed = replace(ranking, asked=suite_asked.narrowed(metric=metric))
                if (suite == EVERYTHING and metric is asked.chosen_metric) or _has_figures(narrowed):
                    views.append(View(number, suite, narrowed, _options(narrowed)))
    return views


def _suites(ranking: Ranking) -> Iterator[tuple[str, Asked]]:
    asked, conditions = ranking.asked, ranking.conditions
    yield EVERYTHING, asked
    suites = {name: asked.narrowed(suite=name, noise=None) for name in asked.suites_in(ranking.system)}
    if not suites and len(conditions) <= MOST_SINGLE_CONDITIONS:
        suites = {name: asked.narrowed(suite=None, noise=[name]) for name in conditions if name != EVERYTHING}
    for name, narrowed in suites.items():
        if set(narrowed.conditions(ranking.system)) < set(conditions):
            yield name, narrowed


def _has_figures(ranking: Ranking) -> bool:
    try:
        return bool(ranking.ranked)
    except UserError:  # a metric that is undefined here, or that fails
        return False


def _options(ranking: Ranking) -> list[str]:
    asked, options = ranking.asked, []
    if asked.suites:
        options += ["--suite", asked.suites]
    elif asked.chooses_conditions:
        labels: Sequence[object] = ranking.conditions
        if isinstance(asked.noise, list) and asked.noise and set(map(str, asked.noise)) <= set(ranking.conditions):
            labels = asked.noise
        for label in labels:
            options += ["--noise", str(label)]
    options += ["--metric", ranking.card.metric.spec]
    return options + [argument for file in asked.plugins for argument in ("--plugin", Path(file).name)]
