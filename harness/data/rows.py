"""What tables of scores and of transcripts share: rows that name an item, a stream and a condition."""

import logging
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa

from harness.arrays import Array
from harness.data.items import Items
from harness.data.voices import MANY_STREAMS, are_rare, are_voices, voice_names, voice_of_rows
from harness.errors import UserError, by_cause
from harness.formats.headers import SPLITS, split_name
from harness.formats.sheet import Sheet
from harness.interfaces.corpus import in_stream_order, one_spelling
from harness.interfaces.corruption import CLEAN

ROLES = ("id", "label", "stream", "condition", "split", "speaker", "recording")
MAX_COMPLAINTS = 1000

log = logging.getLogger("harness")


@dataclass
class Rows:
    """The rows of one or more sheets, end to end. Each role's cells are codes into its names."""

    sheets: Sequence[Sheet]
    names: dict[str, list[str]] = field(default_factory=dict)
    optional: Collection[str] = ()
    """The roles whose cells may be empty."""
    codes: dict[str, Array] = field(default_factory=dict)
    problems: list[tuple[int, str]] = field(default_factory=list)

    @classmethod
    def of(
        cls,
        sheets: Sequence[Sheet],
        roles: Sequence[Mapping[str, int]],
        streams: Sequence[str],
        optional: Collection[str] = (),
        fitted_streams: Sequence[str] = (),
    ) -> Self:
        """Joins the sheets, each with the columns of its `roles`.

        `streams` name the sheets that have no column for that. `fitted_streams` are a saved rule's, if any.
        """
        rows = cls(sheets, optional=optional)
        for role in ROLES:
            columns = []
            for sheet, column_of, stream in zip(sheets, roles, streams, strict=True):
                if role == "stream" and role not in column_of:
                    columns.append(pa.repeat(stream, len(sheet)))
                else:
                    columns.append(sheet.text(column_of.get(role)))
            encoded = pa.concat_arrays(columns).dictionary_encode()
            spelled = [spelling(role, name) for name in encoded.dictionary.to_pylist()]
            if role == "speaker":
                spelled = one_spelling(spelled)
            names = list(dict.fromkeys(spelled))
            if role == "id":
                names.sort()
            elif role == "stream":
                names = in_stream_order(names)
            code_of = {name: code for code, name in enumerate(names)}
            rows.names[role] = names
            rows.codes[role] = np.array([code_of[name] for name in spelled])[encoded.indices.to_numpy()]
            sheet_requires = [role in column_of and role not in optional for column_of in roles]
            is_required = np.repeat(sheet_requires, list(map(len, sheets)))
            rows.complain(is_required & (rows.codes[role] == code_of.get("", -1)), f"its {role} is empty")
        for code, name in enumerate(rows.names["split"]):
            if name and name not in SPLITS:
                rows.complain(rows.codes["split"] == code, f"its split is '{name}', not train, dev or test")
        rows._pool_into_voices(fitted_streams)
        return rows

    def _pool_into_voices(self, fitted_streams: Sequence[str]) -> None:
        """Replaces the streams by voices if they are many and rare, or were so when the saved rule was fitted."""
        streams, items = self.names["stream"], self.shape[2]
        was_pooled = are_voices(fitted_streams)
        if set(streams) <= set(fitted_streams) or (fitted_streams and not was_pooled):
            return
        if not was_pooled and len(streams) < MANY_STREAMS:
            return
        voices = voice_of_rows(self.codes["condition"] * items + self.codes["id"], self.codes["stream"])
        most = int(voices.max()) + 1
        if not was_pooled and not are_rare(len(streams), most):
            return
        self.names["author"], self.codes["author"] = streams, self.codes["stream"]
        self.names["stream"], self.codes["stream"] = list(fitted_streams) or voice_names(most), voices
        if most > len(self.names["stream"]):
            name = self.names["id"][self.codes["id"][voices.argmax()]]
            raise UserError(f"The id '{name}' has {most} streams, and the model takes {len(fitted_streams)} at most.")
        message = (
            "There are %d streams, and no item has more than %d."
            " So each item's are called %s and so on, in the order of its rows."
        )
        log.info(message, len(streams), most, self.names["stream"][0])

    @property
    def authors(self) -> list[str]:
        """Each row's own stream, if the streams were pooled into voices. Otherwise empty text."""
        if "author" not in self.codes:
            return [""] * len(self.codes["id"])
        return [self.names["author"][code] for code in self.codes["author"].tolist()]

    @property
    def shape(self) -> tuple[int, int, int]:
        """(conditions, streams, items)"""
        return len(self.names["condition"]), len(self.names["stream"]), len(self.names["id"])

    @property
    def cells(self) -> Array:
        """Each row's flat index into `shape`."""
        return np.ravel_multi_index([self.codes[role] for role in ("condition", "stream", "id")], self.shape)

    def items(self) -> Items:
        """The items that the rows name. Any row may give a label, speaker, split or recording, but all must agree."""
        columns, item = [], self.codes["id"]
        for role in ("label", "speaker", "split", "recording"):
            names, codes = [*self.names[role], ""], self.codes[role]
            filled = np.array([bool(name) for name in names])[codes]
            filled_rows = np.flatnonzero(filled)[::-1]
            of_item = np.full(self.shape[2], -1)
            of_item[item[filled_rows]] = codes[filled_rows]
            self.complain(filled & (codes != of_item[item]), f"an earlier row gives its id another {role}")
            if len(filled_rows) and role not in self.optional:
                self.complain(of_item[item] < 0, f"no file gives its id a {role}")
            columns.append([names[code] for code in of_item.tolist()])
        labels, speakers, splits, recordings = columns
        ids, first_rows = self.names["id"], np.unique(item, return_index=True)[1].tolist()
        return Items(ids, labels, labels, speakers, recordings if any(recordings) else ids, splits, first_rows)

    def complain(self, rows: Array, message: str) -> None:
        """Note a problem of the rows in a mask."""
        self.problems += [(row, message) for row in np.flatnonzero(rows)[:MAX_COMPLAINTS].tolist()]

    def refuse_problems(self, what: str) -> None:
        starts = np.cumsum([0, *map(len, self.sheets)])

        def where(row: int) -> str:
            sheet = int(np.searchsorted(starts, row, side="right")) - 1
            return self.sheets[sheet].where(row - starts[sheet])

        if self.problems:
            located = [(where(row), message) for row, message in sorted(self.problems)]
            raise UserError(f"The {what} can't be used:{by_cause(located, limit=10)}")


def spelling(role: str, name: str) -> str:
    if role == "condition" and name.casefold() in ("", CLEAN):
        return CLEAN
    if role == "split":
        return split_name(name)
    name = " ".join(name.split())  # a no-break space is a space too
    return unicodedata.normalize("NFC", name.casefold() if role == "stream" else name)


def stream_names(paths: Sequence[Path]) -> list[str]:
    """A stream's name for each file: the file's own, or its folder's if the files share a name."""
    for names in ([file_title(path) for path in paths], [path.parent.name for path in paths]):
        if len({name.casefold() for name in names}) == len(paths):
            return names
    return [f"{path.parent.name}-{file_title(path)}" for path in paths]


def file_title(path: Path) -> str:
    return Path(re.sub(r"(?i)\.(gz|bz2|zst)$", "", path.name)).stem
