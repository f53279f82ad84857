"""Reads what `fuse`, `fit` and `apply` take from outside systems."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from numpy.typing import ArrayLike

from harness.data.rows import file_title
from harness.data.listing import Scoring
from harness.data.scales import Scale, as_log_scores, stream_scales, with_absent_streams
from harness.data.score_arrays import scores_from_arrays
from harness.data.score_tables import scores_from_sheets
from harness.data.scores import Scores
from harness.data.transcript_tables import (
    CtcOptions,
    Transcripts,
    holds_sentences,
    transcripts_from_sheets,
    with_references,
)
from harness.errors import UserError, suggest
from harness.evaluation.provider import as_flags
from harness.evaluation.rows import Fitting
from harness.evaluation.saved_scores import SCALE_KEY, SYNTHETIC_KEY, marks_of
from harness.evaluation.tables import Naming
from harness.files import existing_path
from harness.formats.outputs import read_outputs
from harness.interfaces.corruption import CLEAN
from harness.text.normalising import NORMALISATIONS

Outside: TypeAlias = str | Path | Sequence[str | Path] | Mapping[str, Any]
"""A file, one for each stream, `{stream: array}`, or `{condition: {stream: array}}`."""


def read_outside(
    given: Outside,
    labels: ArrayLike | None = None,
    *,
    scale: Scale | None = None,
    probabilities: bool = False,
    absent: str | None = None,
    classes: Any = None,
    speakers: ArrayLike | None = None,
    parts: ArrayLike | None = None,
    reference: str | Path | None = None,
    alphabet: str | Path | None = None,
    blank: str | None = None,
    delimiter: str | None = None,
    count: str = "words",
    normalise: str = "standard",
    name: str | None = None,
    synthetic: bool = False,
    usual_scales: Mapping[str, str] | None = None,
) -> tuple[Scores | Transcripts, Naming]:
    """`usual_scales` count for the streams that the user gives none."""
    classes = classes.split(",") if isinstance(classes, str) else classes
    paths = [] if isinstance(given, Mapping) else _paths(given)
    extras = {key: existing_path(path, key) for key, path in (("reference", reference), ("alphabet", alphabet)) if path}
    sheets, references = read_outputs(paths, extras.get("reference"))
    marks = list(map(marks_of, paths))
    synthetic = synthetic or any(SYNTHETIC_KEY in own for own in marks)
    data: Scores | Transcripts
    if any(map(holds_sentences, sheets)):
        if mixed := [sheet.name for sheet in sheets if not holds_sentences(sheet)]:
            raise UserError(f"'{mixed[0]}' has no column 'hypothesis', unlike the other files.")
        if references is not None:
            sheets = [with_references(sheet, references, path) for sheet, path in zip(sheets, paths, strict=True)]
        scoring = Scoring("sentences", count=count, normalise=normalise)
        scale = scale or ("log" if all(SCALE_KEY in own for own in marks) else None)
        data = transcripts_from_sheets(
            sheets, paths, scoring.normaliser, scale, CtcOptions(extras.get("alphabet"), blank, delimiter)
        )
        scales = stream_scales(scale, data.streams)
    else:
        scoring = Scoring(count=count)
        if isinstance(given, Mapping):
            table = scores_from_arrays(given, labels, classes, speakers, parts)
        else:
            table = scores_from_sheets(sheets, paths, None if classes is None else list(map(str, classes)))
        saved = [sheet for sheet, own in zip(sheets, marks, strict=True) if SCALE_KEY in own]
        scales = {stream: "log" for sheet in saved for stream in sheet.text(sheet.find("stream")).unique().to_pylist()}
        scales = {
            **(usual_scales or {}),
            **scales,
            **dict.fromkeys(table.streams if probabilities else (), "probability"),
        }
        scales |= stream_scales(scale, table.streams)
        data = with_absent_streams(as_log_scores(table, scales), absent)

    names = _portable([*paths, *extras.values()])
    options = {
        "scale": ",".join(f"{stream}={own}" for stream, own in scales.items()) or None,
        "classes": ",".join(map(str, classes)) if paths and classes is not None else None,
        **{"blank": blank, "delimiter": delimiter, "absent": absent, "name": name, "synthetic": synthetic},
        **{key: names[path] for key, path in extras.items()},
        **({"count": count, "normalise": normalise} if scoring.sentences else {}),
    }
    command = ["fuse", *([names[path] for path in paths] or ["arrays"]), *as_flags(options)]
    details = {"scales": scales, "normalisation": NORMALISATIONS[normalise] if scoring.sentences else None}
    title = name or "+".join(dict.fromkeys(map(file_title, paths))) or "arrays"
    return data, Naming(title, synthetic, scoring.title, count, command, {v: str(k) for k, v in names.items()}, details)


def _paths(given: Any) -> list[Path]:
    typed = [given] if isinstance(given, str | Path) else given
    if not isinstance(typed, list | tuple) or not typed or not all(isinstance(path, str | Path) for path in typed):
        raise UserError("Give the scores as files, or as a dict with an (items, classes) array for each stream.")
    return [existing_path(path, "file of scores") for path in typed]


def _portable(paths: Sequence[Path]) -> dict[Path, str]:
    """Files that share a name keep their folder's too."""
    return {
        p: p.name if sum(p.name == other.name for other in paths) == 1 else f"{p.parent.name}/{p.name}" for p in paths
    }


def require_labels(data: Scores | Transcripts) -> None:
    if not any(data.items.labels):
        raise UserError(
            "There is no column 'label'. Add one; or give sentences --reference FILE, and arrays their labels."
        )


def fit_conditions(typed: str | Sequence[str] | None, conditions: Sequence[str]) -> tuple[list[str], Fitting]:
    """All of the table's, unless the user names some. `clean` is always among them."""
    items = [typed] if isinstance(typed, str) else list(typed or ())
    named = [part.strip() for item in items for part in ([item] if item in conditions else item.split(","))]
    if unknown := [label for label in named if label not in conditions]:
        raise UserError(f"--fit-noise: there is no condition '{unknown[0]}'. {suggest(unknown[0], conditions)}")
    chosen = sorted({*named, *[CLEAN] * (CLEAN in conditions)} if named else conditions)
    usual = len(chosen) == len(conditions)
    return chosen, Fitting("every condition" if usual else ",".join(named), usual)
