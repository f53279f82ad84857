"""The contracts for fusion rules."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from harness.arrays import Array
from harness.errors import UserError
from harness.interfaces.evidence import Evidence, Examples
from harness.interfaces.plugin import Plugin

Knowledge: TypeAlias = Literal["blind", "fitted", "oracle"]


@dataclass(frozen=True)
class Setting:
    """The kind of evidence that a run will offer, known before any work starts."""

    streams: tuple[str, ...]
    shared_states: bool = True
    """Whether the streams have the same frames and states. Separately trained models don't."""
    hmm: bool = True
    """False for scores from outside models, where each item is one frame and has no features."""


class FusionRule(Plugin):
    """Scores every word for every token. `FrameRule` and `WordRule` are shorter ways to write one."""

    kind = "fusion"

    knowledge: ClassVar[Knowledge] = "blind"
    """`fitted` by default for a rule with a `fit` step. An `oracle` is fitted on each condition's test set."""
    stream_count: ClassVar[int | None] = None
    """Set it if the rule works for only one number of streams."""

    def score(self, evidence: Evidence) -> Array:
        """`(tokens, words)`. The highest score wins. Minus infinity is allowed; NaN is not."""
        raise self._unfitted()

    def _unfitted(self) -> UserError:
        return UserError(f"The rule {self.spec} can't score by itself. Use the rule that its fit() returns.")

    @classmethod
    def missing_methods(cls) -> list[str]:
        """A rule whose `fit` returns another rule need not score."""
        own = [
            name
            for name in ("fit", "score", "fuse")
            if getattr(cls, name, cls).__module__ != __name__ and hasattr(cls, name)
        ]
        return super().missing_methods() or ([] if own else ["fuse" if hasattr(cls, "fuse") else "score"])

    def fit(self, examples: Examples) -> "FusionRule":
        """Override to learn from labelled evidence. Returns the rule that will score: a new object.

        It may be of another class. Results record those of its parameters that are plain values.
        """
        return self

    def diagnose(self, evidence: Evidence) -> Mapping[str, float]:
        """Override to report counts for a batch. Results carry their totals for each condition."""
        return {}

    def knows(self) -> Knowledge:
        """The knowledge that this instance gets. Override it if that depends on a parameter."""
        fits = type(self).fit is not FusionRule.fit
        return "fitted" if fits and self.knowledge == "blind" else self.knowledge

    def objection(self, setting: Setting) -> str | None:
        """Why the rule can't run in this setting, as the end of a sentence that starts with its name."""
        if self.stream_count not in (None, len(setting.streams)):
            return f"needs {self.stream_count} streams, and there are {len(setting.streams)}"
        return None

    def __call__(self, *scores: ArrayLike) -> Array:
        """Fuse one plain `(items, classes)` array of log-likelihoods or logits for each stream."""
        evidence = Evidence.from_scores(scores)
        if reason := self.objection(Setting(tuple(stream.name for stream in evidence.streams), hmm=False)):
            raise UserError(f"The rule {self.spec} {reason}.")
        return self.checked_score(evidence)

    def checked_fit(self, examples: Examples) -> "FusionRule":
        """`fit`, which raises `TypeError` unless the answer is a rule."""
        fitted = self.fit(examples)
        if not isinstance(fitted, FusionRule):
            raise TypeError(f"fit must return the fitted rule, not {type(fitted).__name__}")
        return fitted

    def checked_score(self, evidence: Evidence) -> Array:
        """`score`, which raises `ValueError` for an answer of the wrong shape or type, or with NaN."""
        scores = np.asarray(self.score(evidence))
        if scores.shape != evidence.shape:
            raise ValueError(f"it returned the shape {scores.shape}, not (tokens, words) = {evidence.shape}")
        if scores.dtype.kind not in "fiu":
            raise ValueError(f"it returned values of type {scores.dtype}, not real numbers")
        if np.isnan(scores).any():
            raise ValueError("it returned NaN")
        return scores


class FrameRule(FusionRule):
    """Fuses the streams at each frame. The decoder then scores the words."""

    def fuse(self, scores: Array) -> Array:
        """From `(streams, frames, states)` natural-log likelihoods to `(frames, states)` log scores."""
        raise self._unfitted()

    def score(self, evidence: Evidence) -> Array:
        return evidence.decoder.decode(self.fuse(evidence.frame_scores))

    def objection(self, setting: Setting) -> str | None:
        if not setting.shared_states:
            return (
                "fuses frame by frame, but this system trains its streams separately, so they share no "
                "frames or states. Use a word rule, or a jointly trained system"
            )
        return super().objection(setting)


class WordRule(FusionRule):
    """Fuses the word scores that each stream reached on its own."""

    def fuse(self, scores: Array) -> Array:
        """From `(streams, tokens, words)` natural-log likelihoods to `(tokens, words)` scores."""
        raise self._unfitted()

    def score(self, evidence: Evidence) -> Array:
        return self.fuse(evidence.word_scores)
