"""Features that were made elsewhere."""

from harness import Array, Features, Frames, Stack

from .common import Normalisation, normalised


class Precomputed(Features):
    """Passes on a stream of frames from `.npy` or HTK files."""

    name = "precomputed"
    revision = 1
    acts_on = Frames
    cheap = True

    normalise: Normalisation = "none"

    def extract(self, signal: Frames, spans: Array) -> Frames:
        return normalised(signal, spans, self.normalise)

    def extract_stack(self, stack: Stack, spans: Array) -> Stack:
        is_untouched = self.normalise == "none" and type(self).extract is Precomputed.extract
        return stack if is_untouched else super().extract_stack(stack, spans)
