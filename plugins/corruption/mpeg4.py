"""Video compression."""

import math
from fractions import Fraction

import numpy as np
from pydantic import Field

from harness import Context, Corruption, Video


class Mpeg4(Corruption):
    """A real MPEG-4 Part 2 encode and decode of the mouth window. Results carry the rate achieved, in kb/s.

    So small a window can neither use the highest rates nor fit in the lowest. Stewart et al. 2014, III-B.
    """

    name = "mpeg4"
    revision = 1
    acts_on = Video
    levels = {"kbps": (512, 256, 128, 64, 32, 16, 8, 4)}

    kbps: float = Field(ge=1, allow_inf_nan=True, description="Kilobits per second asked for; inf skips coding.")

    def apply(self, signal: Video, context: Context) -> Video:
        import av

        if self.kbps == math.inf:
            return signal
        count, height, width = signal.values.shape
        rate, bits = Fraction(signal.rate).limit_denominator(250), round(min(self.kbps, 1e6) * 1000)
        encoder, decoder = av.CodecContext.create("mpeg4", "w"), av.CodecContext.create("mpeg4", "r")
        encoder.width, encoder.height, encoder.pix_fmt = width, height, "yuv420p"
        encoder.framerate, encoder.time_base, encoder.bit_rate, encoder.gop_size = rate, 1 / rate, bits, 600
        encoder.thread_count = decoder.thread_count = 1
        # The default rate control hardly acts within a short clip. A small buffer forces it to.
        buffer = math.ceil(bits * max(0.25, 2 / signal.rate))
        encoder.options = {"maxrate": str(bits), "bufsize": str(buffer), "qmin": "1", "lmin": "1"}

        planes = np.full((height * 3 // 2, width), 128, np.uint8)
        packets = []
        for number, picture in enumerate(signal.values):
            planes[:height] = picture
            frame = av.VideoFrame.from_ndarray(planes, format="yuv420p")
            frame.pts = number
            packets += encoder.encode(frame)
        packets += encoder.encode(None)
        context.measured["kb/s"] = 8 * sum(packet.size for packet in packets) / signal.duration / 1000

        luminance = (frame.planes[0] for packet in (*packets, None) for frame in decoder.decode(packet))
        out = np.empty_like(signal.values)
        for number, plane in zip(range(count), luminance, strict=True):
            out[number] = np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size)[:height, :width]
        return signal.with_values(out)
