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
    """The rules that no longer count, each with the reason."""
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
        if entry := self.find(typed):
            return [entry]
        return self._current_members(typed)

    def _current_members(self, plugin: str) -> list[str]:
        """The current entries that are this plugin with some parameters."""
        return [name for name in self.entries if name.startswith(f"{plugin}:") and name not in self.older_rules]

    def find(self, typed: str) -> str | None:
        """The entry that a user means. A tuned sweep, or a rule called `NAME@OWNER`, also answers to its plain name."""
        matches = [name for name, row in self.entries.items() if names_rule(typed, name, row)]
        tuned = [name for name in self._current_members(typed) if "," in name]
        namesakes = [
            name
            for name, row in self.entries.items()
            if name == row["fusion"] and re.sub(r"^([^:]*)@[^:]*", r"\1", name) == typed
        ]
        if matches:
            return matches[0]
        if len(tuned) == 1:
            return tuned[0]
        return namesakes[0] if namesakes else None


def sort_into_systems(rows: Sequence[Row], provenance: Mapping[str, Mapping[str, Any]]) -> list[SystemResults]:
    """The results of each version of each system. `rows` and the runs of `provenance` come newest first."""
    systems: dict[str, SystemResults] = {}
    for (label, identity), name in version_names((row["system"], row["system_id"]) for row in rows).items():
        system_rows = [row for row in rows if (row["system"], row["system_id"]) == (label, identity)]
        runs = {run: provenance[run] for run in dict.fromkeys(row["run"] for row in system_rows)}
        reason = "" if name == label else _changes(next(iter(runs.values())), systems[label].newest)
        systems[name] = _system(name, system_rows, runs, reason)
    return list(systems.values())


def _changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> str:
    """Why a system was superseded. Empty for tables of scores, which are different systems even under one name."""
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
        version = row["fusion"], row["fusion_id"]
        rule = rules[version]
        if row["fusion"] in failed:
            rule = tagged(*version)
            reasons[rule] = f"its latest run failed: {failed[row['fusion']]}"
        elif rule in older:
            now = next(r["revision"] for r in rows if (r["fusion"], variant_of(r)) == (row["fusion"], variant_of(row)))
            if now == row["revision"]:
                reasons[rule] = "what it is fitted on has changed"
            else:
                reasons[rule] = f"its revision has changed from {row['revision']} to {now}"
        entries[rule] = row
        repeats.setdefault((rule, conditions[row["condition"], row["condition_id"]]), {})[row["seed"]] = row
    older_conditions = [shown_as for (label, _), shown_as in conditions.items() if shown_as != label]
    card = Scorecard(rows[0]["test_set"], repeats)
    return SystemResults(name, card, entries, runs, reasons, older_conditions, failed, superseded)
