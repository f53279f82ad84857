"""Expands frames for the Gaussians in one pass, where numpy would need three."""

from numba import njit

from harness import Array


@njit(cache=True, nogil=True, fastmath=True)
def expand(frames: Array, centre: Array, scale: Array, out: Array) -> None:
    """Fill `(frames, 2 * dimensions + 1)` with z, z squared and 1, where z is the standardised frame."""
    size = len(centre)
    for t in range(len(frames)):
        frame, plain, squared = frames[t], out[t, :size], out[t, size:]
        for d in range(size):
            plain[d] = z = (frame[d] - centre[d]) * scale[d]
            squared[d] = z * z
        squared[size] = 1
