"""Looks at a corpus without running an experiment, or downloads one."""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import product
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from harness.api.experiment import Experiment
from harness.api.options import LOOK_AT_CORPUS, Options, takes
from harness.api.outside import OutsideInput
from harness.api.session import workers_for
from harness.data.corpora import open_corpus, title_of
from harness.data.inventory import Inventory
from harness.data.stocktaking import take_inventory
from harness.errors import UserError
from harness.evaluation.rules import RuleChoice
from harness.execution.workers import Progress
from harness.files import require_writable
from harness.interfaces.corpus import Corpus, TranscriptCorpus
from harness.leaderboard.schema import with_notes
from harness.leaderboard.wording import Wording
from harness.registry.conditions import choose_conditions
from harness.registry.discovery import Registry
from harness.registry.specs import Choice

PROBLEMS = pa.schema([("where", pa.string()), ("problem", pa.string()), ("effect", pa.string())])
MAX_NAMES_LISTED = 60
MAX_PREVIEW_ROWS = 100


@takes(LOOK_AT_CORPUS)
def check_corpus(corpus: Choice | Path, **keywords: Any) -> pa.Table:
    """One row for each problem, and for each warning or refusal that `run` would give with these keywords.

    The table's notes describe the speakers, words, durations and split.
    """
    options = Options.of(LOOK_AT_CORPUS, keywords | {"corpus": corpus})
    registry = Registry(options.plugins)
    opened = open_corpus(registry, corpus)
    if isinstance(opened, TranscriptCorpus):
        return _check_transcripts(opened, options, registry)
    experiment = Experiment.of(options.model_copy(update={"corpus": opened}), registry)
    title, refusal = title_of(experiment.corpus), None
    with workers_for(options, registry) as workers, _warnings() as warnings:
        inventory = take_inventory(experiment.corpus, experiment.task, workers, "check")
        noun = "item" if inventory.recordings and inventory.streams.domain != "speech" else "recording"
        notes = [
            f"{_marked_title(experiment.corpus)}: {len(inventory.recordings):,} usable {noun}(s),"
            f" {inventory.left_out} with problems."
        ]
        try:
            if inventory.recordings:
                inventory.report_missing_streams()
                notes += _contents(inventory)
                split = experiment.split(inventory, 0)
                notes.append(f"Split: {Wording(inventory.streams.domain == 'speech').plain(split.description)}")
                experiment.benchmark(inventory, split, 0, RuleChoice([], []), workers.cache)
            elif not inventory.problems:
                refusal = "it has no recordings"
        except UserError as error:
            refusal = str(error)
        problems = [(title, record.getMessage(), "a warning") for record in warnings]
    for problem in inventory.problems:
        problems.append((problem.where, problem.message, "stops a run" if problem.fatal else "left out"))
    if refusal:
        problems.append((title, refusal, "stops a run"))
    return _problem_table(problems, notes)


def _marked_title(corpus: Corpus) -> str:
    return title_of(corpus) + (" (synthetic data)" if corpus.synthetic else "")


def _check_transcripts(corpus: TranscriptCorpus, options: Options, registry: Registry) -> pa.Table:
    title, notes, problems = title_of(corpus), [], []
    with _warnings() as warnings:
        try:
            outside = OutsideInput.of(corpus, None, options, registry)
            table, clips = outside.table, np.arange(len(outside.table.items))
            sizes = (f"{condition} ({len(table.with_evidence(condition, clips)):,})" for condition in table.conditions)
            notes = [
                f"{title}: {len(clips):,} clip(s), with {int(table.present.sum()):,} transcripts.",
                f"Streams: {', '.join(table.streams)}",
                f"Conditions, with their clips: {', '.join(sizes)}",
                f"Split: {outside.split(0).description}",
            ]
        except UserError as error:
            problems.append((title, str(error), "stops a run"))
        return _problem_table(problems + [(title, record.getMessage(), "a warning") for record in warnings], notes)


def _problem_table(problems: list[tuple[str, str, str]], notes: Sequence[str]) -> pa.Table:
    # Padding the numbers puts line 9 before line 10.
    problems.sort(key=lambda problem: re.sub(r"\d+", lambda number: number[0].zfill(12), problem[0]))
    rows = [dict(zip(PROBLEMS.names, problem, strict=True)) for problem in problems]
    return with_notes(pa.Table.from_pylist(rows, PROBLEMS), notes)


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

    said = [
        (usable.recording, word)
        for usable in inventory.recordings
        for token in usable.tokens.words
        for word, _, _ in token
    ]
    speakers = Counter(recording.speaker for recording, _ in said)
    words = Counter(word for _, word in said)
    parts = Counter(str(recording.split) for recording, _ in said if recording.split)
    if inventory.streams.domain != "speech":
        shapes = {name: inventory.signal(0, name).values.shape for name in inventory.streams.kinds}
        return [
            "Streams: " + ", ".join(f"{name} ({width:,} features)" for name, (_, width) in shapes.items()),
            f"{len(speakers):,} subjects, with their items: {listing(speakers)}"
            if len(speakers) > 1
            else "Subjects: none are told apart, so the items are taken to be independent",
            f"{len(words):,} classes, with their items: {listing(words)}",
            *([f"Items in each part: {listing(parts)}"] if parts else []),
        ]
    seconds = np.array([end - start for usable in inventory.recordings for start, end in usable.tokens.spans])
    return [
        "Streams: " + ", ".join(f"{name} ({kind.__name__.lower()})" for name, kind in inventory.streams.kinds.items()),
        f"{len(speakers):,} speaker(s), with their tokens: {listing(speakers)}",
        f"{len(words):,} word(s), with their tokens: {listing(words)}",
        f"{len(seconds):,} tokens of {seconds.min():.2f} to {seconds.max():.2f} s (median {np.median(seconds):.2f}), "
        f"in {sum(usable.duration for usable in inventory.recordings) / 60:.1f} minutes of recordings",
        *([f"Tokens in each part: {listing(parts)}"] if parts else []),
    ]


@takes(LOOK_AT_CORPUS)
def preview_corpus(corpus: Choice | Path, out: str | Path, *, count: int = 24, **keywords: Any) -> None:
    """Draw the signals that the models would get: about `count` rows, spread over the corpus and `noise`."""
    from harness.report.figures import check_image_path, save_figure
    from harness.report.preview import Sample, draw_preview

    options = Options.of(LOOK_AT_CORPUS, keywords | {"corpus": corpus})
    registry = Registry(options.plugins)
    experiment = Experiment.of(options, registry)
    condition_count = max(len(choose_conditions(registry, options.noise)) - 1, 1)
    check_image_path(Path(out))
    if not (1 <= count <= MAX_PREVIEW_ROWS and condition_count <= MAX_PREVIEW_ROWS):
        raise UserError(f"A preview has 1 to {MAX_PREVIEW_ROWS} rows. Lower --count, or give fewer conditions.")
    with workers_for(options, registry) as workers:
        inventory = experiment.inventory(workers, sample=max(count // condition_count, 1))
    signals = experiment.signals(inventory, options.one_seed("A preview"))
    conditions = experiment.test_conditions(inventory.streams)
    samples = []
    for condition, (number, usable) in product(conditions[1:] or conditions, enumerate(inventory.recordings)):
        streams = {
            name: signals.whole(signals.tracks([number], name), condition.chain(name, kind))[0]
            for name, kind in inventory.streams.kinds.items()
        }
        samples.append(
            Sample(usable.recording.id, condition.label, streams, usable.tokens.labels, np.array(usable.tokens.spans))
        )
    save_figure(draw_preview(_marked_title(experiment.corpus), samples), Path(out), dpi=100)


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
