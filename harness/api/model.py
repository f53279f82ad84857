"""`FittedModel`, `load` and `apply`: decide new data with what `fit` made."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from harness.api.new_data import NewData, read_new_data
from harness.api.options import APPLY_RULE, takes
from harness.api.table_input import Outside
from harness.arrays import Array
from harness.errors import UserError, blamed_on, describe
from harness.evaluation.fitted import FittedFusion
from harness.evaluation.pools import pooled
from harness.files import existing_path
from harness.interfaces.corruption import CLEAN
from harness.interfaces.fusion import FusionRule
from harness.registry.discovery import Registry
from harness.storage.model_file import SavedModel, read_model, write_model


class _Row(NamedTuple):
    id: str
    condition: str
    prediction: Any
    """None for a recording that could not be read."""
    confidence: float | None
    probabilities: Array | None


@dataclass(frozen=True, repr=False)
class FittedModel:
    """A fitted rule, or a whole system. Its methods take what `fuse` takes, or else what `run` takes as a corpus.

    Streams and classes are matched by name. The columns of a plain array are `classes`, unless the keyword
    `classes` names them otherwise. Answers come condition by condition, each in the order of the input.
    """

    fitted: FittedFusion
    rules: Sequence[FusionRule]
    """The unfitted rule, or a sweep's members. `load` uses them to notice that their code has changed."""
    about: dict[str, Any] = field(default_factory=dict)
    """What it was fitted on, and its errors, calibration and time there."""
    plugins: Sequence[str | Path] = ()
    file: Path | None = None
    """Where it was loaded from."""

    def __repr__(self) -> str:
        return f"<FittedModel {self.about['rule']} on {', '.join(self.streams)}>"

    @property
    def streams(self) -> Sequence[str]:
        return self.fitted.front_end.streams

    @property
    def classes(self) -> list[Any]:
        """In the order of the columns that it was fitted on. Empty for sentences."""
        return list(self.fitted.front_end.classes)

    def save(self, path: str | Path) -> None:
        write_model(Path(path), SavedModel(self.fitted, self.rules, self.about))

    @takes(APPLY_RULE)
    def predict(self, data: Outside, **keywords: Any) -> Array:
        """`(items,)` classes or sentences."""
        return np.array([row.prediction for row in self._rows(data, keywords)])

    @takes(APPLY_RULE)
    def predict_proba(self, data: Outside, **keywords: Any) -> Array:
        """`(items, classes)` calibrated probabilities."""
        rows = self._rows(data, keywords, with_probabilities=True)
        unknown = np.full(len(self.classes), np.nan)
        return np.array([unknown if row.probabilities is None else row.probabilities for row in rows])

    @takes(APPLY_RULE)
    def apply(self, data: Outside, **keywords: Any) -> pa.Table:
        """`id`, `prediction` and `confidence`; and `condition`, if the data have several."""
        ids, conditions, predictions, confidences, _ = map(list, zip(*self._rows(data, keywords), strict=True))
        table = pa.table({"id": ids, "condition": conditions, "prediction": predictions, "confidence": confidences})
        return table if len(set(conditions)) > 1 else table.drop_columns("condition")

    def _rows(self, data: Outside, keywords: dict[str, Any], with_probabilities: bool = False) -> list[_Row]:
        try:
            return list(self._rows_in_order(data, keywords, with_probabilities))
        except (TypeError, AttributeError, LookupError, ValueError, AssertionError) as error:
            if self.file is None:
                raise
            # Loading checks a file's classes and fields, but a wrong value shows only in use.
            reason = describe(error)
            raise UserError(f"'{self.file.name}' can't decide these data, and may be damaged: {reason}") from error

    def _rows_in_order(self, data: Outside, keywords: dict[str, Any], with_probabilities: bool) -> Iterator[_Row]:
        for new in read_new_data(self.fitted.front_end, data, {"plugins": self.plugins} | keywords):
            by_condition: dict[str, list[tuple[int, _Row]]] = {}
            if new.unusable:
                by_condition[CLEAN] = [(place, _Row(name, CLEAN, None, None, None)) for place, name in new.unusable]
            for position, row in self._decided(new, with_probabilities):
                by_condition.setdefault(row.condition, []).append((position, row))
            for rows in by_condition.values():
                yield from (row for _, row in sorted(rows, key=lambda entry: entry[0]))

    def _decided(self, new: NewData, with_probabilities: bool) -> Iterator[tuple[int, _Row]]:
        """Each item's position in the input, and its row."""
        front_end, calibration = self.fitted.front_end, self.fitted.calibration
        assert calibration is not None
        as_given = {str(name): name for name in self.classes}
        words = [as_given.get(word, word) for word in front_end.vocabulary.words]
        column_of = {word: column for column, word in enumerate(words)}
        for batch in pooled(new.batches, new.items.ids, self.fitted.fitted_rule.pool_size):
            with blamed_on(f"Rule {self.about['rule']} failed"):
                answers, scores = self.fitted.decide(batch)
            predictions = front_end.task.texts(answers, words)
            confidences = calibration.confidence(scores).round(6).tolist()
            probabilities = None
            if with_probabilities:
                probabilities = calibration.probabilities(scores)[:, [column_of[name] for name in self.classes]]
            for token, item in enumerate(batch.items.tolist()):
                of_token = None if probabilities is None else probabilities[token]
                yield (
                    new.items.positions[item],
                    _Row(new.items.ids[item], batch.condition, predictions[token], confidences[token], of_token),
                )


def load(path: str | Path, *, plugins: Sequence[str | Path] = ()) -> FittedModel:
    """A model that `fit` saved. `plugins` are the files of any plugins in it that are not installed."""
    saved = read_model(existing_path(path, "model"), [file.module_name for file in Registry(plugins).files])
    return FittedModel(saved.fitted, saved.rules, dict(saved.about), plugins, Path(path))


@takes(APPLY_RULE)
def apply(
    model: str | Path | FittedModel, data: Outside, *, plugins: Sequence[str | Path] = (), **keywords: Any
) -> pa.Table:
    """`FittedModel.apply`, also for a model in a file."""
    loaded = model if isinstance(model, FittedModel) else load(model, plugins=plugins)
    return loaded.apply(data, **keywords)
