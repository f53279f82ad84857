from collections import Counter

import numpy as np
import pytest
from support import rows_of, run

from harness import Corruption

CORPUS = "demo:speakers=4:repeats=1"
calls = Counter()


class Dimming(Corruption):
    """Each way of drawing at random, or none."""

    name = "dimming"
    revision = 1

    draws: str = "nothing"

    def apply(self, signal, context):
        calls[self.draws] += 1
        if self.draws == "nothing":
            return signal.with_values(signal.values // 8)
        rng = context.rng.spawn(1)[0] if self.draws == "spawned" else context.rng
        return signal.with_values(signal.values * rng.random(signal.values.shape, np.float32))


def rows(cache, seed, **parameters):
    noise = Dimming(stream="video", **parameters)
    return rows_of(run(corpus=CORPUS, folds=2, fusion="product", noise=noise, seed=seed, cache=cache), "log_odds")


@pytest.mark.parametrize(
    ("parameters", "is_shared"),
    [({}, True), ({"draws": "directly"}, False), ({"draws": "spawned"}, False), ({"burst": 0.5}, False)],
)
def test_a_seed_reuses_only_what_drew_nothing_at_random(parameters, is_shared):
    rows("shared", 1, **parameters)
    calls.clear()
    after_another = rows("shared", 2, **parameters)
    assert (calls.total() == 0) == is_shared
    assert after_another == rows("fresh", 2, **parameters)
