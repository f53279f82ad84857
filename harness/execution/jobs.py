"""How a job, the object whose methods are a run's tasks, reaches other processes: through the cache."""

import sys
import uuid
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import cloudpickle

from harness.errors import UserError, blamed_on
from harness.execution.cache import Cache
from harness.execution.versions import core_version
from harness.interfaces.plugin import Plugin
from harness.registry.plugin_files import PluginFile
from harness.sources import Source, forget_sources
from harness.status import reporting_to
from harness.threads import limit_threads


def ship(job: Any, cache: Cache, files: Sequence[PluginFile]) -> str:
    """Write the job to the cache, and return the key under which workers find it."""
    key = f"job-{uuid.uuid4().hex}"
    with blamed_on("A plugin can't be sent to the workers"):
        cache.write(key, (core_version(), files, _sources(job), cloudpickle.dumps(job)))
    return key


def _sources(job: Any) -> list[list[Source]]:
    """The sources of the plugins that a worker imports for itself. The others travel as their code."""
    plugins: Sequence[Plugin] = getattr(job, "plugins", ())
    return [plugin.sources if plugin.importable else [] for plugin in plugins]


@lru_cache(maxsize=1)
def received(folder: str, key: str) -> Any:
    """The shipped job, as a worker loads it. Raises if the worker has other code than the sender."""
    if (shipped := Cache(folder).read(key)) is None:
        raise UserError(
            f"A worker can't read this run's plan in '{folder}'. The cache was cleared during the run, "
            "or it is not on a file system that all workers share."
        )
    core, files, sources, pickled = shipped
    forget_sources()
    for file in files:
        file.load()
    job = cloudpickle.loads(pickled)
    changed = [
        plugin.name
        for plugin, sent in zip(getattr(job, "plugins", ()), sources, strict=True)
        if sent and not all(map(Source.agrees_with, sent, plugin.model_copy().sources, strict=False))
    ]
    if changed or core != core_version():
        raise UserError(
            f"A worker has another version of {', '.join(dict.fromkeys(changed)) or 'streamfuse'} than this process. "
            "Restart Python after editing a package, and install the same versions on all workers."
        )
    limit_threads()
    return job


def get_ready(folder: str, key: str) -> None:
    """Do a new worker's slow first steps before it takes a task that the run would have to wait for."""
    from harness.search.posteriors import log_sum

    received(folder, key)
    log_sum([[0.0]])


def perform(folder: str, key: str, method: str, task: tuple[Any, ...], status: Path) -> Any:
    try:
        with reporting_to(status, mortal=True):
            return getattr(received(folder, key), method)(*task)
    finally:
        sys.stdout.flush()
