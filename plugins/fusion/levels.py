"""One formula that can fuse the states at each frame, or the streams' word scores at the end."""

from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from harness import Array, Evidence, FrameRule, Setting, WordRule


class LevelRule(FrameRule):
    """A rule whose `fuse` works on the states of each frame, or on the words of each token, as `level` says."""

    level: Literal["frame", "word"] = Field(default="frame", description="Fuse states, or each stream's word scores.")

    multiplies: ClassVar[bool] = False
    """Whether it multiplies streams, and so would count a prior that they hold once for each."""

    def inputs(self, evidence: Evidence) -> Array:
        """What `fuse` gets: `(streams, frames, states)`, or `(streams, tokens, words)` with the best at 0."""
        if self.level == "frame":
            return evidence.frame_scores
        return (evidence.word_scores - evidence.word_scores.max(axis=2, keepdims=True)).astype(np.float32)

    def decoded(self, evidence: Evidence, fused: Array) -> Array:
        return evidence.decoder.decode(fused) if self.level == "frame" else fused

    def fuse_present(self, scores: Array, present: Array) -> Array:
        """`fuse` for rows in which only the streams of a mask carry a signal."""
        return self.fuse(scores[present])

    def fuse_with_prior(self, likelihoods: Array, present: Array, prior: Array) -> Array:
        """`fuse_present` for a rule that `multiplies`. The `(rows, classes)` log prior must count once."""
        return self.fuse_present(likelihoods, present) + prior

    def fused(self, evidence: Evidence, scores: Array) -> Array:
        """`fuse` on the evidence's `inputs`. A missing stream is left out, or its flat posterior would be a floor."""
        held = evidence.held_priors if self.multiplies else None
        if held is None and not evidence.missing.any():
            return self.fuse(scores)
        patterns, pattern_of_row = np.unique(evidence.missing.T, axis=0, return_inverse=True)
        if self.level == "frame":
            pattern_of_row = np.repeat(pattern_of_row, evidence.decoder.lengths)
        out = np.zeros(scores.shape[1:], np.float32)
        for number, absent in enumerate(patterns):
            rows = np.flatnonzero(pattern_of_row == number)
            holders = 0 if held is None else np.count_nonzero(held[:, rows[0], 0])
            if held is not None and holders:
                prior = held[:, rows].sum(axis=0) / np.float32(holders)
                out[rows] = self.fuse_with_prior(scores[:, rows] - held[:, rows], ~absent, prior)
            elif not absent.all():
                out[rows] = self.fuse_present(scores[:, rows], ~absent)
        return out

    def frames(self, evidence: Evidence) -> Array | None:
        return self.fused(evidence, self.inputs(evidence)) if self.level == "frame" else None

    def score(self, evidence: Evidence) -> Array:
        return self.decoded(evidence, self.fused(evidence, self.inputs(evidence)))

    @property
    def needs(self) -> frozenset[str]:  # type: ignore[override]
        return FrameRule.needs if self.level == "frame" else WordRule.needs

    def objection(self, setting: Setting) -> str | None:
        if self.level == "frame" and setting.scores and not setting.shared_states:
            return (
                "fuses frame by frame, but this system's streams share no frames or states. "
                f"Use a word rule, a jointly trained system, or {self.name}:level=word"
            )
        return None
