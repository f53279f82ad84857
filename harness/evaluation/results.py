"""Evaluates a run's rules for each seed, and records their rows with their provenance."""

import json
import logging
import platform
import time
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import pyarrow as pa

from harness.arrays import Array
from harness.digests import digest
from harness.errors import RulesFailed, UserError
from harness.evaluation.evaluation import Evaluation
from harness.evaluation.outcomes import Cell, Outcome
from harness.evaluation.provider import Origin
from harness.evaluation.rules import SingleStream, Sweep, members_of
from harness.execution.versions import library_versions
from harness.execution.workers import Workers
from harness.files import require_writable
from harness.leaderboard.commands import remember_paths
from harness.leaderboard.schema import TOKEN, condition_columns, met_columns, result_table
from harness.leaderboard.store import board_folder, write_results
from harness.leaderboard.tokens import TestSet

log = logging.getLogger("harness")


def writable_leaderboard(leaderboard: str | Path | None) -> Path | None:
    if leaderboard is None:
        return None
    require_writable(folder := Path(leaderboard).expanduser(), "leaderboard", "--leaderboard")
    return folder


@dataclass(frozen=True)
class Fitting:
    """How the conditions that rules are fitted on were chosen."""

    name: str
    usual: bool


@dataclass
class Recorder:
    workers: Workers
    leaderboard: Path | None
    fitting: Fitting
    started: float
    """The `time.perf_counter()` at which the run began."""
    _index: dict[str, int] = field(default_factory=dict)
    """The vocabulary. For sentences it grows with every new transcript."""

    def evaluate(self, evaluations: Sequence[Evaluation]) -> pa.Table:
        """One for each seed. Raises `RulesFailed`, after saving the other rows, if a rule fails under any."""
        origins = [evaluation.provider.origin for evaluation in evaluations]
        origin = origins[0]
        if self.leaderboard is not None:
            require_writable(board_folder(origin.columns, self.leaderboard), "board", "--leaderboard")
        if not any(origin.tokens["label"]):
            raise UserError("Every test reference is empty, so there is no error rate.")
        self._index = {word: n for n, word in enumerate(origin.vocabulary or sorted(set(origin.tokens["label"])))}
        results, failed = [], dict[str, tuple[str, str]]()
        for evaluation, own in zip(evaluations, origins, strict=True):
            outcomes, failures = evaluation.run(self.workers)
            failed |= {evaluation.rules[rule].spec: failure for rule, failure in failures.items()}
            order = _order(own)
            results += [
                (evaluation, cell, o, self._indices(o.predictions[0][order], own)) for cell, o in outcomes.items()
            ]

        columns = {**origin.tokens, "label": [self._index[label] for label in origin.tokens["label"]]}
        tokens = pa.StructArray.from_arrays([pa.array(columns[f.name], f.type) for f in TOKEN], fields=list(TOKEN))
        test_set = TestSet(
            list(self._index),
            tokens.take(_order(origin)),
            *(origin.columns[k] for k in ("task", "counts", "new_speakers")),
        )
        created = datetime.now(UTC)
        common = {**origin.columns, "created": created, "run": f"{created:%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:8]}"}
        rows = [
            {**common, **self._entry(evaluation, cell, outcome, origin), **_counts(test_set, predictions)}
            for evaluation, cell, outcome, predictions in results
            if evaluation.rules[cell.rule].spec not in failed
        ]
        provenance = self._provenance(evaluations[0], origin) | {
            "failed": {rule: cause for rule, (cause, _) in failed.items()}
        }
        table = result_table(rows, test_set.vocabulary, test_set.tokens, provenance) if rows else None
        if table is not None and self.leaderboard is not None:
            log.info("Saved %s", write_results(table, self.leaderboard))
            files = {file.path.name: str(file.path) for file in self.workers.registry.files}
            remember_paths(self.workers.cache, common["run"], {**origin.paths, **files})
        if failed:
            raise RulesFailed(failed, table)
        return table

    def _indices(self, predictions: Array, origin: Origin) -> Array:
        if predictions.dtype != object:
            return predictions
        texts = (origin.counted(" ".join(words)) for words in predictions)
        return np.array([self._index.setdefault(text, len(self._index)) for text in texts], np.int32)

    def _entry(self, evaluation: Evaluation, cell: Cell, outcome: Outcome, origin: Origin) -> dict[str, Any]:
        rule = evaluation.rules[cell.rule]
        knowledge, fitted = rule.knows(), rule.knows() == "fitted"
        fit_ids = [origin.condition_ids[label] for label in evaluation.fit_conditions] if fitted else None
        return {
            "fusion": rule.spec,
            "knowledge": knowledge,
            "condition": cell.condition,
            **condition_columns(cell.condition),
            "seed": evaluation.provider.seed,
            "single_stream": isinstance(rule, SingleStream),
            "seconds": outcome.seconds,
            "scoring_seconds": outcome.scoring_seconds,
            "fit_noise": self.fitting.name if fitted and not self.fitting.usual else None,
            **met_columns(
                knowledge, (self.fitting.name, evaluation.met(cell) if knowledge != "blind" else ()), origin.trained_on
            ),
            "parameters": json.dumps(rule.parameters),
            "fitted": _json(outcome.fitted),
            "diagnostics": _json(dict(outcome.diagnostics)),
            "measured": _json({name: fmean(values) for name, values in outcome.measured.items()}),
            "revision": rule.version,
            "note": members_of(rule)[0].note or None,
            "fusion_id": digest(rule.fingerprint, fit_ids),
            "condition_id": origin.condition_ids[cell.condition],
        }

    def _provenance(self, evaluation: Evaluation, origin: Origin) -> dict[str, Any]:
        registry = self.workers.registry
        files = [argument for file in registry.files for argument in ("--plugin", file.path.name)]
        plugins = {
            (p.kind, p.full_name): {
                "kind": p.kind,
                "name": p.full_name,
                "package": registry.package_of(type(p)),
                "revision": p.version,
                "source": p.source_key,
            }
            for p in evaluation.plugins
        }
        return {
            "command": [*origin.command, *files, *["--tune"] * any(isinstance(r, Sweep) for r in evaluation.rules)],
            **origin.details,
            "fit_conditions": list(evaluation.fit_conditions),
            "plugins": list(plugins.values()),
            "versions": {
                "streamfuse": version("streamfuse"),
                "python": platform.python_version(),
                **library_versions(),
            },
            "seconds": round(time.perf_counter() - self.started, 3),
        }


def _order(origin: Origin) -> Array:
    return np.array(sorted(range(len(origin.tokens["id"])), key=origin.tokens["id"].__getitem__))


def _counts(test_set: TestSet, predictions: Array) -> Mapping[str, Any]:
    errors = test_set.clusters.count(test_set.comparable_errors(predictions))
    low, high = test_set.clusters.interval(errors)
    return {
        "tokens": test_set.total_length(predictions),
        "errors": int(test_set.errors(predictions).sum()),
        **dict(zip(("substitutions", "deletions", "insertions"), test_set.edits(predictions), strict=True)),
        "wer": float(test_set.clusters.rate(errors)),
        "wer_low": float(low),
        "wer_high": float(high),
        "predictions": predictions,
    }


def _json(value: object) -> str | None:
    return json.dumps(value) if value else None
