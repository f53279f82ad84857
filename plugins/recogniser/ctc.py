"""A pretrained speech model with a CTC output, through the library transformers."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from harness import (
    Array,
    Audio,
    CtcLexicon,
    Features,
    Frames,
    Framing,
    Recogniser,
    Segments,
    SentenceDecoder,
    StreamEvidence,
    Task,
    TrainingData,
    UserError,
    saved_as,
)

from .networks.extras import Device, preferred_device, require, required_device
from .pretrained import LexiconFile, ModelName, loaded, spellings_of

MARGIN = 2
"""Frames beside an isolated word, into which its labels may stray. Any other label is free there."""
WINDOW_SECONDS, OVERLAP_SECONDS = 20, 2


class Ctc(Recogniser):
    """A pretrained CTC model, such as facebook/wav2vec2-base-960h.

    score(word) = log of the sum, over its spellings and all of their alignments, of the labels' probabilities

    The network hears the whole recording. English letters and digits also count as they sound, such as "see".
    It needs PyTorch and transformers, and never runs code that comes with a model.
    """

    name = "ctc"
    revision = 2
    acts_on = Audio
    tasks = ("words", "sentences")
    learns = False
    isolated = True
    cheap = True

    model: ModelName = "facebook/wav2vec2-base-960h"
    lexicon: LexiconFile = None
    device: Device = "cpu"

    def front_end(self) -> Features:
        require(f"The recogniser {self.name}", "torch", "transformers")
        return CtcPosteriors(model=self.model, device=self.device)

    def framing(self, rate: float, seconds: float, task: Task) -> Framing:
        return Framing(rate, margin=MARGIN if task == "words" else 0)

    def fit(self, data: TrainingData, seed: int) -> CtcModel:
        required_device(self.device)
        lexicon = _lexicon(self.model, spellings_of(data.vocabulary, self.lexicon))
        if unspelled := [word for word in data.vocabulary if not lexicon.spellings(word)]:
            raise UserError(
                f"its alphabet can't spell {', '.join(unspelled[:10])}. Give their spellings with lexicon=FILE"
            )
        return CtcModel(lexicon, data.vocabulary if data.task == "words" else None)


@saved_as("harness_plugins.CtcModel", "lexicon", "words")
@dataclass(frozen=True)
class CtcModel:
    lexicon: CtcLexicon
    words: Sequence[str] | None
    """None for sentences."""

    def score(self, stream: str, frames: Array, segments: Segments) -> StreamEvidence:
        lexicon, scores = self.lexicon, self.lexicon.posteriors(frames)
        if self.words is None:
            decoder = SentenceDecoder(segments.lengths, lexicon)
            return StreamEvidence(stream, np.empty((len(scores), 0)), scores, decoder)
        in_margin = (segments.positions < MARGIN) | (segments.positions >= segments.lengths[segments.owners] - MARGIN)
        scores[in_margin, lexicon.blank] = 0
        candidates = [(word,) for word in self.words]
        return StreamEvidence.of_items(stream, lexicon.scores(scores, segments, [candidates] * len(segments)))


@saved_as("harness_plugins.CtcPosteriors", "stream", "output", "model", "device")
class CtcPosteriors(Features):
    """The network's output for a whole recording, which the cache keeps by the sound's own samples."""

    revision = 1
    acts_on = Audio

    model: Path | str
    device: str

    def extract(self, signal: Audio, spans: Array) -> Frames:
        import soxr

        network, extractor = _network(self.model, self.device, self.parameters["model"])
        rate, frame_rate, pieces = extractor.sampling_rate, _frame_rate(network, extractor), []
        samples = signal.values if signal.rate == rate else soxr.resample(signal.values, signal.rate, rate)
        for start in range(0, max(len(samples) - OVERLAP_SECONDS * rate, 1), WINDOW_SECONDS * rate):
            first, stop = max(start - OVERLAP_SECONDS * rate, 0), start + (WINDOW_SECONDS + OVERLAP_SECONDS) * rate
            window = np.pad(samples[first:stop], (0, max(rate - len(samples[first:stop]), 0)))
            logits = _logits(network, extractor, window)
            pieces.append(logits[round((start - first) / rate * frame_rate) :])
        whole = [piece[: round(WINDOW_SECONDS * frame_rate)] for piece in pieces[:-1]]
        return Frames(np.concatenate([*whole, pieces[-1]]), frame_rate)


def _logits(network: Any, extractor: Any, samples: Array) -> Array:
    import torch

    with torch.inference_mode():
        inputs = extractor(samples, sampling_rate=extractor.sampling_rate, return_tensors="pt").to(network.device)
        return network(**inputs).logits[0].float().cpu().numpy()


@lru_cache(maxsize=2)
def _frame_rate(network: Any, extractor: Any) -> float:
    """The model's frames per second: from the strides in its config, or else from what four more seconds add."""
    config, rate = network.config, extractor.sampling_rate
    if hasattr(config, "conv_stride"):
        adapter = config.adapter_stride**config.num_adapter_layers if getattr(config, "add_adapter", False) else 1
        return rate / math.prod(config.conv_stride) / adapter
    noise = np.random.default_rng(0).normal(0, 0.1, 5 * rate).astype(np.float32)
    return (len(_logits(network, extractor, noise)) - len(_logits(network, extractor, noise[:rate]))) / 4


def _lexicon(model: Path | str, variants: Mapping[str, Sequence[str]]) -> CtcLexicon:
    """The model's alphabet as a lexicon. The blank is its padding label, and special tokens write nothing."""
    tokenizer, config = loaded("AutoTokenizer", model), loaded("AutoConfig", model)
    label_of = {column: label for label, column in tokenizer.get_vocab().items()}
    separator = tokenizer.get_vocab().get(getattr(tokenizer, "word_delimiter_token", None))
    silent = set(tokenizer.all_special_ids) - {separator}
    alphabet = ["" if column in silent else label_of.get(column, "") for column in range(config.vocab_size)]
    blank = tokenizer.pad_token_id if config.pad_token_id is None else config.pad_token_id
    return CtcLexicon.of(alphabet, variants, blank=blank, separator=separator)


@lru_cache(maxsize=2)
def _network(model: Path | str, device: str, _version: str) -> tuple[Any, Any]:
    return loaded("AutoModelForCTC", model).to(preferred_device(device)).eval(), loaded("AutoFeatureExtractor", model)
