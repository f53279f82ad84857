"""Local worker processes. Each has an executor of its own, so a death is that of one known task."""

import atexit
import os
import signal
import sys
import threading
import time
import warnings
from typing import Any

from harness.threads import SINGLE_THREADED

IDLE_SECONDS = 30
"""Idle workers stay this long, ready for a script's next run."""
FEEDER_SECONDS = 5

_PROCESSES: list[Any] = []
_SETTING: list[object] = []


def local_processes(count: int, setting: object) -> list[Any]:
    """An executor for each of `count` workers. They restart when `setting` changes, so that none runs old code."""
    import loky

    # A worker whose idle time ends just as a task arrives is replaced, and nothing is lost.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs were given", module="loky")
    if [setting] != _SETTING:
        stop_processes()
        _SETTING[:] = [setting]
    # loky would take the evidence that a fit holds for a leak, and restart the worker.
    environment = {**SINGLE_THREADED, "LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}
    while len(_PROCESSES) < count:
        options = {"timeout": IDLE_SECONDS, "initializer": _start, "initargs": (os.getpid(),), "env": environment}
        _PROCESSES.append(loky.ProcessPoolExecutor(1, **options))
    return _PROCESSES[:count]


def leave_interrupts_to_main_thread() -> None:
    """Block Ctrl-C in this thread. A worker that it starts inherits that, and so can't be interrupted during set-up."""
    if sys.platform != "win32":
        from multiprocessing import resource_tracker

        resource_tracker.ensure_running()  # starting it would undo the next line
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])


@atexit.register  # left to the interpreter's teardown, loky prints a traceback
def stop_processes() -> None:
    while _PROCESSES:
        process = _PROCESSES.pop()
        queue = process._call_queue
        process.shutdown(wait=True, kill_workers=True)
        # loky doesn't wait for the thread that feeds this queue. If Python exits while that thread is releasing
        # the queue's semaphores, they are reported as leaked.
        if queue._thread is not None:
            queue._thread.join(FEEDER_SECONDS)


def _start(parent: int) -> None:
    def exit_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    os.dup2(2, 1)  # what a plugin or its child processes print is not a result
    sys.stdout = sys.stderr
    sys.dont_write_bytecode = True  # bytecode goes by whole seconds, and would hide a quick edit to a user's module
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Ctrl-C the parent stops its workers
    threading.Thread(target=exit_with_parent, daemon=True).start()
