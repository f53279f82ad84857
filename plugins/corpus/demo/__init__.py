"""The built-in synthetic corpus."""

from collections.abc import Iterator
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from harness import Audio, Corpus, Recording, Signal, Token, Video

from .articulation import WORDS, Speaker, articulate, schedule

SAMPLE_RATE, FRAME_RATE = 16000, 25


class Demo(Corpus):
    """Synthetic speakers who say the ten digits. It needs no download.

    One articulation drives both a source-and-formant-filter voice and a drawn mouth. Sounds share mouth
    shapes, as real ones do. It shows that a rule works, never that it is better on real speech.
    """

    name = "demo"
    revision = 1
    synthetic = True

    speakers: int = Field(default=40, ge=2, le=5000, description="How many speakers.")
    repeats: int = Field(default=3, ge=1, le=100, description="Recordings of all ten digits for each speaker.")
    test_speakers: int = Field(default=0, ge=0, description="Hold out this many, instead of cross-validating.")
    seed: int = Field(default=0, ge=0, description="Generates another corpus.")

    @model_validator(mode="after")
    def _leaves_training_data(self) -> Self:
        if self.test_speakers >= self.speakers:
            raise ValueError("test_speakers must be fewer than speakers")
        return self

    def _rng(self, *identity: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, *identity])

    def _split_of(self, speaker: int) -> Literal["train", "test"] | None:
        if not self.test_speakers:
            return None
        return "test" if speaker >= self.speakers - self.test_speakers else "train"

    def recordings(self) -> Iterator[Recording]:
        for number in range(self.speakers):
            speaker, name = Speaker.draw(self._rng(0, number)), f"speaker{number:04}"
            split = self._split_of(number)
            for repeat in range(self.repeats):
                rng = self._rng(1, number, repeat)
                words = [list(WORDS)[index] for index in rng.permutation(len(WORDS))]
                times = schedule(words, speaker, rng)
                tokens = [Token(word, start, end) for word, (start, end) in zip(words, times, strict=True)]
                details = {"speaker": number, "repeat": repeat}
                yield Recording(f"{name}/{repeat}", name, tokens, split=split, details=details)

    def load(self, recording: Recording) -> dict[str, Signal]:
        from .face import film
        from .voice import speak

        number, repeat = recording.details["speaker"], recording.details["repeat"]
        speaker, rng = Speaker.draw(self._rng(0, number)), self._rng(2, number, repeat)
        movement = articulate(recording.tokens, speaker, rng)
        return {
            "audio": Audio(speak(movement, speaker, SAMPLE_RATE, rng), SAMPLE_RATE),
            "video": Video(film(movement, speaker, FRAME_RATE, rng), FRAME_RATE),
        }
