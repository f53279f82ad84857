"""Undoes the shaking of a camera or of a mouth tracker."""

from contextlib import suppress

import numpy as np

from harness import Array

SHAKING = 0.7
"""Pictures shake if neighbours differ by more than this share of what those four apart do. In speech it is less."""
GAIN = 0.85
"""Steadying must cut the difference between neighbours to this share, or the pictures stay as they are."""
REACH = 9
"""The largest shift that is searched, in pixels at half size."""


def _change(pictures: Array, lag: int = 1) -> float:
    return float(np.abs(pictures[lag:] - pictures[:-lag]).mean())


def steadied(boxes: Array) -> Array:
    """`(frames, height, width)` pictures, each turned and moved onto their mean. What that uncovers is the mean's."""
    import cv2

    small = np.array([cv2.pyrDown(box) for box in boxes], np.float32)
    if len(small) < 8 or not _change(small) > SHAKING * _change(small, 4):
        return boxes
    middle = small[((small - small.mean(axis=0)) ** 2).sum(axis=(1, 2)).argmin()]
    moves = np.array([_refined(middle, picture, _shift(middle, picture)) for picture in small])
    moves = _centred(moves)
    mean = _moved(small, moves, small.mean(axis=0)).mean(axis=0)
    moves = _centred(np.array([_refined(mean, picture, move) for picture, move in zip(small, moves, strict=True)]))
    if _change(_moved(small, moves, mean)) > GAIN * _change(small):
        return boxes
    return _moved(boxes, moves * np.array([1, 1, 2], np.float32), cv2.pyrUp(mean).astype(boxes.dtype))


def _shift(template: Array, picture: Array) -> Array:
    import cv2

    padded = cv2.copyMakeBorder(picture, *[REACH - 4] * 4, cv2.BORDER_REPLICATE)
    _, _, _, (x, y) = cv2.minMaxLoc(cv2.matchTemplate(padded, template[4:-4, 4:-4], cv2.TM_CCOEFF_NORMED))
    return np.array([[1, 0, x - REACH], [0, 1, y - REACH]], np.float32)


def _refined(template: Array, picture: Array, move: Array) -> Array:
    import cv2

    with suppress(cv2.error):  # it may not converge
        return cv2.findTransformECC(template, picture, move.copy(), cv2.MOTION_EUCLIDEAN, (3, 6, 1e-3), None, 1)[1]
    return move


def _centred(moves: Array) -> Array:
    """The moves relative to their median. Shaking has no direction, so that median is the template's offset."""
    import cv2

    return moves @ np.vstack([cv2.invertAffineTransform(np.median(moves, axis=0)), np.array([0, 0, 1], np.float32)])


def _moved(pictures: Array, moves: Array, background: Array) -> Array:
    import cv2

    out = np.repeat(background[None], len(pictures), axis=0)
    for picture, move, target in zip(pictures, moves, out, strict=True):
        cv2.warpAffine(
            picture, move, target.shape[::-1], target, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_TRANSPARENT
        )
    return out
