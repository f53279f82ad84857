"""The peers, each set up with our parameters and called in its fastest exact way."""

from collections.abc import Sequence
from typing import Any

import cv2
import kaldi_hmm_gmm as kaldi
import kaldifst
import librosa
import numpy as np
import torch
from harness_plugins.recogniser.gmm_hmm.mixtures import Mixtures
from pomegranate.distributions import Normal
from pomegranate.gmm import GeneralMixtureModel
from pomegranate.hmm import DenseHMM

from harness import Array

torch.set_num_threads(1)
cv2.setNumThreads(1)


def pomegranate_word(mixtures: Mixtures, stay: Array, word: int) -> DenseHMM:
    states = stay.shape[1]

    def tensor(values: Array) -> torch.Tensor:
        return torch.tensor(values, dtype=torch.float32)

    distributions = [
        GeneralMixtureModel(
            [
                Normal(tensor(mean), tensor(variance), "diag", check_data=False)
                for mean, variance in zip(mixtures.means[:, state], mixtures.variances[:, state], strict=True)
            ],
            tensor(mixtures.weights[:, state]),
            check_data=False,
        )
        for state in range(word * states, (word + 1) * states)
    ]
    edges = np.diag(stay[word]) + np.diag(1 - stay[word, :-1], 1)
    model = DenseHMM(distributions, tensor(edges), tensor(np.eye(states)[0]), check_data=False, max_iter=1)
    model.ends = torch.nn.Parameter(tensor(np.eye(states)[-1] * (1 - stay[word, -1])).log(), requires_grad=False)
    return model


def _kaldi_gmm(weights: Array, means: Array, variances: Array) -> Any:
    gmm = kaldi.DiagGmm(*means.shape)
    gmm.set_weights(weights.astype(np.float32))
    gmm.set_invvars_and_means((1 / variances).astype(np.float32), means.astype(np.float32))
    gmm.compute_gconsts()
    return gmm


def kaldi_model(mixtures: Mixtures) -> Any:
    model = kaldi.AmDiagGmm()
    for state in range(mixtures.weights.shape[1]):
        model.add_pdf(_kaldi_gmm(mixtures.weights[:, state], mixtures.means[:, state], mixtures.variances[:, state]))
    return model


def kaldi_components(mixtures: Mixtures, frames: Array) -> Array:
    """`(frames, gaussians, states)`, by posing all Gaussians as one mixture, which Kaldi scores as a matrix."""
    dimensions = frames.shape[1]
    gmm = _kaldi_gmm(
        mixtures.weights.ravel(), mixtures.means.reshape(-1, dimensions), mixtures.variances.reshape(-1, dimensions)
    )
    return gmm.log_likelihoods_matrix(frames).reshape(len(frames), *mixtures.weights.shape)


def log_sum_exp(values: Array, axis: int) -> Array:
    """Several times quicker than scipy's."""
    top = values.max(axis=axis, keepdims=True)
    return np.log(np.exp(np.maximum(values - top, -80)).sum(axis=axis, keepdims=True)) + top


def kaldi_emissions(mixtures: Mixtures, frames: Array) -> Array:
    blocks = np.array_split(frames, len(frames) // 512 + 1)
    return np.concatenate([log_sum_exp(kaldi_components(mixtures, block), 1)[:, 0] for block in blocks])


class KaldiDecoder:
    """Kaldi's FasterDecoder on a graph of all words, with a beam too wide to prune anything."""

    def __init__(self, stay: Array) -> None:
        self.states, arcs, finals = stay.shape[1], [], []
        for (word, state), chance in np.ndenumerate(stay):
            node = 1 + word * self.states + state
            source, cost = (node - 1, -np.log1p(-stay[word, state - 1])) if state else (0, 0)
            arcs += [f"{source} {node} {node} 0 {cost}", f"{node} {node} {node} 0 {-np.log(chance)}"]
            if state == self.states - 1:
                finals.append(f"{node} {-np.log1p(-chance)}")
        self.graph = kaldifst.compile("\n".join(arcs + finals))
        self.decoder = kaldi.FasterDecoder(self.graph, kaldi.FasterDecoderOptions(beam=1e9, min_active=0))

    def path(self, decodable: Any) -> Sequence[int]:
        """The best path's states, counted from 1."""
        self.decoder.decode(decodable)
        return kaldifst.get_linear_symbol_sequence(self.decoder.get_best_path()[1])[1]

    def paths(self, scores: Array, lengths: Array) -> list[Sequence[int]]:
        tokens = np.split(scores.astype(np.float32, copy=False), np.cumsum(lengths)[:-1])
        return [self.path(kaldi.DecodableCtc(token)) for token in tokens]

    def words(self, scores: Array, lengths: Array) -> Array:
        return np.array([(path[0] - 1) // self.states for path in self.paths(scores, lengths)])

    def words_from_frames(self, model: Any, tokens: Sequence[Array]) -> Array:
        paths = (self.path(kaldi.DecodableAmDiagGmmUnmapped(model, token)) for token in tokens)
        return np.array([(path[0] - 1) // self.states for path in paths])


def librosa_mfcc(waves: Array, log_energy: bool = False) -> Array:
    """From `(recordings, samples)` at 16 kHz to `(recordings, 33, frames)`. The first is c0, or the log energy."""
    emphasised = waves.copy()
    emphasised[..., 1:] -= 0.97 * waves[..., :-1]
    mel = librosa.feature.melspectrogram(
        y=emphasised,
        sr=16000,
        n_fft=512,
        win_length=400,
        hop_length=160,
        window="hamming",
        center=False,
        n_mels=30,
        htk=True,
        norm=None,
        power=1,
    )
    statics = librosa.feature.mfcc(S=np.log(np.maximum(mel, 1 / 32768)), n_mfcc=11)
    if log_energy:
        frames = librosa.util.frame(waves[..., 56:-56], frame_length=400, hop_length=160)
        statics[..., 0, :] = np.log(np.einsum("...nt,...nt->...t", frames, frames) + 1e-9)
    deltas = librosa.feature.delta(statics, width=5, mode="nearest")
    return np.concatenate([statics, deltas, librosa.feature.delta(deltas, width=5, mode="nearest")], axis=-2)


def opencv_jitter(frames: Array, level: float, rng: np.random.Generator) -> list[Array]:
    boxes = []
    for frame, (degrees, across, down) in zip(
        frames, rng.uniform(-level, level, (3, len(frames))).T.tolist(), strict=True
    ):
        to_source = cv2.getRotationMatrix2D((31.5, 23.5), -degrees, 1)
        to_source[:, 2] += (16 + across, 16 + down)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        boxes.append(cv2.warpAffine(frame, to_source, (64, 48), flags=flags, borderMode=cv2.BORDER_REPLICATE))
    return boxes


_TRIANGLE = np.add.outer(np.arange(16), np.arange(16)) < 5


def opencv_dct(boxes: Sequence[Array] | Array) -> Array:
    small = (cv2.resize(box, (16, 16), interpolation=cv2.INTER_AREA).astype(np.float32) for box in boxes)
    return np.array([cv2.dct(picture) for picture in small])[:, _TRIANGLE]
