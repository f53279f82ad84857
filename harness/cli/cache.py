"""`bench cache`."""

from typing import Any

import typer

import harness
from harness.cli.console import say
from harness.cli.options import Format, FormatOption, with_options

app = typer.Typer(help="Inspect or empty the cache.", no_args_is_help=True)


@app.command()
@with_options(("cache",))
def info(format: FormatOption = Format.table, **keywords: Any) -> None:
    """Show where the cache is, and what each stage takes up."""
    import pyarrow as pa

    from harness.cli.output import emit
    from harness.leaderboard.schema import with_notes
    from harness.report.terminal import print_table

    store = harness.Cache(keywords.get("cache"))
    usage = store.usage()
    sizes = [used.size / 1e6 for used in usage.values()]
    table = pa.table({"stage": list(usage), "entries": [used.entries for used in usage.values()], "megabytes": sizes})
    note = f"{store.folder} holds {sum(sizes):,.1f} MB, of a limit of {store.limit / 1e9:g} GB."
    emit(with_notes(table, [note]), format, print_table)


@app.command()
@with_options(("cache",))
def clear(**keywords: Any) -> None:
    """Remove what the cache wrote, and nothing else."""
    freed = harness.Cache(keywords.get("cache")).clear()
    say(f"Removed {freed.entries:,} entries, {freed.size / 1e6:,.1f} MB.")
