"""Prints a table of results to standard output in the format asked for."""

import sys
from collections.abc import Callable

import pyarrow as pa

from harness.cli.console import say
from harness.cli.options import Format
from harness.leaderboard.schema import notes_of
from harness.report.export import export
from harness.report.views import for_a_page


def emit(table: pa.Table, format: Format, draw: Callable[[pa.Table], None]) -> None:
    """Prints the table in this format. `draw` prints the form that is meant for a terminal."""
    if format is Format.table:
        draw(table)
    elif format in (Format.markdown, Format.latex):
        sys.stdout.write(export(for_a_page(table), format))
    else:
        for note in notes_of(table):
            say(note)
        sys.stdout.write(export(table, format).replace("\r\n", "\n"))  # text mode adds the platform's line ends
