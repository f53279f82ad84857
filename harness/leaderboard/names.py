"""Short names for systems, rules and conditions, which a board may hold in several versions."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

TAG_LENGTH = 6


def tagged(label: str, identity: str) -> str:
    return f"{label}@{identity[:TAG_LENGTH]}"


def version_names(versions: Iterable[tuple[str, str]]) -> dict[tuple[str, str], str]:
    """Names each (label, id), given newest first. A label's newest version keeps it, and the others get a tag."""
    newest: dict[str, str] = {}
    names = {}
    for label, identity in versions:
        newest.setdefault(label, identity)
        names[label, identity] = label if identity == newest[label] else tagged(label, identity)
    return names


def variant_of(row: Mapping[str, Any]) -> str:
    """The conditions and the metric that a rule was fitted for, where those are not the defaults."""
    return " ".join(filter(None, [row["fit_noise"], row["tuned_for"]]))


def rule_names(rows: Sequence[Mapping[str, Any]]) -> tuple[dict[tuple[str, str], str], set[str]]:
    """The name of each (fusion, fusion_id), and the names of the older revisions. `rows` come newest first.

    A rule fitted on other than the usual conditions, or for another metric, is an entry of its own. It gets a tag if
    the rows hold another variant of that rule.
    """
    current: dict[tuple[str, str], str] = {}
    for row in rows:
        current.setdefault((row["fusion"], variant_of(row)), row["fusion_id"])
    variants, names = Counter(fusion for fusion, _ in current), {}
    for (fusion, variant), identity in current.items():
        if variants[fusion] == 1 or not variant:
            names[fusion, identity] = fusion
        elif re.fullmatch(r"[\w-]{1,17}", variant):
            names[fusion, identity] = f"{fusion}@{variant}"
        else:
            names[fusion, identity] = tagged(fusion, identity)
    versions = [(row["fusion"], row["fusion_id"]) for row in rows]
    older = {version: tagged(*version) for version in versions if version not in names}
    return names | older, set(older.values())


def names_rule(typed: str, name: str, row: Mapping[str, Any]) -> bool:
    """Whether a user means this entry, perhaps with its tag, or with parameters at their defaults spelled out."""
    if typed in (name, tagged(row["fusion"], row["fusion_id"])):
        return True
    typed_plugin, typed_values = _parsed(typed)
    entry_plugin, entry_values = _parsed(name)
    parameters = json.loads(row["parameters"])
    same = (key in parameters and _same_value(value, parameters[key]) for key, value in typed_values.items())
    spells_out_entry = typed_plugin == entry_plugin and entry_values.keys() <= typed_values.keys()
    return spells_out_entry and all(same) and name == row["fusion"]


def _parsed(spec: str) -> tuple[str, dict[str, str]]:
    name, *pairs = spec.split(":")
    return name, {key.replace("-", "_"): value for key, _, value in (pair.partition("=") for pair in pairs)}


def _same_value(typed: str, value: Any) -> bool:
    if isinstance(value, list):
        parts = typed.split("/")
        return len(parts) == len(value) and all(map(_same_value, parts, value, strict=True))
    try:
        return float(typed) == value
    except ValueError:
        return typed.casefold() == str(value).casefold()
