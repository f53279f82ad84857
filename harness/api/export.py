"""`export`: the recordings under each condition, exactly as a run sees them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from harness.api.experiment import Experiment
from harness.api.options import LOOK_AT_CORPUS, Options, takes
from harness.api.session import workers_for
from harness.arrays import Array
from harness.digests import digest
from harness.execution.workers import Workers
from harness.files import atomic_folder, atomic_write
from harness.interfaces.plugin import Plugin
from harness.interfaces.signals import Audio, Signal, Video
from harness.pipeline.shards import shards_of_split
from harness.pipeline.signals import Signals
from harness.registry.conditions import Condition
from harness.registry.discovery import Registry
from harness.registry.specs import Choice
from harness.report.export import export
from harness.segments import Segments

RECORDINGS_PER_TASK = 16


@dataclass(frozen=True)
class Corrupted:
    """One recording under one condition. A video is its mouth box."""

    recording: str
    condition: str
    speaker: str
    fold: int | None
    """The fold that tests it, if any does."""
    split: str | None
    signals: Mapping[str, Signal]
    ids: Sequence[str]
    labels: Sequence[str]
    spans: Array
    """`(tokens, 2)` seconds."""


@dataclass
class _Exporter:
    signals: Signals
    conditions: Sequence[Condition]
    folds: Mapping[int, int | None]
    groups: Sequence[Sequence[int]]
    """The recordings that a run corrupts together."""

    @property
    def plugins(self) -> list[Plugin]:
        return [self.signals.inventory.corpus, *(step for c in self.conditions for step in c.steps)]

    def versions(self, group: Sequence[int]) -> Iterator[tuple[Corrupted, dict[str, str]]]:
        """Each recording of a group under each condition, with the label of what acts on each of its streams."""
        inventory = self.signals.inventory
        made: dict[tuple[str, str], list[Signal]] = {}
        for condition in self.conditions:
            acting = {}
            for stream, kind in inventory.streams.kinds.items():
                chain = condition.chain(stream, kind)
                acting[stream] = Condition(chain).label
                if (stream, acting[stream]) not in made:
                    signals = self.signals.whole(self.signals.tracks(group, stream), chain)
                    made[stream, acting[stream]] = [
                        s.with_values(s.box) if isinstance(s, Video) else s for s in signals
                    ]
            for place, number in enumerate(group):
                entry, tokens = inventory.recordings[number].recording, inventory.recordings[number].tokens
                by_stream = {stream: made[stream, label][place] for stream, label in acting.items()}
                about = entry.id, condition.label, entry.speaker, self.folds[number], entry.split
                yield Corrupted(*about, by_stream, tokens.ids, tokens.labels, np.array(tokens.spans)), acting

    def write(self, groups: Sequence[Sequence[int]], folder: Path) -> list[dict[str, Any]]:
        """Writes the files of these groups, and returns their rows of the manifest."""
        rows = []
        for group in groups:
            for version, acting in self.versions(group):
                files = _write_streams(version, acting, folder)
                about = {key: getattr(version, key) for key in ("speaker", "fold", "split", "condition", "recording")}
                tokens = zip(version.ids, version.labels, version.spans.tolist(), strict=True)
                for name, label, (start, end) in tokens:
                    rows.append({"id": name, "label": label, **about, "start": start, "end": end, **files})
        return rows


def _write_streams(version: Corrupted, acting: Mapping[str, str], folder: Path) -> dict[str, Any]:
    """Writes the streams that have no file yet, and returns the manifest's columns of paths and rates."""
    columns: dict[str, Any] = {}
    for stream, signal in version.signals.items():
        suffix = ".wav" if isinstance(signal, Audio) else ".npy"
        path = Path(_safe(stream), _safe(acting[stream]), _safe(version.recording) + suffix)
        columns |= {stream: path.as_posix(), f"{stream}_rate": float(signal.rate)}
        if not (folder / path).exists():
            _save(signal, folder / path)
    return columns


def _safe(name: str) -> str:
    """A file name that differs for each name, even where case doesn't count."""
    plain = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:80]
    return plain if plain == name else f"{plain}-{digest(name)[:10]}".lstrip("-")


def _save(signal: Signal, path: Path) -> None:
    from scipy.io import wavfile

    with atomic_write(path, durable=False) as file:
        if isinstance(signal, Audio):
            wavfile.write(file, round(signal.rate), signal.values)
        else:
            np.save(file, signal.values)


def _exporter(experiment: Experiment, workers: Workers) -> _Exporter:
    seed, inventory = experiment.options.one_seed("An export"), experiment.inventory(workers)
    split = experiment.split(inventory, seed)
    testing_fold = {group: number for number, fold in enumerate(split.folds) for group in fold.test}
    groups = split.groups[inventory.tokens_per_recording.bounds[:-1]].tolist()
    folds = {number: testing_fold.get(group) for number, group in enumerate(groups)}
    signals = experiment.signals(inventory, seed)
    shards = shards_of_split(inventory, split, seed)
    corrupted_together = [recordings for shard in shards for recordings in signals.alike(shard.recordings)]
    return _Exporter(signals, experiment.test_conditions(inventory.streams), folds, sorted(corrupted_together))


@takes(LOOK_AT_CORPUS)
def corrupted(corpus: Choice | Path | None = None, **keywords: Any) -> Iterator[Corrupted]:
    """Each recording under each condition. The keywords are `run`'s, such as noise, suite, task, words and seed."""
    options = Options.of(LOOK_AT_CORPUS, keywords | {"corpus": corpus})
    registry = Registry(options.plugins)
    experiment = Experiment.of(options, registry)
    with workers_for(options, registry) as workers:
        exporter = _exporter(experiment, workers)
    return (version for group in exporter.groups for version, _ in exporter.versions(group))


@takes(LOOK_AT_CORPUS)
def export_corpus(corpus: Choice | Path | None = None, out: str | Path = "exported", **keywords: Any) -> pa.Table:
    """Write what `corrupted` yields into a new folder, and return its manifest."""
    import pyarrow.parquet as pq

    options = Options.of(LOOK_AT_CORPUS, keywords | {"corpus": corpus})
    registry = Registry(options.plugins)
    experiment = Experiment.of(options, registry)
    with atomic_folder(Path(out)) as folder, workers_for(options, registry) as workers:
        exporter = _exporter(experiment, workers)
        blocks = Segments(list(map(len, exporter.groups))).blocks(RECORDINGS_PER_TASK)
        written = workers.map("Writing", exporter.write, [(exporter.groups[block], folder) for block in blocks])
        manifest = pa.Table.from_pylist([row for rows in written for row in rows]).sort_by("recording")
        manifest = manifest.select(
            [name for name in manifest.column_names if manifest[name].null_count < len(manifest)]
        )
        with atomic_write(folder / "manifest.csv") as file:
            file.write(export(manifest, "csv").encode())
        with atomic_write(folder / "manifest.parquet") as file:
            pq.write_table(manifest, file)
    return manifest
