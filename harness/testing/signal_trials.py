"""Made-up signals for the plugins that come before fusion."""

from collections.abc import Iterator
from itertools import islice, product

import numpy as np

from harness.arrays import Array, read_only
from harness.errors import UserError
from harness.interfaces.corpus import Corpus, Recording
from harness.interfaces.corruption import Context, Corruption
from harness.interfaces.features import Features
from harness.interfaces.framing import Framing
from harness.interfaces.recogniser import Labelled, Model, Recogniser, TrainingData
from harness.interfaces.signals import BOX_HEIGHT, BOX_WIDTH, MARGIN, Audio, Frames, Signal, Video
from harness.pipeline.trained_system import check_evidence
from harness.segments import Segments
from harness.tasks import Classes
from harness.testing.trials import DIMENSIONS, TOKENS, WORDS, Case, Trial, finite

VOCABULARY = ("one", "two", "three", "four")


def _signal(kind: type[Signal], seed: int, seconds: float, level: float | None = None) -> Signal:
    """Noise, or with `level` a constant that share of the way up the signal's range."""
    window = BOX_HEIGHT + 2 * MARGIN, BOX_WIDTH + 2 * MARGIN
    rate, shape, scale = {Audio: (16000, (), 1), Video: (25, window, 255), Frames: (100, (DIMENSIONS,), 1e4)}[kind]
    size = (max(round(rate * seconds), 1), *shape)
    values = np.random.default_rng(seed).random(size) if level is None else np.full(size, level)
    if kind is Audio and level is None:
        values = values - 0.5
    return kind(values * scale, rate)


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
    def apply(self, plugin: Corruption, sample: Signal) -> Array:
        def others(count: int) -> list[tuple[Signal, Array]]:
            signals = (_signal(type(sample), 100 + seed, 1) for seed in range(count))
            return [(signal, self.spans(signal)) for signal in signals]

        return finite(plugin(sample, Context(self.spans(sample), np.random.default_rng(0), others)).values)


class FeaturesTrial(SignalTrial):
    def apply(self, plugin: Features, sample: Signal) -> Array:
        frames = plugin.checked_extract(sample, self.spans(sample))
        if not plugin.learns:
            return finite(frames.values)
        long = _signal(type(sample), 7, 4)
        training = plugin.extract(long, self.spans(long)).values
        lengths = np.diff(np.linspace(0, len(training), TOKENS + 1).astype(int))
        transformed = np.asarray(plugin.fit(training, lengths, np.arange(TOKENS) % WORDS)(frames.values))
        if transformed.ndim != 2 or len(transformed) != len(frames):
            raise ValueError(f"the fitted transform turned {len(frames)} frames into the shape {transformed.shape}")
        return finite(transformed)


class CorpusTrial(Trial):
    def inputs(self, case: Case) -> list[Recording]:
        if case != "ordinary":
            return []
        recordings = list(islice((entry for entry in self.plugin.recordings() if isinstance(entry, Recording)), 3))
        if not recordings or not all(recording.tokens for recording in recordings):
            raise TypeError("recordings must yield Recording objects, each with at least one Token")
        return recordings

    def apply(self, plugin: Corpus, sample: Recording) -> Array:
        signals = plugin.checked_load(sample).values()
        return finite(np.concatenate([signal.values.ravel() for signal in signals]))

    def arrays(self, sample: Recording) -> list[Array]:
        return [np.array(repr(sample))]


class RecogniserTrial(Trial):
    def __init__(self, plugin: Recogniser) -> None:
        super().__init__(plugin)
        if "words" not in plugin.tasks:
            raise UserError(f"The recogniser {plugin.spec} can't be checked: it recognises no isolated words.")
        self.recogniser, self.dimensions = plugin, DIMENSIONS
        if (front_end := plugin.front_end()) is not None:
            signal = _signal(front_end.acts_on if front_end.acts_on is not Signal else Frames, 0, 1)
            self.dimensions = front_end.checked_extract(signal, np.array([[0, 1.0]])).values.shape[1]

    def _batch(self, seed: int, case: Case) -> Labelled:
        rng, framing = np.random.default_rng(seed), self.framing(case)
        labels = rng.permutation(TOKENS) % WORDS
        lengths = np.ones(TOKENS, int) if case == "one-frame" else rng.integers(8, 16, TOKENS)
        segments = Segments(np.maximum(lengths, framing.shortest) + 2 * framing.margin)
        frames = rng.normal(size=(segments.total, self.dimensions)) + labels[segments.owners, None]
        if case == "extreme":
            frames *= 1e3 if seed % 2 else 0.0
        frames = read_only(frames, np.float32)
        words, times = Segments(np.ones(TOKENS, int)), np.full((TOKENS, 2), np.nan)
        return Labelled({"stream": frames}, {"stream": segments}, read_only(labels), words, times, seed % 4, True)

    def framing(self, case: Case) -> Framing:
        return self.recogniser.framing(100, 0.01 if case == "one-frame" else 0.12, "words")

    def training_batches(self, case: Case) -> list[Labelled]:
        return [self._batch(seed, case if case == "one-frame" else "ordinary") for seed in range(10, 14)]

    def prepared(self, case: Case) -> Model:
        batches, framings = self.training_batches(case), {"stream": self.framing(case)}
        if not self.plugin.learns:
            batches = []
        return self.plugin.fit(TrainingData("words", VOCABULARY, framings, lambda _: iter(batches)), 0)

    def inputs(self, case: Case) -> list[tuple[Array, Segments]]:
        batches = [self._batch(seed, case) for seed in range(2)]
        return [(batch.frames["stream"], batch.segments["stream"]) for batch in batches]

    def apply(self, plugin: Model, sample: tuple[Array, Segments]) -> Array:
        frames, segments = sample
        evidence = plugin.score("stream", frames, segments)
        check_evidence(evidence, Classes(), len(segments), WORDS)
        return finite(evidence.word_scores)

    def arrays(self, sample: tuple[Array, Segments]) -> list[Array]:
        return [sample[0]]

    def regrouped(self, plugin: Model) -> Iterator[tuple[Array, Array]]:
        frames, segments = self.inputs("ordinary")[0]
        whole = self.apply(plugin, (frames, segments))
        for tokens in ([0], [8, 7, 3]):
            taken, rows = segments.take(np.array(tokens))
            yield whole[tokens], self.apply(plugin, (frames[rows], taken))
