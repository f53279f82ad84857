"""Cross-fitting: everything that is fitted and then judged on the same data is judged on a part that it didn't see."""

from collections.abc import Callable, Iterator

from harness.arrays import Array


def part_of(units: Array, parts: int) -> Array:
    return units % parts


def cross_fit[T](units: Array, parts: int, fit: Callable[[Array], T]) -> Iterator[tuple[T, Array]]:
    """K-fold over units: yields `(fit(training_mask), held_out_mask)` for each part.

    Items with one number in `units` stay together. With only one unit, nothing can be held out or yielded.
    """
    for part in range(parts):
        held_out = part_of(units, parts) == part
        if held_out.any() and not held_out.all():
            yield fit(~held_out), held_out
