"""Lays out an experiment on recordings: the vocabulary, the shards and their labels, and how each stream is cut."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from harness.arrays import Array, read_only
from harness.data.inventory import Inventory
from harness.data.splits import Groups, Split
from harness.errors import UserError, blamed_on
from harness.execution.cache import Cache, cache_key
from harness.pipeline.features import Extractor, extract
from harness.pipeline.layout import Layout
from harness.pipeline.shards import Shard, groups_of_recordings, shards_of_split
from harness.pipeline.signals import Signals
from harness.pipeline.systems import Stream, teams_of
from harness.segments import Segments
from harness.tasks.classes import require_small_vocabulary

log = logging.getLogger("harness")


@dataclass(frozen=True)
class ShardLabels:
    """The words that are said in a shard's tokens."""

    labels: Array
    """`(words,)` indices into the vocabulary."""
    words: Segments
    """How many words each token has."""
    times: Array
    """`(words, 2)` seconds from the start of the token."""


@dataclass(frozen=True)
class Plan:
    split: Split
    modelled: Sequence[str]
    """The words that some fold trains on."""
    unmodelled: Sequence[str]
    """The words that occur only in test or development data. They follow the others in the vocabulary."""
    shards: Sequence[Shard]
    labels: Sequence[ShardLabels]
    """For each shard."""

    @property
    def vocabulary(self) -> list[str]:
        return [*self.modelled, *self.unmodelled]

    def shards_of(self, groups: Groups) -> list[int]:
        return [number for number, shard in enumerate(self.shards) if shard.group in groups]

    def labels_of(self, groups: Groups) -> Array:
        return np.concatenate([self.labels[shard].labels for shard in self.shards_of(groups)])


def make_plan(inventory: Inventory, split: Split, seed: int) -> Plan:
    recordings, groups = inventory.recordings, groups_of_recordings(inventory, split)
    said = [{word for token in usable.tokens.words for word, _, _ in token} for usable in recordings]
    trained_groups = _trained_groups(split)
    modelled = sorted(
        {word for words, group in zip(said, groups, strict=True) if group in trained_groups for word in words}
    )
    if len(modelled) < 2:
        raise UserError(f"The training data has only the word '{''.join(modelled)}'. Recognition needs at least two.")
    require_small_vocabulary(len(modelled))
    unmodelled = sorted(set().union(*said).difference(modelled))
    label_of = {word: label for label, word in enumerate([*modelled, *unmodelled])}

    def labels_of(shard: Shard) -> ShardLabels:
        tokens = [token for number in shard.recordings for token in recordings[number].tokens.words]
        labels = read_only([label_of[word] for token in tokens for word, _, _ in token], int)
        times = np.reshape([(start, end) for token in tokens for _, start, end in token], (-1, 2))
        return ShardLabels(labels, Segments(list(map(len, tokens))), read_only(times))

    shards = shards_of_split(inventory, split, seed)
    plan = Plan(split, modelled, unmodelled, shards, list(map(labels_of, shards)))
    _check_untrained_words(plan)
    return plan


def make_extractor(plan: Plan, signals: Signals, streams: Sequence[Stream], cache: Cache) -> Extractor:
    """An extractor with each stream's layout.

    Rates and dimensions are read off one training recording, so that a features plugin need not declare them.
    """
    inventory, trained_groups = signals.inventory, _trained_groups(plan.split)
    training = [shard for shard in plan.shards if shard.group in trained_groups]
    seconds = float(np.median(np.concatenate([np.diff(shard.spans) for shard in training])))
    sample = min(number for shard in training for number in shard.recordings)

    def probe(stream: Stream) -> tuple[float, tuple[int, ...]]:
        tracks, name = signals.tracks([sample], stream.signal), inventory.recordings[sample].recording.id
        extracted = [extract(plugin, tracks.stack, tracks.spoken, name, cache) for plugin in stream.features]
        return max(frames.rate for frames in extracted), tuple(frames.values.shape[2] for frames in extracted)

    plugins = [(stream.signal, [plugin.cache_key for plugin in stream.features]) for stream in streams]
    key = cache_key("layout", inventory.loader.keys[inventory.recordings[sample].index], signals.sample_rate, plugins)
    rates, widths = zip(*cache.get(key, lambda: list(map(probe, streams))), strict=True)
    layouts: dict[int, Layout] = {}
    for team in teams_of(streams):
        recogniser = streams[team[0]].recogniser
        with blamed_on(f"The recogniser {recogniser.spec} failed"):
            framing = recogniser.framing(max(rates[stream] for stream in team), seconds, inventory.task.name)
        layouts |= {n: Layout(framing, widths[n], streams[n].signal in inventory.zero_readings) for n in team}
    return Extractor(signals, streams, [layouts[number] for number in range(len(streams))], plan.shards, cache)


def _trained_groups(split: Split) -> set[int]:
    return {group for fold in split.folds for group in fold.train}


def _check_untrained_words(plan: Plan) -> None:
    untrained, tested = [], 0
    for fold in (fold for fold in plan.split.folds if fold.test):
        labels = plan.labels_of(fold.test)
        untrained += labels[~np.isin(labels, plan.labels_of(fold.train))].tolist()
        tested += len(labels)
    if not untrained:
        return
    names = np.take(plan.vocabulary, sorted(set(untrained))).tolist()
    listing = ", ".join(f"'{name}'" for name in names[:20]) + (", ..." if len(names) > 20 else "")
    have_spaces = any(" " in name for name in names)
    if len(untrained) == tested or (have_spaces and 2 * len(untrained) > tested):
        way_out = "If the labels are sentences, use --task sentences." if have_spaces else "Each needs several tokens."
        raise UserError(
            f"{len(untrained)} of {tested} test tokens have a label without training tokens: {listing}. {way_out}"
        )
    log.warning("%d test token(s) count as errors, as their word has no training token: %s.", len(untrained), listing)
