"""`bench cache`."""

import typer

import harness
from harness.cli import options as o
from harness.cli.console import say
from harness.cli.options import Format

app = typer.Typer(help="Inspect or empty the cache.", no_args_is_help=True)


@app.command()
def info(cache: o.Cache = None, format: o.FormatOption = Format.table) -> None:
    """Show where the cache is, and what each stage takes up."""
    import pyarrow as pa

    from harness.cli.output import emit
    from harness.leaderboard.schema import with_notes
    from harness.report.terminal import print_table

    store = harness.Cache(cache)
    usage = store.usage()
    sizes = [used.size / 1e6 for used in usage.values()]
    table = pa.table({"stage": list(usage), "entries": [used.entries for used in usage.values()], "megabytes": sizes})
    note = f"{store.folder} holds {sum(sizes):,.1f} MB, of a limit of {store.limit / 1e9:g} GB."
    emit(with_notes(table, [note]), format, print_table)


@app.command()
def clear(cache: o.Cache = None) -> None:
    """Remove what the cache wrote, and nothing else."""
    freed = harness.Cache(cache).clear()
    say(f"Removed {freed.entries:,} entries, {freed.size / 1e6:,.1f} MB.")
