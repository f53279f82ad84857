"""Groups conditions into sweeps of one level, for plots, pages and tables."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from harness.interfaces.corruption import CLEAN
from harness.interfaces.metric import Metric
from harness.leaderboard.scorecard import Scorecard

_LEVEL = re.compile(r"([\w-]+)=(-?\d+(?:\.\d+)?)(?=$|[:+ ])")
_GAP = "\N{HORIZONTAL ELLIPSIS}"


@dataclass(frozen=True)
class Sweep:
    title: str
    """The conditions' label, with a gap for their level."""
    parameter: str
    levels: dict[str, str]
    """Each condition's level, ordered toward more errors."""
    baseline: str | None
    """The condition without the swept corruption, if there is one."""

    @property
    def ticks(self) -> dict[str, str]:
        return ({self.baseline: "none"} if self.baseline else {}) | self.levels

    @property
    def heading(self) -> str:
        return readable(self.title.replace(f":{self.parameter}={_GAP}", ""))


def readable(condition: str) -> str:
    """`white:snr=0+jitter` as `white (snr 0) + jitter`."""

    def in_brackets(match: re.Match[str]) -> str:
        return f" ({', '.join(map(_readable_parameter, match[1].split(':')))})"

    return re.sub(r":([^+]*)", in_brackets, condition).replace("+", " + ")


def _readable_parameter(parameter: str) -> str:
    name, _, value = parameter.partition("=")
    if name != "hits" or not re.fullmatch(r"random|\d+(\.\d+)?", value):
        return parameter.replace("=", " ")
    if value == "random":
        return "random streams"
    if float(value) < 1:
        return f"{100 * float(value):g}% of streams"
    return "1 stream" if float(value) == 1 else f"{value} streams"


def has_logarithmic_axis(metric: Metric) -> bool:
    return metric.unit == "%" and not metric.higher_is_better


def sweeps_of(card: Scorecard, rules: Sequence[str], conditions: Sequence[str]) -> tuple[list[Sweep], list[str]]:
    """The sweeps, of which the largest claim their conditions first; and the corrupted conditions that are in none."""
    candidates: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for condition in conditions:
        for match in _LEVEL.finditer(condition):
            if match[1] == "hits" and float(match[2]) < 1:  # a share of the streams is not on the scale of a count
                continue
            title = condition[: match.start(2)] + _GAP + condition[match.end(2) :]
            candidates[title, match[1]][condition] = match[2]
    left, sweeps = [condition for condition in conditions if condition != CLEAN], []
    for (title, parameter), members in sorted(candidates.items(), key=lambda item: -len(item[1])):
        order = sorted((c for c in members if c in left), key=lambda c: float(members[c]))
        if len(order) < 2:
            continue
        if sum(card.wer(rule, order[0]) - card.wer(rule, order[-1]) for rule in rules) > 0:
            order.reverse()
        baseline = "+".join(step for step in title.split("+") if _GAP not in step) or CLEAN
        levels = {condition: members[condition] for condition in order}
        sweeps.append(Sweep(title, parameter, levels, baseline if baseline in conditions else None))
        left = [condition for condition in left if condition not in order]
    return sorted(sweeps, key=lambda sweep: min(map(conditions.index, sweep.levels))), left
