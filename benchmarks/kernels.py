"""Single stages against their peers, on one thread."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from harness_plugins.recogniser.gmm_hmm.mixtures import Mixtures, WordModel
from harness_plugins.recogniser.gmm_hmm.training import WordTrainer

from benchmarks import peers
from benchmarks.timing import compared, heading, race, row
from harness import (
    Array,
    Audio,
    Context,
    Corruption,
    Decoder,
    Evidence,
    Features,
    FusionRule,
    StreamEvidence,
    Video,
    get_plugin,
)


class WordModels(NamedTuple):
    stay: Array
    streams: list[Mixtures]

    def decoder(self, lengths: Array, forward: bool = False) -> Decoder:
        return Decoder(lengths, np.log(self.stay), np.log1p(-self.stay), forward)


def random_models(rng: np.random.Generator, words: int, gaussians: int, dimensions: tuple[int, ...]) -> WordModels:
    def mixtures(size: int) -> Mixtures:
        shape = gaussians, words * 10, size
        return Mixtures(
            rng.dirichlet([5] * gaussians, words * 10).T, rng.normal(0, 0.4, shape), rng.uniform(0.6, 1.4, shape)
        )

    return WordModels(rng.uniform(0.6, 0.85, (words, 10)), [mixtures(size) for size in dimensions])


def scoring(words: int, gaussians: int, tokens: int, length: int) -> None:
    """All tokens have one length, which is pomegranate's best case."""
    rng = np.random.default_rng(0)
    models = random_models(rng, words, gaussians, (33,))
    batch = rng.normal(size=(tokens, length, 33)).astype(np.float32)
    frames, lengths, (mixtures,) = batch.reshape(-1, 33), np.full(tokens, length), models.streams
    hmms = [peers.pomegranate_word(mixtures, models.stay, word) for word in range(words)]
    decoder, acoustic = peers.KaldiDecoder(models.stay), peers.kaldi_model(mixtures)
    lifted, matrix = np.ones((1024, 67), np.float32), np.ones((67, mixtures.weights.size), np.float32)

    def ours(forward: bool = False) -> Array:
        return models.decoder(lengths, forward).decode(mixtures.log_likelihoods(frames))

    def pomegranate() -> Array:
        return np.transpose([hmm.log_probability(torch.from_numpy(batch)).numpy() for hmm in hmms])

    def kaldi() -> Array:
        return decoder.words_from_frames(acoustic, batch)

    def kaldi_by_matrix() -> Array:
        return decoder.words(peers.kaldi_emissions(mixtures, frames), lengths)

    def product_alone() -> None:
        for start in range(0, len(frames), len(lifted)):
            lifted[: len(frames) - start] @ matrix

    np.testing.assert_allclose(ours(True), pomegranate(), rtol=1e-3)
    for peer in (kaldi, kaldi_by_matrix):
        np.testing.assert_allclose(ours()[np.arange(tokens), peer()], ours().max(axis=1), rtol=1e-5)
    viterbi, forward, limit = race(9, ours, lambda: ours(True), product_alone)
    slow = race(3, pomegranate, kaldi, kaldi_by_matrix)
    shape = f"{words} words, {gaussians} Gaussians, {tokens} x {length} frames"
    ratios = f"{slow[0] / forward:.1f}x", f"{slow[1] / viterbi:.1f}x", f"{slow[2] / viterbi:.1f}x"
    row(shape, f"{len(frames) / viterbi:,.0f}", *ratios, f"{limit / viterbi:.0%}")


def baum_welch() -> None:
    rng = np.random.default_rng(0)
    models = [random_models(rng, 1, 4, (33,)) for _ in range(10)]
    data = rng.normal(size=(10, 200, 45, 33)).astype(np.float32)
    trainers = [WordTrainer([word.reshape(-1, 33)], np.full(200, 45), 10, 1e-6) for word in data]
    hmms = [peers.pomegranate_word(model.streams[0], model.stay, 0) for model in models]

    def ours() -> list[WordModel]:
        return [t.baum_welch_pass(WordModel(m.stay[0], m.streams))[0] for t, m in zip(trainers, models, strict=True)]

    def pomegranate() -> None:
        for hmm, word in zip(hmms, data, strict=True):
            hmm.summarize(torch.from_numpy(word))
            hmm.from_summaries()

    pomegranate()
    means = [[part.means.numpy() for part in state.distributions] for state in hmms[0].distributions]
    np.testing.assert_allclose(ours()[0].streams[0].means, np.transpose(means, (1, 0, 2)), atol=5e-3)
    compared("A Baum-Welch iteration, 90,000 frames", "pomegranate", *race(5, ours, pomegranate))


def front_ends() -> None:
    demo = get_plugin("demo:speakers=20")
    loaded = [demo.load(recording) for recording in demo.recordings()]  # type: ignore[attr-defined]
    waves = np.array([signals["audio"].values[:48000] for signals in loaded])
    videos = [Video(signals["video"].values[:75], 25) for signals in loaded]
    spans = np.array([[0.0, 3.0]])
    mfcc, jitter = (
        get_plugin("mfcc:energy=c0:lifter=0:normalise=none", Features),
        get_plugin("jitter:level=8", Corruption),
    )
    dct = get_plugin("dct:rate=25:normalise=none", Features)

    def our_mfcc() -> list[Array]:
        return [mfcc.extract(Audio(wave, 16000), spans).values for wave in waves]

    def our_video() -> list[Array]:
        return [dct.extract(jitter(video, Context(spans, np.random.default_rng(0))), spans).values for video in videos]

    def opencv() -> list[Array]:
        return [peers.opencv_dct(peers.opencv_jitter(video.values, 8, np.random.default_rng(0))) for video in videos]

    # librosa centres the window in its 512 samples, and shapes its filters in hertz rather than in mels.
    theirs = peers.librosa_mfcc(np.pad(waves[:1], ((0, 0), (56, 56))))[0, 1:11].T
    if np.corrcoef(our_mfcc()[0][:, :10].T, theirs.T).diagonal(10).min() < 0.99:
        raise AssertionError("the MFCCs disagree")
    np.testing.assert_allclose(our_video()[0][:, :15], opencv()[0], atol=2)  # OpenCV rounds its thumbnails
    batches = [
        lambda size=size: [peers.librosa_mfcc(waves[i : i + size]) for i in range(0, 60, size)] for size in (4, 15, 60)
    ]
    ours, *by_batch_size = race(7, our_mfcc, *batches)
    compared("MFCCs of 180 s", "librosa, at its best batch size", ours, min(by_batch_size))
    compared("Jitter and DCT of 4,500 frames", "OpenCV", *race(7, our_video, opencv))


def rule_overheads() -> None:
    rng = np.random.default_rng(0)
    models = random_models(rng, 10, 4, (33, 30))
    decoder = models.decoder(rng.integers(30, 61, 116))  # a batch of the size that a run uses
    features = [rng.normal(size=(decoder.bounds[-1], size)).astype(np.float32) for size in (33, 30)]

    def decide(rule: FusionRule) -> Array:
        pairs = zip(features, models.streams, strict=True)
        streams = [StreamEvidence("", frames, mixtures.log_likelihoods(frames), decoder) for frames, mixtures in pairs]
        return rule.score(Evidence(streams)).argmax(axis=1)

    rules = [get_plugin(name, FusionRule) for name in ("product", "msp", "mwsp", "pum")]
    product, *others = race(200, *(lambda rule=rule: decide(rule) for rule in rules))
    heading("From features to decision", "Rule", "Time over the product's")
    for rule, seconds in zip(rules[1:], others, strict=True):
        row(rule.name, f"{seconds / product - 1:+.0%}")


def main(scratch: Path, data: Path | None) -> None:
    columns = (
        "pomegranate (forward)",
        "kaldi-hmm-gmm",
        "Kaldi's matrix call + numpy",
        "Share of the matrix-product limit",
    )
    heading("Scoring against all words", "Shape", "Our frames/s", *columns)
    for shape in ((10, 4, 2000, 45), (10, 4, 20, 45), (70, 6, 100, 160), (10, 4, 40, 1000)):
        scoring(*shape)
    heading("Training and features", "Work", "Our ms", "Peer", "Its ms", "Ratio")
    baum_welch()
    front_ends()
    rule_overheads()
