"""The `bench` command. Commands import what they need when called, so that `--help` stays quick."""

import logging
import os
import sys

import typer

from harness.cli import boards, cache, corpus, models, plugin, run
from harness.cli.console import MessageHandler, say
from harness.errors import UserError
from harness.execution.processes import stop_processes
from harness.threads import SINGLE_THREADED

app = typer.Typer(
    help="Benchmark rules that fuse streams of evidence, such as sound and lip video.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
for commands in (run.app, boards.app, models.app):
    app.add_typer(commands)
app.add_typer(plugin.app, name="plugin")
app.add_typer(corpus.app, name="corpus")
app.add_typer(cache.app, name="cache")


def main(arguments: list[str] | None = None) -> None:
    os.environ.update(SINGLE_THREADED)  # before numpy loads, which saves starting its threads
    log = logging.getLogger("harness")
    log.setLevel(logging.INFO)
    log.handlers = [MessageHandler()]
    try:
        app(arguments, prog_name="bench")
    except (UserError, OSError) as error:
        say(f"Error: {error}", style="red")
        sys.exit(2)
    finally:
        stop_processes()
