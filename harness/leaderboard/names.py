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
    """For (label, id), newest first: the newest version of each label has it as its name."""
    newest: dict[str, str] = {}
    return {(label, id): label if newest.setdefault(label, id) == id else tagged(label, id) for label, id in versions}


def variant_of(row: Mapping[str, Any]) -> str:
    """What a rule's fit had other than the usual: its conditions, or its metric."""
    return " ".join(filter(None, [row["fit_noise"], row["tuned_for"]]))


def rule_names(rows: Sequence[Mapping[str, Any]]) -> tuple[dict[tuple[str, str], str], set[str]]:
    """For rows, newest first: the name of each (fusion, fusion_id), and the names of the older revisions.

    A rule fitted on other than the usual conditions, or for another metric, is an entry of its own, with a tag if it
    has company.
    """
    current: dict[tuple[str, str], str] = {}
    for row in rows:
        current.setdefault((row["fusion"], variant_of(row)), row["fusion_id"])
    variants, names = Counter(fusion for fusion, _ in current), {}
    for (fusion, variant), identity in current.items():
        brief = f"{fusion}@{variant}" if re.fullmatch(r"[\w-]{1,17}", variant) else tagged(fusion, identity)
        names[fusion, identity] = fusion if variants[fusion] == 1 or not variant else brief
    older = {key: tagged(*key) for row in rows if (key := (row["fusion"], row["fusion_id"])) not in names}
    return names | older, set(older.values())


def names_rule(typed: str, name: str, row: Mapping[str, Any]) -> bool:
    """Whether a user means this entry, perhaps with its tag, or with parameters at their defaults spelled out."""
    if typed in (name, tagged(row["fusion"], row["fusion_id"])):
        return True
    (plugin, given), (own_plugin, own) = (_parsed(text) for text in (typed, name))
    parameters = json.loads(row["parameters"])
    same = (key in parameters and _same_value(value, parameters[key]) for key, value in given.items())
    return plugin == own_plugin and own.keys() <= given.keys() and all(same) and name == row["fusion"]


def _parsed(spec: str) -> tuple[str, dict[str, str]]:
    name, *pairs = spec.split(":")
    return name, {key.replace("-", "_"): value for key, _, value in (pair.partition("=") for pair in pairs)}


def _same_value(typed: str, value: Any) -> bool:
    if isinstance(value, list):
        return len(parts := typed.split("/")) == len(value) and all(map(_same_value, parts, value, strict=True))
    try:
        return float(typed) == value
    except ValueError:
        return typed.casefold() == str(value).casefold()
