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

    def versions(self, alike: Sequence[int]) -> Iterator[tuple[Corrupted, dict[str, str]]]:
        """Some recordings that are corrupted together under each condition, and what acts on each of their streams."""
        inventory, made = self.signals.inventory, dict[tuple[str, str], list[Signal]]()
        for condition in self.conditions:
            acting = {}
            for stream, kind in inventory.streams.kinds.items():
                acting[stream] = Condition(chain := condition.chain(stream, kind)).label
                if (stream, acting[stream]) not in made:
                    signals = self.signals.whole(self.signals.tracks(alike, stream), chain)
                    made[stream, acting[stream]] = [
                        s.with_values(s.box) if isinstance(s, Video) else s for s in signals
                    ]
            for place, number in enumerate(alike):
                entry, tokens = inventory.recordings[number].recording, inventory.recordings[number].tokens
                own = {stream: made[stream, label][place] for stream, label in acting.items()}
                about = entry.id, condition.label, entry.speaker, self.folds[number], entry.split
                yield Corrupted(*about, own, tokens.ids, tokens.labels, np.array(tokens.spans)), acting

    def write(self, groups: Sequence[Sequence[int]], folder: Path) -> list[dict[str, Any]]:
        """Returns their rows of the manifest."""
        rows = []
        for found, acting in (version for alike in groups for version in self.versions(alike)):
            files: dict[str, Any] = {}
            for stream, signal in found.signals.items():
                path = Path(
                    _safe(stream),
                    _safe(acting[stream]),
                    _safe(found.recording) + (".wav" if isinstance(signal, Audio) else ".npy"),
                )
                files |= {stream: path.as_posix(), f"{stream}_rate": float(signal.rate)}
                if not (folder / path).exists():
                    _save(signal, folder / path)
            about = {key: getattr(found, key) for key in ("speaker", "fold", "split", "condition", "recording")}
            rows += [
                {"id": name, "label": label, **about, "start": start, "end": end, **files}
                for name, label, (start, end) in zip(found.ids, found.labels, found.spans.tolist(), strict=True)
            ]
        return rows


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
    tester = {group: number for number, fold in enumerate(split.folds) for group in fold.test}
    groups = split.groups[inventory.tokens_per_recording.bounds[:-1]].tolist()
    folds = {number: tester.get(group) for number, group in enumerate(groups)}
    signals = experiment.signals(inventory, seed)
    alike = [own for shard in shards_of_split(inventory, split, seed) for own in signals.alike(shard.recordings)]
    return _Exporter(signals, experiment.test_conditions(inventory.streams), folds, sorted(alike))


@takes(LOOK_AT_CORPUS)
def corrupted(corpus: Choice | Path | None = None, **keywords: Any) -> Iterator[Corrupted]:
    """Each recording under each condition. The keywords are `run`'s, such as noise, suite, task, words and seed."""
    options = Options.of(LOOK_AT_CORPUS, keywords | {"corpus": corpus})
    experiment = Experiment.of(options, registry := Registry(options.plugins))
    with workers_for(options, registry) as workers:
        exporter = _exporter(experiment, workers)
    return (found for alike in exporter.groups for found, _ in exporter.versions(alike))


@takes(LOOK_AT_CORPUS)
def export_corpus(corpus: Choice | Path | None = None, out: str | Path = "exported", **keywords: Any) -> pa.Table:
    """Write what `corrupted` yields into a new folder, and return its manifest."""
    import pyarrow.parquet as pq

    options = Options.of(LOOK_AT_CORPUS, keywords | {"corpus": corpus})
    experiment = Experiment.of(options, registry := Registry(options.plugins))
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
