"""Takes each item's speaker from its id, by a pattern such as `{speaker}-*`."""

import re
from dataclasses import replace

from harness.data.items import Items
from harness.errors import UserError
from harness.interfaces.corpus import one_spelling

SPEAKER = "{speaker}"
_WILDCARDS = {SPEAKER: "(.+?)", "*": ".*?", "?": "."}
"""Each takes as little as it can, so `{speaker}-*` ends the speaker at the first hyphen."""


def with_speakers_from_ids(items: Items, pattern: str | None) -> Items:
    """The items with speakers from a pattern that matches every whole id. `*` is any text, and `?` one character."""
    if pattern is None:
        return items
    if pattern.count(SPEAKER) != 1:
        raise UserError(f"--speaker-in-id needs {SPEAKER} once, as in '{SPEAKER}-*' for 1089-134686-0000.")
    if any(items.speakers):
        raise UserError("The data name their speakers already. Leave out --speaker-in-id.")
    pieces = re.split(f"({'|'.join(map(re.escape, _WILDCARDS))})", pattern)
    expression = re.compile("".join(_WILDCARDS.get(piece, re.escape(piece)) for piece in pieces))
    speakers = []
    for name in items.ids:
        if not (match := expression.fullmatch(name)):
            raise UserError(f"--speaker-in-id '{pattern}' does not match the whole id '{name}'. * stands for any text.")
        speakers.append(match[1])
    if len(items) > 1 and len(set(speakers)) in (1, len(items)):
        outcome = "the same speaker" if len(set(speakers)) == 1 else "a speaker of its own"
        raise UserError(f"--speaker-in-id '{pattern}' gives every id {outcome}: '{speakers[0]}' for '{items.ids[0]}'.")
    return replace(items, speakers=one_spelling(speakers))
