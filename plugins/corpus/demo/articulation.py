"""How synthetic speakers move: targets for each sound, blended over time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from harness import Array, Token

STEPS_PER_SECOND = 200

# Opening, lip spread, teeth showing. Several sounds share each shape.
SHAPES = {
    "rest": (0.10, 0.50, 0.0),
    "lip-teeth": (0.08, 0.55, 0.9),
    "tongue": (0.28, 0.60, 0.7),
    "back": (0.40, 0.55, 0.3),
    "round": (0.22, 0.12, 0.1),
    "half-round": (0.50, 0.28, 0.1),
    "spread": (0.36, 0.80, 0.6),
    "mid": (0.58, 0.64, 0.4),
    "open": (0.85, 0.58, 0.3),
}
# Three formants in Hz, voicing, friction, friction's centre in Hz, milliseconds, mouth shape.
SOUNDS = {
    "pause": (500, 1500, 2500, 0.00, 0.00, 3000, 60, "rest"),
    "iy": (290, 2250, 2950, 0.85, 0.00, 3000, 150, "spread"),
    "ih": (410, 1950, 2550, 0.90, 0.00, 3000, 90, "spread"),
    "eh": (540, 1800, 2480, 1.00, 0.00, 3000, 110, "mid"),
    "ah": (620, 1220, 2450, 1.00, 0.00, 3000, 100, "mid"),
    "aa": (730, 1130, 2450, 1.00, 0.00, 3000, 140, "open"),
    "ao": (560, 860, 2420, 1.00, 0.00, 3000, 140, "half-round"),
    "uw": (320, 950, 2250, 0.80, 0.00, 3000, 150, "round"),
    "w": (310, 680, 2200, 0.55, 0.00, 3000, 80, "round"),
    "r": (400, 1150, 1600, 0.65, 0.00, 3000, 75, "round"),
    "n": (270, 1500, 2600, 0.35, 0.00, 3000, 80, "tongue"),
    "f": (350, 1100, 2300, 0.00, 0.06, 5500, 95, "lip-teeth"),
    "v": (280, 1100, 2300, 0.22, 0.04, 5500, 60, "lip-teeth"),
    "th": (350, 1500, 2600, 0.00, 0.06, 6000, 95, "tongue"),
    "s": (330, 1600, 2650, 0.00, 0.30, 5200, 100, "tongue"),
    "z": (280, 1600, 2650, 0.22, 0.18, 5200, 75, "tongue"),
    "t": (330, 1750, 2650, 0.00, 0.18, 3900, 70, "tongue"),
    "k": (330, 1950, 2400, 0.00, 0.05, 2200, 65, "back"),
}
WORDS = {
    "zero": "z ih r ao",
    "one": "w ah n",
    "two": "t uw",
    "three": "th r iy",
    "four": "f ao r",
    "five": "f aa ih v",
    "six": "s ih k s",
    "seven": "s eh v ah n",
    "eight": "eh ih t",
    "nine": "n aa ih n",
}
_INDEX = {sound: index for index, sound in enumerate(SOUNDS)}
_TARGETS = np.array([(*row[:6], *SHAPES[row[7]]) for row in SOUNDS.values()])
_SECONDS = np.array([row[6] for row in SOUNDS.values()]) / 1000
_PHONES = {word: [_INDEX[sound] for sound in sounds.split()] for word, sounds in WORDS.items()}
_WORD_SECONDS = {word: 0.1 + 0.75 * float(_SECONDS[phones].sum()) for word, phones in _PHONES.items()}

ACOUSTIC, VISIBLE = slice(0, 6), slice(6, 9)
# Spread of each target: a share of it for the acoustic ones, and an amount for the visible ones.
_SPREAD = np.array([0.17, 0.16, 0.09, 0.45, 0.7, 0.18, 0.068, 0.068, 0.12])


@dataclass(frozen=True)
class Speaker:
    tract: float
    """Scales the formants."""
    pitch: float
    tempo: float
    accent: Array
    """`(sounds, targets)` deviations, in units of the usual spread."""
    looks: Array
    """Uniform draws that shape the face."""

    @classmethod
    def draw(cls, rng: np.random.Generator) -> Self:
        size = rng.uniform()
        pitch = (95 + 125 * size) * rng.lognormal(0, 0.1)
        return cls(0.9 + 0.3 * size, pitch, rng.lognormal(0, 0.1), rng.normal(size=_TARGETS.shape), rng.uniform(size=8))


@dataclass(frozen=True)
class Movement:
    """A speaker's targets over time: `STEPS_PER_SECOND` rows a second, and the time of each."""

    times: Array
    targets: Array

    def at(self, times: Array, columns: slice) -> Array:
        return np.transpose([np.interp(times, self.times, track) for track in self.targets[:, columns].T])


def schedule(words: Sequence[str], speaker: Speaker, rng: np.random.Generator) -> list[list[float]]:
    """The start and end of each word."""
    lengths = np.array([_WORD_SECONDS[word] for word in words]) * speaker.tempo * rng.lognormal(0, 0.12, len(words))
    ends = np.cumsum(lengths + rng.uniform(0.03, 0.12, len(words))) + 0.1
    return np.round([ends - lengths, ends], 2).T.tolist()


def articulate(tokens: Sequence[Token], speaker: Speaker, rng: np.random.Generator) -> Movement:
    sounds, starts, efforts = [0], [0.0], [1.0]
    for token in tokens:
        phones = _PHONES[token.word]
        shares = _SECONDS[phones] * rng.lognormal(0, 0.25, len(phones))
        sounds += [*phones, 0]
        starts += [token.start, *(token.start + np.cumsum(shares) / shares.sum() * (token.end - token.start))]
        efforts += [rng.uniform(0.6, 1.1)] * len(phones) + [1.0]
    deviations = (speaker.accent[sounds] + rng.normal(size=(len(sounds), len(_SPREAD)))) * _SPREAD * np.sqrt(0.5)
    # A mumbled word falls short of its targets, to the ear and to the eye alike.
    targets = _TARGETS[0] + (_TARGETS[sounds] - _TARGETS[0]) * np.array(efforts)[:, None]
    targets[:, ACOUSTIC] *= np.exp(deviations[:, ACOUSTIC])
    targets[:, VISIBLE] += deviations[:, VISIBLE]

    times = np.arange(round((tokens[-1].end + 0.16) * STEPS_PER_SECOND)) / STEPS_PER_SECOND
    stepped = targets[np.searchsorted(starts, times, side="right") - 1]
    # The sources switch quickly, the tongue more slowly, and the lips slowest.
    widths = (13, 13, 13, 5, 5, 5, 23, 23, 23)
    return Movement(times, np.transpose([_smoothed(track, n) for track, n in zip(stepped.T, widths, strict=True)]))


def _smoothed(track: Array, width: int) -> Array:
    window = np.hanning(width + 2)[1:-1]
    return np.convolve(np.pad(track, width // 2, mode="edge"), window / window.sum(), mode="valid")
