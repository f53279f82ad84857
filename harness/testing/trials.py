"""Made-up inputs for each kind of plugin, behind one interface that the checks share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from itertools import islice, product
from typing import Any, Literal, TypeAlias

import numpy as np

from harness.arrays import Array, read_only
from harness.errors import UserError
from harness.interfaces.corpus import Corpus, Recording
from harness.interfaces.corruption import Context, Corruption
from harness.interfaces.evidence import Evidence, Examples, StreamEvidence
from harness.interfaces.features import Features
from harness.interfaces.fusion import FusionRule, Setting
from harness.interfaces.plugin import Plugin
from harness.interfaces.signals import BOX_HEIGHT, BOX_WIDTH, MARGIN, Audio, Frames, Signal, Video
from harness.search.words import Decoder

Case: TypeAlias = Literal["ordinary", "extreme", "one-frame"]

WORDS, STATES, DIMENSIONS, TOKENS = 4, 3, 5, 12


class Trial(ABC):
    def __init__(self, plugin: Any) -> None:
        self.plugin = plugin

    def prepared(self, case: Case) -> Any:
        """The plugin as a run would use it: fitted, if it fits."""
        return self.plugin

    @abstractmethod
    def inputs(self, case: Case) -> Sequence[Any]:
        """The same each time, in new arrays."""

    @abstractmethod
    def apply(self, plugin: Any, given: Any) -> Array:
        """The plugin's answer. Raises if its shape or type is wrong."""

    def arrays(self, given: Any) -> list[Array]:
        """What the plugin must not change."""
        return [given.values]

    def regrouped(self, plugin: Any) -> Iterator[tuple[Array, Array]]:
        """Pairs of answers that differ only in what else the plugin was given, or in its order."""
        inputs = self.inputs("ordinary")
        forwards = [self.apply(plugin, given) for given in inputs]
        yield from zip(forwards, [self.apply(plugin, given) for given in inputs[::-1]][::-1], strict=True)


class FusionTrial(Trial):
    def __init__(self, plugin: FusionRule) -> None:
        super().__init__(plugin)
        settings = [Setting(("audio", "video", *(f"stream{i}" for i in range(3, n + 1)))) for n in range(2, 9)]
        self.streams = next((s.streams for s in settings if plugin.objection(s) is None), ())
        if not self.streams:
            raise UserError(f"The rule {plugin.spec} can't be checked: it {plugin.objection(settings[0])}.")

    def _batch(self, seed: int, case: Case, spread: float = 3, offset: float = -40) -> tuple[Evidence, Array]:
        rng, states = np.random.default_rng(seed), 1 if case == "one-frame" else STATES
        labels = rng.permutation(TOKENS) % WORDS
        lengths = np.ones(TOKENS, int) if case == "one-frame" else rng.integers(states, 12, TOKENS)
        decoder = Decoder(lengths, np.full((WORDS, states), np.log(0.6)), np.full((WORDS, states), np.log(0.4)))
        own = np.repeat(labels, lengths)[:, None] == np.arange(WORDS * states) // states
        scores = offset + spread * (0.5 * own + rng.normal(size=(len(self.streams), *own.shape)))
        if case == "extreme" and seed % 2:
            scores[rng.random(scores.shape) < 0.3] = -np.inf
            scores[-1, : lengths[0]] = -np.inf
        plain = Evidence.from_scores(dict(zip(self.streams, scores, strict=True)), decoder)
        features = rng.normal(size=(len(scores), len(own), DIMENSIONS))
        pairs = zip(plain.streams, features, strict=True)
        return Evidence([StreamEvidence(s.name, own, s.frame_scores, decoder) for s, own in pairs]), read_only(labels)

    def prepared(self, case: Case) -> FusionRule:
        shape: Case = "one-frame" if case == "one-frame" else "ordinary"
        return self.plugin.checked_fit(Examples([self._batch(seed, shape) for seed in range(10, 18)]))

    def inputs(self, case: Case) -> list[Evidence]:
        scales = [(3, -10_000), (3, -40), (2000, -10_000), (1, 500), (0, 0)] if case == "extreme" else [(3, -40)] * 2
        return [self._batch(seed, case, *scale)[0] for seed, scale in enumerate(scales)]

    def apply(self, plugin: FusionRule, given: Evidence) -> Array:
        scores = plugin.checked_score(given)
        if not np.isfinite(scores).any(axis=1).all():
            raise ValueError("it gave no word of some token a finite score, which is as good as NaN")
        plugin.diagnose(given)
        return scores

    def arrays(self, given: Evidence) -> list[Array]:
        per_stream = [a for s in given.streams for a in (s.features, s.frame_scores, s.word_scores)]
        return [given.frame_scores, given.word_scores, *per_stream]

    def regrouped(self, plugin: FusionRule) -> Iterator[tuple[Array, Array]]:
        evidence = self.inputs("ordinary")[0]
        whole = self.apply(plugin, evidence)
        for tokens in (list(range(TOKENS))[::-1], [0], [5], [3, 7, 8]):
            yield whole[tokens], self.apply(plugin, evidence.take(tokens))


def _signal(kind: type[Signal], seed: int, seconds: float, level: float | None = None) -> Signal:
    """Noise, or with `level` a constant that share of the way up the signal's range."""
    window = BOX_HEIGHT + 2 * MARGIN, BOX_WIDTH + 2 * MARGIN
    rate, shape, scale = {Audio: (16000, (), 1), Video: (25, window, 255), Frames: (100, (DIMENSIONS,), 1e4)}[kind]
    size = (max(round(rate * seconds), 1), *shape)
    values = np.random.default_rng(seed).random(size) if level is None else np.full(size, level)
    return kind((values - 0.5 * (kind is Audio and level is None)) * scale, rate)


class SignalTrial(Trial):
    def inputs(self, case: Case) -> list[Signal]:
        kinds = [kind for kind in (Audio, Video, Frames) if issubclass(kind, self.plugin.acts_on)]
        if case == "extreme":
            return [_signal(kind, 0, 1, level) for kind, level in product(kinds, (0, 1))]
        return [_signal(kind, seed, 0.01 if case == "one-frame" else 1) for kind, seed in product(kinds, (0, 1))]

    def spans(self, signal: Signal) -> Array:
        shares = [[0.1, 0.4], [0.5, 0.9]] if signal.duration > 0.5 else [[0, 1]]
        return read_only(np.multiply(shares, signal.duration))


class CorruptionTrial(SignalTrial):
    def apply(self, plugin: Corruption, given: Signal) -> Array:
        def others(count: int) -> list[tuple[Signal, Array]]:
            found = (_signal(type(given), 100 + seed, 1) for seed in range(count))
            return [(signal, self.spans(signal)) for signal in found]

        return _finite(plugin(given, Context(self.spans(given), np.random.default_rng(0), others)).values)


class FeaturesTrial(SignalTrial):
    def apply(self, plugin: Features, given: Signal) -> Array:
        frames = plugin.checked_extract(given, self.spans(given))
        if not plugin.learns:
            return _finite(frames.values)
        long = _signal(type(given), 7, 4)
        training = plugin.extract(long, self.spans(long)).values
        lengths = np.diff(np.linspace(0, len(training), TOKENS + 1).astype(int))
        transformed = np.asarray(plugin.fit(training, lengths, np.arange(TOKENS) % WORDS)(frames.values))
        if transformed.ndim != 2 or len(transformed) != len(frames):
            raise ValueError(f"the fitted transform turned {len(frames)} frames into the shape {transformed.shape}")
        return _finite(transformed)


class CorpusTrial(Trial):
    def inputs(self, case: Case) -> list[Recording]:
        if case != "ordinary":
            return []
        recordings = list(islice((found for found in self.plugin.recordings() if isinstance(found, Recording)), 3))
        if not recordings or not all(recording.tokens for recording in recordings):
            raise TypeError("recordings must yield Recording objects, each with at least one Token")
        return recordings

    def apply(self, plugin: Corpus, given: Recording) -> Array:
        signals = plugin.checked_load(given).values()
        return _finite(np.concatenate([signal.values.ravel() for signal in signals]))

    def arrays(self, given: Recording) -> list[Array]:
        return [np.array(repr(given))]


def _finite(values: Array) -> Array:
    if not np.isfinite(values).all():
        raise ValueError("it returned NaN or infinite values")
    return values


TRIALS: dict[str, type[Trial]] = {
    FusionRule.kind: FusionTrial,
    Corruption.kind: CorruptionTrial,
    Features.kind: FeaturesTrial,
    Corpus.kind: CorpusTrial,
}


def trial_for(plugin: Plugin) -> Trial:
    if plugin.kind not in TRIALS:
        raise UserError(f"{plugin.name} is a {plugin.kind}. There are checks for these kinds: {', '.join(TRIALS)}.")
    return TRIALS[plugin.kind](plugin)
