"""Tables for the terminal. They stay readable at 80 columns, and users' text is never read as markup."""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

import pyarrow as pa
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from harness.errors import by_cause
from harness.leaderboard.board import describe_protocol
from harness.leaderboard.comparison import MISSING, OVERALL, VERDICTS
from harness.leaderboard.schema import notes_of
from harness.report.text import printable

LEGENDS = {
    "rank": "rules share one until one is significantly behind more of those above it",
    "seeds": "the standard deviation between them",
    "met": "the mean over the conditions that a rule or model met before the test",
    "gap": "points above the best oracle",
    "ms": "the rule's time per token",
    "light": "beats the better stream under light corruption",
    "heavy": "is never significantly behind it under heavy corruption",
    "att.": "conditions with more errors than it",
}


def _table(headers: Sequence[str], numeric: Iterable[bool], tight: bool = False) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, padding=(0, int(not tight), 0, 0))
    for header, right in zip(headers, numeric, strict=True):
        table.add_column(Text(header), justify="right" if right else "left", overflow="fold", no_wrap=right)
    return table


def _text(value: Any, style: str = "") -> Text:
    shown = "" if value is None else f"{value:.1f}" if isinstance(value, float) else printable(str(value))
    return Text(shown, style=style)


def _say(console: Console, lines: Iterable[str], style: str = "") -> None:
    for line in lines:
        # A command stays on one line, so that it can be copied.
        console.print(_text(line, style), soft_wrap="bench " in line)


def print_table(table: pa.Table, lines: bool = False, decimals: int = 1) -> None:
    console = Console()
    _say(console, notes_of(table))
    shown = _table(
        table.column_names, (pa.types.is_integer(f.type) or pa.types.is_floating(f.type) for f in table.schema)
    )
    for row in table.to_pylist():
        shown.add_row(
            *(_text(f"{v:.{decimals}f}" if isinstance(v, float) else v) for v in row.values()), end_section=lines
        )
    console.print(shown)


def print_problems(table: pa.Table) -> None:
    console = Console()
    _say(console, notes_of(table))
    _say(console, [f"{len(table)} problem(s):" if len(table) else "No problems."], "bold")
    found = ((printable(row["where"]), printable(f"{row['problem']} [{row['effect']}]")) for row in table.to_pylist())
    for line in by_cause(found).splitlines()[1:]:
        console.print(Text(line), soft_wrap=True)


def print_plugins(table: pa.Table) -> None:
    console = Console()
    for kind, rows in groupby(table.to_pylist(), key=lambda row: row["kind"]):
        shown = _table([kind, "summary and parameters"], [False, False])
        for row in rows:
            package = "" if row["package"].startswith("streamfuse ") else f"from {row['package']}"
            lines = [_text(row["summary"]), _text(row["parameters"], "cyan"), _text(package, "dim")]
            shown.add_row(_text(row["name"], "bold"), Text("\n").join(line for line in lines if line))
        console.print(shown)
        console.print()


def print_boards(table: pa.Table) -> None:
    console = Console()
    for row in table.to_pylist():
        _say(console, [row["board"]], "bold")
        runs = f"{row['runs']} run(s) of {row['rules']} rules with seed(s) {row['seeds']}"
        runs += f", the last on {row['last_run']:%Y-%m-%d}"
        _say(console, [f"  {describe_protocol(row)}", f"  {runs}"])


def print_by_condition(table: pa.Table) -> None:
    """Rules that don't fit side by side continue in another block. Each row's best rule is bold."""
    console = Console()
    _say(console, notes_of(table))
    labels, *columns = (column.to_pylist() for column in table.columns)
    names = [printable(name) for name in table.column_names[1:]]
    headers = ["\n".join(re.findall(r".{1,12}?(?:[-:= ]|$)|.{12}", name)) if len(name) > 7 else name for name in names]
    contenders = [column for name, column in zip(names, columns, strict=True) if not name.endswith("*")]
    best = [min((value for value in row if value is not None), default=None) for row in zip(*contenders, strict=True)]
    room = console.width - min(max(map(cell_len, labels)), console.width // 2) - 1
    blocks: list[list[int]] = [[]]
    used = 0
    for index, header in enumerate(headers):
        width = max(5, *map(cell_len, header.splitlines())) + 2
        if blocks[-1] and used + width > room:
            blocks.append([])
            used = 0
        blocks[-1].append(index)
        used += width
    for block in blocks:
        shown = _table([table.column_names[0], *(headers[index] for index in block)], [False, *[True] * len(block)])
        for row, label in enumerate(labels):
            values = (columns[index][row] for index in block)
            cells = (_text(value, "bold" if value == best[row] else "") for value in values)
            shown.add_row(_text(label), *cells, end_section=row == len(labels) - 2)
        console.print()
        console.print(shown)


def print_ranking(table: pa.Table) -> None:
    console, headers = Console(), set[str]()
    _say(console, notes_of(table))
    for system, group in groupby(table.to_pylist(), key=lambda row: row["system"]):
        rows = list(group)
        _say(console, ["", f"System {system}"], "bold")
        if figured := [row for row in rows if row["wer"] is not None]:
            headers |= _print_figures(console, figured)
        # Any rule's run brings the single streams with it.
        incomplete = [row for row in rows if row["status"] == "incomplete"]
        for row in [row for row in incomplete if not row["fusion"].endswith("-only")] or incomplete:
            _say(console, [f"{row['fusion']} is incomplete, and not ranked. Complete it with:", f"  {row['command']}"])
        for (reason, command), alike in groupby(
            (r for r in rows if r["status"] == "older"), lambda r: (r["reason"], r["command"])
        ):
            _say(
                console,
                [
                    f"No longer ranked, as {reason}: {', '.join(row['fusion'] for row in alike)}.",
                    *[f"  {command}"] * bool(command),
                ],
            )
    if headers:
        _say(console, ["", " ".join(f"{name}: {text}." for name, text in LEGENDS.items() if name in headers)], "dim")


def _print_figures(console: Console, rows: Sequence[dict[str, Any]]) -> set[str]:
    """Returns the headers. On a narrow screen the last columns give way."""
    worst = {
        name: chr(ord("a") + n % 26) * (1 + n // 26)
        for n, name in enumerate(dict.fromkeys(r["worst_condition"] for r in rows))
    }

    def column(key: str, form: str = "") -> list[str]:
        return ["" if row[key] is None else format(row[key], form) for row in rows]

    columns = {
        "rank": [str(row["rank"] or row["status"]) for row in rows],
        "rule": column("fusion"),
        "WER %": column("wer", ".2f"),
        "95% range": [f"{row['wer_low']:.1f}-{row['wer_high']:.1f}" for row in rows],
        **{"seeds": column("seed_spread", ".2f"), "met": column("wer_met", ".2f"), "unmet": column("wer_unmet", ".2f")},
        "worst": [f"{row['worst_wer']:.1f}{worst[row['worst_condition']]}" for row in rows],
        **{"gap": column("oracle_gap", "+.1f"), "ms": column("ms_per_token", ".3f")},
        **{"light": column("beats_both"), "heavy": column("keeps_up"), "att.": column("attenuating")},
    }
    columns = {header: cells for header, cells in columns.items() if any(cells)}
    while (
        len(columns) > 7
        and sum(min(max(map(cell_len, [h, *cells])), 20) + 1 for h, cells in columns.items()) > console.width
    ):
        columns.popitem()
    shown = _table(list(columns), [header != "rule" for header in columns], tight=console.width < 120)
    for row, following, cells in zip(rows, [*rows[1:], rows[-1]], zip(*columns.values(), strict=True), strict=True):
        shown.add_row(*map(_text, cells), end_section=following["status"] != row["status"])
    console.print(shown)
    _say(console, ["Worst conditions: " + ", ".join(f"({mark}) {name}" for name, mark in worst.items())], "dim")
    return set(columns)


def print_comparison(table: pa.Table) -> None:
    console = Console()
    _say(console, notes_of(table))
    paired = table["paired"][0].as_py()
    for (a, b), group in groupby(table.to_pylist(), key=lambda row: (row["a"], row["b"])):
        if (rows := list(group))[0]["verdict"] in MISSING:
            continue
        headers = ["A", "B", "A-B", "95% range", "p", "better"] if paired else ["A", "95% range", "B", "95% range"]
        headers += ["seeds"] * (seeds := rows[0]["seed_spread"] is not None)
        shown = _table(["condition", *headers], [False, *[True] * len(headers)], tight=console.width < 100)
        for row in rows:
            if paired:
                better = {VERDICTS[-1]: "A", VERDICTS[1]: "B"}.get(row["verdict"], "-")
                p = f"{row['p_adjusted']:.3f}" if row["p_adjusted"] >= 0.001 else "<.001"
                interval = f"{row['low']:+.1f} to {row['high']:+.1f}"
                cells = [row["a_wer"], row["b_wer"], f"{row['difference']:+.2f}", interval, p, better]
            else:
                cells = [c for s in "ab" for c in (row[f"{s}_wer"], f"{row[f'{s}_low']:.1f}-{row[f'{s}_high']:.1f}")]
            cells += [f"{row['seed_spread']:.2f}"] if seeds else []
            style = "bold" if row["condition"] == OVERALL else ""
            shown.add_row(*(_text(cell, style) for cell in (row["condition"], *cells)), end_section=row is rows[-2])
        console.print()
        _say(console, [a if a == b else f"A: {a}   B: {b}"], "bold")
        console.print(shown)
    legend = " p is corrected for multiple comparisons; each range is for its row alone." if paired else ""
    legend += " seeds: the standard deviation of A-B between them." * (table["seed_spread"].null_count < len(table))
    _say(console, ["", f"Error rates in per cent.{legend}"], "dim")
