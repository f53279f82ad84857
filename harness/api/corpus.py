"""Looks at a corpus without running an experiment, or downloads one."""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from harness.api.experiment import Experiment
from harness.data.corpora import title_of
from harness.data.inventory import Inventory, take_inventory
from harness.errors import UserError, with_options
from harness.evaluation.rules import RuleChoice
from harness.execution.cache import Cache
from harness.execution.workers import Progress, open_workers
from harness.files import require_writable
from harness.interfaces.corpus import Corpus
from harness.leaderboard.schema import with_notes
from harness.pipeline.signals import Signals
from harness.registry.conditions import choose_conditions
from harness.registry.discovery import Registry
from harness.registry.specs import Choice

PROBLEMS = pa.schema([("where", pa.string()), ("problem", pa.string()), ("effect", pa.string())])
MAX_NAMES_LISTED = 60
MAX_PREVIEW_ROWS = 100


def check_corpus(
    corpus: Choice | Path,
    *,
    plugins: Sequence[str | Path] = (),
    cache: str | Path | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> pa.Table:
    """One row for each problem, and for each warning or refusal that `run` would give with these `options`.

    The table's notes describe the speakers, words, durations and split.
    """
    registry = Registry(plugins)
    experiment = with_options(Experiment.of, registry, corpus, **options)
    title, refusal = title_of(experiment.corpus), None
    with open_workers(Cache(cache), registry, jobs, progress=progress) as workers, _warnings() as warnings:
        inventory = take_inventory(experiment.corpus, experiment.scoring, workers)
        synthetic = " (synthetic data)" if experiment.corpus.synthetic else ""
        notes = [
            f"{title}{synthetic}: {len(inventory.usable):,} usable recording(s), {inventory.left_out} with problems."
        ]
        try:
            if inventory.usable:
                notes += _contents(inventory)
                notes.append(f"Split: {(split := inventory.split(experiment.splitting, 0)).description}")
                experiment.evaluation(inventory, split, 0, RuleChoice([], []), workers.cache)
            elif not inventory.problems:
                refusal = "it has no recordings"
        except UserError as error:
            refusal = str(error)
        found = [(title, record.getMessage(), "a warning") for record in warnings]
    found += [(p.where, p.message, "stops a run" if p.fatal else "left out") for p in inventory.problems]
    found += [(title, refusal, "stops a run")] if refusal else []
    found.sort(key=lambda problem: re.sub(r"\d+", lambda number: number[0].zfill(12), problem[0]))
    return with_notes(
        pa.Table.from_pylist([dict(zip(PROBLEMS.names, row, strict=True)) for row in found], PROBLEMS), notes
    )


@contextmanager
def _warnings() -> Iterator[list[logging.LogRecord]]:
    handler, log = BufferingHandler(10**9), logging.getLogger("harness")
    handler.setLevel(logging.WARNING)
    log.addHandler(handler)
    try:
        yield handler.buffer
    finally:
        log.removeHandler(handler)


def _contents(inventory: Inventory) -> list[str]:
    def listing(counts: Counter[str]) -> str:
        names = sorted(counts)
        more = ", ..." if len(names) > MAX_NAMES_LISTED else ""
        return ", ".join(f"{name} ({counts[name]:,})" for name in names[:MAX_NAMES_LISTED]) + more

    tokens = [(inventory.recording(i), word) for i in inventory.usable for word, _, _ in inventory.words(i)]
    speakers, words = Counter(r.speaker for r, _ in tokens), Counter(word for _, word in tokens)
    parts = Counter(str(recording.split) for recording, _ in tokens if recording.split)
    seconds = np.concatenate([np.diff(inventory.token_spans(index)) for index in inventory.usable])
    return [
        "Streams: " + ", ".join(f"{name} ({kind.__name__.lower()})" for name, kind in inventory.streams.kinds.items()),
        f"{len(speakers):,} speaker(s), with their tokens: {listing(speakers)}",
        f"{len(words):,} word(s), with their tokens: {listing(words)}",
        f"{len(seconds):,} tokens of {seconds.min():.2f} to {seconds.max():.2f} s (median {np.median(seconds):.2f}), "
        f"in {sum(inventory.durations.values()) / 60:.1f} minutes of recordings",
        *([f"Tokens in each part: {listing(parts)}"] if parts else []),
    ]


def preview_corpus(
    corpus: Choice | Path,
    out: str | Path,
    *,
    count: int = 24,
    seed: int = 0,
    plugins: Sequence[str | Path] = (),
    cache: str | Path | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> None:
    """Draw the signals that the models would get: about `count` rows, spread over the corpus and `noise`."""
    from harness.report.figures import check_image_path, save_figure
    from harness.report.preview import Sample, draw_preview

    registry = Registry(plugins)
    experiment = with_options(Experiment.of, registry, corpus, **options)
    asked = max(len(choose_conditions(registry, experiment.noise)) - 1, 1)
    check_image_path(Path(out))
    if not (1 <= count <= MAX_PREVIEW_ROWS and asked <= MAX_PREVIEW_ROWS):
        raise UserError(f"A preview has 1 to {MAX_PREVIEW_ROWS} rows. Lower --count, or give fewer conditions.")
    with open_workers(Cache(cache), registry, jobs, progress=progress) as workers:
        inventory = experiment.inventory(workers, sample=max(count // asked, 1))
    signals, conditions = (
        Signals(inventory, experiment.system.settings.sample_rate, seed),
        experiment.conditions(inventory.streams),
    )
    samples = []
    for condition, index in (
        (condition, index) for condition in conditions[1:] or conditions for index in inventory.usable
    ):
        streams = {
            name: signals.corrupted(signals.take(index, name), condition.chain(name, kind))[0]
            for name, kind in inventory.streams.kinds.items()
        }
        tokens = inventory.token_labels(index), inventory.token_spans(index)
        samples.append(Sample(inventory.recording(index).id, condition.label, streams, *tokens))
    title = title_of(experiment.corpus) + (" (synthetic data)" if experiment.corpus.synthetic else "")
    save_figure(draw_preview(title, samples), Path(out), dpi=100)


def get_corpus(
    name: str,
    talkers: Sequence[str | int] = (1,),
    out: str | Path | None = None,
    *,
    plugins: Sequence[str | Path] = (),
    progress: Progress | None = None,
) -> Path:
    """Download a public corpus into `out`, by default a folder of its name. `talkers` chooses among its parts."""
    plugin, folder = Registry(plugins).find(Corpus, name), Path(out or name)
    require_writable(folder, "folder", "--out")
    return plugin.download(folder, [str(talker) for talker in talkers], progress or (lambda *_: None))
