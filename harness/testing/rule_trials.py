"""Made-up evidence for fusion rules."""

from collections.abc import Iterator

import numpy as np

from harness.arrays import Array, read_only
from harness.errors import UserError
from harness.interfaces.evidence import Evidence, Examples, Hypothesis, StreamEvidence
from harness.interfaces.fusion import FusionRule, Setting
from harness.interfaces.rule_calls import checked_fit, checked_score, why_unsuitable
from harness.search.words import Decoder, Tokens
from harness.testing.trials import DIMENSIONS, STATES, TOKENS, WORDS, Case, Trial


class FusionTrial(Trial):
    def __init__(self, plugin: FusionRule) -> None:
        super().__init__(plugin)
        settings = [Setting(("audio", "video", *(f"stream{i}" for i in range(3, n + 1)))) for n in range(2, 9)]
        self.streams = next((s.streams for s in settings if why_unsuitable(plugin, s) is None), ())
        if not self.streams:
            raise UserError(f"The rule {plugin.spec} can't be checked: it {why_unsuitable(plugin, settings[0])}.")

    def _batch(self, seed: int, case: Case, spread: float = 3, offset: float = -40) -> tuple[Evidence, Array]:
        rng, states = np.random.default_rng(seed), 1 if case == "one-frame" else STATES
        labels = rng.permutation(TOKENS) % WORDS
        lengths = np.ones(TOKENS, int) if case == "one-frame" else rng.integers(states, 12, TOKENS)
        decoder = Decoder(lengths, np.full((WORDS, states), np.log(0.6)), np.full((WORDS, states), np.log(0.4)))
        in_true_word = np.repeat(labels, lengths)[:, None] == np.arange(WORDS * states) // states
        scores = offset + spread * (0.5 * in_true_word + rng.normal(size=(len(self.streams), *in_true_word.shape)))
        if case == "extreme" and seed % 2:
            scores[rng.random(scores.shape) < 0.3] = -np.inf
            scores[-1, : lengths[0]] = -np.inf
        plain = Evidence.from_scores(dict(zip(self.streams, scores, strict=True)), decoder)
        features = rng.normal(size=(len(scores), len(in_true_word), DIMENSIONS))
        streams = [
            StreamEvidence(stream.name, stream_features, stream.frame_scores, decoder)
            for stream, stream_features in zip(plain.streams, features, strict=True)
        ]
        return Evidence(streams), read_only(labels)

    def prepared(self, case: Case) -> FusionRule:
        shape: Case = "one-frame" if case == "one-frame" else "ordinary"
        return checked_fit(self.plugin, Examples([self._batch(seed, shape) for seed in range(10, 18)]))

    def inputs(self, case: Case) -> list[Evidence]:
        scales = [(3, -10_000), (3, -40), (2000, -10_000), (1, 500), (0, 0)] if case == "extreme" else [(3, -40)] * 2
        return [self._batch(seed, case, *scale)[0] for seed, scale in enumerate(scales)]

    def apply(self, plugin: FusionRule, sample: Evidence) -> Array:
        scores = checked_score(plugin, sample)
        if not np.isfinite(scores).any(axis=1).all():
            raise ValueError("it gave no word of some token a finite score, which is as good as NaN")
        plugin.diagnose(sample)
        return scores

    def arrays(self, sample: Evidence) -> list[Array]:
        per_stream = []
        for stream in sample.streams:
            per_stream += [stream.features, stream.frame_scores, stream.word_scores]
        return [sample.frame_scores, sample.word_scores, *per_stream]

    def regrouped(self, plugin: FusionRule) -> Iterator[tuple[Array, Array]]:
        evidence = self.inputs("ordinary")[0]
        whole = self.apply(plugin, evidence)
        if self.plugin.knows() == "adaptive":  # it may learn from its pool, but not from earlier ones
            for other in (self.inputs("ordinary")[1], evidence.take([0])):
                self.apply(plugin, other)
                yield whole, self.apply(plugin, evidence)
            return
        for tokens in (list(range(TOKENS))[::-1], [0], [5], [3, 7, 8]):
            yield whole[tokens], self.apply(plugin, evidence.take(tokens))


class TranscriptTrial(Trial):
    def _batch(self, seed: int, case: Case) -> Evidence:
        rng, nothing = np.random.default_rng(seed), np.empty((TOKENS, 0))
        shortest, longest = {"ordinary": (1, 6), "extreme": (0, 2), "one-frame": (1, 1)}[case]

        def hypothesis(rank: int) -> Hypothesis:
            words = tuple(map(str, rng.choice(list("abcd"), rng.integers(shortest, longest + 1))))
            return Hypothesis(words, -rank * (5000.0 if case == "extreme" else 1.0))

        names = [f"stream{n}" for n in range(1, (self.plugin.stream_count or 3) + 1)]
        lists = {name: [tuple(map(hypothesis, range(3))) for _ in range(TOKENS)] for name in names}
        return Evidence(
            [StreamEvidence(name, nothing, nothing, Tokens(np.ones(TOKENS)), lists[name].copy) for name in names]
        )

    def prepared(self, case: Case) -> FusionRule:
        evidence = self._batch(10, "ordinary")
        transcripts = [(evidence, [nbest[0].words for nbest in evidence.streams[0].hypotheses])]
        examples = Examples([(evidence, np.zeros(TOKENS, int))], fixed_classes=False, transcripts=transcripts.copy)
        return checked_fit(self.plugin, examples)

    def inputs(self, case: Case) -> list[Evidence]:
        return [self._batch(seed, case) for seed in range(2)]

    def apply(self, plugin: FusionRule, sample: Evidence) -> Array:
        sentences = plugin.transcribe(sample)
        if sentences is None or len(sentences) != TOKENS or any(isinstance(words, str) for words in sentences):
            raise TypeError("it must return a list of words for each token")
        return np.frombuffer("\n".join(map(" ".join, sentences)).encode(), np.uint8)

    def arrays(self, sample: Evidence) -> list[Array]:
        return [np.array(repr(stream.hypotheses)) for stream in sample.streams]
