"""The mouth's own pixels."""

from harness import Array, Features, Frames, Video

from .dct import thumbnails

NOISE_LEVELS = 3
"""Grey levels added to each pixel's deviation, so that still skin doesn't become noise."""


class Pixels(Features):
    """The mouth box at half its size, for networks. Each pixel is standardised over the recording."""

    name = "pixels"
    revision = 1
    acts_on = Video
    cheap = True

    def extract(self, signal: Video, spans: Array) -> Frames:
        values = thumbnails(signal.box, 2, 2).reshape(len(signal), -1)
        values -= values.mean(axis=0)
        return Frames(values / (values.std(axis=0) + NOISE_LEVELS), signal.rate)
