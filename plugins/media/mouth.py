"""Cuts the mouth out of a video, and scales it to the standard box."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from harness import BOX_HEIGHT, BOX_WIDTH, MARGIN, Array, UserError, Video

from .faces import face_track, patch
from .pictures import Pictures, steady_ticks

WINDOW = BOX_WIDTH + 2 * MARGIN, BOX_HEIGHT + 2 * MARGIN
BOX_SHARE = 64 / 139
"""The mouth box's width, as a share of the face's."""
CENTRING_FRAMES = 12
BLANK_LEVELS = 4
MOUTH_DEPTH = 0.8
"""The mouth's centre, as a share of the way down the face box."""


class NoFace(UserError):
    def __init__(self, path: Path, side: int) -> None:
        super().__init__(f"no face was found in '{path.name}'")
        self.side = side


def read_mouth(source: Path | Pictures, box: Sequence[float] | str | None = None) -> Video:
    """The mouth window at a steady frame rate.

    `box` is (left, top, width, height) in the upright picture, or "whole" for video that shows only the
    mouth. Without it the face is found and followed, or else `NoFace` is raised.
    """
    pictures = source if isinstance(source, Pictures) else Pictures(source)
    path = pictures.path
    track = face_track(pictures) if box is None else None
    # A black picture has no face either, but it is a lost stream, and no reason to refuse the recording.
    if box is None and track is None and any(np.ptp(picture) >= BLANK_LEVELS for _, picture in pictures):
        raise NoFace(path, min(next(iter(pictures))[1].shape))
    if track is not None:
        scales = track[:, 2] * BOX_SHARE / BOX_WIDTH
        centres = track[:, :2] + np.outer(track[:, 2], (0, MOUTH_DEPTH - 0.5))
        every = max(len(track) // CENTRING_FRAMES, 1)
        sample = islice(zip(pictures, centres, scales, strict=True), 0, None, every)
        sampled_windows = [patch(picture, centre, WINDOW, scale) for (_, picture), centre, scale in sample]
        centres += np.outer(scales, _off_centre(sampled_windows))
    times, windows = [], []
    for frame, (time, picture) in enumerate(pictures):
        if track is not None:
            windows.append(patch(picture, centres[frame], WINDOW, float(scales[frame])))
        else:
            height, width = picture.shape
            left, top, across, down = (0, 0, width, height) if isinstance(box, str | None) else box
            if left + across > width or top + down > height:
                raise UserError(f"the mouth box reaches outside '{path.name}', which is {width}x{height}")
            windows.append(_around(picture, left, top, across, down))
        times.append(time)
    shown, rate = steady_ticks(np.array(times), pictures.step)
    return Video(np.array([windows[frame] for frame in shown.tolist()]), rate)


def _off_centre(windows: Sequence[Array]) -> tuple[float, float]:
    """Pixels across and down to the dark line between the lips, which is steadier than the detector's box."""
    mean = np.mean(windows, axis=0, dtype=np.float32)
    darkness = np.maximum(cv2.GaussianBlur(mean, (1, 25), 0) - cv2.GaussianBlur(mean, (5, 5), 0), 0) ** 2
    lit = [window for window in windows if np.ptp(window)] or windows
    darkness *= cv2.GaussianBlur(np.var(lit, axis=0, dtype=np.float32), (21, 11), 0)  # a moustache hardly moves
    y, x = np.ogrid[: WINDOW[1], : WINDOW[0]]
    y, x = y - (WINDOW[1] - 1) / 2, x - (WINDOW[0] - 1) / 2
    across = down = 0.0
    for _ in range(4):
        near_line = np.exp(-0.5 * ((y - down) / 7) ** 2 - 0.5 * (y / 12) ** 2)
        within_box = np.abs(x - across) < BOX_WIDTH * 0.45
        weights = darkness * near_line * within_box + 1e-9
        across, down = (float((weights * axis).sum() / weights.sum()) for axis in (x, y))
    return across, down


def cropped_video(pictures: Array, rate: float) -> Video:
    """From `(frames, height, width)` grey levels that show only the mouth."""
    return Video(np.array([_around(picture, 0, 0, *picture.shape[::-1]) for picture in pictures]), rate)


def _around(picture: Array, left: float, top: float, across: float, down: float) -> Array:
    source = round(across * WINDOW[0] / BOX_WIDTH), round(down * WINDOW[1] / BOX_HEIGHT)
    window = patch(picture, (left + across / 2, top + down / 2), source, 1)
    return cv2.resize(window, WINDOW, interpolation=cv2.INTER_AREA)
