"""Chooses the conditions and seeds over which a system's rules are ranked."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from harness.interfaces.corruption import CLEAN
from harness.leaderboard.systems import SystemResults

if TYPE_CHECKING:
    from harness.registry.specs import Choice


@dataclass(frozen=True)
class Asked:
    """The user's choice of conditions."""

    suite: "Choice | None" = None
    noise: "Choice | None" = None
    plugins: Sequence[str | Path] = ()

    def __bool__(self) -> bool:
        return bool(self.suite or self.noise)

    @property
    def suites(self) -> str:
        """As `--suite` would spell them, if that says it all."""
        names = [self.suite] if isinstance(self.suite, str) else self.suite if isinstance(self.suite, list) else []
        return ",".join(names) if not self.noise and all(isinstance(name, str) for name in names) else ""

    def conditions(self, system: SystemResults) -> list[str]:
        from harness.registry.conditions import StreamKinds, applicable, choose_conditions
        from harness.registry.discovery import Registry

        # A label on the board stands for itself: that of a score table, or one with a path, is not in the grammar.
        labels = set(system.card.conditions)
        items = [self.noise] if isinstance(self.noise, str) else self.noise if isinstance(self.noise, list) else []
        typed = [part for i in items if isinstance(i, str) for part in ([i] if i in labels else i.split(","))]
        if typed and not self.suite and labels.issuperset(typed):
            return list(dict.fromkeys([CLEAN] * (CLEAN in labels) + typed))
        streams = StreamKinds.from_record(system.newest.get("signals"))
        chosen = choose_conditions(Registry(self.plugins), self.noise, self.suite, streams.domain if streams else "")
        return [condition.label for condition in (applicable(chosen, streams) if streams else chosen)]

    def suites_of(self, system: SystemResults, conditions: Sequence[str]) -> list[str]:
        """The suites that together are exactly these conditions, if there are such."""
        from harness.interfaces.presets import Suite
        from harness.registry.discovery import Registry

        suites = {
            name: set(Asked(name, None, self.plugins).conditions(system))
            for name in Registry(self.plugins).names(Suite)
        }
        within = {name: own for name, own in suites.items() if len(own) > 1 and own <= set(conditions)}
        largest = [name for name, own in within.items() if not any(own < other for other in within.values())]
        return largest if set(conditions) == set().union(*within.values()) else []


def contenders(system: SystemResults) -> list[str]:
    """The current rules, oldest first. Streams and oracles only count if there is nothing else."""
    current = [rule for rule in system.entries if rule not in system.older_rules]
    fusions = [
        r
        for r in current
        if not system.entries[r]["single_stream"] and system.entries[r]["knowledge"] in ("blind", "fitted")
    ]
    return fusions or current


def usual_conditions(system: SystemResults) -> list[str]:
    """The most that a rule has been run on, so that a shorter run narrows no one's ranking.

    Nor does one longer run unseat a board: more conditions count once half of the earlier rules have them.
    """
    current = [condition for condition in system.card.conditions if condition not in system.older_conditions]
    done = [frozenset(c for c in current if (rule, c) in system.card.repeats) for rule in contenders(system)]

    def is_established(conditions: frozenset[str]) -> bool:
        earlier = done[: done.index(conditions)]
        return (
            sum(own >= conditions for own in done) >= sum(len(own) > 1 and not own >= conditions for own in earlier) / 2
        )

    best = max(filter(is_established, done), key=lambda own: (len(own), done.count(own)), default=frozenset())
    return [condition for condition in current if condition in best] or current


def shared_seeds(system: SystemResults, conditions: Sequence[str]) -> list[int]:
    """Those that the rules share. If they share none, those of the most rules."""
    own = [system.card.seeds(rule, conditions) for rule in contenders(system)]
    counts = Counter(seed for seeds in own for seed in sorted(seeds))
    if not counts:
        return sorted({seed for found in system.card.repeats.values() for seed in found})
    commonest = counts.most_common(1)[0][0]
    return sorted(set.intersection(*(seeds for seeds in own if commonest in seeds)))
