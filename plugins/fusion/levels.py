"""One formula that can fuse the states at each frame, or the streams' word scores at the end."""

from typing import Literal

import numpy as np
from pydantic import Field

from harness import Array, Evidence, FrameRule, Setting


class LevelRule(FrameRule):
    level: Literal["frame", "word"] = Field(default="frame", description="Fuse states, or each stream's word scores.")

    def inputs(self, evidence: Evidence) -> Array:
        """What `fuse` gets: `(streams, frames, states)`, or `(streams, tokens, words)` with the best at 0."""
        if self.level == "frame":
            return evidence.frame_scores
        return (evidence.word_scores - evidence.word_scores.max(axis=2, keepdims=True)).astype(np.float32)

    def decoded(self, evidence: Evidence, fused: Array) -> Array:
        return evidence.decoder.decode(fused) if self.level == "frame" else fused

    def frames(self, evidence: Evidence) -> Array | None:
        return self.fuse(self.inputs(evidence)) if self.level == "frame" else None

    def score(self, evidence: Evidence) -> Array:
        return self.decoded(evidence, self.fuse(self.inputs(evidence)))

    def requires(self) -> frozenset[str]:
        return self.needs if self.level == "frame" else self.needs - {"shared_states"}

    def objection(self, setting: Setting) -> str | None:
        reason = super().objection(setting)
        return (
            f"{reason}, or {self.name}:level=word"
            if reason and setting.scores and not setting.shared_states
            else reason
        )
