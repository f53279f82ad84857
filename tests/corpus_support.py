"""What the tests of the readers share."""

import struct
from pathlib import Path

import numpy as np
from hypothesis import HealthCheck, settings

in_a_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def write_htk(path, values, period=100_000, compressed=False):
    if compressed:
        scale, offset = (
            2 * 32767 / np.ptp(values, axis=0),
            (values.max(axis=0) + values.min(axis=0)) * 32767 / np.ptp(values, axis=0),
        )
        body = np.array([scale, offset], ">f4").tobytes() + np.rint(values * scale - offset).astype(">i2").tobytes()
    else:
        body = values.astype(">f4").tobytes()
    size = values.shape[1] * (2 if compressed else 4)
    Path(path).write_bytes(
        struct.pack(">iihH", len(values) + 4 * compressed, period, size, 9 + 0o2000 * compressed) + body
    )
