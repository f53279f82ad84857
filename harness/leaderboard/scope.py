"""Chooses what a ranking covers: its rules, conditions, seeds and metric."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.errors import UserError, suggest
from harness.interfaces.corruption import CLEAN
from harness.interfaces.metric import Metric
from harness.leaderboard.schema import RANKED, condition_columns
from harness.leaderboard.scorecard import ERROR_RATE
from harness.leaderboard.systems import SystemResults
from harness.leaderboard.tokens import TestSet
from harness.tasks.priors import far_from_even

if TYPE_CHECKING:
    from harness.registry.discovery import Registry
    from harness.registry.specs import Choice


@dataclass(frozen=True)
class Asked:
    """The user's choices. Plugins are loaded only if one of them needs that."""

    suite: Choice | None = None
    noise: Choice | None = None
    plugins: Sequence[str | Path] = ()
    metric: Choice | None = None
    fusion: str | Sequence[str] | None = None

    @cached_property
    def registry(self) -> Registry:
        from harness.registry.discovery import Registry

        return Registry(self.plugins)

    def narrowed(self, **changes: Any) -> Asked:
        """A copy with other choices. It shares the registry, so that plugins are not loaded again."""
        other = replace(self, **changes)
        vars(other)["registry"] = self.registry
        return other

    @property
    def chooses_conditions(self) -> bool:
        return bool(self.suite or self.noise)

    @property
    def suites(self) -> str:
        """The chosen suites as `--suite` would spell them, or "" if that alone can't give the conditions."""
        names = _as_list(self.suite)
        return ",".join(names) if not self.noise and all(isinstance(name, str) for name in names) else ""

    @cached_property
    def chosen_metric(self) -> Metric:
        if self.metric is None or isinstance(self.metric, Metric):
            return self.metric or ERROR_RATE
        from harness.registry.specs import choose_metric

        return choose_metric(self.registry, self.metric)

    def metrics_for(self, test_set: TestSet) -> list[Metric]:
        """Every metric that needs no parameter, and suits these tokens."""
        from harness.registry.specs import usual_plugins

        return [m for m in usual_plugins(self.registry, Metric) if not m.objection(len(test_set.class_counts))]

    def metric_beside(self, test_set: TestSet) -> Metric | None:
        """A second metric to show where the classes are far from even, as the error rate alone would mislead."""
        if self.chosen_metric.spec != ERROR_RATE.spec or not far_from_even(test_set.class_counts):
            return None
        return next((m for m in self.metrics_for(test_set) if m.suits_uneven_classes and not m.needs), None)

    @cached_property
    def typed_rules(self) -> list[str]:
        """The names in `fusion`. The list is empty if the user chose no rules."""
        if not self.fusion:
            return []
        from harness.registry.specs import split_list

        texts = [self.fusion] if isinstance(self.fusion, str) else self.fusion
        return [name for text in texts for name in split_list(str(text))]

    def named_entries(self, system: SystemResults) -> list[str]:
        """The entries that `fusion` names, in its order."""
        matches = (system.entries if typed == "all" else system.find_all(typed) for typed in self.typed_rules)
        return list(dict.fromkeys(rule for rules in matches for rule in rules))

    def entries(self, system: SystemResults) -> list[str]:
        """The named entries with the baselines, which every rule is judged against; or all, if none is named."""
        named = self.named_entries(system)
        return [rule for rule, row in system.entries.items() if not self.fusion or rule in named or row["baseline"]]

    def systems(self, systems: Sequence[SystemResults]) -> list[SystemResults]:
        """The systems that have any of the named rules. Refuses a rule that none has."""
        for typed in self.typed_rules:
            if typed != "all" and not any(system.find_all(typed) for system in systems):
                known = {rule for system in systems for rule in system.entries}
                raise UserError(f"The board has no rule '{typed}'. {suggest(typed, known)}")
        return [system for system in systems if not self.fusion or self.named_entries(system)]

    def conditions(self, system: SystemResults) -> list[str]:
        # A label on the board stands for itself: that of a score table, or one with a path, is not in the grammar.
        labels = system.card.conditions
        typed = []
        for item in _as_list(self.noise):
            if isinstance(item, str):
                typed += [item] if item in labels else item.split(",")
        clean = [CLEAN] if CLEAN in labels else []
        if typed and not self.suite and set(labels).issuperset(typed):
            return list(dict.fromkeys([*clean, *typed]))
        # The bare name of a corruption means the board's levels of it, unless the board has all of its usual ones.
        current = [label for label in labels if label not in system.older_conditions]
        of_kind = [[label for label in current if condition_columns(label)["condition_kind"] == kind] for kind in typed]
        if not typed or self.suite or not all(of_kind):
            return self._spelled_out(system)
        if "signals" in system.newest:
            usual = self._spelled_out(system)
            if set(usual) <= set(labels):
                return usual
        return list(dict.fromkeys([*clean, *(label for levels in of_kind for label in levels)]))

    def _spelled_out(self, system: SystemResults) -> list[str]:
        from harness.registry.conditions import StreamKinds, applicable, choose_conditions

        streams = StreamKinds.from_record(system.newest.get("signals"))
        conditions = choose_conditions(self.registry, self.noise, self.suite, streams.domain if streams else "")
        return [condition.label for condition in (applicable(conditions, streams) if streams else conditions)]

    def suites_in(self, system: SystemResults, held_out: bool = False) -> list[str]:
        """The suites whose conditions the system has, without those that are part of another."""
        from harness.interfaces.presets import Suite

        names = [suite.name for suite in self.registry.of_kind(Suite) if suite.held_out or not held_out]
        suites = {name: set(self.narrowed(suite=name, noise=None).conditions(system)) for name in names}
        available = set(system.card.conditions)
        within = {name: labels for name, labels in suites.items() if len(labels) > 1 and labels <= available}
        return [name for name, labels in within.items() if not any(labels < other for other in within.values())]


def _as_list(choice: Choice | None) -> list[Any]:
    """The items of a choice that is text or a list. Any other choice has none."""
    if isinstance(choice, str):
        return [choice]
    return choice if isinstance(choice, list) else []


def contenders(system: SystemResults, among: Sequence[str] | None = None) -> list[str]:
    """The current rules, oldest first. Baselines and oracles only count if there is nothing else."""
    current = [rule for rule in among or system.entries if rule not in system.older_rules]
    entries = system.entries
    return [r for r in current if not entries[r]["baseline"] and entries[r]["knowledge"] in RANKED] or current


def usual_conditions(system: SystemResults) -> list[str]:
    """The conditions that a system is ranked on by default.

    They are the most that any rule has been run on, so that a shorter run narrows no one's ranking. Nor does one
    longer run unseat a board: more conditions count once half of the earlier rules have them.
    """
    current = [condition for condition in system.card.conditions if condition not in system.older_conditions]
    done = [frozenset(c for c in current if (rule, c) in system.card.repeats) for rule in contenders(system)]

    def is_established(conditions: frozenset[str]) -> bool:
        earlier = done[: done.index(conditions)]
        having = [covered for covered in done if covered >= conditions]
        lacking = [covered for covered in earlier if len(covered) > 1 and not covered >= conditions]
        return len(having) >= len(lacking) / 2

    established = filter(is_established, done)
    best = max(established, key=lambda covered: (len(covered), done.count(covered)), default=frozenset())
    return [condition for condition in current if condition in best] or current


def shared_seeds(system: SystemResults, conditions: Sequence[str], among: Sequence[str] | None = None) -> list[int]:
    """The seeds that the rules share. If they share none, those of the most rules."""
    seeds_of_rules = [system.card.seeds(rule, conditions) for rule in contenders(system, among)]
    counts = Counter(seed for seeds in seeds_of_rules for seed in sorted(seeds))
    if not counts:
        return sorted({seed for by_seed in system.card.repeats.values() for seed in by_seed})
    commonest = counts.most_common(1)[0][0]
    return sorted(set.intersection(*(seeds for seeds in seeds_of_rules if commonest in seeds)))
