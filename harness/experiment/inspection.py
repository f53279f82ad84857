"""Looks at a corpus without running an experiment: `corpus check` and `corpus preview`."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from harness.errors import UserError
from harness.execution.cache import Cache
from harness.execution.workers import Progress, open_workers
from harness.experiment.corpora import open_corpus, title_of
from harness.experiment.corrupting import Corrupting
from harness.experiment.folds import Splitting
from harness.experiment.inventory import Inventory, take_inventory
from harness.experiment.systems import choose_system
from harness.files import atomic_write, require_writable
from harness.interfaces.corpus import Problem
from harness.leaderboard.schema import with_notes
from harness.registry.conditions import applicable, choose_conditions
from harness.registry.discovery import Registry
from harness.registry.specs import Choice

PROBLEMS = pa.schema([("where", pa.string()), ("problem", pa.string()), ("effect", pa.string())])
MAX_NAMES_LISTED = 60
MAX_PREVIEW_ROWS = 100


def check_corpus(
    corpus: Choice | Path,
    *,
    words: str | Sequence[str] = "all",
    folds: int = 5,
    split: str | None = None,
    plugins: Sequence[str | Path] = (),
    cache: str | Path | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> pa.Table:
    """One row for each problem. The table's notes describe the speakers, words, durations and split."""
    registry = Registry(plugins)
    opened = open_corpus(registry, corpus)
    splitting = Splitting(folds, split)
    with open_workers(Cache(cache), registry, jobs, progress=progress) as workers:
        inventory = take_inventory(opened, words, workers)
    title, problems = title_of(opened), list(inventory.problems)
    synthetic = " (synthetic data)" if opened.synthetic else ""
    notes = [f"{title}{synthetic}: {len(inventory.usable):,} usable recording(s), {inventory.left_out} with problems."]
    if inventory.usable:
        notes += _contents(inventory)
        try:
            notes.append(f"Split: {inventory.split(splitting, 0).description}")
        except UserError as error:
            problems.append(Problem(title, str(error), fatal=True))
        problems += _untrained_words(inventory, title)
    elif not problems:
        problems.append(Problem(title, "it has no recordings", fatal=True))
    effects = {True: "stops a run", False: "left out"}
    rows = [
        {
            "where": p.where,
            "problem": p.message,
            "effect": "counts as errors" if p.where == title and not p.fatal else effects[p.fatal],
        }
        for p in sorted(problems, key=lambda p: re.sub(r"\d+", lambda number: number[0].zfill(12), p.where))
    ]
    return with_notes(pa.Table.from_pylist(rows, PROBLEMS), notes)


def _contents(inventory: Inventory) -> list[str]:
    def listing(counts: Counter[str]) -> str:
        names = sorted(counts)
        more = ", ..." if len(names) > MAX_NAMES_LISTED else ""
        return ", ".join(f"{name} ({counts[name]:,})" for name in names[:MAX_NAMES_LISTED]) + more

    tokens = [(inventory.recording(i), word) for i in inventory.usable for word in inventory.scored_words(i)]
    speakers, words = Counter(r.speaker for r, _ in tokens), Counter(word for _, word in tokens)
    parts = Counter(str(recording.split) for recording, _ in tokens if recording.split)
    seconds = np.concatenate([np.diff(inventory.scored_spans(index)) for index in inventory.usable])
    return [
        "Streams: " + ", ".join(f"{name} ({kind.__name__.lower()})" for name, kind in inventory.streams.items()),
        f"{len(speakers):,} speaker(s), with their tokens: {listing(speakers)}",
        f"{len(words):,} word(s), with their tokens: {listing(words)}",
        f"{len(tokens):,} tokens of {seconds.min():.2f} to {seconds.max():.2f} s (median {np.median(seconds):.2f}), "
        f"in {sum(inventory.durations.values()) / 60:.1f} minutes of recordings",
        *([f"Tokens in each part: {listing(parts)}"] if parts else []),
    ]


def _untrained_words(inventory: Inventory, title: str) -> list[Problem]:
    words = {
        part: {w for i in inventory.usable if inventory.recording(i).split == part for w in inventory.scored_words(i)}
        for part in ("train", "test")
    }
    return [
        Problem(title, f"the test word '{word}' has no training token")
        for word in sorted(words["test"] - words["train"])
    ]


def preview_corpus(
    corpus: Choice | Path,
    out: str | Path,
    *,
    noise: Choice | None = None,
    words: str | Sequence[str] = "all",
    features: Choice | None = None,
    count: int = 24,
    seed: int = 0,
    plugins: Sequence[str | Path] = (),
    cache: str | Path | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> None:
    """Draw the signals that the models would get: about `count` rows, spread over the corpus and `noise`."""
    from harness.report.preview import Sample, draw_preview

    registry, path = Registry(plugins), Path(out)
    opened, system = open_corpus(registry, corpus), choose_system(registry, features)
    conditions = choose_conditions(registry, noise)
    conditions = conditions[1:] or conditions
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise UserError(f"--out must end in .png, .svg or .pdf, unlike '{path.name}'.")
    if not (1 <= count <= MAX_PREVIEW_ROWS and len(conditions) <= MAX_PREVIEW_ROWS):
        raise UserError(f"A preview has 1 to {MAX_PREVIEW_ROWS} rows. Lower --count, or give fewer conditions.")
    require_writable(path.parent, "folder", "--out")
    with open_workers(Cache(cache), registry, jobs, progress=progress) as workers:
        inventory = take_inventory(opened, words, workers, sample=max(count // len(conditions), 1))
        inventory.require_usable()
        signals, samples = Corrupting(inventory, system.settings.sample_rate, seed), []
        for condition in applicable(conditions, inventory.streams, "the preview"):
            for index in inventory.usable:
                streams = {
                    name: signals.corrupted(index, name, signals.clean(index, name), condition.chain(name, kind))[0]
                    for name, kind in inventory.streams.items()
                }
                spans, name = inventory.scored_spans(index), inventory.recording(index).id
                samples.append(Sample(name, condition.label, streams, inventory.scored_words(index), spans))
    figure = draw_preview(title_of(opened) + (" (synthetic data)" if opened.synthetic else ""), samples)
    with atomic_write(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=100)
