"""Tables as CSV, JSON, Markdown or LaTeX. Users' text stays text in each."""

import csv
import io
import json
import re
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any

import pyarrow as pa

from harness.errors import UserError, suggest
from harness.leaderboard.schema import DETAIL, notes_of

_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # after \\ these would be its arguments
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}


def export(table: pa.Table, format: str) -> str:
    """`format` is csv, json, markdown or latex. Each token's predictions are left out."""
    if format not in _WRITERS:
        raise UserError(f"There is no format '{format}'. {suggest(format, _WRITERS)}")
    return _WRITERS[format](table.select([name for name in table.column_names if name not in DETAIL.names]))


def printable(text: str) -> str:
    """One line, without control characters."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", " ", text)


def _json(table: pa.Table) -> str:
    return json.dumps(table.to_pylist(), indent=1, ensure_ascii=False, default=datetime.isoformat) + "\n"


def _csv(table: pa.Table) -> str:
    def inert(value: Any) -> Any:
        is_formula = isinstance(value, str) and re.match(r"\s*[=+\-@]|[\t\r]", value)
        return f"'{value}" if is_formula else value

    out = io.StringIO()
    rows = [table.column_names, *(row.values() for row in table.to_pylist())]
    csv.writer(out).writerows(map(inert, row) for row in rows)
    return out.getvalue()


def _cells(table: pa.Table, escape: Callable[[str], str]) -> tuple[list[list[str]], list[bool]]:
    """The header and rows as text, and whether each column is numeric. Empty columns are dropped."""

    def text(name: str, value: Any) -> str:
        if isinstance(value, float):
            return f"{value:.4f}" if name.startswith(("p_", "ms_")) else f"{value:.2f}"
        if isinstance(value, bool):
            return "yes" if value else "no"
        return "" if value is None else str(value) if isinstance(value, int) else escape(printable(str(value)))

    table = table.select(
        [i for i, column in enumerate(table.columns) if column.null_count < len(table) or not len(table)]
    )
    rows = [[text(name, value) for name, value in row.items()] for row in table.to_pylist()]
    numeric = [pa.types.is_integer(field.type) or pa.types.is_floating(field.type) for field in table.schema]
    return [[escape(printable(name)) for name in table.column_names], *rows], numeric


def _markdown_text(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|&~$@#!]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", r"\\\g<0>", text)


def _markdown(table: pa.Table) -> str:
    (header, *rows), numeric = _cells(table, _markdown_text)
    lines: Sequence[Sequence[str]] = [header, ["---:" if right else "---" for right in numeric], *rows]
    notes = "".join(f"{_markdown_text(printable(note))}\n\n" for note in notes_of(table))
    return notes + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _latex(table: pa.Table) -> str:
    cells, numeric = _cells(table, lambda text: text.translate(str.maketrans(_LATEX)))
    header, *rows = (" & ".join(row) + r" \\" for row in cells)
    lines = [
        *(f"% {printable(note).replace('^', ' ')}" for note in notes_of(table)),  # TeX reads ^^M as a new line
        rf"\begin{{tabular}}{{{''.join('r' if right else 'l' for right in numeric)}}}",
        *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}"),
    ]
    return "\n".join(lines) + "\n"


_WRITERS = {"csv": _csv, "json": _json, "markdown": _markdown, "latex": _latex}
