"""Writes each stream's scores for the test tokens, in the form that `fuse` reads."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from harness.arrays import Array, objects
from harness.data.rows import ROLES
from harness.errors import UserError
from harness.evaluation.evaluation import Evaluation
from harness.execution.workers import Workers
from harness.files import atomic_write, require_writable
from harness.interfaces.plugin import Plugin
from harness.formats.headers import column_key

SCALE_KEY, SYNTHETIC_KEY = b"streamfuse.scale", b"streamfuse.synthetic"


def check_destination(path: Path, seeds: int) -> None:
    if path.suffix.lower() != ".parquet":
        raise UserError(f"--save-scores must end in .parquet, unlike '{path.name}'.")
    if seeds > 1:
        raise UserError("--save-scores takes one seed. Run the command once for each.")
    require_writable(path.parent, "folder", "--save-scores")


def marks_of(path: Path) -> Mapping[bytes, bytes]:
    """What a run has noted in the file, if one wrote it."""
    import pyarrow.parquet as pq

    return (pq.read_schema(path).metadata or {}) if path.suffix.lower() == ".parquet" else {}


@dataclass
class ScoreWriter:
    evaluation: Evaluation

    @property
    def plugins(self) -> list[Plugin]:
        return self.evaluation.plugins

    def write(self, path: Path, workers: Workers) -> None:
        import pyarrow.parquet as pq

        provider = self.evaluation.provider
        origin, start, writer = provider.origin, 0, None
        tasks = [(fold, part) for fold, parts in enumerate(provider.test_parts()) for part in parts]
        provider.prepare(workers, {part: set(self.evaluation.conditions) for _, part in tasks})
        prefix = "score_" * any(column_key(word) in (*ROLES, "hypothesis", "posteriors") for word in origin.vocabulary)
        tokens = {name: pa.array(origin.tokens[name]) for name in ("id", "label", "speaker")}
        marks = {SCALE_KEY: b"log"} | ({SYNTHETIC_KEY: b"true"} if origin.columns["synthetic"] else {})
        with atomic_write(path) as file:
            for first in range(0, len(tasks), 4 * workers.jobs):  # a few at a time, which bounds the memory
                for found in workers.map("Saving scores", self.score, tasks[first : first + 4 * workers.jobs]):
                    for (condition, stream), values in found.items():
                        rows, columns = (
                            _lists(values) if values.dtype == object else _classes(values, origin.vocabulary, prefix)
                        )
                        named = {"stream": pa.repeat(stream, len(rows)), "condition": pa.repeat(condition, len(rows))}
                        own = {name: column.take(start + rows) for name, column in tokens.items()}
                        table = pa.table(own | named | columns, metadata=marks)
                        writer = writer or pq.ParquetWriter(file, table.schema)
                        writer.write_table(table)
                    start += len(values)
            if writer:
                writer.close()

    def score(self, fold: int, part: Hashable) -> dict[tuple[str, str], Array]:
        """By condition and stream: `(tokens, words)` scores, or `(tokens,)` N-best lists."""
        provider, lister = self.evaluation.provider, self.evaluation.lister(fold)
        pieces: dict[tuple[str, str], list[Array]] = {}
        for batch in provider.batches(part, self.evaluation.conditions):
            sentences = provider.setting.sentences
            for stream in (lister.listed(batch.evidence, batch.grammar) if sentences else batch.evidence).streams:
                values = (
                    objects(stream.hypotheses) if sentences else np.where(batch.trained, stream.word_scores, -np.inf)
                )
                pieces.setdefault((batch.condition, stream.name), []).append(values)
        return {key: np.concatenate(own) for key, own in pieces.items()}


def _classes(scores: Array, vocabulary: Sequence[str], prefix: str) -> tuple[Array, dict[str, Array]]:
    padded = np.pad(scores, ((0, 0), (0, len(vocabulary) - scores.shape[1])), constant_values=-np.inf)
    return np.arange(len(scores)), {prefix + word: column for word, column in zip(vocabulary, padded.T, strict=True)}


def _lists(lists: Array) -> tuple[Array, dict[str, Array]]:
    entries = [entry for own in lists for entry in own]
    columns = {"hypothesis": objects(" ".join(e.words) for e in entries), "score": np.array([e.score for e in entries])}
    return np.repeat(np.arange(len(lists)), list(map(len, lists))), columns
