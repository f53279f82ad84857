"""Errors that are meant to be read by users."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any

from harness.status import blaming

MAX_CHOICES_LISTED = 12


class UserError(Exception):
    """A mistake in a command or in its input. The message names the cause and the fix."""


class RunStopped(UserError):
    """A fault that every rule would meet, so that the one which met it first is not to blame."""


class WriteError(RunStopped):
    """A file could not be written, as on a full disk."""


class RulesFailed(Exception):
    """Some rules failed during a run. The other rules' rows were saved, and are in `results`.

    `causes` maps each failed rule to its error, and `tracebacks` to its traceback.
    """

    def __init__(self, failures: Mapping[str, tuple[str, str]], results: Any) -> None:
        self.causes = {rule: cause for rule, (cause, _) in failures.items()}
        self.tracebacks = {rule: traceback for rule, (_, traceback) in failures.items()}
        self.results = results
        super().__init__("\n".join(f"Rule {rule} failed: {cause}" for rule, cause in self.causes.items()))


def by_cause(problems: Iterable[tuple[str, str]], limit: int | None = None) -> str:
    """An indented line for each distinct message of (place, message). `limit` caps the lines and their places."""
    by_message: dict[str, list[str]] = {}
    for place, message in problems:
        by_message.setdefault(message, []).append(place)
    lines = []
    for message, places in list(by_message.items())[:limit]:
        more = f" and {len(places) - limit:,} more" if limit and len(places) > limit else ""
        lines.append(f"\n  {', '.join(places[:limit])}{more}: {message}")
    if unlisted := len(by_message) - len(lines):
        lines.append(f"\n  ... and {unlisted:,} more")
    return "".join(lines)


def suggest(typed: str, choices: Iterable[str]) -> str:
    """A sentence that offers the choice nearest to what was typed, or else lists the choices."""
    by_folded = {choice.casefold(): choice for choice in sorted(choices)}
    if not by_folded:
        return "There are none to choose from."
    if nearest := get_close_matches(typed.casefold(), by_folded, n=1, cutoff=0.5):
        return f"Did you mean '{by_folded[nearest[0]]}'?"
    more = ", ..." if len(by_folded) > MAX_CHOICES_LISTED else "."
    return f"Choose from: {', '.join(list(by_folded.values())[:MAX_CHOICES_LISTED])}{more}"


def describe(error: BaseException) -> str:
    """An error as one line of text. A group is described by the errors that it holds."""
    if isinstance(error, BaseExceptionGroup):
        return f"{error.message}: " + "; ".join(map(describe, error.exceptions))
    text = " ".join(str(error).split())
    return text if isinstance(error, UserError) else f"{type(error).__name__}: {text}".removesuffix(": ")


@contextmanager
def blamed_on(culprit: str) -> Iterator[None]:
    """Turn a crash in a plugin's code into a message that names it."""
    try:
        with blaming(culprit):
            yield
    except RunStopped:
        raise
    except (Exception, SystemExit) as error:
        raise RunStopped(f"{culprit}: {describe(error)}") from error
