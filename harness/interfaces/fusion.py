"""The contracts for fusion rules."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from numpy.typing import ArrayLike
from pydantic import Field

from harness.arrays import Array
from harness.errors import UserError
from harness.interfaces.evidence import Evidence, Examples, Hypothesis
from harness.interfaces.fit_signature import signature_of, signing
from harness.interfaces.plugin import Plugin

type Knowledge = Literal["blind", "fitted", "adaptive", "oracle", "prefitted"]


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
    """Each stream can score any word or sentence. Plain transcripts can't."""
    vocabulary: tuple[str, ...] = ()
    features: bool = False
    """The streams come with their features and training labels, as joint models need. Outside scores don't."""
    common_scale: bool = True
    """The streams' scores can be compared as they are. Those of different recognisers are rescaled for blind rules."""

    @property
    def fixed_classes(self) -> bool:
        """Every token has the same possible answers. Each sentence has candidates of its own."""
        return not self.sentences


class FusionRule(Plugin):
    """Scores every word for every token. `FrameRule` and `WordRule` are shorter ways to write one.

    class First(FusionRule):
        name = "first"

        def score(self, evidence):
            return evidence.streams[0].word_scores
    """

    kind = "fusion"
    knowledge: ClassVar[Knowledge] = "blind"
    """A rule with a `fit` step is `fitted` without saying so. An `oracle` is fitted on each condition's test set."""
    needs: ClassVar[frozenset[str]] = frozenset({"scores"})
    """The flags of a `Setting` that must hold. Make it a property if they depend on a parameter."""
    stream_count: ClassVar[int | None] = None
    """Set it if the rule works for only one number of streams."""
    optimises_metric: ClassVar[bool] = False
    """Set it if `fit` chooses by `examples.losses`. Each metric then gets a fit, and an entry, of its own."""
    note: ClassVar[str] = ""
    """What every ranking must say of the rule, such as how it departs from the paper whose name it has."""

    def score(self, evidence: Evidence) -> Array:
        """`(tokens, words)`. The highest score wins. Minus infinity is allowed; NaN is not."""
        raise _unfitted(self)

    def frames(self, evidence: Evidence) -> Array | None:
        """`(frames, states)`, if the rule fuses frames. All sentences are then searched, and not only candidates."""
        return None

    def transcribe(self, evidence: Evidence) -> Sequence[Sequence[str]] | None:
        """Each token's words, if the rule makes sentences of its own."""
        return None

    def fit(self, examples: Examples) -> FusionRule:
        """Override to learn from labelled evidence. Returns the rule that will score: a new object.

        It may be of another class. Results record those of its parameters that are plain values.
        """
        return self

    def diagnose(self, evidence: Evidence) -> Mapping[str, float]:
        """Override to report counts for a batch. Results carry their totals for each condition."""
        return {}

    def knows(self) -> Knowledge:
        """What this instance is allowed to see. Override it if that depends on a parameter."""
        if self.knowledge not in ("blind", "adaptive"):
            return self.knowledge
        if type(self).fit is FusionRule.fit:
            return "prefitted" if signature_of(self) else self.knowledge
        return "fitted" if self.knowledge == "blind" else self.knowledge

    def objection(self, setting: Setting) -> str | None:
        """Any reason beyond `needs` why the rule can't run, as the end of a sentence that starts with its name."""
        return None

    def repeats_another(self, setting: Setting) -> bool:
        """Whether it would decide as another rule does, so that `--fusion all` can leave it out."""
        return False

    def __call__(self, *scores: ArrayLike, **named: ArrayLike) -> Array:
        """Fuse one plain `(items, classes)` array of log-likelihoods or logits for each stream.

        A fitted rule matches arrays that are given by name to the streams that it was fitted on.
        """
        from harness.interfaces.rule_calls import fuse_arrays

        if scores and named:
            raise UserError("Give the streams' scores all by name, or all in order.")
        return fuse_arrays(self, named or scores)

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        super().__pydantic_init_subclass__(**kwargs)
        if "fit" in vars(cls):
            cls.fit = signing(cls.fit)  # type: ignore[method-assign, assignment]

    @classmethod
    def missing_methods(cls) -> list[str]:
        """What the author has yet to define. A rule whose `fit` returns another rule need not score."""
        steps = [name for name in ("fuse", "score", "frames", "transcribe", "fit") if hasattr(cls, name)]
        defined = any(name in vars(base) for base in cls.lineage() for name in steps)
        return super().missing_methods() or ([] if defined else steps[:1])


def _unfitted(rule: FusionRule) -> UserError:
    return UserError(f"The rule {rule.spec} can't score by itself. Use the rule that its fit() returns.")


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
        raise _unfitted(self)

    def frames(self, evidence: Evidence) -> Array | None:
        """The fused frames. None for a subclass that overrides `score`, which may do more than decode them."""
        return self.fuse(evidence.frame_scores) if type(self).score is FrameRule.score else None

    def score(self, evidence: Evidence) -> Array:
        frames = self.frames(evidence)
        return evidence.decoder.decode(self.fuse(evidence.frame_scores) if frames is None else frames)


class WordRule(FusionRule):
    """Fuses the word scores that each stream reached on its own. For sentences, the words are candidates."""

    def fuse(self, scores: Array) -> Array:
        """From `(streams, tokens, words)` natural-log likelihoods to `(tokens, words)` scores."""
        raise _unfitted(self)

    def score(self, evidence: Evidence) -> Array:
        return self.fuse(evidence.word_scores)


class AdaptiveRule(FusionRule):
    """Learns from the unlabelled items that it decides. Its batches are pools of one fold under one condition.

    A pool's tokens come in random order. The rule may also have a `fit` step, and may be a `WordRule` or `FrameRule`.

    class Centred(AdaptiveRule, WordRule):
        name = "centred"

        def fuse(self, scores):
            return (scores - scores.mean(axis=1, keepdims=True)).sum(axis=0)
    """

    knowledge = "adaptive"

    items: int | None = Field(default=None, ge=1, description="The most items in a pool. Default: all of the fold's.")


class TranscriptRule(FusionRule):
    """Makes a sentence from the streams' own best sentences."""

    needs = frozenset({"sentences"})

    def fuse(self, lists: Sequence[Sequence[Hypothesis]]) -> Sequence[str]:
        """From one token's N-best list for each stream that has one, best first, to its words."""
        raise _unfitted(self)

    def transcribe(self, evidence: Evidence) -> list[Sequence[str]]:
        sentences = []
        for lists in zip(*(stream.hypotheses for stream in evidence.streams), strict=True):
            present = [nbest for nbest in lists if nbest]
            sentences.append(self.fuse(present) if present else ())
        return sentences
