"""`FittedModel`, `load` and `apply`: decide new data with what `fit` made."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from harness.api.outside import Outside, read_outside
from harness.arrays import Array, objects
from harness.data.corpora import open_corpus
from harness.data.scores import Scores
from harness.storage import archive
from harness.storage.confidence import Calibration, Decisions
from harness.storage.front_end import FrontEnd
from harness.errors import UserError, blamed_on
from harness.tasks.candidates import Lister
from harness.evaluation.deciding import Decider
from harness.evaluation.provider import Batch
from harness.execution.cache import Cache
from harness.execution.workers import Progress, open_workers
from harness.files import existing_path
from harness.interfaces.corruption import CLEAN
from harness.interfaces.evidence import BATCH_VALUES, Evidence
from harness.interfaces.fusion import FusionRule
from harness.registry.discovery import Registry
from harness.search.graph import Weights

Piece = tuple[Sequence[str], str, Evidence]
"""Some tokens' ids, their condition and their evidence."""


@dataclass(frozen=True, repr=False)
class FittedModel:
    """A fitted rule, or a whole system. Its methods take what `fuse` takes, or else what `run` takes as a corpus.

    Streams and classes are matched by name. The columns of a plain array are `classes`, unless the keyword
    `classes` names them otherwise. The other keywords are `scale`, `absent` and `alphabet`, or `cache` and `jobs`.
    """

    streams: Sequence[str]
    classes: Sequence[Any]
    """Empty for sentences."""
    rules: Sequence[FusionRule]
    """As they were before the fit. They let a load notice a change in their code."""
    deciders: Sequence[Decider]
    """Each stream's own, and last the rule's."""
    calibration: Calibration
    nbest: int
    reading: Mapping[str, Any]
    """How the scores that it was fitted on were read."""
    front_end: FrontEnd | None
    about: Mapping[str, Any] = field(default_factory=dict)
    """What it was fitted on, and its errors, calibration and time there."""
    plugins: Sequence[str | Path] = ()

    def __repr__(self) -> str:
        return f"<FittedModel {self.about['rule']} on {', '.join(self.streams)}>"

    def save(self, path: str | Path) -> None:
        archive.save(Path(path), self.about, replace(self, about={}, plugins=()))

    def predict(self, data: Outside, **options: Any) -> Array:
        """`(items,)` classes or sentences, in the order of the rows of `apply`."""
        return np.array([label for _, _, found in self._decided(data, **options) for label in self._labels(found)])

    def predict_proba(self, data: Outside, **options: Any) -> Array:
        """`(items, classes)` calibrated probabilities."""
        if not self.classes:
            raise UserError("Sentences have no fixed classes. `apply` gives each decision's confidence.")
        gaps = np.concatenate([found.gaps for _, _, found in self._decided(data, **options)])
        chances = np.exp(self.calibration.log_chances(gaps))
        return chances / chances.sum(axis=1, keepdims=True)

    def apply(self, data: Outside, **options: Any) -> pa.Table:
        """`id`, `prediction` and `confidence`; and `condition`, if the data have several."""
        columns: dict[str, list[Any]] = {"id": [], "condition": [], "prediction": [], "confidence": []}
        for ids, condition, found in self._decided(data, **options):
            columns["id"] += ids
            columns["condition"] += [condition] * len(ids)
            columns["prediction"] += self._labels(found)
            columns["confidence"] += self.calibration.confidence(found.gaps).round(6).tolist()
        return pa.table(columns).drop_columns(["condition"] * (len(set(columns["condition"])) < 2))

    def _labels(self, found: Decisions) -> list[Any]:
        return [self.classes[answer] if self.classes else " ".join(answer) for answer in found.answers.tolist()]

    def _decided(
        self, data: Outside, progress: Progress | None = None, **options: Any
    ) -> Iterator[tuple[Sequence[str], str, Decisions]]:
        known = {"cache", "jobs"} | (set() if self.front_end else {"classes", "scale", "absent", "alphabet"})
        if odd := sorted(options.keys() - known):
            raise UserError(
                f"This model takes {'recordings' if self.front_end else 'scores'}, and no option '{odd[0]}'."
            )
        lister = Lister(self.nbest, lambda stream: self.deciders[stream].weights or Weights())
        recognition = self.front_end and self.front_end.recognition
        grammar, trained = (
            (recognition.grammar, recognition.trained) if recognition else (None, np.ones(len(self.classes), bool))
        )
        pieces = (
            self._of_recordings(self.front_end, data, progress, **options)
            if self.front_end
            else self._of_table(data, **options)
        )
        for ids, condition, evidence in pieces:
            unknown = np.zeros(len(ids), int) if self.classes else objects(() for _ in ids)
            listed = evidence if self.classes else lister.listed(evidence, grammar)
            with blamed_on(f"Rule {self.about['rule']} failed"):
                found = Decisions.of(self.deciders[-1], Batch(condition, listed, unknown, unknown, trained, grammar))
            yield ids, condition, found

    def _of_recordings(
        self, front_end: FrontEnd, data: Any, progress: Progress | None, cache: Any = None, jobs: Any = None
    ) -> Iterator[Piece]:
        registry, given = Registry(self.plugins), data if isinstance(data, list | tuple) else [data]
        corpora = [open_corpus(registry, own, labelled=False) for own in given]
        with open_workers(Cache(cache), registry, jobs, progress=progress) as workers:
            for corpus in corpora:
                yield from ((ids, CLEAN, evidence) for ids, evidence in front_end.evidence(corpus, workers))

    def _of_table(
        self, given: Outside, classes: Any = None, cache: Any = None, jobs: Any = None, **options: Any
    ) -> Iterator[Piece]:
        names = list(map(str, self.classes))
        data, _ = read_outside(
            given, classes=(names or None) if classes is None else classes, **{**self.reading, **options}
        )
        if isinstance(data, Scores) != bool(names):
            raise UserError(
                f"The model was fitted on {'scores of classes' if names else 'sentences'}, and these are not."
            )
        for what, own, found in (("streams", self.streams, data.streams), ("classes", names, data.classes)):
            if set(own) != set(found):
                raise UserError(
                    f"The model has the {what} {', '.join(own[:20])}; these data have {', '.join(found[:20])}."
                )
        if isinstance(data, Scores):
            column_of = {name: column for column, name in enumerate(data.classes)}
            data = replace(data, classes=names, values=data.values[..., [column_of[name] for name in names]])
        step = max(BATCH_VALUES // data.width, 1)
        for index, condition in enumerate(data.conditions):
            listed = np.flatnonzero(data.present[index].any(axis=0) | (len(data.conditions) == 1))
            for items in np.split(listed, range(step, len(listed), step)):
                by_name = {stream.name: stream for stream in data.evidence(index, items).streams}
                yield [data.items.ids[item] for item in items], condition, Evidence([by_name[s] for s in self.streams])


def load(path: str | Path, *, plugins: Sequence[str | Path] = ()) -> FittedModel:
    """A model that `fit` saved. `plugins` are the files of any plugins in it that are not installed."""
    about, model = archive.load(existing_path(path, "model"), [file.module_name for file in Registry(plugins).files])
    if not isinstance(model, FittedModel):
        raise UserError(f"'{Path(path).name}' holds no model.")
    return replace(model, about=about, plugins=plugins)


def apply(
    model: str | Path | FittedModel, data: Outside, *, plugins: Sequence[str | Path] = (), **options: Any
) -> pa.Table:
    """`FittedModel.apply`, also for a model in a file."""
    return (model if isinstance(model, FittedModel) else load(model, plugins=plugins)).apply(data, **options)
