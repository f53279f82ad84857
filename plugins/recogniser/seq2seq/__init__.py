"""A pretrained speech-to-text model with an encoder and a decoder, through the library transformers."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from harness import (
    Array,
    Audio,
    Features,
    Frames,
    Framing,
    Grammar,
    Proposer,
    ProposerModel,
    Recogniser,
    Task,
    TrainingData,
    UserError,
    saved_as,
)

from ..networks.extras import Device, require, required_device
from ..pretrained import LexiconFile, ModelName, spellings_of
from .network import SAMPLE_RATE, Decoder, Decoding, Network, network_of
from .search import follow_texts, grammar_of
from .writing import NUMERALS, Writing

FRAME_RATE = 100
MARGIN = 3
"""Frames beside an isolated word that the model also hears, as its marked times are never exact."""
WORDS_PER_SECOND = 7
"""Faster than anyone speaks. No proposal is longer, so that a model can't run away on noise."""
PATHS_PER_PROPOSAL = 1.5
"""The width of the beam. Several of its paths may write the same words."""


class Seq2Seq(Recogniser):
    """A pretrained encoder and decoder from speech to text, such as Whisper.

    score(sentence) = log of the sum, over the likely ways of writing it, of the model's probability of the text

    Those ways have capitals, punctuation and digits, as in "Bin blue at F2, now." At each step the model chooses only
    among the pieces that write the corpus's words. An isolated word is cut out, and heard alone. It needs PyTorch and
    transformers, and never runs code that comes with a model.
    """

    name = "seq2seq"
    revision = 1
    acts_on = Audio
    tasks = ("words", "sentences")
    learns = False
    isolated = True

    model: ModelName = "openai/whisper-small"
    language: str = Field(default="en", description="The code of the speech's language, for a model of many.")
    lexicon: LexiconFile = None
    device: Device = "cpu"

    def front_end(self) -> Features:
        require(f"The recogniser {self.name}", "torch", "transformers")
        return Waveform()

    def framing(self, rate: float, seconds: float, task: Task) -> Framing:
        return Framing(rate, margin=MARGIN if task == "words" else 0)

    def fit(self, data: TrainingData, seed: int) -> ProposerModel:
        required_device(self.device)
        proposer = Transcriber(self, spellings_of(data.vocabulary, self.lexicon, NUMERALS))
        if unspelled := [word for word in data.vocabulary if not proposer.writing.forms[word]]:
            raise UserError(
                f"its tokenizer can't spell {', '.join(unspelled[:10])}. Give their spellings with lexicon=FILE"
            )
        return ProposerModel.of(proposer, data)


class Heard(NamedTuple):
    """One token, as the encoder gives it to the decoder."""

    states: Array
    """`(positions, dimensions)` from the encoder."""
    seconds: float


@saved_as("harness_plugins.Transcriber", "recogniser", "spellings")
@dataclass(frozen=True)
class Transcriber(Proposer):
    """Proposes by a beam search under the grammar, and scores a token's sentences in one batch."""

    recogniser: Seq2Seq
    spellings: Mapping[str, Sequence[str]]

    @property
    def network(self) -> Network:
        recogniser = self.recogniser
        return network_of(recogniser.model, recogniser.language, recogniser.device, recogniser.parameters["model"])

    @cached_property
    def writing(self) -> Writing:
        return Writing(self.network.tokenizer, self.spellings, self.network.end)

    @cached_property
    def _decoder(self) -> Decoder:
        return Decoder(self.network, self.writing.ids)

    def __getstate__(self) -> dict[str, Any]:
        """Without the network, which each process loads for itself."""
        return {"recogniser": self.recogniser, "spellings": self.spellings}

    def encode(self, frames: Array) -> Heard:
        return Heard(self.network.encode(frames.ravel()), len(frames) / FRAME_RATE)

    def propose(self, encoded: Heard, grammar: Grammar, count: int) -> list[tuple[str, ...]]:
        beam, most_words = math.ceil(PATHS_PER_PROPOSAL * count), math.ceil(WORDS_PER_SECOND * encoded.seconds)
        # The model pays for each word already. If the likeliest ones cost more still, short sentences fill the beam.
        likeliest = np.nan_to_num(grammar.weights.max(axis=1, keepdims=True), neginf=0)
        guide = Grammar(grammar.words, grammar.weights - likeliest, grammar.successors)
        scores = follow_texts(Decoding(self._decoder, encoded.states), self.writing, guide, beam, most_words)
        return sorted(scores, key=lambda words: -scores[words])[:count]

    def score(self, encoded: Heard, sentences: Sequence[tuple[str, ...]]) -> list[float]:
        scores = follow_texts(Decoding(self._decoder, encoded.states), self.writing, grammar_of(sentences))
        return [scores.get(words, -math.inf) for words in sentences]


@saved_as("harness_plugins.Waveform", "stream", "output")
class Waveform(Features):
    """The sound's own samples, a hundredth of a second in each frame."""

    revision = 1
    acts_on = Audio
    cheap = True

    def extract(self, signal: Audio, spans: Array) -> Frames:
        import soxr

        samples, size = soxr.resample(signal.values, signal.rate, SAMPLE_RATE), SAMPLE_RATE // FRAME_RATE
        return Frames(np.pad(samples, (0, size - len(samples) % size)).reshape(-1, size), FRAME_RATE)
