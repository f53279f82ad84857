"""`bench plugin`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import harness
from harness.cli.console import say
from harness.cli.options import Format, FormatOption, completer, with_options

app = typer.Typer(help="List, start or check plugins.", no_args_is_help=True)

any_name = completer("fusion", "corruption", "features", "recogniser", "corpus")


@app.command("list")
@with_options(("plugins",))
def list_(
    name: Annotated[str | None, typer.Argument(help="Only this plugin, or this kind.", autocompletion=any_name)] = None,
    full: Annotated[bool, typer.Option("--full", help="Formulas, sources and parameters, as Markdown.")] = False,
    format: FormatOption = Format.table,
    **keywords: Any,
) -> None:
    """List the plugins, with their parameters."""
    if full:
        from harness.authoring.catalogue import catalogue

        typer.echo(catalogue(name, keywords.get("plugins", ())), nl=False)
    else:
        from harness.cli.output import emit
        from harness.report.terminal import print_plugins

        emit(harness.list_plugins(name, keywords.get("plugins", ())), format, print_plugins)


@app.command()
def new(
    name: Annotated[str, typer.Argument(help="The plugin's name, and its folder's.")],
    kind: Annotated[
        str, typer.Option(help="fusion, joint, corruption, features, recogniser, corpus or metric.")
    ] = "fusion",
) -> None:
    """Write an installable package with a working example, a test and a README."""
    folder = harness.new_plugin(name, kind)
    say(f"Wrote {folder}. Next:\n  pip install -e ./{folder}\n  bench plugin check {name}")


@app.command()
@with_options(("plugins",))
def check(
    name: Annotated[
        str, typer.Argument(help="A plugin with any parameters, or a .py file of plugins.", autocompletion=any_name)
    ],
    format: FormatOption = Format.table,
    **keywords: Any,
) -> None:
    """Run the conformance checks on a plugin. Exits with 1 if any fails."""
    from dataclasses import asdict

    import pyarrow as pa

    from harness.cli.output import emit
    from harness.registry.discovery import Registry
    from harness.registry.specs import build_all
    from harness.report.terminal import print_table
    from harness.testing import run_checks

    files = list(keywords.get("plugins", ()))
    if name.endswith(".py"):
        files.append(name)
    registry = Registry(files)
    in_file = [entry.plugin.name for entry in registry.entries if entry.package == Path(name).name]
    plugins = build_all(registry, harness.Plugin, in_file or name)
    rows = [{"plugin": plugin.spec, **asdict(result)} for plugin in plugins for result in run_checks(plugin)]
    table = pa.Table.from_pylist(rows)
    emit(table, format, lambda shown: print_table(shown.drop_columns("plugin") if len(plugins) == 1 else shown))
    if any(row["status"] == "failed" for row in rows):
        raise typer.Exit(1)
