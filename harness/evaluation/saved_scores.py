"""Writes each stream's scores for the test tokens, in the form that `fuse` reads."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from harness.data.rows import ROLES
from harness.errors import UserError
from harness.evaluation.work import Work
from harness.execution.workers import Workers
from harness.files import atomic_write, require_writable
from harness.formats.headers import column_key, means
from harness.formats.saved_marks import marks
from harness.interfaces.plugin import Plugin

PARTS_PER_WORKER = 4
"""How many parts each worker scores before they are written, which bounds the memory."""


def check_destination(path: Path, seeds: int) -> None:
    if path.suffix.lower() != ".parquet":
        raise UserError(f"--save-scores must end in .parquet, unlike '{path.name}'.")
    if seeds > 1:
        raise UserError("--save-scores takes one seed. Run the command once for each.")
    require_writable(path.parent, "folder", "--save-scores")


@dataclass
class ScoreWriter:
    work: Work

    @property
    def plugins(self) -> list[Plugin]:
        return self.work.plugins

    def write(self, path: Path, workers: Workers) -> None:
        import pyarrow.parquet as pq

        source, step = self.work.benchmark.source, PARTS_PER_WORKER * workers.jobs
        tasks = [(fold, part) for fold in source.folds for part in source.test_parts(fold)]
        source.prepare(workers, {part: set(self.work.benchmark.test_conditions) for _, part in tasks})
        groups = (workers.map("Saving scores", self.rows, tasks[at : at + step]) for at in range(0, len(tasks), step))
        tables = (table for group in groups for table in group)
        first = next(tables).replace_schema_metadata(marks(source.provenance.synthetic))
        with atomic_write(path) as file, pq.ParquetWriter(file, first.schema) as writer:
            writer.write_table(first)
            for table in tables:
                writer.write_table(table)

    def rows(self, fold: int, part: Hashable) -> pa.Table:
        source, tunings = self.work.benchmark.source, self.work.stream_tunings(fold)
        reserved = (*ROLES, "hypothesis", "posteriors", "text")
        clashes = any(means(column_key(word), role) for word in source.words for role in reserved)
        names = [f"score_{word}" for word in source.words] if clashes else source.words
        pieces = defaultdict(list)
        for batch in source.batches(part, self.work.benchmark.test_conditions):
            for stream in source.task.prepare(batch, tunings).evidence.streams:
                tokens, scores = source.task.score_columns(stream, batch.vocabulary, names)
                items = source.split.items.take(batch.items[tokens])
                texts = {
                    "id": items.ids,
                    "label": items.labels,
                    "speaker": items.speakers,
                    "recording": items.recordings,
                    "stream": [stream.name] * len(tokens),
                    "condition": [batch.condition] * len(tokens),
                }
                columns = {name: pa.array(cells, pa.string()) for name, cells in texts.items()}
                pieces[batch.condition].append(pa.table(columns | scores))
        return pa.concat_tables(table for tables in pieces.values() for table in tables)
