"""Tables for the terminal. They stay readable at 80 columns, and users' text is never read as markup."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any

import pyarrow as pa
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from harness.errors import by_cause
from harness.leaderboard.comparison import MISSING, OVERALL, VERDICTS
from harness.leaderboard.schema import captions_of, notes_of
from harness.report.export import numeric_columns
from harness.report.text import printable

LEGENDS = {
    "rank": "1 plus the number of rules that are significantly better, or the rank above if that is larger",
    "knows": "a fitted rule has learned from labelled data, and an adaptive one from unlabelled test data",
    "seeds": "the standard deviation between them",
    "met": "the mean over the conditions that some rule or model was trained under; unmet is over the rest",
    "ms": "the rule's time for each {token}",
}


def _table(headers: Sequence[str], numeric: Iterable[bool], tight: bool = False) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, padding=(0, 0 if tight else 1, 0, 0))
    for header, right in zip(headers, numeric, strict=True):
        table.add_column(Text(header), justify="right" if right else "left", overflow="fold", no_wrap=right)
    return table


def _text(value: Any, style: str = "", decimals: int = 1) -> Text:
    if value is None:
        return Text("", style=style)
    shown = f"{value:.{decimals}f}" if isinstance(value, float) else printable(str(value))
    return Text(shown, style=style)


def _number_formats(captions: Mapping[str, Any]) -> tuple[str, str]:
    """The metric's usual format, and one with at least two decimals."""
    return f".{captions['decimals']}f", f".{max(captions['decimals'], 2)}f"


def _say(console: Console, lines: Iterable[str], style: str = "") -> None:
    for line in lines:
        # A command stays on one line, so that it can be copied.
        console.print(_text(line, style), soft_wrap="bench " in line)


def print_table(table: pa.Table, lines: bool = False, decimals: int = 1) -> None:
    console = Console()
    _say(console, notes_of(table))
    numeric = numeric_columns(table)
    headers = [
        name.replace("_", "\n") if right else name for name, right in zip(table.column_names, numeric, strict=True)
    ]
    shown = _table(headers, numeric, tight=len(headers) > console.width / 10)
    for row in table.to_pylist():
        shown.add_row(*(_text(value, decimals=decimals) for value in row.values()), end_section=lines)
    console.print(shown)


def print_problems(table: pa.Table) -> None:
    console = Console()
    _say(console, notes_of(table))
    _say(console, [f"{len(table)} problem(s):" if len(table) else "No problems."], "bold")
    rows = table.to_pylist()
    problems = ((printable(row["where"]), printable(f"{row['problem']} [{row['effect']}]")) for row in rows)
    for line in by_cause(problems).splitlines()[1:]:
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
        _say(console, [f"  {row['description']}", f"  {runs}"])


def print_by_condition(table: pa.Table) -> None:
    """Prints a column for each rule, with each row's best in bold. Rules that don't fit continue in another block."""
    console = Console()
    _say(console, notes_of(table))
    labels, *columns = (column.to_pylist() for column in table.columns)
    names = [printable(name) for name in table.column_names[1:]]
    headers = ["\n".join(re.findall(r".{1,12}?(?:[-:= ]|$)|.{12}", name)) if len(name) > 7 else name for name in names]
    contenders = [column for name, column in zip(names, columns, strict=True) if not name.endswith("*")]
    captions = captions_of(table)
    pick = max if captions["higher_is_better"] else min
    decimals = captions["decimals"]
    best = [pick((value for value in row if value is not None), default=None) for row in zip(*contenders, strict=True)]
    room = console.width - min(max(map(cell_len, labels)), console.width // 2) - 1
    widths = [max(4 + decimals, *map(cell_len, header.splitlines())) + 2 for header in headers]
    for block in _blocks_that_fit(widths, room):
        shown = _table([table.column_names[0], *(headers[index] for index in block)], [False, *[True] * len(block)])
        for row, label in enumerate(labels):
            values = (columns[index][row] for index in block)
            cells = (_text(value, "bold" if value == best[row] else "", decimals) for value in values)
            shown.add_row(_text(label), *cells, end_section=row == len(labels) - 2)
        console.print()
        console.print(shown)


def _blocks_that_fit(widths: Sequence[int], room: int) -> list[list[int]]:
    """The indices of columns, in blocks that are at most `room` wide. A wider column gets a block to itself."""
    blocks: list[list[int]] = [[]]
    used = 0
    for index, width in enumerate(widths):
        if blocks[-1] and used + width > room:
            blocks.append([])
            used = 0
        blocks[-1].append(index)
        used += width
    return blocks


def print_ranking(table: pa.Table) -> None:
    console, headers, captions = Console(), set[str](), captions_of(table)
    _say(console, notes_of(table))
    for system, group in groupby(table.to_pylist(), key=lambda row: row["system"]):
        rows = list(group)
        _say(console, ["", f"System {system}"], "bold")
        if figured := [row for row in rows if row["worst_value"] is not None]:
            headers |= _print_figures(console, figured, captions)
        # Any rule's run brings the baselines with it.
        incomplete = [row for row in rows if row["status"] == "incomplete"]
        for row in [row for row in incomplete if not row["fusion"].endswith("-only")] or incomplete:
            _say(console, [f"{row['fusion']} is incomplete, and not ranked. Complete it with:", f"  {row['command']}"])
        if unmeasured := [row for row in rows if row["status"] == "unmeasured"]:
            names = ", ".join(row["fusion"] for row in unmeasured)
            _say(console, [f"Not ranked by this metric: {names}. {unmeasured[-1]['reason']}"])
        older = (row for row in rows if row["status"] == "older")
        for (reason, command), same_reason in groupby(older, lambda row: (row["reason"], row["command"])):
            names = ", ".join(_with_value(row) for row in same_reason)
            _say(console, [f"No longer ranked, as {reason}: {names}.", *([f"  {command}"] if command else [])])
    if headers:
        legends = [f"{name}: {text.format(**captions)}." for name, text in LEGENDS.items() if name in headers]
        _say(console, ["", " ".join([f"{captions['legend']}.", *legends])], "dim")


def _with_value(row: Mapping[str, Any]) -> str:
    return row["fusion"] if row["value"] is None else f"{row['fusion']} ({row['value']:.2f})"


def _print_figures(console: Console, rows: Sequence[dict[str, Any]], captions: Mapping[str, Any]) -> set[str]:
    """Prints a system's ranking, and returns the headers shown. On a narrow screen the last columns give way."""
    conditions = dict.fromkeys(row["worst_condition"] for row in rows)
    marks = {name: chr(ord("a") + n % 26) * (1 + n // 26) for n, name in enumerate(conditions)}
    coarse, fine = _number_formats(captions)

    def column(key: str, form: str = "") -> list[str]:
        return ["" if row[key] is None else format(row[key], form) for row in rows]

    columns = {
        "rank": [str(row["rank"] or row["status"]) for row in rows],
        "rule": column("fusion"),
        captions["heading"]: column("value", fine),
        "95% range": [f"{row['low']:{coarse}}-{row['high']:{coarse}}" for row in rows],
        f"{rows[0]['beside_metric']} %".replace("-", "\n"): column("beside_value", ".2f"),
        "knows": [row["knowledge"] if row["rank"] and row["knowledge"] != "blind" else "" for row in rows],
        **{"met": column("value_met", fine), "unmet": column("value_unmet", fine)},
        "worst": [f"{row['worst_value']:{coarse}} {marks[row['worst_condition']]}" for row in rows],
        **{"seeds": column("seed_spread", fine), "ms": column("ms_per_token", ".3f")},
    }
    if rows[0]["conditions"] == 1:
        del columns["worst"]
    columns = {header: cells for header, cells in columns.items() if any(cells)}

    def width() -> int:
        return sum(min(max(map(cell_len, [*h.splitlines(), *cells])), 20) + 1 for h, cells in columns.items())

    while len(columns) > 6 and width() > console.width:
        columns.popitem()
    shown = _table(list(columns), [header not in ("rule", "knows") for header in columns], tight=console.width < 120)
    for row, following, cells in zip(rows, [*rows[1:], rows[-1]], zip(*columns.values(), strict=True), strict=True):
        shown.add_row(*map(_text, cells), end_section=following["status"] != row["status"])
    console.print(shown)
    if "worst" in columns:
        _say(console, ["Worst conditions: " + ", ".join(f"({mark}) {name}" for name, mark in marks.items())], "dim")
    return set(columns)


def print_comparison(table: pa.Table) -> None:
    console, captions, paired = Console(), captions_of(table), table["paired"][0].as_py()
    coarse, fine = _number_formats(captions)
    _say(console, notes_of(table))
    for (a, b), group in groupby(table.to_pylist(), key=lambda row: (row["a"], row["b"])):
        rows = list(group)
        if rows[0]["verdict"] in MISSING:
            continue
        headers = ["A", "B", "A-B", "95% range", "p", "better"] if paired else ["A", "95% range", "B", "95% range"]
        has_seeds = rows[0]["seed_spread"] is not None
        if has_seeds:
            headers.append("seeds")
        shown = _table(["condition", *headers], [False, *[True] * len(headers)], tight=console.width < 100)
        for row in rows:
            values = [f"{row[f'{side}_value']:{coarse}}" for side in "ab"]
            if paired:
                better = {VERDICTS[-1]: "A", VERDICTS[1]: "B"}.get(row["verdict"], "-")
                p = f"{row['p_adjusted']:.3f}" if row["p_adjusted"] >= 0.001 else "<.001"
                interval = f"{row['low']:+{coarse}} to {row['high']:+{coarse}}"
                cells = [*values, f"{row['difference']:+{fine}}", interval, p, better]
            else:
                ranges = [f"{row[f'{side}_low']:{coarse}}-{row[f'{side}_high']:{coarse}}" for side in "ab"]
                cells = [values[0], ranges[0], values[1], ranges[1]]
            if has_seeds:
                cells.append(f"{row['seed_spread']:{fine}}")
            style = "bold" if row["condition"] == OVERALL else ""
            shown.add_row(*(_text(cell, style) for cell in (row["condition"], *cells)), end_section=row is rows[-2])
        console.print()
        _say(console, [a if a == b else f"A: {a}   B: {b}"], "bold")
        console.print(shown)
    legends = [f"{captions['legend']}."]
    if paired:
        legends.append("p is corrected for multiple comparisons; each range is for its row alone.")
    if table["seed_spread"].null_count < len(table):
        legends.append("seeds: the standard deviation of A-B between them.")
    _say(console, ["", " ".join(legends)], "dim")
