"""Small boards for the tests of rankings and reports."""

import numpy as np

import harness

NASTY = "=1+1 <script>alert(1)</script> [red]|\\input{x}_%&*a* \x1b[2J ../../up"


def scores(seed=0, items=600, conditions=("clean", "noisy")):
    rng = np.random.default_rng(seed)
    labels = rng.integers(4, size=items)
    strengths = {"clean": (2, 2), "noisy": (0, 2)}
    return {
        c: {
            s: k * np.eye(4)[labels] + rng.normal(size=(items, 4)) * (1 if k else 5)
            for s, k in zip("ab", strengths.get(c, (1, 1)), strict=True)
        }
        for c in conditions
    }, labels


def fuse(fusion, seed=0, **options):
    return harness.fuse(*scores(seed), fusion=fusion, synthetic=True, **options)


def ranking(*arguments, **options):
    return {row["fusion"]: row for row in harness.show(*arguments, **options).to_pylist()}


RULE = """
from harness import WordRule

class Mine(WordRule):
    name = "mine"
    def fuse(self, scores):
        return scores[{}]
"""
