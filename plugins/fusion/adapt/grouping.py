"""Tells apart the tokens of a pool that have met plainly different conditions, so that each kind adapts alone."""

from collections.abc import Sequence

import numpy as np

from harness import Array

from ..gate.experts import StreamExperts

SEPARATION = 0.8
"""A cut must explain this share of the variance along its axis. In one Gaussian it explains 0.64, and in a uniform
spread 0.75."""
FEWEST_TOKENS = 20
"""Fewer may seem to form two groups by chance."""


def group_by_condition(streams: Sequence[StreamExperts]) -> list[Array]:
    """The tokens' indices in one or more groups, by the gate's measures of how far each stream can be trusted."""
    # The first measure, the pace of change, says more of the word than of the fault.
    token_means = [stream.decoder.segments.means(stream.measures[:, 1:]) for stream in streams]
    measures = np.hstack(token_means, dtype=np.float64)
    return _groups(measures, np.arange(len(measures)))


def _groups(measures: Array, tokens: Array) -> list[Array]:
    if len(tokens) < FEWEST_TOKENS:
        return [tokens]
    above = _clear_cut(measures[tokens])
    if above is None:
        return [tokens]
    return _groups(measures, tokens[above]) + _groups(measures, tokens[~above])


def _clear_cut(measures: Array) -> Array | None:
    """A mask of the rows beyond Otsu's threshold on the first principal axis. None if there is no clear gap."""
    standard = (measures - measures.mean(axis=0)) / (measures.std(axis=0) + 1e-6)
    places = standard @ np.linalg.eigh(standard.T @ standard)[1][:, -1]
    ordered, below = np.sort(places), np.arange(1, len(places))
    explained = np.cumsum(ordered)[:-1] ** 2 * (1 / below + 1 / (len(places) - below))
    above = places > ordered[explained.argmax()]
    return above if above.any() and explained.max() > SEPARATION * (places @ places) else None
