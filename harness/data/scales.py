"""Puts each stream's scores on the natural-log scale. A scale is never guessed: other evidence is refused."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from harness.arrays import Array
from harness.data.corrections import SIMILARITY
from harness.data.scores import Scores
from harness.errors import UserError, suggest
from harness.interfaces.corruption import CLEAN

type Scale = str | Mapping[str, str] | Sequence[str]
"""One scale for all streams, `stream=scale,...`, or a mapping."""

ROUNDING = 1e-3
"""Probabilities may exceed 1 by this much."""
ENOUGH_VALUES = 50
"""Fewer scores than this may all be positive, or under 1, by chance."""

TO_LOG: dict[str, Callable[[Array], Array]] = {
    "log": lambda values: values,
    "log10": lambda values: values * np.log(10),
    "log2": lambda values: values * np.log(2),
    "cost": np.negative,
    "probability": np.log,
    "percent": lambda values: np.log(values / 100),
    "likelihood": np.log,
    "sigmoid": lambda values: np.log(values) - np.log(np.maximum(1 - values, 1e-16)),
    SIMILARITY: lambda values: values,  # each fold calibrates these on its development items
}
CEILINGS = {"probability": 1, "sigmoid": 1, "percent": 100, "likelihood": np.inf}
"""The highest score on each scale that starts at 0."""
ABSENT = ("clean", "missing")


def stream_scales(scale: Scale | None, streams: Sequence[str]) -> dict[str, str]:
    """The scale of each stream that has been given one."""
    if isinstance(scale, Mapping):
        pairs = [(str(stream), str(name)) for stream, name in scale.items()]
    else:
        texts = [scale] if isinstance(scale, str) else scale or ()
        typed = [item for text in texts for item in text.split(",")]
        pairs = [(stream.strip(), name.strip()) for stream, _, name in (item.rpartition("=") for item in typed)]
    by_key = {stream.casefold(): stream for stream in streams}
    scales: dict[str, str] = {}
    # A scale for all streams comes first, so that a stream's own replaces it.
    for stream, name in sorted(pairs, key=lambda pair: bool(pair[0])):
        if name not in TO_LOG:
            raise UserError(f"There is no scale '{name}'. {suggest(name, TO_LOG)}")
        if stream and stream.casefold() not in by_key:
            raise UserError(f"--scale: there is no stream '{stream}'. {suggest(stream, streams)}")
        scales.update(dict.fromkeys([by_key[stream.casefold()]] if stream else streams, name))
    return scales


def as_log_scores(scores: Scores, scales: Mapping[str, str]) -> Scores:
    """The scores as natural logs in float32, which could not have held the smallest probabilities themselves."""
    present = scores.present
    if not present.any():
        raise UserError("Every row of scores is empty or masked.")
    out = np.empty((*present.shape, len(scores.classes)), np.float32)
    labels = np.array(scores.labels)
    for index, stream in enumerate(scores.streams):
        values, scale = scores.values[:, index], scales.get(stream)
        if scale is None:
            _refuse_doubt(stream, values, present[:, index], labels)
        else:
            check_range(values[present[:, index]], scale, stream)
        with np.errstate(divide="ignore", over="ignore"):
            converted = TO_LOG[scale or "log"](values) if values.shape[-1] > 1 else _both_classes(values, scale)
            out[:, index] = converted
        if scale == "cost" and np.isposinf(out[:, index]).any():
            raise UserError(f"A cost of '{stream}' is minus infinity.")
    return replace(scores, values=out)


def check_range(values: Array, scale: str, stream: str) -> None:
    if scale in CEILINGS and values.size and not 0 <= values.min() <= values.max() <= CEILINGS[scale] * (1 + ROUNDING):
        raise UserError(
            f"On the scale '{scale}', scores lie between 0 and {CEILINGS[scale]:g}, "
            f"but those of '{stream}' range from {values.min():g} to {values.max():g}."
        )


def _both_classes(values: Array, scale: str | None) -> Array:
    """Log probabilities of two classes, from a single score that gives the second one's log-odds."""
    if scale in ("probability", "percent"):
        values, scale = values / CEILINGS[scale], "sigmoid"
    odds = np.clip(TO_LOG[scale or "log"](values), -1e30, 1e30)
    return -np.logaddexp(0, np.concatenate([odds, -odds], axis=-1))


def _refuse_doubt(stream: str, values: Array, present: Array, labels: Array) -> None:
    """Refuses `(conditions, items, classes)` values that may not be log scores.

    Each condition is judged alone, as its scores may have come from another script.
    """
    for rows, has_scores in zip(values, present, strict=True):
        if not has_scores.any():
            continue
        if doubt := _doubt(rows[has_scores], labels[has_scores], alone=has_scores.sum() == present.sum()):
            reason, scale = doubt
            raise UserError(
                f"The scores of '{stream}' {reason}, so they may not be log scores or logits. Give their scale, "
                f"as in --scale {stream}={scale}, or --probabilities for all streams. The scales: {', '.join(TO_LOG)}."
            )


def _sum_to_one(chances: Array) -> bool:
    """Whether most rows of `(rows, classes)` values sum to about 1."""
    return chances.shape[1] > 1 and bool(np.median(np.abs(chances.sum(axis=1) - 1)) < 0.02)


def _doubt(rows: Array, labels: Array, alone: bool) -> tuple[str, str] | None:
    """What speaks against log scores, and the likeliest scale."""
    if not alone and not np.ptp(rows):  # a stream that is blanked under one condition
        return None
    if rows.min() < 0 < rows.max() and np.abs(rows).max() <= 1 + ROUNDING and rows.size >= ENOUGH_VALUES:
        return "all lie between -1 and 1, as cosines do", SIMILARITY
    if _lowest_wins(rows if rows.shape[1] > 1 else np.hstack([-rows, rows]), labels) and rows.min() < 0:
        return "are right more often where they are lowest", "cost"
    with np.errstate(over="ignore"):
        if rows.min() < 0:
            if not _sum_to_one(np.exp(rows)) and len(rows) > 5:
                for name, base in (("log10", 10.0), ("log2", 2.0)):
                    if _sum_to_one(base**rows):
                        return f"are probabilities on the scale {name}", name
            return None
        if _sum_to_one(rows):
            return "sum to 1", "probability"
        if _sum_to_one(rows / 100):
            return "sum to 100", "percent"
        if _sum_to_one(np.exp(-rows)) or _lowest_wins(rows, labels):
            return "look like costs", "cost"
    if rows.max() <= 1 + ROUNDING and rows.size >= ENOUGH_VALUES / 5:
        return f"all lie between 0 and 1, as sigmoids and the scale '{SIMILARITY}' may", "sigmoid"
    return ("are never negative", "likelihood") if rows.size >= ENOUGH_VALUES else None


def _lowest_wins(rows: Array, labels: Array) -> bool:
    varied = np.ptp(rows, axis=1) > 0
    highest = ((rows.argmax(axis=1) == labels) & varied).sum()
    lowest = ((rows.argmin(axis=1) == labels) & varied).sum()
    return bool(lowest - highest > 3.5 * np.sqrt(lowest + highest))


def with_absent_streams(scores: Scores, absent: str | None) -> Scores:
    """Fills in, or leaves as missing, each stream that a condition doesn't list."""
    if absent not in (None, *ABSENT):
        raise UserError(f"--absent takes {' or '.join(ABSENT)}, not '{absent}'.")
    clean = scores.conditions.index(CLEAN) if CLEAN in scores.conditions else None
    for condition, stream in np.argwhere(~scores.listed):
        name = scores.streams[stream]
        if absent is None:
            raise UserError(
                f"The stream '{name}' has no scores under '{scores.conditions[condition]}'. Say whether it is "
                "unchanged there, with --absent clean, or lost, with --absent missing."
            )
        if absent == CLEAN:
            if clean is None or not scores.listed[clean, stream]:
                raise UserError(f"--absent clean needs scores of '{name}' under the condition 'clean'.")
            scores.values[condition, stream] = scores.values[clean, stream]
    return replace(scores)  # a copy, as the cached properties are of the old values


def look_of(values: Array) -> str:
    """What `(rows, n)` raw scores are like, as far as that shows their scale. A saved rule compares new ones by it."""
    rows = values[:: values.size // 1_000_000 + 1]
    finite = rows[np.isfinite(rows)]
    if not finite.size or not np.ptp(finite):
        return ""
    with np.errstate(over="ignore"):
        forms = {
            "probabilities": rows,
            "percentages": rows / 100,
            "log probabilities": np.exp(rows),
            "costs": np.exp(-rows),
        }
    for name, chances in forms.items():
        if chances.min() >= 0 and _sum_to_one(chances):
            return name
    if finite.min() >= 0:
        return "positive"
    return "negative" if finite.max() <= 0 else "of either sign"


def refuse_other_look(stream: str, fitted: str, new: str) -> None:
    """Refuses new scores that can't be on the scale of those that a rule was fitted on."""
    negative = ("log probabilities", "negative")
    normalised = ("probabilities", "percentages", "log probabilities", "costs")
    if not fitted or not new or fitted == new:
        return
    if "of either sign" in (fitted, new):
        unlike = bool({fitted, new} & {"probabilities", "percentages"})
    else:
        unlike = (fitted in negative) != (new in negative) or (fitted in normalised and new in normalised)
    if unlike:
        raise UserError(
            f"The scores of '{stream}' are {new}, but those that the rule was fitted on were {fitted}. "
            f"Give the new scores' scale, as in --scale {stream}=log. The scales: {', '.join(TO_LOG)}."
        )
