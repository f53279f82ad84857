"""The `core` experiment as a plain script on the peers: librosa, OpenCV, scipy, Kaldi and numpy.

Like the harness, it makes and scores each stream's variants only once.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from harness_plugins.recogniser.gmm_hmm.mixtures import Mixtures
from scipy.interpolate import CubicSpline

from benchmarks import peers
from harness import Array, Recording, Signal

STATES, FOLDS = 10, 5
SNRS, LEVELS = (None, 20, 10, 5, 0, -5, -10, -20), (0, 2, 4, 8, 12)
CONDITIONS = (
    [(snr, 0) for snr in SNRS] + [(None, n) for n in LEVELS[1:]] + [(s, n) for s in (10, 0) for n in (2, 4, 12)]
)


def log_posterior(scores: Array) -> Array:
    return scores - peers.log_sum_exp(scores, 1)


RULES = {
    "product": lambda a, v: a + v,
    "pum": lambda a, v: np.maximum(log_posterior(a + v), log_posterior(peers.log_sum_exp(np.stack([a, v]), 0)[0])),
    "msp": lambda a, v: np.maximum(np.maximum(log_posterior(a), log_posterior(v)), log_posterior(a + v)),
    "mwsp": lambda a, v: np.max([log_posterior(w / 5 * a + (1 - w / 5) * v) for w in range(6)], axis=0),
}


def cut(frames: Array, recording: Recording, words: Sequence[str]) -> list[Array]:
    """Without words, the whole sentence."""
    if not words:
        return [
            ((frames - frames.mean(axis=0)) / frames.std(axis=0)).astype(np.float32)[
                np.arange(300).clip(max=len(frames) - 1)
            ]
        ]
    spoken = frames[int(recording.tokens[0].start * 100) : int(recording.tokens[-1].end * 100)]
    frames = ((frames - spoken.mean(axis=0)) / spoken.std(axis=0)).astype(np.float32)
    tokens = []
    for token in (token for token in recording.tokens if token.word in words):
        count = round((token.end - token.start) * 100)
        rows = round(token.start * 100) + np.arange(max(count, STATES)) * count // max(count, STATES)
        tokens.append(frames.take(rows, axis=0, mode="clip"))
    return tokens


def audio_tokens(
    wave: Array, recording: Recording, words: Sequence[str], snr: float | None, rng: np.random.Generator
) -> list[Array]:
    if snr is not None:
        speech = np.concatenate([wave[int(t.start * 16000) : int(t.end * 16000)] for t in recording.tokens])
        wave = wave + rng.standard_normal(len(wave), dtype=np.float32) * speech.std() * np.float32(10 ** (-snr / 20))
    return cut(peers.librosa_mfcc(np.pad(wave, 176), log_energy=True).T, recording, words)


def video_tokens(
    frames: Array, recording: Recording, words: Sequence[str], level: int, rng: np.random.Generator
) -> list[Array]:
    statics = peers.opencv_dct(peers.opencv_jitter(frames, level, rng) if level else frames[:, 16:-16, 16:-16])
    spline, times = CubicSpline(np.arange(len(frames)), statics), (np.arange(4 * len(frames)) + 0.5) / 4 - 0.5
    return cut(np.hstack([spline(times), spline(times, 1)]), recording, words)


def train_word(streams: Sequence[Array], lengths: Array, states: int = STATES) -> tuple[list[Mixtures], Array]:
    """Viterbi training with splitting, on the harness's schedule."""
    path = np.concatenate([np.arange(length) * states // length for length in lengths])
    shares = [np.ones((len(path), 1), np.float32) for _ in streams]
    for step in range(13):
        models = []
        for frames, share in zip(streams, shares, strict=True):
            weights = (share[:, :, None] * np.eye(states, dtype=np.float32)[path][:, None]).reshape(len(path), -1)
            counts = weights.sum(axis=0)[:, None] + 1e-6
            means = weights.T @ frames / counts
            variances = np.maximum(weights.T @ frames**2 / counts - means**2, 0.4 * frames.var(axis=0))
            if step in (4, 8):
                offset = 0.2 * np.sqrt(variances)
                counts, means, variances = (
                    np.vstack([counts] * 2),
                    np.vstack([means - offset, means + offset]),
                    np.vstack([variances] * 2),
                )
            counts, shape = counts.reshape(-1, states), (-1, states, frames.shape[1])
            models.append(Mixtures(counts / counts.sum(axis=0), means.reshape(shape), variances.reshape(shape)))
        stay = np.clip(1 - len(lengths) / np.bincount(path), 0.01, 0.99)[None]
        if step < 12:
            components = [peers.kaldi_components(model, frames) for model, frames in zip(models, streams, strict=True)]
            joint = sum(peers.log_sum_exp(scores, 1)[:, 0] for scores in components)
            path = np.concatenate(peers.KaldiDecoder(stay).paths(joint, lengths)) - 1
            shares = [
                np.exp(np.maximum(log_posterior(scores[np.arange(len(path)), :, path]), -40)) for scores in components
            ]
    return models, stay


def experiment(
    recordings: Sequence[Recording], signals: Sequence[Mapping[str, Signal]], words: Sequence[str]
) -> dict[str, float]:
    """Each rule's mean error over the conditions, in per cent."""
    rng, pairs = np.random.default_rng(0), list(zip(recordings, signals, strict=True))
    audio = {s: [t for r, x in pairs for t in audio_tokens(x["audio"].values, r, words, s, rng)] for s in SNRS}
    video = {n: [t for r, x in pairs for t in video_tokens(x["video"].values, r, words, n, rng)] for n in LEVELS}
    tokens = [(r, token) for r in recordings for token in r.tokens if token.word in words]
    labels, lengths = np.array([words.index(token.word) for _, token in tokens]), np.array(list(map(len, audio[None])))
    by_speaker = len({r.speaker for r in recordings}) >= FOLDS
    folds = np.unique([r.speaker if by_speaker else r.id for r, _ in tokens], return_inverse=True)[1] % FOLDS

    def joined(variant: Sequence[Array], chosen: Array) -> Array:
        return np.concatenate([variant[index] for index in np.flatnonzero(chosen)])

    errors = dict.fromkeys(["audio-only", "video-only", *RULES], 0)
    for fold in range(FOLDS):
        test = folds == fold
        chosen = [~test & (labels == word) for word in range(len(words))]
        trained = [
            train_word([joined(audio[None], of_word), joined(video[0], of_word)], lengths[of_word])
            for of_word in chosen
        ]
        decoder = peers.KaldiDecoder(np.vstack([stay for _, stay in trained]))
        ears, eyes = (Mixtures.joined([models[stream] for models, _ in trained]) for stream in range(2))
        heard = {snr: peers.kaldi_emissions(ears, joined(audio[snr], test)) for snr in SNRS}
        seen = {level: peers.kaldi_emissions(eyes, joined(video[level], test)) for level in LEVELS}
        alone = [{key: decoder.words(scores, lengths[test]) for key, scores in s.items()} for s in (heard, seen)]
        for snr, level in CONDITIONS:
            decisions = {
                name: decoder.words(rule(heard[snr], seen[level]), lengths[test]) for name, rule in RULES.items()
            }
            for name, answers in {"audio-only": alone[0][snr], "video-only": alone[1][level], **decisions}.items():
                errors[name] += int((answers != labels[test]).sum())
    return {name: 100 * count / len(labels) / len(CONDITIONS) for name, count in errors.items()}
