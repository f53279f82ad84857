"""Sorts a board's rows into systems, and tells the current ones from those of older revisions."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from harness.leaderboard.names import names_rule, rule_names, tagged, variant_of, version_names
from harness.leaderboard.scorecard import Row, Scorecard


@dataclass(frozen=True)
class SystemResults:
    name: str
    card: Scorecard
    """All revisions of the rules and the conditions. The older ones have tagged names."""
    entries: Mapping[str, Row]
    """Each rule's newest row."""
    provenance: Mapping[str, Mapping[str, Any]]
    """By run, newest first."""
    older_rules: Mapping[str, str]
    """Each with the reason why it no longer counts."""
    older_conditions: Sequence[str]
    failed: Mapping[str, str]
    """The rules whose latest run failed, each with the cause."""
    superseded: str = ""
    """Why the system as a whole no longer counts."""

    @property
    def newest(self) -> Mapping[str, Any]:
        return next(iter(self.provenance.values()))

    def is_called(self, typed: str) -> bool:
        row = next(iter(self.entries.values()))
        return typed in (self.name, tagged(row["system"], row["system_id"]))

    def find_all(self, typed: str) -> list[str]:
        """The entry that a user means, or else all the current ones of that plugin, such as the members of a sweep."""
        current = (name for name in self.entries if name not in self.older_rules)
        return [found] if (found := self.find(typed)) else [name for name in current if name.startswith(f"{typed}:")]

    def find(self, typed: str) -> str | None:
        """The entry that a user means. A tuned sweep, or a rule called `NAME@OWNER`, also answers to its plain name."""
        found = [name for name, row in self.entries.items() if names_rule(typed, name, row)]
        tuned = [
            name
            for name in self.entries
            if name.startswith(f"{typed}:") and "," in name and name not in self.older_rules
        ]
        namesakes = [
            name
            for name, row in self.entries.items()
            if name == row["fusion"] and re.sub(r"^([^:]*)@[^:]*", r"\1", name) == typed
        ]
        return next(iter(found or (tuned if len(tuned) == 1 else namesakes)), None)


def sort_into_systems(rows: Sequence[Row], provenance: Mapping[str, Mapping[str, Any]]) -> list[SystemResults]:
    """`rows` and the runs of `provenance` are newest first."""
    found: dict[str, SystemResults] = {}
    for (label, identity), name in version_names((row["system"], row["system_id"]) for row in rows).items():
        own = [row for row in rows if (row["system"], row["system_id"]) == (label, identity)]
        runs = {run: provenance[run] for run in dict.fromkeys(row["run"] for row in own)}
        reason = "" if name == label else _changes(next(iter(runs.values())), found[label].newest)
        found[name] = _system(name, own, runs, reason)
    return list(found.values())


def _changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> str:
    """Empty for tables of scores, which are different systems, even under one name."""
    if old.get("command", [""])[0] == "fuse":
        return ""
    before, after = old.get("revisions", {}), new.get("revisions", {})
    changed = [
        f"{part} from {before[part]} to {after[part]}"
        for part in before
        if after.get(part, before[part]) != before[part]
    ]
    return f"the revision has changed: {', '.join(changed)}" if changed else "its code or settings have changed"


def _system(name: str, rows: Sequence[Row], runs: Mapping[str, Mapping[str, Any]], superseded: str) -> SystemResults:
    rules, older = rule_names(rows)
    conditions = version_names((row["condition"], row["condition_id"]) for row in rows)
    age = {run: position for position, run in enumerate(runs)}
    failed = {
        rule: cause
        for run in reversed(list(runs))
        for rule, cause in runs[run].get("failed", {}).items()
        if all(age[row["run"]] > age[run] for row in rows if row["fusion"] == rule)
    }
    repeats: dict[tuple[str, str], dict[int, Row]] = {}
    entries: dict[str, Row] = {}
    reasons = {}
    # The oldest run comes first, so conditions keep the order in which they were asked for.
    for row in sorted(rows, key=lambda row: -age[row["run"]]):
        rule = rules[key := (row["fusion"], row["fusion_id"])]
        if row["fusion"] in failed:
            reasons[rule := tagged(*key)] = f"its latest run failed: {failed[row['fusion']]}"
        elif rule in older:
            now = next(r["revision"] for r in rows if (r["fusion"], variant_of(r)) == (row["fusion"], variant_of(row)))
            same = "what it is fitted on has changed"
            reasons[rule] = (
                same if now == row["revision"] else f"its revision has changed from {row['revision']} to {now}"
            )
        entries[rule] = row
        repeats.setdefault((rule, conditions[row["condition"], row["condition_id"]]), {})[row["seed"]] = row
    older_conditions = [found for (label, _), found in conditions.items() if found != label]
    card = Scorecard(rows[0]["test_set"], repeats)
    return SystemResults(name, card, entries, runs, reasons, older_conditions, failed, superseded)
