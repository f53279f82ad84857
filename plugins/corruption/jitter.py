"""A shaking camera or a failing mouth tracker."""

import numpy as np
from pydantic import Field

from harness import BOX_HEIGHT, BOX_WIDTH, Context, Corruption, Video


class Jitter(Corruption):
    """Each frame's mouth box is turned by up to ±level degrees and moved by up to ±level pixels in x and y.

    The three draws are uniform and independent. The moved box shows the real face around the mouth, and the
    result has no margin left. Stewart et al. 2014, section III-B.
    """

    name = "jitter"
    revision = 1
    acts_on = Video
    levels = {"level": (2, 4, 6, 8, 10, 12)}

    level: float = Field(ge=0, le=48, description="Degrees, and pixels of the 64x48 box.")

    def apply(self, signal: Video, context: Context) -> Video:
        import cv2

        if not self.level:
            return signal
        degrees, across, down = context.rng.uniform(-self.level, self.level, (3, len(signal)))
        cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        _, height, width = signal.values.shape
        x, y = (BOX_WIDTH - 1) / 2, (BOX_HEIGHT - 1) / 2
        rows = [
            [cos, -sin, (width - 1) / 2 + across - cos * x + sin * y],
            [sin, cos, (height - 1) / 2 + down - sin * x - cos * y],
        ]
        out = np.empty((len(signal), BOX_HEIGHT, BOX_WIDTH), np.uint8)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        for frame, to_source, box in zip(signal.values, np.transpose(rows, (2, 0, 1)).copy(), out, strict=True):
            cv2.warpAffine(frame, to_source, (BOX_WIDTH, BOX_HEIGHT), box, flags, cv2.BORDER_REPLICATE)
        return signal.with_values(out)
