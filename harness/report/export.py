"""Tables as CSV, JSON, Markdown or LaTeX. Users' text stays text in each."""

import csv
import io
import json
from collections.abc import Callable
from datetime import datetime
from typing import Any

import pyarrow as pa

from harness.errors import UserError, suggest
from harness.leaderboard.schema import DETAIL, DETAIL_SINCE_FORMAT_3, captions_of, notes_of
from harness.report.text import for_latex, for_markdown, for_spreadsheet, latex_comment

_HEADINGS = {"fusion": "rule", "wer": "error %", "a": "A", "b": "B", "p": "p", "ms": "ms"}


def export(table: pa.Table, format: str) -> str:
    """A table as text in a `format`: csv, json, markdown or latex. Each token's predictions are left out.

    In LaTeX, the table of a run becomes one for a paper: rules by conditions.
    """
    if format not in _WRITERS:
        raise UserError(f"There is no format '{format}'. {suggest(str(format), _WRITERS)}")
    if not isinstance(table, pa.Table):
        raise UserError(f"export takes a table, such as `run` or `show` returns, not {type(table).__name__}.")
    return _WRITERS[format](table if format == "latex" else _summary(table))


def numeric_columns(table: pa.Table) -> list[bool]:
    return [pa.types.is_integer(field.type) or pa.types.is_floating(field.type) for field in table.schema]


def _summary(table: pa.Table) -> pa.Table:
    return table.select([n for n, field in enumerate(table.schema) if field not in (*DETAIL, *DETAIL_SINCE_FORMAT_3)])


def _json(table: pa.Table) -> str:
    return json.dumps(table.to_pylist(), indent=1, ensure_ascii=False, default=datetime.isoformat) + "\n"


def _csv(table: pa.Table) -> str:
    out = io.StringIO()
    rows = [table.column_names, *zip(*(column.to_pylist() for column in table.columns), strict=True)]
    csv.writer(out).writerows(map(for_spreadsheet, row) for row in rows)
    return out.getvalue()


def _cells(table: pa.Table, escape: Callable[[str], str]) -> tuple[list[str], list[list[str]], list[bool]]:
    """The columns' names, the rows as text, and whether each column is numeric. Empty columns are dropped."""
    is_fine = captions_of(table).get("decimals", 1) > 1

    def text(name: str, value: Any) -> str:
        if isinstance(value, float):
            return f"{value:.4f}" if is_fine or name.startswith(("p_", "ms_")) else f"{value:.2f}"
        if isinstance(value, bool):
            return "yes" if value else "no"
        if value is None:
            return ""
        return str(value) if isinstance(value, int) else escape(str(value))

    if len(table):
        table = table.select([i for i, column in enumerate(table.columns) if column.null_count < len(table)])
    rows = [[text(name, value) for name, value in row.items()] for row in table.to_pylist()]
    return table.column_names, rows, numeric_columns(table)


def _markdown(table: pa.Table) -> str:
    names, rows, numeric = _cells(table, for_markdown)
    lines = [list(map(for_markdown, names)), ["---:" if right else "---" for right in numeric], *rows]
    notes = "".join(f"{for_markdown(note)}\n\n" for note in notes_of(table))
    return notes + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _latex(table: pa.Table) -> str:
    from harness.leaderboard.board import board_of_table
    from harness.leaderboard.ranking import rank_board
    from harness.leaderboard.scope import Asked
    from harness.report.latex import paper_tables, table_row, tabular

    if set(DETAIL.names) <= set(table.column_names) and table["test_tokens"].null_count < len(table):
        board = board_of_table(table)
        return paper_tables(board, rank_board(board, Asked()))
    names, rows, numeric = _cells(_summary(table), for_latex)
    headings = [for_latex(" ".join(_HEADINGS.get(word, word) for word in name.split("_"))) for name in names]
    alignments = "".join("r" if right else "l" for right in numeric)
    body = tabular(alignments, [table_row(headings)], list(map(table_row, rows)))
    return "\n".join([*map(latex_comment, notes_of(table)), *body]) + "\n"


_WRITERS = {"csv": _csv, "json": _json, "markdown": _markdown, "latex": _latex}
