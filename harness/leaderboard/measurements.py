"""Measures a row of results by any metric, and keeps in the result file what the predictions alone can't give."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from harness.arrays import Array
from harness.errors import blamed_on
from harness.interfaces.metric import GradedAnswers, Metric


class Measurement(NamedTuple):
    value: float
    """NaN if the metric is undefined, as AUC is for one class."""
    deviations: Array
    """`(units,)` how much each unit moves the value, by the jackknife. They sum to 0."""
    bias: float
    curve: Array

    def record(self, metric: Metric) -> dict[str, Any]:
        """An entry of a row's `measurements`."""
        arrays = {"deviations": rounded(self.deviations), "curve": np.nan_to_num(rounded(self.curve))}
        numbers = {"value": None if np.isnan(self.value) else self.value, "bias": self.bias}
        return {"metric": metric.spec, "revision": metric.version, **numbers, **arrays}


def rounded(values: Array) -> Array:
    """To half precision, so that files compress well. The type stays float32, as DuckDB reads no float16."""
    return values.astype(np.float16).astype(np.float32)


def measure(metric: Metric, answers: GradedAnswers, shares: Array) -> Measurement:
    """`shares` is each unit's share of the test set."""
    with blamed_on(f"The metric {metric.spec} failed"), np.errstate(divide="ignore", invalid="ignore"):
        tallies, tokens = np.asarray(metric.tally(answers), float), answers.sums()[:, 0]
        if len(tallies) != answers.unit_count:
            raise ValueError(f"tally must return an entry for each of {answers.unit_count} units. Use answers.sums")
        total = tallies.sum(axis=0, keepdims=True)
        values = metric.value(np.concatenate([total, total - tallies]), tokens.sum() - np.append(0, tokens))
        if np.shape(values) != (len(tallies) + 1,):
            raise ValueError(f"value must return one number for each set, not the shape {np.shape(values)}")
        moves = metric.roughness * (1 - shares) * (values[0] - values[1:])
        moves[~np.isfinite(moves)] = 0
        return Measurement(float(values[0]), moves - shares * moves.sum(), metric.bias(tallies), metric.curve(total[0]))


def unit_values(metric: Metric, answers: GradedAnswers) -> Array:
    """`(units,)` the metric within each unit. It is NaN where that is undefined."""
    with blamed_on(f"The metric {metric.spec} failed"), np.errstate(divide="ignore", invalid="ignore"):
        return metric.value(np.asarray(metric.tally(answers), float), answers.sums()[:, 0])


def loss_of(metric: Metric, value: Any) -> Any:
    """How far a value is from perfect, so that less is always better. It is its own inverse."""
    return metric.scale - value if metric.higher_is_better else value


class StoredMeasurements:
    """A table's column `measurements`. It is unpacked only if a metric is asked for."""

    def __init__(self, column: pa.ChunkedArray) -> None:
        self._column = column

    def get(self, row: int, metric: Metric) -> Measurement | None:
        if (place := self._places.get((row, metric.spec, metric.version))) is None:
            return None
        value, bias = (numbers[place] for numbers in self._numbers)
        deviations, curve = (
            self._entries.field(name)[place].values.to_numpy().astype(float) for name in ("deviations", "curve")
        )
        return Measurement(value, deviations - deviations.mean(), bias, curve)

    @cached_property
    def _entries(self) -> pa.StructArray:
        return self._column.combine_chunks().flatten()

    @cached_property
    def _places(self) -> Mapping[tuple[int, str, str], int]:
        rows = self._column.combine_chunks().value_parent_indices().to_pylist()
        keys = zip(rows, *(self._entries.field(name).to_pylist() for name in ("metric", "revision")), strict=True)
        return {key: place for place, key in enumerate(keys)}

    @cached_property
    def _numbers(self) -> list[list[float]]:
        """Each entry's value, and each one's bias."""
        return [self._entries.field(name).fill_null(np.nan).to_pylist() for name in ("value", "bias")]
