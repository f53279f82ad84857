"""Turns new data into evidence through a saved model's front end, just as a fold's test data goes through its own."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from harness.api.options import APPLY_RULE, SETUP, Options
from harness.api.session import workers_for
from harness.api.table_input import TableInput
from harness.data.corpora import open_corpus
from harness.data.items import Items
from harness.data.outside_table import TableReader
from harness.data.stocktaking import take_inventory
from harness.errors import UserError
from harness.execution.workers import Workers
from harness.interfaces.corpus import Corpus
from harness.pipeline.features import Extractor
from harness.pipeline.shard_scoring import ShardScorer
from harness.pipeline.shards import cut_into_shards
from harness.pipeline.signals import Signals
from harness.pipeline.stored_scores import ScoreStore
from harness.pipeline.trained_system import TrainedSystem
from harness.registry.conditions import Condition
from harness.registry.discovery import Registry
from harness.tasks.batch import Batch


class NewData(NamedTuple):
    """One of the user's inputs."""

    items: Items
    batches: Iterator[Batch]
    """Its evidence, which must be read before the next input is asked for."""
    unusable: Sequence[tuple[int, str]] = ()
    """The position in the input, and the id, of each recording that could not be read."""


def read_new_data(front_end: Any, data: Any, keywords: dict[str, Any]) -> Iterator[NewData]:
    if isinstance(front_end, TableReader):
        yield _of_table(front_end, data, Options.of(APPLY_RULE, keywords))
        return
    options = Options.of(SETUP, keywords)
    registry = Registry(options.plugins)
    inputs = data if isinstance(data, list | tuple) else [data]
    corpora = [open_corpus(registry, choice, front_end.reader) for choice in inputs]
    with workers_for(options, registry) as workers:
        for corpus in corpora:
            yield _of_recordings(front_end, corpus, workers)


def _of_table(reader: TableReader, data: Any, options: Options) -> NewData:
    table = reader.matched(TableInput(data, None, options, reader).read()[0])

    def batches() -> Iterator[Batch]:
        all_items = np.arange(len(table.items))
        for condition in table.conditions:
            listed = all_items if len(table.conditions) == 1 else table.with_evidence(condition, all_items)
            for start in range(0, len(listed), table.batch_size):
                yield reader.batch(table, condition, listed[start : start + table.batch_size])

    return NewData(table.items, batches())


def _of_recordings(system: TrainedSystem, corpus: Corpus, workers: Workers) -> NewData:
    """Scores recordings with a saved system. If they have word times, the words that it knows are cut out."""
    task = system.task if getattr(corpus, "labelled", True) else system.task.unlabelled()
    inventory = take_inventory(corpus, task, workers, "apply")
    inventory.require_usable()
    streams = [trained.stream for trained in system.trained_streams]
    layouts = [trained.layout for trained in system.trained_streams]
    if lacking := [stream.signal for stream in streams if stream.signal not in inventory.streams.kinds]:
        raise UserError(f"The model needs the stream '{lacking[0]}'. These have {', '.join(inventory.streams.kinds)}.")
    count = len(inventory.recordings)
    shards = list(cut_into_shards(inventory, range(count), [0] * count))
    signals = Signals(inventory, system.sample_rate, 0, system.reader.column_orders(corpus))
    extractor, clean = Extractor(signals, streams, layouts, shards, workers.cache), Condition()
    pieces = product(range(len(shards)), range(len(streams)))
    pending = [(shard, stream, [clean]) for shard, stream in pieces if not extractor.is_ready(shard, stream, clean)]
    workers.map("Extracting features", extractor.store, pending)
    used = {usable.index for usable in inventory.recordings}
    unusable = [
        (entry.position, name)
        for index, entry in enumerate(inventory.loader.listed)
        if index not in used
        for name in task.tokens(entry.recording, entry.scored, 1).ids
    ]
    unstored = [ScoreStore(workers.cache)] * len(streams)
    scorers = (
        ShardScorer(system, extractor, shard, for_fitting=False, stores=unstored) for shard in range(len(shards))
    )
    batches = (batch for scorer in scorers for batch in scorer.batches([clean]))
    return NewData(inventory.items, batches, unusable)
