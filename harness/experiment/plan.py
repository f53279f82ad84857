"""Lays out an experiment on recordings: folds, shards, the vocabulary and each stream's frames and states."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from harness.digests import digest
from harness.errors import UserError
from harness.execution.versions import code_of
from harness.experiment.corrupting import Corrupting
from harness.experiment.extraction import Extraction, Layout, Shard, extract
from harness.experiment.folds import Split, Splitting
from harness.experiment.inventory import Inventory
from harness.experiment.systems import FeatureStream
from harness.interfaces.presets import System

SHARD_RECORDINGS, SHARD_TOKENS = 80, 640
FRAMES_PER_STATE = 2
"""A stream whose median token has fewer frames than this for each state gets fewer states."""

log = logging.getLogger("harness")


@dataclass(frozen=True)
class Plan:
    split: Split
    vocabulary: Sequence[str]
    """The words that have models, then those that occur only in test or development data."""
    modelled: int
    extraction: Extraction


def make_plan(
    inventory: Inventory, system: System, streams: Sequence[FeatureStream], splitting: Splitting, seed: int
) -> Plan:
    split = inventory.split(splitting, seed)
    group_of = dict(zip(inventory.usable, split.groups, strict=True))
    training_groups = {group for fold in split.folds for group in fold.train}
    training = [index for index, group in group_of.items() if group in training_groups]
    modelled = sorted({word for index in training for word in inventory.scored_words(index)})
    if len(modelled) < 2:
        raise UserError(f"The training data has only the word '{modelled[0]}'. Recognition needs at least two.")
    everything = {word for index in inventory.usable for word in inventory.scored_words(index)}
    vocabulary = [*modelled, *sorted(everything.difference(modelled))]

    # A shuffled order makes any few shards a fair sample of their group.
    order = sorted(group_of, key=lambda index: (group_of[index], digest(seed, inventory.recording(index).id)))
    shards = list(_shards(inventory, order, group_of, {word: label for label, word in enumerate(vocabulary)}))
    signals = Corrupting(inventory, system.sample_rate, seed)
    durations = np.concatenate([np.diff(shard.spans) for shard in shards if shard.group in training_groups])
    layouts = _layouts(signals, system, streams, training[0], float(np.median(durations)))
    return Plan(split, vocabulary, len(modelled), Extraction(signals, streams, layouts, shards))


def _shards(
    inventory: Inventory, order: Sequence[int], group_of: dict[int, int], label_of: dict[str, int]
) -> Iterator[Shard]:
    members: list[int] = []
    tokens = 0
    for index, following in zip(order, [*order[1:], None], strict=True):
        members.append(index)
        tokens += len(inventory.decoding.listed[index].scored)
        full = len(members) == SHARD_RECORDINGS or tokens >= SHARD_TOKENS
        if full or following is None or group_of[following] != group_of[index]:
            labels = [label_of[word] for member in members for word in inventory.scored_words(member)]
            spans = [inventory.scored_spans(member) for member in members]
            counts = np.array([len(found) for found in spans])
            yield Shard(group_of[index], members, np.array(labels), np.concatenate(spans), counts)
            members, tokens = [], 0


def _layouts(
    signals: Corrupting, system: System, streams: Sequence[FeatureStream], sample: int, median_seconds: float
) -> list[Layout]:
    """Rates and dimensions are read off one recording. Jointly trained streams take the highest rate."""
    inventory = signals.inventory

    def probe(stream: FeatureStream) -> tuple[float, tuple[int, ...]]:
        signal, name = signals.clean(sample, stream.source), inventory.recording(sample).id
        found = [extract(part, signal, inventory.spoken_spans(sample), name) for part in stream.parts]
        return max(frames.rate for frames in found), tuple(frames.values.shape[1] for frames in found)

    plugins = [(stream.source, [part.cache_key for part in stream.parts]) for stream in streams]
    key = digest(code_of(), inventory.decoding.key(sample), signals.sample_rate, plugins)
    probes = inventory.decoding.cache.get(f"layout-{key}", lambda: [probe(stream) for stream in streams])
    layouts = []
    for stream, (own_rate, widths) in zip(streams, probes, strict=True):
        rate = max(rate for rate, _ in probes) if system.streams == "joint" else own_rate
        frames = round(median_seconds * rate)
        states = min(max(frames // FRAMES_PER_STATE, 1), system.states)
        if states < system.states:
            message = "The median token has %d frames of %s, so its models get %d states instead of %d."
            log.info(message, frames, stream.name, states, system.states)
        layouts.append(Layout(rate, states, widths))
    return layouts
