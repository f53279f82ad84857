"""Evidence from recordings: corruption, features, recognisers and their scores."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import product, zip_longest
from typing import Any, NamedTuple

import numpy as np

from harness.arrays import Array, objects
from harness.data.splits import Groups
from harness.digests import bytes_digest, digest
from harness.evaluation.provider import Batch, Origin, held_out_groups
from harness.evaluation.recordings_origin import describe
from harness.execution.versions import code_of
from harness.execution.workers import Workers
from harness.interfaces.evidence import Evidence, StreamEvidence
from harness.interfaces.fusion import Setting
from harness.interfaces.plugin import Plugin
from harness.pipeline.features import Extraction
from harness.pipeline.recognition import Recognition, sharing_decoders
from harness.pipeline.systems import Stream, teams_of
from harness.pipeline.training import Team, Training
from harness.registry.conditions import Condition
from harness.segments import Segments

DEVELOPMENT_TOKENS = 4000
"""Rules fit on a sample of about this many tokens, each under every condition of the fit."""
DEVELOPMENT_WORDS = 1000
"""The same for sentences, which cost far more."""
CHAINS_PER_TASK = 8
MODELS_KEPT = 12


class Part(NamedTuple):
    shard: int
    trained_on: Groups
    like: Groups = ()
    """Those of the models whose states these must have."""
    learning: bool = False
    """Whether rules are fitted on it."""


def setting_of(streams: Sequence[Stream], sentences: bool, vocabulary: Sequence[str] = ()) -> Setting:
    """Scores for whole words count as one frame, which all such streams share."""
    frames = [stream.recogniser.offers == "frames" for stream in streams]
    shared = len(teams_of(streams)) == 1 or not (any(frames) or sentences)
    return Setting(
        tuple(s.name for s in streams),
        shared,
        all(frames),
        sentences,
        vocabulary=() if sentences else tuple(vocabulary),
    )


@dataclass
class Recordings:
    training: Training
    conditions: Mapping[str, Condition]
    """Every condition of the run, by label: those of testing, fitting and training."""
    options: Mapping[str, Any]
    """What the user chose for the board and the system."""
    _recognitions: dict[tuple[Groups, Groups], Recognition] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_recognitions": {}}

    @property
    def extraction(self) -> Extraction:
        return self.training.plan.extraction

    @property
    def seed(self) -> int:
        return self.extraction.signals.seed

    @cached_property
    def setting(self) -> Setting:
        plan = self.training.plan
        setting = setting_of(
            self.extraction.streams, self.training.grammar is not None, plan.vocabulary[: plan.modelled]
        )
        return replace(setting, unit=self.extraction.signals.inventory.scoring.count)

    @property
    def origin(self) -> Origin:
        tested = [part.shard for parts in self.test_parts() for part in parts]
        return describe(self.training, self.conditions, self.options, tested, self.plugins)

    @property
    def plugins(self) -> list[Plugin]:
        return [
            self.extraction.signals.inventory.loader.corpus,
            *(step for condition in self.conditions.values() for step in condition.steps),
            *(plugin for stream in self.extraction.streams for plugin in (*stream.parts, stream.recogniser)),
        ]

    @cached_property
    def _models_key(self) -> str:
        training, grammar = self.training, self.training.grammar
        folds = [
            ([training.model_key(fold.train, team) for team in training.teams], fold.train, fold.test, fold.development)
            for fold in training.plan.split.folds
        ]
        trained_on = [condition.fingerprint for condition in training.conditions]
        return digest(code_of("evaluation"), folds, trained_on, training.plan.split.groups, grammar and grammar.label)

    def _variants(self, condition: str) -> list[str]:
        chains = (self.extraction.chain(s, self.conditions[condition]) for s in range(len(self.extraction.streams)))
        return [self.extraction.variant(stream, chain) for stream, chain in enumerate(chains)]

    def key(self, condition: str) -> str:
        return digest(self._models_key, self._variants(condition))

    def test_parts(self) -> list[list[Part]]:
        plan = self.training.plan
        return [[Part(shard, fold.train) for shard in plan.shards_of(fold.test)] for fold in plan.split.folds]

    def development_parts(self, fold: int) -> list[Part]:
        plan = self.training.plan
        held_out, like = plan.split.folds[fold].development, plan.split.folds[fold].train * self.setting.sentences
        by_group = [
            [Part(shard, train, like * (train != like), True) for shard in plan.shards_of((group,))]
            for group, train in held_out
        ]
        # Few groups suffice for sentences, and each costs a set of models.
        turns = by_group if self.setting.sentences else zip_longest(*by_group)
        parts = [part for turn in turns for part in turn if part]
        words = np.cumsum([len(plan.truths[part.shard].labels) for part in parts])
        return parts[: np.searchsorted(words, DEVELOPMENT_WORDS if self.setting.sentences else DEVELOPMENT_TOKENS) + 1]

    def prepare(self, workers: Workers, needs: Mapping[Part, set[str]]) -> None:
        training, streams = self.training, self.extraction.streams
        to_train = [
            (groups, team, like)
            for groups, like in sorted({part[1:3] for part in needs}, key=lambda pair: (-len(pair[0]), pair))
            for team in training.teams
            if training.learns(team) and training.model_key(groups, team, like) not in training.cache
        ]
        wanted: dict[tuple[int, int], set[str]] = defaultdict(set)
        for (part, conditions), stream in product(needs.items(), range(len(streams))):
            wanted[stream, part.shard] |= conditions
        for groups, team, _ in to_train:
            for stream, shard in product(team, training.plan.shards_of(groups)):
                wanted[stream, shard] |= {condition.label for condition in training.conditions}
        networks = any(stream.recogniser.front_end() for stream in streams)
        workers.map("Extracting features", self.extract, list(self._missing_features(wanted)), apart=networks)
        risky = any(not stream.recogniser.cheap or workers.registry.is_foreign(stream.recogniser) for stream in streams)
        for stage, standing_in in (("Training models", False), ("Training development models", True)):
            workers.map(stage, self.train, [task for task in to_train if bool(task[2]) == standing_in], apart=risky)

    def _missing_features(self, wanted: Mapping[tuple[int, int], set[str]]) -> Iterator[tuple[int, int, list[str]]]:
        """`wanted` has the conditions of each stream and shard."""
        extraction, variants = self.extraction, {label: self._variants(label) for label in self.conditions}
        for (stream, shard), conditions in sorted(wanted.items()):
            distinct = {variants[label][stream]: label for label in sorted(conditions)}.values()
            chains = {label: extraction.chain(stream, self.conditions[label]) for label in distinct}
            missing = [
                label for label in distinct if extraction.key(shard, stream, chains[label]) not in extraction.cache
            ]
            for start in range(0, len(missing), CHAINS_PER_TASK):
                yield shard, stream, missing[start : start + CHAINS_PER_TASK]

    def extract(self, shard: int, stream: int, conditions: Sequence[str]) -> None:
        self.extraction.make(shard, stream, [self.extraction.chain(stream, self.conditions[c]) for c in conditions])

    def train(self, groups: Groups, team: Team, like: Groups) -> None:
        self.training.model(groups, team, like)

    def recognition(self, groups: Groups, like: Groups = ()) -> Recognition:
        if (groups, like) not in self._recognitions:
            if len(self._recognitions) >= MODELS_KEPT:
                del self._recognitions[next(iter(self._recognitions))]
            self._recognitions[groups, like] = self.training.recognition(groups, like)
        return self._recognitions[groups, like]

    def final(self, workers: Workers) -> Recognition:
        """The models of a split that has one fold."""
        (fold,) = self.training.plan.split.folds
        self.prepare(workers, {Part(0, fold.train): set()})
        return self.recognition(fold.train)

    def batches(self, part: Part, conditions: Sequence[str]) -> Iterator[Batch]:
        """A stream is scored once for all the conditions that leave it the same."""
        extraction, recognition = self.extraction, self.recognition(part.trained_on, part.like)
        variants = {label: list(enumerate(self._variants(label))) for label in conditions}
        last_use = {variant: label for label in conditions for variant in variants[label]}
        cut = {
            v: extraction.get(part.shard, v[0], extraction.chain(v[0], self.conditions[c]), part.learning)
            for v, c in last_use.items()
        }
        segments = [extraction.segments(part.shard, stream) for stream in range(len(extraction.streams))]
        truths = self._truths(part.shard)
        for tokens in extraction.blocks(part.shard, self.training.plan.modelled):
            scored: dict[tuple[int, str], tuple[StreamEvidence, float]] = {}
            decoders: list[object] = []
            for label in conditions:
                for variant in (variant for variant in variants[label] if variant not in scored):
                    started = time.perf_counter()
                    evidence = self._score(part, variant[0], cut[variant].frames, segments[variant[0]], tokens)
                    evidence = evidence.flattened(cut[variant].missing[tokens])
                    scored[variant] = sharing_decoders([evidence], decoders)[0], time.perf_counter() - started
                found, seconds = zip(*(scored[variant] for variant in variants[label]), strict=True)
                measured = {k: v for own in variants[label] for k, v in cut[own].measured.items() if not tokens.start}
                yield Batch(
                    label,
                    Evidence(found),
                    truths[tokens],
                    self._groups[part.shard][tokens],
                    recognition.trained,
                    recognition.grammar,
                    sum(seconds),
                    measured,
                )
                scored = {variant: kept for variant, kept in scored.items() if last_use[variant] != label}

    @cached_property
    def _groups(self) -> dict[int, Array]:
        """By shard. Those that no rule is fitted on have their tokens' places."""
        plan, inventory, shards = self.training.plan, self.extraction.signals.inventory, self.extraction.shards
        used = plan.shards_of(tuple({group for fold in plan.split.folds for group, _ in fold.development}))
        members = [shards[shard].recordings[owner] for shard in used for owner in shards[shard].tokens.owners.tolist()]
        speakers = [inventory.recording(index).speaker for index in members]
        groups = held_out_groups(speakers, list(map(inventory.unit, members)), plan.split.by_speaker)
        found = dict(zip(used, Segments([shards[shard].tokens.total for shard in used]).split(groups), strict=True))
        return {number: found.get(number, shard.tokens.owners) for number, shard in enumerate(shards)}

    def _truths(self, shard: int) -> Array:
        truth, vocabulary = self.training.plan.truths[shard], self.training.plan.vocabulary
        if not self.setting.sentences:
            return truth.labels
        return objects(tuple(vocabulary[label] for label in own) for own in truth.words.split(truth.labels))

    def _score(self, part: Part, stream: int, frames: Array, segments: Segments, tokens: slice) -> StreamEvidence:
        """Costly scores are stored by their input: a pretrained model's by recording, so that seeds share them."""
        recognition, training = self.recognition(part.trained_on, part.like), self.training
        recogniser = recognition.streams[stream].recogniser
        lengths, rows = segments.lengths[tokens], frames[segments.bounds[tokens.start] : segments.bounds[tokens.stop]]
        if recogniser.cheap or (self.setting.sentences and recogniser.offers == "frames"):  # those are too large
            return recognition.score(stream, rows, Segments(lengths))
        model = training.model_key(part.trained_on, next(team for team in training.teams if stream in team), part.like)
        owners = self.extraction.shards[part.shard].tokens.owners[tokens] * (not recogniser.learns)
        pieces = []
        for own in Segments(np.unique(owners, return_counts=True)[1]).split(np.arange(len(lengths))):
            taken, chosen = Segments(lengths).take(own)
            key = digest(
                model,
                recogniser.learns or self._transform_key(part, stream),
                stream,
                taken.lengths,
                bytes_digest(rows[chosen].data),
            )
            pieces.append(training.cache.get(f"scores-{key}", partial(recognition.score, stream, rows[chosen], taken)))
        return _joined(pieces)

    def _transform_key(self, part: Part, stream: int) -> str | None:
        learns = any(plugin.learns for plugin in self.extraction.streams[stream].parts)
        return self.training.data_key(part.trained_on, [stream]) if learns else None


def _joined(pieces: Sequence[StreamEvidence]) -> StreamEvidence:
    features, scores = (
        np.concatenate([getattr(piece, name) for piece in pieces]) for name in ("features", "frame_scores")
    )
    decoder = replace(pieces[0].decoder, lengths=np.concatenate([piece.decoder.lengths for piece in pieces]))
    return StreamEvidence(pieces[0].name, features, scores, decoder)
