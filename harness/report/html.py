"""A board as one web page that needs nothing else."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from harness.leaderboard.board import Board
from harness.leaderboard.ranking import Ranking
from harness.leaderboard.statistics import ALPHA
from harness.report.curves import sweeps_of
from harness.report.mistakes import confusions, disagreements

MAX_RULES = 40
"""Only the best rules, with the streams and the best oracle, get curves and matrices."""
RULES_SHOWN = 3


def render_report(board: Board, rankings: Sequence[Ranking]) -> str:
    options = {"autoescape": True, "trim_blocks": True, "lstrip_blocks": True}
    environment = Environment(loader=PackageLoader(__package__), undefined=StrictUndefined, **options)  # type: ignore[arg-type]
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    rankings = sorted(rankings, key=lambda ranking: -len(ranking.fusions))
    return environment.get_template("report.html").render(
        board=board,
        test_set=rankings[0].card.test_set,
        sections=list(map(_section, rankings)),
        systems=_systems(rankings),
        alpha=ALPHA,
    )


def _section(ranking: Ranking) -> dict[str, Any]:
    card, conditions, fusions = ranking.card, ranking.conditions, ranking.fusions[:MAX_RULES]
    detailed = [rule for rule in ranking.ranked if rule in (*fusions, *ranking.streams)]
    drawn, positions = [*fusions, *ranking.oracles[:1], *ranking.streams], list(map(ranking.ranked.index, detailed))
    sweeps, others = sweeps_of(card, drawn, conditions) if drawn else ([], [])
    figures = {
        rule: {c: np.round([card.wer(rule, c), *card.interval(rule, [c])], 2).tolist() for c in conditions}
        for rule in drawn
    }
    leaders = (
        (ranking.fusions + ranking.streams)[:2] if ranking.ranked[:1] == ranking.fusions[:1] else ranking.ranked[:2]
    )
    return {
        "ranking": ranking,
        "suites": ranking.asked.suites_of(ranking.system, conditions),
        "leaders": leaders,
        "lead": card.test([card.errors(leaders[1], conditions) - card.errors(leaders[0], conditions)])[0]
        if leaders[1:]
        else None,
        "drawn": drawn,
        "shown": [*fusions[:RULES_SHOWN], *ranking.streams[:2]],
        "others": others,
        "detailed": detailed,
        "p_values": ranking.p_values[np.ix_(positions, positions)].tolist(),
        "better_stream": {
            c: min((card.wer(stream, c) for stream in ranking.streams), default=np.inf) for c in conditions
        },
        "disagreements": disagreements(card, detailed, conditions),
        "data": {
            "charts": [{"title": s.heading, "parameter": s.parameter, "ticks": list(s.ticks.items())} for s in sweeps],
            "figures": figures,
            "streams": ranking.streams,
            **confusions(card, detailed, conditions),
        },
    }


def _systems(rankings: Sequence[Ranking]) -> list[dict[str, Any]]:
    """Each system's best rule on the conditions that all have, against the best of them."""
    able = [ranking for ranking in rankings if ranking.ranked]
    shared = [c for ranking in able[:1] for c in ranking.conditions if all(c in other.conditions for other in able)]
    if len(able) < 2 or not shared:
        return []
    best = [
        (r, rule, r.card.wer(rule, shared))
        for r in able
        for rule in [min(r.ranked, key=lambda rule: r.card.wer(rule, shared))]
    ]
    best.sort(key=lambda entry: entry[2])
    errors = [ranking.card.errors(rule, shared) for ranking, rule, _ in best]
    gaps = [None, *able[0].card.test(own - errors[0] for own in errors[1:])]
    return [
        {
            "ranking": r,
            "rule": rule,
            "wer": wer,
            "interval": r.card.interval(rule, shared),
            "gap": gap,
            "conditions": len(shared),
        }
        for (r, rule, wer), gap in zip(best, gaps, strict=True)
    ]
