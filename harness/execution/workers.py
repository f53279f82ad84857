"""Runs a job's tasks in this process and local worker processes, or on a Dask cluster."""

import logging
import os
import shutil
import sys
import threading
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, wait
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from harness.errors import UserError
from harness.execution import jobs as shipping
from harness.execution.cache import Cache
from harness.execution.processes import leave_interrupts_to_main_thread, local_processes, stop_processes
from harness.files import require_writable
from harness.registry.discovery import Registry
from harness.registry.plugin_files import refuse_while_loading
from harness.status import read_status, reporting_to
from harness.threads import limit_threads

type Progress = Callable[[str, float, int], None]
"""Called as `progress(stage, tasks done, tasks in all)`. A long task counts in part."""

MAX_JOBS = 1024
CONNECT_SECONDS = 5
POLL_SECONDS = 0.5

_IMPORTED: dict[tuple[str, str], str] = {}
"""By module and class, the source of the plugins that worker processes have been sent."""

log = logging.getLogger("harness")


class WorkerDied(UserError):
    """A worker's process ended during a task. `culprit` says what the task was doing, if it had said so."""

    def __init__(self, culprit: str) -> None:
        cause = f"{culprit}: it ended its process, or ran out of memory" if culprit else "A worker process died"
        super().__init__(f"{cause}. Finished work is cached. If memory is short, try again with fewer --jobs.")
        self.culprit = culprit


@dataclass
class _Stage:
    """One method's tasks, which all who work on them take from one queue."""

    method: Any
    tasks: Sequence[tuple[Any, ...]]
    folder: Path
    futures: list[Future[Any]] = field(init=False)
    waiting: deque[int] = field(init=False)

    def __post_init__(self) -> None:
        self.futures, self.waiting = [Future() for _ in self.tasks], deque(range(len(self.tasks)))

    def status(self, index: int) -> Path:
        return self.folder / str(index)

    def work(self, perform: Callable[[int], Any]) -> None:
        with suppress(IndexError):
            while True:
                index = self.waiting.popleft()
                future = self.futures[index]
                future.set_running_or_notify_cancel()
                try:
                    future.set_result(perform(index))
                except Exception as error:
                    self.waiting.clear()
                    future.set_exception(error)

    @property
    def done(self) -> float:
        running = (read_status(self.status(index))[0] for index, future in enumerate(self.futures) if future.running())
        return sum(future.done() for future in self.futures) + sum(running)


class Workers:
    """Runs tasks in parallel. A task is a call of a method of a shared object, the job."""

    def __init__(self, cache: Cache, registry: Registry, jobs: int, client: Any, progress: Progress | None) -> None:
        self.cache, self.jobs, self.registry = cache, jobs, registry
        self._client, self._report = client, progress or (lambda *_: None)
        self._shipped: dict[int, tuple[object, str]] = {}
        self._scratch = cache.folder / f".status-{uuid.uuid4().hex}"
        self.worked = False

    def map[T](
        self, name: str, method: Callable[..., T], tasks: Sequence[tuple[Any, ...]], apart: bool = False
    ) -> list[T]:
        """`method(*task)` for each task, in order. With `apart`, none runs in this process, which they might end."""
        if not tasks:
            return []
        self.worked = True
        stage = _Stage(method, tasks, self._scratch / uuid.uuid4().hex)
        stage.folder.mkdir(parents=True)
        try:
            with self._showing(name, stage):
                if self._client:
                    self._start_on_cluster(stage)
                else:
                    self._start_locally(stage, apart)
                finished = wait(stage.futures, return_when="FIRST_EXCEPTION").done
            if failed := next((future for future in finished if future.exception()), None):
                failed.result()
        except BaseException as error:
            stage.waiting.clear()
            stop_processes()
            if isinstance(error, BrokenExecutor) or type(error).__name__ == "KilledWorker":
                raise WorkerDied(read_status(stage.status(stage.futures.index(failed)))[1]) from error  # type: ignore[arg-type]
            raise
        finally:
            if self._client:
                for future in stage.futures:
                    future.cancel()
        return [future.result() for future in stage.futures]

    def _start_locally(self, stage: _Stage, apart: bool) -> None:
        """This process starts at once, and workers join in when they are ready. So they never slow a short run."""
        count = min(self.jobs, len(stage.tasks)) - (0 if apart else 1)
        if count:
            job, folder = stage.method.__self__, str(self.cache.folder)
            key = self._ship(job)

            def feed(process: Any) -> None:
                leave_interrupts_to_main_thread()

                def perform(index: int) -> Any:
                    arguments = folder, key, stage.method.__name__, stage.tasks[index], stage.status(index)
                    return process.submit(shipping.perform, *arguments).result()

                with suppress(Exception):  # the first task will meet the same fault, and report it
                    process.submit(shipping.get_ready, folder, key).result()
                stage.work(perform)

            for process in local_processes(count, self._setting(job)):
                threading.Thread(target=feed, args=(process,), daemon=True).start()

        def perform_here(index: int) -> Any:
            with reporting_to(stage.status(index)):
                return stage.method(*stage.tasks[index])

        if not apart:
            with limit_threads():
                stage.work(perform_here)

    def _setting(self, job: Any) -> object:
        """The path, folder and environment that workers inherit. Also stops them if a plugin's code has changed."""
        for plugin in getattr(job, "plugins", ()):
            name = type(plugin).__module__, type(plugin).__qualname__
            if _IMPORTED.setdefault(name, plugin.source_key) != plugin.source_key:
                _IMPORTED[name] = plugin.source_key
                stop_processes()
        return list(sys.path), Path.cwd(), dict(os.environ)

    def _start_on_cluster(self, stage: _Stage) -> None:
        executor, key = self._client.get_executor(pure=False), self._ship(stage.method.__self__)
        stage.futures = [
            executor.submit(shipping.perform, str(self.cache.folder), key, stage.method.__name__, task, stage.status(n))
            for n, task in enumerate(stage.tasks)
        ]

    @contextmanager
    def _showing(self, name: str, stage: _Stage) -> Iterator[None]:
        over = threading.Event()

        def watch() -> None:
            idle = False
            while not over.wait(POLL_SECONDS):
                self._report(name, stage.done, len(stage.tasks))
                was_idle, idle = idle, bool(self._client and not self._client.nthreads())
                if idle and not was_idle:
                    log.warning("The cluster has no workers. Waiting for one to join.")

        self._report(name, 0, len(stage.tasks))
        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            yield
        finally:
            over.set()
            watcher.join()
        self._report(name, stage.done, len(stage.tasks))

    def _ship(self, job: object) -> str:
        if id(job) not in self._shipped:
            self._shipped[id(job)] = job, shipping.ship(job, self.cache, self.registry.files)
        return self._shipped[id(job)][1]

    def close(self) -> None:
        shutil.rmtree(self._scratch, ignore_errors=True)
        for _, key in self._shipped.values():
            self.cache.path(key).unlink(missing_ok=True)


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
            cache.trim_if_due()


def _job_count(jobs: int | None) -> int:
    requested = os.environ.get("STREAMFUSE_JOBS") if jobs is None else str(jobs)
    if not requested:
        import loky

        return int(loky.cpu_count())
    if not (requested.isdecimal() and 1 <= int(requested) <= MAX_JOBS):
        raise UserError(f"--jobs must be a whole number from 1 to {MAX_JOBS}, not {requested}.")
    return int(requested)


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise UserError("--scheduler needs Dask. Install streamfuse with its 'dask' extra.") from error
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UserError(f"No Dask scheduler answers at '{address}'. Is it running? ({error})") from error
