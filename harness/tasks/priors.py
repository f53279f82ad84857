"""How common each class is, and the baseline that knows nothing else."""

import numpy as np

from harness.arrays import Array
from harness.interfaces.fusion import FusionRule

UNEVEN = 0.2
"""The share of tokens that would have to change class to make all classes equally common, as for 70 against 30."""


def far_from_even(counts: Array) -> bool:
    """Whether classes with these numbers of tokens are so uneven that their prior matters, beyond what chance gives."""
    present = counts[counts > 0]
    if len(present) < 2:
        return False
    distance = np.abs(present / present.sum() - 1 / len(present)).sum() / 2
    return bool(distance >= max(UNEVEN - 1e-9, 0.8 * np.sqrt(len(present) / present.sum())))


def log_prior_of(counts: Array) -> Array | None:
    """`(classes,)` natural logs of the classes' shares. None where they are near enough to even."""
    return np.log((counts + 0.5) / (counts + 0.5).sum()) if far_from_even(counts) else None


class Majority(FusionRule):
    """Always answers with the class that is commonest in the training or development data."""

    name = "majority"
    revision = 1
    needs = frozenset({"fixed_classes"})
