"""Lays out an experiment on recordings: the vocabulary, the shards, and how each stream is cut."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from harness.arrays import Array
from harness.data.splits import Groups, Split
from harness.data.inventory import Inventory
from harness.data.listing import require_small_vocabulary
from harness.digests import digest
from harness.errors import UserError, blamed_on
from harness.execution.cache import Cache
from harness.execution.versions import code_of
from harness.pipeline.features import Extraction, Layout, Shard, extract
from harness.pipeline.signals import Signals
from harness.pipeline.systems import Stream, teams_of
from harness.segments import Segments

SHARD_RECORDINGS, SHARD_TOKENS, SHARD_SECONDS = 80, 640, 600
ITEMS_PER_SHARD = 640
"""Recordings of features are far smaller than those of sound and video."""

log = logging.getLogger("harness")


@dataclass(frozen=True)
class Truth:
    """A shard's labels."""

    labels: Array
    """`(words,)` indices into the vocabulary."""
    words: Segments
    """How many each token has."""
    times: Array


@dataclass(frozen=True)
class Plan:
    split: Split
    vocabulary: Sequence[str]
    """The words that have models, then those that occur only in test or development data."""
    modelled: int
    extraction: Extraction
    truths: Sequence[Truth]

    def shards_of(self, groups: Groups) -> list[int]:
        return [index for index, shard in enumerate(self.extraction.shards) if shard.group in groups]

    def labels_of(self, groups: Groups) -> Array:
        return np.concatenate([self.truths[shard].labels for shard in self.shards_of(groups)])


def make_plan(signals: Signals, streams: Sequence[Stream], split: Split, cache: Cache) -> Plan:
    inventory = signals.inventory
    group_of = dict(zip(inventory.usable, split.groups, strict=True))
    words = {index: inventory.words(index) for index in inventory.usable}
    training_groups = {group for fold in split.folds for group in fold.train}
    training = [index for index, group in group_of.items() if group in training_groups]
    modelled = sorted({word for index in training for word, _, _ in words[index]})
    if len(modelled) < 2:
        raise UserError(f"The training data has only the word '{''.join(modelled)}'. Recognition needs at least two.")
    require_small_vocabulary(len(modelled))
    vocabulary = [*modelled, *sorted({word for own in words.values() for word, _, _ in own}.difference(modelled))]

    # A shuffled order makes any few shards a fair sample of their group.
    order = sorted(group_of, key=lambda index: (group_of[index], digest(signals.seed, inventory.recording(index).id)))
    shards, label_of = list(shards_of(inventory, order, group_of)), {word: n for n, word in enumerate(vocabulary)}
    truths = []
    for shard in shards:
        said = [word for index in shard.recordings for word in words[index]]
        counts = [len(words[index]) for index in shard.recordings] if inventory.scoring.sentences else [1] * len(said)
        labels, times = np.array([label_of[word[0]] for word in said], int), np.reshape([w[1:] for w in said], (-1, 2))
        truths.append(Truth(labels, Segments(counts), times))
    durations = np.concatenate([np.diff(shard.spans) for shard in shards if shard.group in training_groups])
    layouts = _layouts(signals, streams, training[0], float(np.median(durations)), cache)
    plan = Plan(split, vocabulary, len(modelled), Extraction(signals, streams, layouts, shards, cache), truths)
    _check_untrained_words(plan)
    return plan


def shards_of(inventory: Inventory, order: Sequence[int], group_of: Mapping[int, int]) -> Iterator[Shard]:
    members: dict[int, Array] = {}
    limit, tokens, seconds = SHARD_RECORDINGS if inventory.streams.domain == "speech" else ITEMS_PER_SHARD, 0, 0.0
    for index, following in zip(order, [*order[1:], None], strict=True):
        members[index] = spans = inventory.token_spans(index)
        tokens, seconds = tokens + len(spans), seconds + inventory.durations[index] * inventory.scoring.sentences
        full = len(members) == limit or tokens >= SHARD_TOKENS or seconds >= SHARD_SECONDS
        if full or following is None or group_of[following] != group_of[index]:
            counts = Segments(list(map(len, members.values())))
            yield Shard(group_of[index], list(members), counts, np.concatenate(list(members.values())))
            members, tokens, seconds = {}, 0, 0.0


def _layouts(signals: Signals, streams: Sequence[Stream], sample: int, seconds: float, cache: Cache) -> list[Layout]:
    """Rates and dimensions are read off one recording, so that a features plugin need not declare them."""
    inventory = signals.inventory

    def probe(stream: Stream) -> tuple[float, tuple[int, ...]]:
        take, name = signals.take(sample, stream.signal), inventory.recording(sample).id
        found = [extract(part, take.signal, take.spans, name, cache) for part in stream.parts]
        return max(frames.rate for frames in found), tuple(frames.values.shape[1] for frames in found)

    plugins = [(stream.signal, [part.cache_key for part in stream.parts]) for stream in streams]
    key = digest(code_of("pipeline"), inventory.loader.keys[sample], signals.sample_rate, plugins)
    probes = cache.get(f"layout-{key}", lambda: [probe(stream) for stream in streams])
    layouts: dict[int, Layout] = {}
    for team in teams_of(streams):
        recogniser, rate = streams[team[0]].recogniser, max(probes[stream][0] for stream in team)
        with blamed_on(f"The recogniser {recogniser.spec} failed"):
            framing = recogniser.framing(rate, seconds, inventory.scoring.task)  # type: ignore[arg-type]
        layouts |= {
            stream: Layout(framing, probes[stream][1], streams[stream].signal in inventory.zero_readings)
            for stream in team
        }
    return [layouts[stream] for stream in range(len(streams))]


def _check_untrained_words(plan: Plan) -> None:
    untrained, tested = [], 0
    for fold in (fold for fold in plan.split.folds if fold.test):
        labels = plan.labels_of(fold.test)
        untrained += labels[~np.isin(labels, plan.labels_of(fold.train))].tolist()
        tested += len(labels)
    names = [plan.vocabulary[label] for label in sorted(set(untrained))]
    listing = ", ".join(f"'{name}'" for name in names[:20]) + ", ..." * (len(names) > 20)
    sentences = any(" " in name for name in names)
    if untrained and (len(untrained) == tested or (sentences and 2 * len(untrained) > tested)):
        way_out = "If the labels are sentences, use --task sentences." if sentences else "Each needs several tokens."
        raise UserError(
            f"{len(untrained)} of {tested} test tokens have a label without training tokens: {listing}. {way_out}"
        )
    if untrained:
        log.warning(
            "%d test token(s) count as errors, as their word has no training token: %s.", len(untrained), listing
        )
