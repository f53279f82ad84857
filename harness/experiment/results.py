"""Evaluates the rules of a run, and records their rows with their provenance."""

import json
import logging
import platform
import time
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import pyarrow as pa

from harness.digests import digest
from harness.errors import RulesFailed
from harness.execution.versions import library_versions
from harness.execution.workers import Workers
from harness.experiment.evaluation import Evaluation
from harness.experiment.rules import SingleStream
from harness.files import require_writable
from harness.interfaces.plugin import Plugin
from harness.leaderboard.schema import TOKEN, TestSet, result_table
from harness.leaderboard.store import board_folder, write_results
from harness.registry.discovery import Registry

log = logging.getLogger("harness")


@dataclass(frozen=True)
class Protocol:
    """What a run's rows have in common."""

    columns: Mapping[str, Any]
    """corpus, synthetic, words, split, seed, system, board and system_id."""
    vocabulary: Sequence[str]
    tokens: Mapping[str, Sequence[Any]]
    """Columns of the test tokens, in the order in which the source yields them."""
    condition_ids: Mapping[str, str]
    fit_noise: str | None
    command: Sequence[str]
    """The arguments that lead to this board and system, with paths cut to their last component."""
    details: Mapping[str, Any]


def writable_leaderboard(leaderboard: str | Path | None) -> Path | None:
    if leaderboard is None:
        return None
    require_writable(folder := Path(leaderboard).expanduser(), "leaderboard", "--leaderboard")
    return folder


def evaluate_and_record(
    evaluation: Evaluation,
    protocol: Protocol,
    workers: Workers,
    registry: Registry,
    leaderboard: Path | None,
    started: float,
) -> pa.Table:
    """`started` is the `time.perf_counter()` at which the run began."""
    if leaderboard is not None:
        require_writable(board_folder(protocol.columns, leaderboard), "board", "--leaderboard")
    outcomes, failures = evaluation.run(workers)
    order = np.array(sorted(range(len(protocol.tokens["id"])), key=protocol.tokens["id"].__getitem__))
    tokens = pa.StructArray.from_arrays([pa.array(protocol.tokens[f.name], f.type) for f in TOKEN], fields=list(TOKEN))
    test_set = TestSet(protocol.vocabulary, tokens.take(order))
    created = datetime.now(UTC)
    common = {**protocol.columns, "created": created, "run": f"{created:%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:8]}"}
    fit_ids = [protocol.condition_ids[label] for label in evaluation.fit_conditions]

    rows = []
    for cell, outcome in outcomes.items():
        rule, predictions = evaluation.rules[cell.rule], outcome.predictions[0][order]
        errors = test_set.clusters.count(predictions != test_set.labels)
        low, high = test_set.clusters.interval(errors)
        fitted = rule.knows() == "fitted"
        rows.append(
            {
                **common,
                "fusion": rule.spec,
                "knowledge": rule.knows(),
                "condition": cell.condition,
                "tokens": len(order),
                "errors": int(errors.sum()),
                "wer": float(test_set.clusters.rate(errors)),
                "wer_low": float(low),
                "wer_high": float(high),
                "single_stream": isinstance(rule, SingleStream),
                "seconds": outcome.seconds,
                "scoring_seconds": outcome.scoring_seconds,
                "fit_noise": protocol.fit_noise if fitted else None,
                "parameters": json.dumps(rule.parameters),
                "fitted": _json(outcome.fitted),
                "diagnostics": _json(dict(outcome.diagnostics)),
                "measured": _json({name: fmean(values) for name, values in outcome.measured.items()}),
                "fusion_id": digest(rule.fingerprint, fit_ids if fitted else None),
                "condition_id": protocol.condition_ids[cell.condition],
                "predictions": predictions,
            }
        )
    files = [argument for file in registry.files for argument in ("--plugin", file.path.name)]
    provenance = {
        "command": [*protocol.command, *files],
        **protocol.details,
        "fit_conditions": list(evaluation.fit_conditions),
        "plugins": list({(p.kind, p.name, p.version): _describe(p, registry) for p in evaluation.plugins}.values()),
        "versions": {"streamfuse": version("streamfuse"), "python": platform.python_version(), **library_versions()},
        "seconds": round(time.perf_counter() - started, 3),
    }
    table = result_table(rows, test_set, provenance) if rows else None
    if table is not None and leaderboard is not None:
        log.info("Saved %s", write_results(table, leaderboard))
    if failures:
        raise RulesFailed({evaluation.rules[rule].spec: text for rule, text in failures.items()}, table)
    return table


def _json(value: object) -> str | None:
    return json.dumps(value) if value else None


def _describe(plugin: Plugin, registry: Registry) -> dict[str, Any]:
    return {
        "kind": plugin.kind,
        "name": plugin.name,
        "package": registry.package_of(type(plugin)),
        "source": plugin.source_key,
    }
