"""Runs a benchmark for each seed, and records the outcomes as rows of a result file."""

import json
import logging
import platform
import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from harness.digests import digest
from harness.errors import RulesFailed, UserError
from harness.evaluation.benchmark import Benchmark, Cell
from harness.evaluation.grading import Grader, stored_metrics
from harness.evaluation.outcomes import Outcome
from harness.evaluation.rules import Sweep, is_joint, learns_from_labels, members_of
from harness.evaluation.scheduling import run_cells
from harness.evaluation.source import EvidenceSource
from harness.evaluation.work import Work
from harness.execution.versions import library_versions
from harness.execution.workers import Workers
from harness.files import require_writable
from harness.leaderboard.commands import remember_paths
from harness.leaderboard.schema import TOKEN, UNTESTED, condition_columns, met_columns, result_table
from harness.leaderboard.store import board_folder, write_results
from harness.leaderboard.tokens import TestSet
from harness.tasks.priors import Majority
from harness.tasks.single_stream import SingleStream

log = logging.getLogger("harness")


class FitNoise(NamedTuple):
    """How results name the conditions that fitted rules learned under."""

    name: str
    is_default: bool


@dataclass
class BenchmarkRunner:
    """Runs each seed's benchmark, measures the outcomes, and saves the rows."""

    workers: Workers
    leaderboard: Path | None
    fit_noise: FitNoise
    started: float
    """The `time.perf_counter()` at which the run began."""

    def run(self, benchmarks: Sequence[Benchmark]) -> pa.Table:
        """Run one benchmark for each seed. If a rule fails, it saves the other rows and raises `RulesFailed`."""
        source = benchmarks[0].source
        protocol, tested = protocol_columns(source), source.split.items.take(source.tested)
        if self.leaderboard is not None:
            require_writable(board_folder(protocol, self.leaderboard), "board", "--leaderboard")
        if not len(tested):
            raise UserError("No item is in the 'test' split.")
        if not any(tested.labels):
            raise UserError("Every test reference is empty, so there is no error rate.")
        texts = source.words if source.task.fixed_classes else sorted(set(tested.labels))
        numbers = {text: number for number, text in enumerate(texts)}
        rows, failed = [], dict[str, tuple[str, str]]()
        for benchmark in benchmarks:
            outcomes, failures = run_cells(Work(benchmark, self.workers.cache), self.workers)
            failed |= {benchmark.rules[rule].spec: failure for rule, failure in failures.items()}
            for cell, outcome in outcomes.items():
                predictions = np.full(len(tested), UNTESTED, np.int32)
                predictions[outcome.items[0]] = source.task.numbered(outcome.answers[0], numbers)
                beliefs = {name: values for name, (values,) in outcome.beliefs.items()}
                rows.append((self._cell_columns(benchmark, cell, outcome), predictions, beliefs))
        columns = [tested.ids, [numbers[label] for label in tested.labels], tested.speakers, tested.recordings]
        arrays = [pa.array(column, field.type) for column, field in zip(columns, TOKEN, strict=True)]
        tokens = pa.StructArray.from_arrays(arrays, fields=list(TOKEN))
        test_set = TestSet(list(numbers), tokens, source.task, source.split.by_speaker)
        created = datetime.now(UTC)
        run_name = f"{created:%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:8]}"
        common = protocol | {"created": created, "run": run_name}
        grader = Grader(test_set, benchmarks[0].metric, stored_metrics(self.workers.registry, test_set))
        graded = [
            common | row | grader.columns(answers, beliefs)
            for row, answers, beliefs in rows
            if row["fusion"] not in failed
        ]
        causes = {rule: cause for rule, (cause, _) in failed.items()}
        metadata = self._metadata(benchmarks[0]) | {"failed": causes, "tokens": int(test_set.lengths.sum())}
        table = result_table(graded, test_set.vocabulary, tokens, metadata) if graded else None
        if table is not None and self.leaderboard is not None:
            log.info("Saved %s", write_results(table, self.leaderboard))
            files = {file.path.name: str(file.path) for file in self.workers.registry.files}
            remember_paths(self.workers.cache, run_name, {**source.provenance.local_paths, **files})
        if failed:
            raise RulesFailed(failed, table)
        return table

    def _cell_columns(self, benchmark: Benchmark, cell: Cell, outcome: Outcome) -> dict[str, Any]:
        rule, provenance, scope = benchmark.rules[cell.rule], benchmark.source.provenance, benchmark.scope(cell, 0)
        knowledge, tuned_for = rule.knows(), benchmark.optimised_metric(cell.rule)
        learns = learns_from_labels(rule)
        met = scope.conditions if scope and (learns or knowledge in ("oracle", "prefitted")) else ()
        fit_ids = [provenance.condition_ids[label] for label in benchmark.fit_conditions] if learns else None
        return {
            "fusion": rule.spec,
            "knowledge": knowledge,
            "condition": cell.condition,
            **condition_columns(cell.condition),
            "seed": benchmark.source.seed,
            "single_stream": isinstance(rule, SingleStream),
            "baseline": isinstance(rule, SingleStream | Majority),
            "joint": is_joint(rule),
            "fit_seconds": sum(outcome.fit_seconds.values()) if met else None,
            "tuned_for": tuned_for,
            "seconds": outcome.seconds,
            "scoring_seconds": outcome.scoring_seconds,
            "fit_noise": self.fit_noise.name if learns and not self.fit_noise.is_default else None,
            **met_columns(knowledge, (self.fit_noise.name, met), provenance.trained_on, tuned_for, is_joint(rule)),
            "parameters": json.dumps(rule.parameters),
            "fitted": _json(list(outcome.fitted.values())),
            "diagnostics": _json(dict(outcome.diagnostics)),
            "measured": _json({name: fmean(values) for name, values in outcome.measured.items()}),
            "revision": rule.version,
            "note": members_of(rule)[0].note or None,
            "fusion_id": digest(rule.fingerprint, fit_ids, *([benchmark.metric.fingerprint] if tuned_for else [])),
            "condition_id": provenance.condition_ids[cell.condition],
        }

    def _metadata(self, benchmark: Benchmark) -> dict[str, Any]:
        registry, provenance = self.workers.registry, benchmark.source.provenance
        files = [argument for file in registry.files for argument in ("--plugin", file.path.name)]
        tune = ["--tune"] if any(isinstance(rule, Sweep) for rule in benchmark.rules) else []
        plugins = {
            (plugin.kind, plugin.full_name): {
                "kind": plugin.kind,
                "name": plugin.full_name,
                "package": registry.package_of(type(plugin)),
                "revision": plugin.version,
                "source": plugin.source_key,
            }
            for plugin in benchmark.plugins
        }
        return {
            "command": [*provenance.command, *files, *tune],
            **provenance.details,
            "fit_conditions": list(benchmark.fit_conditions),
            "plugins": list(plugins.values()),
            "versions": {
                "streamfuse": version("streamfuse"),
                "python": platform.python_version(),
                **library_versions(),
            },
            "seconds": round(time.perf_counter() - self.started, 3),
        }


def protocol_columns(source: EvidenceSource) -> dict[str, Any]:
    """The columns that all of a run's rows share."""
    provenance = source.provenance
    return {
        "corpus": provenance.corpus,
        "synthetic": provenance.synthetic,
        "task": source.task.name,
        "counts": source.task.unit,
        "words": source.task.title,
        "split": source.split.description,
        "new_speakers": source.split.by_speaker,
        "system": provenance.system,
        "board": provenance.board_id,
        "system_id": provenance.system_id,
    }


def _json(value: object) -> str | None:
    return json.dumps(value) if value else None
