"""The contracts for fusion rules."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Any, ClassVar, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from harness.arrays import Array
from harness.errors import UserError
from harness.interfaces.evidence import Evidence, Examples, Hypothesis
from harness.interfaces.plugin import Plugin

Knowledge: TypeAlias = Literal["blind", "fitted", "oracle", "prefitted"]

_LACKS = {
    "sentences": "combines transcripts, and these tokens are single words or items",
    "scores": "needs a score for any sentence, and these streams give only transcripts. Use a rule of transcripts",
    "shared_states": "fuses frame by frame, but this system's streams share no frames or states. "
    "Use a word rule, or a jointly trained system",
    "hmm": "needs word models, which scores alone lack",
    "fixed_classes": "needs the same classes for every token, and each sentence has candidates of its own",
}


@dataclass(frozen=True)
class Setting:
    """What a run's evidence will offer, known before any work starts. A rule's `needs` name its flags."""

    streams: tuple[str, ...]
    shared_states: bool = True
    """The streams have the same frames and states. Separately trained models don't."""
    hmm: bool = True
    """Tokens have frames that HMMs score. Otherwise each is one frame, without features."""
    sentences: bool = False
    scores: bool = True
    """Each stream can score any word or sentence. Transcripts from outside can't."""
    vocabulary: tuple[str, ...] = ()
    unit: str = "words"
    """What the errors of sentences are counted in: `words` or `characters`."""

    @property
    def fixed_classes(self) -> bool:
        return not self.sentences


class Lessons(NamedTuple):
    """What a rule that `fit` returned was fitted on."""

    streams: tuple[str, ...]
    words: int | None
    vocabulary: tuple[str, ...]


class FusionRule(Plugin):
    """Scores every word for every token. `FrameRule` and `WordRule` are shorter ways to write one.

    class First(FusionRule):
        name = "first"

        def score(self, evidence):
            return evidence.streams[0].word_scores
    """

    kind = "fusion"

    knowledge: ClassVar[Knowledge] = "blind"
    """`fitted` by default for a rule with a `fit` step. An `oracle` is fitted on each condition's test set."""
    stream_count: ClassVar[int | None] = None
    """Set it if the rule works for only one number of streams."""
    needs: ClassVar[frozenset[str]] = frozenset({"scores"})
    """The flags of a `Setting` that must hold."""
    note: ClassVar[str] = ""
    """What every ranking must say of the rule, such as how it departs from the paper whose name it has."""

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        super().__pydantic_init_subclass__(**kwargs)
        if "fit" in vars(cls):
            cls.fit = _remembering(cls.fit)  # type: ignore[method-assign, assignment]

    def score(self, evidence: Evidence) -> Array:
        """`(tokens, words)`. The highest score wins. Minus infinity is allowed; NaN is not."""
        raise self._unfitted()

    def frames(self, evidence: Evidence) -> Array | None:
        """`(frames, states)`, if the rule fuses frames. All sentences are then searched, and not only candidates."""
        return None

    def transcribe(self, evidence: Evidence) -> Sequence[Sequence[str]] | None:
        """Each token's words, if the rule makes sentences of its own."""
        return None

    def _unfitted(self) -> UserError:
        return UserError(f"The rule {self.spec} can't score by itself. Use the rule that its fit() returns.")

    @classmethod
    def missing_methods(cls) -> list[str]:
        """A rule whose `fit` returns another rule need not score."""
        steps = [name for name in ("fuse", "score", "frames", "transcribe", "fit") if hasattr(cls, name)]
        defined = any(name in vars(base) for base in cls.lineage() for name in steps)
        return super().missing_methods() or ([] if defined else steps[:1])

    def fit(self, examples: Examples) -> "FusionRule":
        """Override to learn from labelled evidence. Returns the rule that will score: a new object.

        It may be of another class. Results record those of its parameters that are plain values.
        """
        return self

    def diagnose(self, evidence: Evidence) -> Mapping[str, float]:
        """Override to report counts for a batch. Results carry their totals for each condition."""
        return {}

    @property
    def lessons(self) -> Lessons | None:
        return vars(self).get("_lessons")

    def knows(self) -> Knowledge:
        """The knowledge that this instance gets. Override it if that depends on a parameter."""
        if self.knowledge != "blind":
            return self.knowledge
        return "fitted" if type(self).fit is not FusionRule.fit else "prefitted" if self.lessons else "blind"

    def requires(self) -> frozenset[str]:
        """Its `needs`. Override it if they depend on a parameter."""
        return self.needs

    def objection(self, setting: Setting) -> str | None:
        """Why the rule can't run in this setting, as the end of a sentence that starts with its name."""
        if lacking := [flag for flag in _LACKS if flag in self.requires() and not getattr(setting, flag)]:
            return _LACKS[lacking[0]]
        if self.stream_count not in (None, len(setting.streams)):
            return f"needs {self.stream_count} streams, and there are {len(setting.streams)}"
        taught = self.lessons.vocabulary if self.lessons and self.knows() == "prefitted" else ()
        if taught and setting.vocabulary and taught != setting.vocabulary:
            return f"was fitted on other classes, or on another order of them: {', '.join(taught[:10])}"
        return None

    def __call__(self, *scores: ArrayLike, **named: ArrayLike) -> Array:
        """Fuse one plain `(items, classes)` array of log-likelihoods or logits for each stream.

        A fitted rule matches arrays that are given by name to the streams that it was fitted on.
        """
        if scores and named:
            raise UserError("Give the streams' scores all by name, or all in order.")
        evidence = Evidence.from_scores(named or scores)
        if reason := self.objection(Setting(tuple(stream.name for stream in evidence.streams), hmm=False)):
            raise UserError(f"The rule {self.spec} {reason}.")
        return self.checked_score(evidence)

    def matched(self, evidence: Evidence) -> Evidence:
        """With its streams in the order in which the rule was fitted on them. Unnamed ones keep theirs."""
        names = tuple(stream.name for stream in evidence.streams)
        if self.lessons is None:
            return evidence
        streams, words, _ = self.lessons
        unnamed = tuple(f"stream{n}" for n in range(1, len(names) + 1))
        if len(streams) != len(names) or (set(streams) != set(names) and unnamed not in (names, streams)):
            raise UserError(f"The rule was fitted on the streams {', '.join(streams)}, not on {', '.join(names)}.")
        if words is not None and words != evidence.shape[1]:
            raise UserError(f"The rule was fitted on {words} classes, not on {evidence.shape[1]}.")
        if streams == names or set(streams) != set(names):
            return evidence
        return Evidence([evidence.streams[names.index(name)] for name in streams], evidence.groups)

    def checked_fit(self, examples: Examples) -> "FusionRule":
        """`fit`, which raises `TypeError` unless the answer is a rule."""
        fitted = self.fit(examples)
        if not isinstance(fitted, FusionRule):
            raise TypeError(f"fit must return the fitted rule, not {type(fitted).__name__}")
        return fitted

    def checked_score(self, evidence: Evidence) -> Array:
        """`score`, which raises `ValueError` for an answer of the wrong shape or type, or with NaN."""
        scores = np.asarray(self.score(self.matched(evidence)))
        if scores.shape != evidence.shape:
            raise ValueError(f"it returned the shape {scores.shape}, not (tokens, words) = {evidence.shape}")
        if scores.dtype.kind not in "fiu":
            raise ValueError(f"it returned values of type {scores.dtype}, not real numbers")
        if np.isnan(scores).any():
            raise ValueError("it returned NaN")
        return scores


def _remembering(fit: Callable[[Any, Examples], FusionRule]) -> Callable[[Any, Examples], FusionRule]:
    """Marks what `fit` returns, so that it can't pass for a blind rule, or be given other streams."""

    @wraps(fit)
    def remembering(self: FusionRule, examples: Examples) -> FusionRule:
        fitted = fit(self, examples)
        if isinstance(fitted, FusionRule) and (first := next(iter(examples), None)):
            names, fitted = tuple(stream.name for stream in first[0].streams), fitted.model_copy()
            vars(fitted)["_lessons"] = Lessons(
                names, first[0].shape[1] if examples.fixed_classes else None, tuple(examples.vocabulary)
            )
        return fitted

    return remembering


class FrameRule(FusionRule):
    """Fuses the streams at each frame. The decoder then scores the words, or searches for the sentence.

    class Mean(FrameRule):
        name = "mean"

        def fuse(self, scores):
            return scores.mean(axis=0)
    """

    needs = frozenset({"scores", "shared_states"})

    def fuse(self, scores: Array) -> Array:
        """From `(streams, frames, states)` natural-log likelihoods to `(frames, states)` log scores."""
        raise self._unfitted()

    def frames(self, evidence: Evidence) -> Array | None:
        """None for a subclass with a `score` of its own, which may do more than decode fused frames."""
        return self.fuse(evidence.frame_scores) if type(self).score is FrameRule.score else None

    def score(self, evidence: Evidence) -> Array:
        frames = self.frames(evidence)
        return evidence.decoder.decode(self.fuse(evidence.frame_scores) if frames is None else frames)


class WordRule(FusionRule):
    """Fuses the word scores that each stream reached on its own. For sentences, the words are candidates."""

    def fuse(self, scores: Array) -> Array:
        """From `(streams, tokens, words)` natural-log likelihoods to `(tokens, words)` scores."""
        raise self._unfitted()

    def score(self, evidence: Evidence) -> Array:
        return self.fuse(evidence.word_scores)


class TranscriptRule(FusionRule):
    """Makes a sentence from the streams' own best sentences."""

    needs = frozenset({"sentences"})

    def fuse(self, lists: Sequence[Sequence[Hypothesis]]) -> Sequence[str]:
        """From one token's N-best list for each stream that has one, best first, to its words."""
        raise self._unfitted()

    def transcribe(self, evidence: Evidence) -> list[Sequence[str]]:
        by_token = zip(*(stream.hypotheses for stream in evidence.streams), strict=True)
        return [self.fuse(present) if (present := [own for own in lists if own]) else () for lists in by_token]
