"""What the tests of the rules share."""

import numpy as np

from harness import FusionRule, get_plugin


def rule(spec):
    return get_plugin(spec, FusionRule)


def errors(fitted, batches):
    return sum((fitted.score(evidence).argmax(axis=1) != labels).sum() for evidence, labels in batches)


def items(rng, count=600, classes=6):
    """The first stream's sharpness tells how good it is."""
    labels, sharpness = rng.integers(classes, size=count), rng.uniform(0, 3, (count, 1))
    truth = np.eye(classes)[labels]
    return np.array([sharpness * truth + rng.normal(size=truth.shape), truth + rng.normal(size=truth.shape)]), labels
