"""A rule that fails is named, and the other rules go on."""

import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from harness.errors import RunStopped, describe
from harness.execution.workers import WorkerDied, Workers
from harness.interfaces.fusion import FusionRule
from harness.interfaces.recogniser import Recogniser
from harness.status import blaming

RETRIES = 2
"""How often work is tried again after a worker has died for no known reason."""
_CULPRIT = "Rule "


class Failures(dict[int, tuple[str, str]]):
    """The cause and the traceback of each rule that failed, by its place among the benchmark's rules."""


@contextmanager
def noting_failure(failures: Failures, rule: int) -> Iterator[None]:
    try:
        with blaming(f"{_CULPRIT}{rule}"):
            yield
    except RunStopped, KeyboardInterrupt:
        raise
    except BaseException as error:
        failures[rule] = describe(error), traceback.format_exc()


def map_surviving[T](
    workers: Workers,
    stage: str,
    method: Callable[..., T],
    tasks: Callable[[], list[tuple[Any, ...]]],
    failures: Failures,
) -> list[T]:
    """`workers.map`, with other people's rules and recognisers in other processes.

    A rule that ends its process is added to `failures`, and `tasks` is asked again for the work without it.
    """
    risky = (plugin for plugin in method.__self__.plugins if isinstance(plugin, FusionRule | Recogniser))  # type: ignore[attr-defined]
    apart, retries = any(map(workers.registry.is_foreign, risky)), RETRIES
    while True:
        try:
            return workers.map(stage, method, tasks(), apart)
        except WorkerDied as death:
            if (number := death.culprit.removeprefix(_CULPRIT)).isdecimal():
                cause = "it ended its process, or ran out of memory"
                failures[int(number)] = cause, cause
            elif death.culprit or retries <= 0:
                raise
            else:
                retries -= 1
