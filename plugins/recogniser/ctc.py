"""A pretrained speech model with a CTC output, through the library transformers."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field, field_validator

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
    read_text,
    saved_as,
)

from .networks.extras import Device, require, torch_device

MARGIN = 2
"""Frames beside an isolated word, into which its labels may stray. Any other label is free there."""
WINDOW_SECONDS, OVERLAP_SECONDS = 20, 2
ENGLISH = (
    "a ay,b be bee,c see sea,d de dee,e ee,f ef eff,g gee,h aitch,i eye,j jay,k kay,l el ell,m em,n en,o oh owe,"
    "p pe pee pea,q cue queue,r are ar,s es ess,t tea tee,u you,v ve vee,x ex,y why,z zed zee,"
    "two to too,four for,one won,eight ate,0 zero oh,1 one,2 two,3 three,4 four,5 five,6 six,7 seven,8 eight,9 nine"
)
"""Words that a model may write otherwise."""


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

    model: Path | str = Field(default="facebook/wav2vec2-base-960h", description="A name on Hugging Face, or a folder.")
    lexicon: Path | None = Field(
        default=None, description="More spellings: a word and one way to write it on each line."
    )
    device: Device = "cpu"

    @field_validator("model", mode="before")
    @classmethod
    def _is_a_folder(cls, model: Any) -> Any:
        return (
            Path(model)
            if isinstance(model, str) and (os.path.isdir(model) or model.startswith((".", "/", "~")))
            else model
        )

    def front_end(self) -> Features:
        require(f"The recogniser {self.name}", "torch", "transformers")
        return CtcPosteriors(model=self.model, device=self.device)

    def framing(self, rate: float, seconds: float, task: Task) -> Framing:
        return Framing(rate, margin=MARGIN * (task == "words"))

    def fit(self, data: TrainingData, seed: int) -> "CtcModel":
        spellings = {words[0]: words for entry in ENGLISH.split(",") if (words := entry.split())} | {
            "w": ["w", "double you"]
        }
        for line in read_text(self.lexicon, 10**8).lower().splitlines() if self.lexicon else ():
            if len(pair := line.split(maxsplit=1)) == 2:
                spellings.setdefault(pair[0], [pair[0]]).append(pair[1])
        # A spelling that is another word of the vocabulary belongs to that word.
        taken = {word.lower() for word in data.vocabulary}
        variants = {
            w: [s for s in spellings.get(w.lower(), [w]) if s == w.lower() or s == w or s not in taken]
            for w in data.vocabulary
        }
        lexicon = _lexicon(self.model, variants)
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
            return StreamEvidence(
                stream, np.empty((len(scores), 0)), scores, SentenceDecoder(segments.lengths, lexicon)
            )
        beside = (segments.positions < MARGIN) | (segments.positions >= segments.lengths[segments.owners] - MARGIN)
        scores[beside, lexicon.blank] = 0
        return StreamEvidence.of_items(
            stream, lexicon.scores(scores, segments, [[(word,) for word in self.words]] * len(segments))
        )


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
    """From the strides in the model's config. One that reads spectra is asked how many frames four more seconds add."""
    config, rate = network.config, extractor.sampling_rate
    if hasattr(config, "conv_stride"):
        adapter = config.adapter_stride**config.num_adapter_layers if getattr(config, "add_adapter", False) else 1
        return rate / math.prod(config.conv_stride) / adapter
    noise = np.random.default_rng(0).normal(0, 0.1, 5 * rate).astype(np.float32)
    return (len(_logits(network, extractor, noise)) - len(_logits(network, extractor, noise[:rate]))) / 4


def _lexicon(model: Path | str, variants: Mapping[str, Sequence[str]]) -> CtcLexicon:
    """The blank is the padding label of the model's config, as its loss has it. Special tokens write nothing."""
    tokenizer, config = _loaded("AutoTokenizer", model), _loaded("AutoConfig", model)
    label_of = {column: label for label, column in tokenizer.get_vocab().items()}
    separator = tokenizer.get_vocab().get(getattr(tokenizer, "word_delimiter_token", None))
    silent = set(tokenizer.all_special_ids) - {separator}
    alphabet = ["" if column in silent else label_of.get(column, "") for column in range(config.vocab_size)]
    blank = tokenizer.pad_token_id if config.pad_token_id is None else config.pad_token_id
    return CtcLexicon.of(alphabet, variants, blank=blank, separator=separator)


def _loaded(kind: str, model: Path | str) -> Any:
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return getattr(transformers, kind).from_pretrained(model, trust_remote_code=False)


@lru_cache(maxsize=2)
def _network(model: Path | str, device: str, _version: str) -> tuple[Any, Any]:
    return _loaded("AutoModelForCTC", model).to(torch_device(device)).eval(), _loaded("AutoFeatureExtractor", model)
