"""A board as one web page that needs nothing else. Every figure is computed here; the page's script only shows them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from harness.leaderboard.board import Board
from harness.leaderboard.ranking import Ranking
from harness.leaderboard.statistics import ALPHA
from harness.report.curves import has_logarithmic_axis, sweeps_of
from harness.report.glossary import describe_conditions
from harness.report.mistakes import confusions
from harness.report.page_views import View, views_of
from harness.report.pairs import pair_data

MAX_RULES = 60
"""Of each system, only this many of the best entries get curves, matrices and pairs."""
RULES_SHOWN = 4


def render_report(board: Board, rankings: Sequence[Ranking]) -> str:
    options = {"autoescape": True, "trim_blocks": True, "lstrip_blocks": True}
    environment = Environment(loader=PackageLoader(__package__), undefined=StrictUndefined, **options)  # type: ignore[arg-type]
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    rankings = sorted(rankings, key=lambda ranking: -len(ranking.fusions))
    views, test_set = views_of(rankings), rankings[0].card.test_set
    entries = [[*ranking.fusions[:MAX_RULES], *ranking.oracles[:3], *ranking.baselines] for ranking in rankings]
    data = {
        "board": board.name + (", synthetic data" if board.founding_row["synthetic"] else ""),
        "alpha": ALPHA,
        "confusion": test_set.wording.confusion,
        "metrics": {
            view.metric.spec: {"axis": test_set.wording.axis(view.metric), **test_set.wording.captions(view.metric)}
            | {"logarithmic": has_logarithmic_axis(view.metric)}
            for view in views
        },
        "systems": [_system(entries[n], [view for view in views if view.system == n]) for n in range(len(rankings))],
        "views": [_view(view, entries[view.system]) for view in views],
        **pair_data(views, entries),
    }
    return environment.get_template("report.html").render(
        board=board,
        test_set=test_set,
        rankings=rankings,
        views=views,
        leads=list(map(_lead, views)),
        across=[_best_of_each_system(view, views) for view in views],
        glossary=describe_conditions(rankings[0], _conditions_of(views)),
        data=data,
    )


def _conditions_of(views: Sequence[View]) -> list[str]:
    return list(dict.fromkeys(condition for view in views for condition in view.ranking.conditions))


def _system(entries: Sequence[str], views: Sequence[View]) -> dict[str, Any]:
    """What the page's script needs of one system. `figures` go by metric, rule and place among the conditions."""
    ranking, conditions = views[0].ranking, _conditions_of(views)
    figures: dict[str, dict[str, dict[int, list[float]]]] = {}
    for view in views:
        card, rules = view.ranking.card, [rule for rule in entries if rule in view.ranking.complete]
        by_rule = figures.setdefault(view.metric.spec, {})
        for place in map(conditions.index, view.ranking.conditions):
            if new := [rule for rule in rules if place not in by_rule.setdefault(rule, {})]:
                values = [card.value(rule, conditions[place]) for rule in new]
                rounded = np.column_stack([values, card.intervals(new, [conditions[place]])]).round(view.decimals + 2)
                for rule, figure in zip(new, rounded.tolist(), strict=True):
                    by_rule[rule][place] = figure
    suites = {view.suite: view.ranking.conditions for view in views}
    return {
        "name": ranking.system.name,
        "entries": entries,
        "baselines": ranking.baselines,
        "shown": [*ranking.fusions[:RULES_SHOWN], *ranking.baselines[:2]],
        "conditions": conditions,
        "figures": figures,
        "seed": ranking.seeds[0],
        **confusions(ranking.system.card.on(ranking.seeds[:1]), entries, conditions, suites),
    }


def _view(view: View, entries: Sequence[str]) -> dict[str, Any]:
    ranking = view.ranking
    ranked = [rule for rule in ranking.ranked if rule in entries]
    drawn = [rule for rule in (*ranking.ranked, *ranking.unranked) if rule in entries]
    places = list(map(ranking.ranked.index, ranked))
    sweeps = sweeps_of(ranking.card, drawn, ranking.conditions)[0] if drawn else []
    return {
        "system": view.system,
        "suite": view.suite,
        "metric": view.metric.spec,
        "conditions": ranking.conditions,
        "complete": drawn,
        "ranked": ranked,
        "p": [ranking.p_values[place, places[:n]].round(4).tolist() for n, place in enumerate(places)],
        "charts": [{"title": s.heading, "parameter": s.parameter, "ticks": list(s.ticks.items())} for s in sweeps],
    }


def _lead(view: View) -> dict[str, Any] | None:
    """The best entry, and its gap to the next. If a fusion rule leads, the next is one too."""
    ranking = view.ranking
    if not ranking.ranked:
        return None
    leaders = [*ranking.fusions, *ranking.baselines][:2] if ranking.ranked[0] in ranking.fusions else ranking.ranked[:2]
    losses = [ranking.card.losses(rule, ranking.conditions) for rule in leaders]
    tied = [rule for rule in ranking.ranked if ranking.figures[rule]["rank"] == 1]
    return {
        "rules": leaders,
        "gap": ranking.card.test([losses[0] - losses[1]], [ranking.conditions])[0] if leaders[1:] else None,
        "tied": tied,
    }


def _best_of_each_system(view: View, views: Sequence[View]) -> list[dict[str, Any]]:
    """Each system's best entry on the conditions that all have, against the best of them."""
    comparable = [v.ranking for v in views if (v.suite, v.metric.spec) == (view.suite, view.metric.spec)]
    able = [ranking for ranking in comparable if ranking.ranked]
    shared = [c for ranking in able[:1] for c in ranking.conditions if all(c in other.conditions for other in able)]
    if len(able) < 2 or not shared:
        return []
    best = [(ranking, min(ranking.ranked, key=lambda rule: ranking.card.loss(rule, shared))) for ranking in able]
    best.sort(key=lambda entry: entry[0].card.loss(entry[1], shared))
    losses = [ranking.card.losses(rule, shared) for ranking, rule in best]
    differences = [other - losses[0] for other in losses[1:]]
    gaps = [None, *able[0].card.test(differences, [shared] * len(differences))]
    return [
        {
            "system": ranking.system.name,
            "rule": rule,
            "met": ranking.system.entries[rule]["met"],
            "value": ranking.card.value(rule, shared),
            "interval": ranking.card.interval(rule, shared),
            "gap": gap,
            "conditions": len(shared),
        }
        for (ranking, rule), gap in zip(best, gaps, strict=True)
    ]
