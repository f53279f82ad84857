"""Finds a face in a video, and follows it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import cv2
import numpy as np

from harness import Array

RETRY_AFTER, CONFIRM_AFTER, DETECT_EVERY = 0.2, 0.7, 2.4
"""Seconds to the next look for the face while it is lost, once it has been found, and while it is followed."""
FOLLOW_EVERY = 0.07
"""Seconds between the frames in which the face is followed. A head moves smoothly, so the rest are interpolated."""
NEIGHBOURS = 3
"""Each detection is checked against this many on either side, so that one wrong box does no harm."""
CASCADE_SIDE = 24
"""Pixels in the smallest face that the detector sees."""
DETECTED_FACE, TRACKED_FACE = 30, 64
"""The widths in pixels to which the smallest face looked for, and a face being followed, are scaled."""
SMALLEST_FACE = 48
"""The least width of a face in pixels. In a large picture, a face must also be a twentieth of its shorter side."""
MIN_MATCH = 0.6


@cache
def _cascade() -> Any:
    from skimage.data import lbp_frontal_face_cascade_filename
    from skimage.feature import Cascade

    return Cascade(lbp_frontal_face_cascade_filename())


def _largest(picture: Array, low: float, high: float, step: float) -> Array | None:
    """(x, y, width) of the centre and size of the largest face from `low` to `high` pixels wide."""
    scale = min(DETECTED_FACE / low, 1)
    if min(picture.shape) * scale <= CASCADE_SIDE:
        return None
    small = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    sizes = [(max(int(side * scale), CASCADE_SIDE),) * 2 for side in (low, high)]
    faces = _cascade().detect_multi_scale(small, step, 1, *sizes, min_neighbor_number=3)
    if not faces:
        return None
    face = max(faces, key=lambda box: box["width"])
    return np.array([face["c"] + face["width"] / 2, face["r"] + face["width"] / 2, face["width"]]) / scale


def _face_near(picture: Array, guess: Array) -> Array | None:
    x, y, width = guess
    left, top = max(int(x - 0.7 * width), 0), max(int(y - 0.7 * width), 0)
    region = picture[top : max(int(y + 0.7 * width), 0), left : max(int(x + 0.7 * width), 0)]
    face = _largest(region, width / 1.17, width * 1.17, 1.05)
    return None if face is None else face + np.array([left, top, 0])


def _detect(picture: Array, guess: Array | None) -> Array | None:
    """Looks near the guess, then everywhere for a large face, then for smaller ones."""
    if guess is not None and (face := _face_near(picture, guess)) is not None:
        return face
    side = min(picture.shape)
    tiers = [(side / 3, side), (side / 8, side / 2.5), (max(side / 20, SMALLEST_FACE), side / 6)]
    for low, high in (tier for tier in tiers if tier[0] < tier[1]):
        rough = _largest(picture, low, high, 1.2)
        if rough is not None and (face := _face_near(picture, rough)) is not None:
            return face
    return None


def patch(picture: Array, centre: Sequence[float] | Array, size: tuple[int, int], scale: float) -> Array:
    """A `size` window with `scale` source pixels to each of its own. Past the edge, the edge repeats."""
    source = max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)
    window = cv2.getRectSubPix(picture, source, (float(centre[0]) - 0.5, float(centre[1]) - 0.5))
    return cv2.resize(window, size, interpolation=cv2.INTER_AREA if scale > 2.5 else cv2.INTER_LINEAR)


class _Follower:
    """Follows the eyes and nose, which speech hardly moves, far more steadily than detections do."""

    TEMPLATE, SEARCH = (42, 26), (64, 48)

    def __init__(self, picture: Array, face: Array) -> None:
        self.scale = face[2] / TRACKED_FACE
        self.centre = face[:2] - (0, 0.05 * face[2])
        self.template = patch(picture, self.centre, self.TEMPLATE, self.scale)

    def step(self, picture: Array) -> Array | None:
        """How far the face has moved since the last picture, or None if it is lost."""
        match = cv2.matchTemplate(
            patch(picture, self.centre, self.SEARCH, self.scale), self.template, cv2.TM_CCOEFF_NORMED
        )
        _, best, _, (x, y) = cv2.minMaxLoc(match)
        if best < MIN_MATCH or not (0 < y < len(match) - 1 and 0 < x < match.shape[1] - 1):
            return None
        across = x + _vertex(*match[y, x - 1 : x + 2].tolist()) - (match.shape[1] - 1) / 2
        down = y + _vertex(*match[y - 1 : y + 2, x].tolist()) - (len(match) - 1) / 2
        move = np.array([across, down]) * self.scale
        self.centre = self.centre + move
        return move


def _vertex(before: float, peak: float, after: float) -> float:
    return (before - after) / min(2 * (before - 2 * peak + after), -1e-9)


@dataclass(frozen=True)
class _Sighting:
    visit: int
    stretch: int
    """Counts the times that the face was lost. Motion is only known within one stretch."""
    face: Array


def face_track(pictures: Iterable[tuple[float, Array]]) -> Array | None:
    """`(frames, 3)` centre and width of the face, or None if there is none for most of the time."""
    times: list[float] = []
    visits: list[float] = []
    travelled, sightings = [np.zeros(2)], list[_Sighting]()
    follower, next_look, stretch, followed, looks = None, -np.inf, 0, 0, 0
    for time, picture in pictures:
        times.append(time)
        if visits and time < visits[-1] + FOLLOW_EVERY:
            continue
        move = follower.step(picture) if follower else None
        if follower and move is None:
            follower, next_look, stretch = None, time, stretch + 1
        travelled.append(travelled[-1] + (0 if move is None else move))
        if time >= next_look:
            looks += 1
            last = sightings[-1] if sightings else None
            guess = last.face + np.append(travelled[-1] - travelled[last.visit + 1], 0) if last else None
            if (face := _detect(picture, guess)) is not None:
                sightings.append(_Sighting(len(visits), stretch, face))
                follower = _Follower(picture, face)
            if follower is None:
                next_look = time + RETRY_AFTER
            else:
                next_look = time + (CONFIRM_AFTER if len(sightings) < 2 else DETECT_EVERY)
        visits.append(time)
        if follower is not None:
            followed += 1
    if 3 * followed < len(visits) or len(sightings) < min(looks, 2):
        return None
    motion = np.pad(travelled[1:], ((0, 0), (0, 1)))
    seen = [sighting.visit for sighting in sightings]
    anchors = np.array([sighting.face for sighting in sightings]) - motion[seen]
    steadied = []
    for index, sighting in enumerate(sightings):
        near = range(max(index - NEIGHBOURS, 0), min(index + NEIGHBOURS + 1, len(sightings)))
        steadied.append(np.median([anchors[i] for i in near if sightings[i].stretch == sighting.stretch], axis=0))
    ordered = np.sort(times)
    return _interpolated(ordered, visits, motion) + _interpolated(ordered, np.take(visits, seen), np.array(steadied))


def _interpolated(times: Array, known: Sequence[float] | Array, values: Array) -> Array:
    return np.transpose([np.interp(times, known, axis) for axis in values.T])
