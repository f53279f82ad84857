"""The rule that follows one stream. Every run has it for each of its streams, as all rules are judged against them."""

from functools import cached_property

from harness.arrays import Array
from harness.interfaces.evidence import Evidence, StreamEvidence
from harness.interfaces.fusion import FusionRule, Setting
from harness.saving import saved_as


@saved_as("harness.SingleStream", "stream")
class SingleStream(FusionRule):
    """One stream's own decision."""

    revision = 1
    needs = frozenset()
    stream: str

    @cached_property
    def spec(self) -> str:
        return f"{self.stream}-only"

    def objection(self, setting: Setting) -> str | None:
        return None if self.stream in setting.streams else f"names none of the streams {', '.join(setting.streams)}"

    def of(self, evidence: Evidence) -> StreamEvidence:
        return next(stream for stream in evidence.streams if stream.name == self.stream)

    def score(self, evidence: Evidence) -> Array:
        return self.of(evidence).word_scores

    def frames(self, evidence: Evidence) -> Array | None:
        """The stream's frame scores. None if it has only transcripts."""
        scores = self.of(evidence).frame_scores
        return scores if scores.size else None

    def transcribe(self, evidence: Evidence) -> list[tuple[str, ...]]:
        return [nbest[0].words if nbest else () for nbest in self.of(evidence).hypotheses]
