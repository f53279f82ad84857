"""Runs a job's tasks in this process, on local processes, or on a Dask cluster."""

import os
import signal
import sys
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, as_completed
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import Any, TypeAlias, TypeVar

import cloudpickle
from threadpoolctl import threadpool_limits

from harness.digests import digest
from harness.errors import UserError
from harness.experiment.cache import Cache
from harness.experiment.versions import core_source
from harness.files import require_writable
from harness.registry.discovery import Registry
from harness.registry.plugin_files import refuse_while_loading
from harness.threads import SINGLE_THREADED

Progress: TypeAlias = Callable[[str, int, int], None]
"""Called as `progress(stage, tasks done, tasks in all)`."""

MAX_JOBS = 1024
CONNECT_SECONDS = 5
IDLE_SECONDS = 30
"""Local workers stay this long, ready for a script's next run."""

T = TypeVar("T")


class Workers:
    """Tasks are calls of one method of a shared object, the job, which reaches workers through the cache."""

    def __init__(self, cache: Cache, registry: Registry, jobs: int, client: Any, progress: Progress | None) -> None:
        self.cache, self.jobs = cache, jobs
        self._client, self._progress = client, progress
        self._files = registry.files
        self._sources = [(entry.plugin, entry.plugin.source) for entry in registry.entries]
        self._shipped: dict[int, tuple[object, str]] = {}
        self.worked = False

    def map(self, stage: str, method: Callable[..., T], tasks: Sequence[tuple[Any, ...]]) -> list[T]:
        """`method(*task)` for each task, in order. `method` is bound to the job."""
        results: list[Any] = [None] * len(tasks)
        report = self._progress or (lambda *_: None)
        if tasks:
            self.worked = True
            report(stage, 0, len(tasks))
            local = self._client is None and (self.jobs == 1 or len(tasks) == 1)
            finished = enumerate(method(*task) for task in tasks) if local else self._spread(method, tasks)
            for done, (index, result) in enumerate(finished, 1):
                results[index] = result
                report(stage, done, len(tasks))
        return results

    def _spread(self, method: Any, tasks: Sequence[tuple[Any, ...]]) -> Iterator[tuple[int, Any]]:
        key = self._ship(method.__self__)
        executor = self._client.get_executor(pure=False) if self._client else self._local_pool()
        futures = {}
        try:
            for index, task in enumerate(tasks):
                futures[executor.submit(_call, str(self.cache.folder), key, method.__name__, task)] = index
            for future in as_completed(futures):
                yield futures[future], future.result()
        except BaseException as error:
            if self._client is None:
                executor.shutdown(wait=True, kill_workers=True)
            if isinstance(error, BrokenExecutor):
                raise UserError(
                    "A worker process died: it ran out of memory, or a plugin crashed it. "
                    "Finished work is cached. Try again with --jobs 1."
                ) from error
            raise

    def _ship(self, job: object) -> str:
        if id(job) not in self._shipped:
            key = f"job-{uuid.uuid4().hex}"
            self._shipped[id(job)] = job, key
            used = [(plugin, source) for plugin, source in self._sources if plugin in _classes_in(job)]
            self.cache.write(key, (core_source(), self._files, cloudpickle.dumps((job, used))))
        return self._shipped[id(job)][1]

    def _local_pool(self) -> Any:
        import loky

        # The pool restarts when this changes, so no worker runs a plugin's old code.
        code = digest(sys.path, [source for _, source in self._sources])
        # loky would also take the evidence that a fit holds for a leak, and restart the worker.
        return loky.get_reusable_executor(
            self.jobs,
            timeout=IDLE_SECONDS,
            initializer=_start_worker,
            initargs=(os.getpid(),),
            env={**SINGLE_THREADED, "STREAMFUSE_CODE": code, "LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"},
        )

    def close(self) -> None:
        for _, key in self._shipped.values():
            self.cache.path(key).unlink(missing_ok=True)


def _classes_in(job: object) -> set[type]:
    return {type(plugin) for plugin in getattr(job, "plugins", ())}


@contextmanager
def open_workers(
    cache: Cache, registry: Registry, jobs: int | None, scheduler: str | None = None, progress: Progress | None = None
) -> Iterator[Workers]:
    refuse_while_loading()
    require_writable(cache.folder, "cache", "--cache")
    with ExitStack() as stack:
        count = _job_count(jobs)
        client = stack.enter_context(_connect(scheduler)) if scheduler else None
        stack.enter_context(threadpool_limits(1))
        workers = Workers(cache, registry, count, client, progress)
        stack.callback(workers.close)
        yield workers
        if workers.worked:
            cache.trim()


def _job_count(jobs: int | None) -> int:
    chosen = os.environ.get("STREAMFUSE_JOBS") if jobs is None else str(jobs)
    if not chosen:
        import loky

        return int(loky.cpu_count())
    if not (chosen.isdecimal() and 1 <= int(chosen) <= MAX_JOBS):
        raise UserError(f"--jobs must be a whole number from 1 to {MAX_JOBS}, not {chosen}.")
    return int(chosen)


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise UserError("--scheduler needs Dask. Install streamfuse with its 'dask' extra.") from error
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UserError(f"No Dask scheduler answers at '{address}'. Is it running? ({error})") from error


def _start_worker(parent: int) -> None:
    def exit_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    sys.stdout = sys.stderr  # a plugin's print() is not a result
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Ctrl-C the parent stops its workers
    threading.Thread(target=exit_with_parent, daemon=True).start()


def _call(folder: str, key: str, method: str, task: tuple[Any, ...]) -> Any:
    return getattr(_job(folder, key), method)(*task)


@lru_cache(maxsize=1)
def _job(folder: str, key: str) -> Any:
    if (shipped := Cache(folder).read(key)) is None:
        raise UserError(
            f"A worker can't read this run's plan in '{folder}'. The cache was cleared during the run, "
            "or it is not on a file system that all workers share."
        )
    core, files, pickled = shipped
    for file in files:
        file.load()
    job, used = cloudpickle.loads(pickled)
    changed = [plugin.name for plugin, source in used if plugin.source != source]
    if changed or core != core_source():
        raise UserError(
            f"A worker has another version of {', '.join(changed) or 'streamfuse'} than this process. "
            "Restart Python after editing a package, and install the same versions on all workers."
        )
    threadpool_limits(1)
    return job
