"""Finds the mouth in a video, follows it, and scales it to the standard box."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from harness import BOX_HEIGHT, BOX_WIDTH, MARGIN, Array, UserError, Video

from .containers import Pictures, steady_ticks

BOX_SHARE = 64 / 139
"""The mouth box's width, as a share of that of OpenCV's frontal face box."""
MOUTH_DEPTH = 0.8
"""The mouth's centre, as a share of the way down the face box."""
DETECT_EVERY, RETRY_EVERY = 0.7, 0.2
"""Seconds between looks for the face while it is being followed, and while it is lost."""
NEIGHBOURS = 3
"""Each detection is checked against this many on either side, so that one wrong box does no harm."""
CASCADE_SIDE = 24
"""Pixels in the smallest face that the detector sees."""
TRACKED_FACE = 72
"""Pixels. A face is scaled to this width for following and for finding it again."""
SMALLEST_FACE = 48
"""Pixels. In a large picture, a face must also be a twentieth of its shorter side."""
MIN_MATCH = 0.6


@cache
def _cascade() -> Any:
    return cv2.CascadeClassifier(str(Path(cv2.data.haarcascades) / "haarcascade_frontalface_default.xml"))  # type: ignore[attr-defined]


def _largest(picture: Array, scale: float, low: float, high: float, step: float) -> Array | None:
    """(x, y, width) of the centre and size of the largest face from `low` to `high` pixels wide."""
    scale = min(scale, 1)
    if min(picture.shape) * scale < CASCADE_SIDE:
        return None
    small = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    faces = _cascade().detectMultiScale(small, step, 4, 0, (int(low * scale),) * 2, (int(high * scale),) * 2)
    if not len(faces):
        return None
    x, y, width, _ = max(faces, key=lambda face: face[2])
    return np.array([x + width / 2, y + width / 2, width]) / scale


def _face_near(picture: Array, guess: Array) -> Array | None:
    x, y, width = guess
    left, top = max(int(x - 0.7 * width), 0), max(int(y - 0.7 * width), 0)
    region = picture[top : max(int(y + 0.7 * width), 0), left : max(int(x + 0.7 * width), 0)]
    face = _largest(region, TRACKED_FACE / width, width / 1.25, width * 1.25, 1.05)
    return None if face is None else face + np.array([left, top, 0])


def _detect(picture: Array, guess: Array | None) -> Array | None:
    """Looks near the guess, then everywhere for a large face, then for smaller ones."""
    if guess is not None and (face := _face_near(picture, guess)) is not None:
        return face
    side = min(picture.shape)
    tiers = [(side / 3, side), (side / 8, side / 2.5), (max(side / 20, SMALLEST_FACE), side / 6)]
    for low, high in (tier for tier in tiers if tier[0] < tier[1]):
        rough = _largest(picture, 1.5 * CASCADE_SIDE / low, low, high, 1.15)
        if rough is not None and (face := _face_near(picture, rough)) is not None:
            return face
    return None


def _patch(picture: Array, centre: Sequence[float] | Array, size: tuple[int, int], scale: float) -> Array:
    """A `size` window with `scale` source pixels to each of its own. Past the edge, the edge repeats."""
    source = max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)
    window = cv2.getRectSubPix(picture, source, (float(centre[0]) - 0.5, float(centre[1]) - 0.5))
    return cv2.resize(window, size, interpolation=cv2.INTER_AREA if scale > 1.3 else cv2.INTER_LINEAR)


class _Follower:
    """Follows the eyes and nose, which speech hardly moves, far more steadily than detections do."""

    TEMPLATE, SEARCH = (48, 30), (80, 62)

    def __init__(self, picture: Array, face: Array) -> None:
        self.scale = face[2] / TRACKED_FACE
        self.centre = face[:2] - (0, 0.05 * face[2])
        self.template = _patch(picture, self.centre, self.TEMPLATE, self.scale)

    def step(self, picture: Array) -> Array | None:
        """How far the face has moved since the last picture, or None if it is lost."""
        match = cv2.matchTemplate(
            _patch(picture, self.centre, self.SEARCH, self.scale), self.template, cv2.TM_CCOEFF_NORMED
        )
        y, x = np.unravel_index(match.argmax(), match.shape)
        if match[y, x] < MIN_MATCH or not (0 < y < len(match) - 1 and 0 < x < match.shape[1] - 1):
            return None
        peaks = (x + _vertex(*match[y, x - 1 : x + 2]), y + _vertex(*match[y - 1 : y + 2, x]))
        move = (np.array(peaks) - (np.array(match.shape[::-1]) - 1) / 2) * self.scale
        self.centre = self.centre + move
        return move


def _vertex(before: float, peak: float, after: float) -> float:
    return (before - after) / min(2 * (before - 2 * peak + after), -1e-9)


@dataclass(frozen=True)
class _Sighting:
    frame: int
    stretch: int
    """Counts the times that the face was lost. Motion is only known within one stretch."""
    face: Array


def _face_track(pictures: Pictures) -> Array | None:
    """`(frames, 3)` centre and width of the face, or None if there is none for most of the time."""
    travelled, sightings = [np.zeros(2)], list[_Sighting]()
    follower, next_look, stretch, followed = None, -np.inf, 0, 0
    looks = 0
    for frame, (time, picture) in enumerate(pictures):
        move = follower.step(picture) if follower else None
        if follower and move is None:
            follower, next_look, stretch = None, time, stretch + 1
        travelled.append(travelled[-1] + (0 if move is None else move))
        if time >= next_look:
            looks += 1
            last = sightings[-1] if sightings else None
            face = _detect(
                picture, last.face + np.append(travelled[-1] - travelled[last.frame + 1], 0) if last else None
            )
            if face is not None:
                sightings.append(_Sighting(frame, stretch, face))
                follower = _Follower(picture, face)
            next_look = time + (DETECT_EVERY if follower else RETRY_EVERY)
        followed += follower is not None
    motion = np.pad(travelled[1:], ((0, 0), (0, 1)))
    if 2 * followed < len(motion) or len(sightings) < min(looks, 2):
        return None
    frames = [sighting.frame for sighting in sightings]
    anchors = np.array([sighting.face for sighting in sightings]) - motion[frames]
    steadied = []
    for index, sighting in enumerate(sightings):
        near = range(max(index - NEIGHBOURS, 0), min(index + NEIGHBOURS + 1, len(sightings)))
        steadied.append(np.median([anchors[i] for i in near if sightings[i].stretch == sighting.stretch], axis=0))
    return motion + np.transpose([np.interp(np.arange(len(motion)), frames, axis) for axis in np.transpose(steadied)])


class NoFace(UserError):
    def __init__(self, path: Path, side: int) -> None:
        super().__init__(f"no face was found in '{path.name}'")
        self.side = side


def read_mouth(path: Path, box: Sequence[float] | str | None = None) -> Video:
    """The mouth window at a steady frame rate.

    `box` is (left, top, width, height) in the upright picture, or "whole" for video that shows only the
    mouth. Without it the face is found and followed, or else `NoFace` is raised.
    """
    pictures = Pictures(path)
    size = BOX_WIDTH + 2 * MARGIN, BOX_HEIGHT + 2 * MARGIN
    track = _face_track(pictures) if box is None else None
    times, windows = [], []
    for frame, (time, picture) in enumerate(pictures):
        height, width = picture.shape
        if track is not None:
            x, y, face = track[frame]
            window = _patch(picture, (x, y + (MOUTH_DEPTH - 0.5) * face), size, face * BOX_SHARE / BOX_WIDTH)
        elif box is None:
            raise NoFace(path, min(height, width))
        else:
            left, top, across, down = (0, 0, width, height) if isinstance(box, str) else box
            if left + across > width or top + down > height:
                raise UserError(f"the mouth box reaches outside '{path.name}', which is {width}x{height}")
            source = round(across * size[0] / BOX_WIDTH), round(down * size[1] / BOX_HEIGHT)
            window = cv2.resize(
                _patch(picture, (left + across / 2, top + down / 2), source, 1), size, interpolation=cv2.INTER_AREA
            )
        times.append(time)
        windows.append(window)
    shown, rate = steady_ticks(np.array(times))
    return Video(np.array(windows)[shown], rate)
