"""Turns paired tests into verdicts on a paper's claims. Each claim is judged alone, at the 5% level."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import harness
from harness import Array, Claim, UserError

if TYPE_CHECKING:
    import pyarrow as pa

    from harness import Difference, Scorecard

STREAMS = {"audio only": "audio-only", "video only": "video-only"}
MARGIN = 1.0
"""Points of error that count as negligible."""

Verdict = Literal["holds", "does not hold", "too close to call"]


def verdict(holds: bool, fails: bool) -> Verdict:
    if fails:
        return "does not hold"
    return "holds" if holds else "too close to call"


@dataclass(frozen=True)
class Judge:
    """Judges claims by paired tests. The arguments `a` and `b` are errors, as `Scorecard.errors` gives them."""

    card: Scorecard

    def _test(self, a: Array, b: Array) -> tuple[Difference, str]:
        (gap,) = self.card.test([a - b])
        rates = " against ".join(f"{self.card.test_set.clusters.rate(errors):.2f}%" for errors in (a, b))
        return gap, f"{rates} ({gap.low:+.2f} to {gap.high:+.2f})"

    def fewer(self, statement: str, a: Array, b: Array, published: str = "") -> Claim:
        gap, ours = self._test(a, b)
        return Claim(statement, published, ours, verdict(gap.sign < 0, gap.sign > 0))

    def no_more(self, statement: str, a: Array, b: Array, published: str = "") -> Claim:
        gap, ours = self._test(a, b)
        outcome = verdict(gap.high <= MARGIN, gap.low > MARGIN)
        return Claim(f"{statement} (within {MARGIN:g} point)", published, ours, outcome)

    def alike(self, statement: str, a: Array, b: Array, published: str = "") -> Claim:
        gap, ours = self._test(a, b)
        inside, outside = max(-gap.low, gap.high) <= MARGIN, max(gap.low, -gap.high) > MARGIN
        return Claim(f"{statement} (within {MARGIN:g} point)", published, ours, verdict(inside, outside))

    def fewer_in_each(self, statement: str, differences: Sequence[Array], published: str = "") -> Claim:
        gaps = self.card.test(differences)
        signs = [gap.sign for gap in gaps]
        better, worse = signs.count(-1), signs.count(1)
        ours = f"Of {len(gaps)} levels, it holds at {better or 'none'} and fails at {worse or 'none'}"
        return Claim(statement, published, ours, verdict(better == len(gaps), worse > 0))

    def better_stream(self, condition: str) -> Array:
        """The errors of whichever single stream is better under the condition."""
        streams = [rule for rule in self.card.rules if self.card.rows[rule, condition]["single_stream"]]
        return self.card.fewest_errors(streams, condition)


def audiovisual_card(results: pa.Table) -> Scorecard:
    card = harness.Scorecard.of(results)
    if not set(STREAMS.values()) <= set(card.rules):
        raise UserError("The paper's experiments need streams called audio and video.")
    return card


def rows_of(card: Scorecard, rules: Sequence[str], conditions: Sequence[str]) -> list[dict[str, Any]]:
    """The table behind a plot."""
    columns = (
        "fusion",
        "knowledge",
        "condition",
        "tokens",
        "errors",
        "wer",
        "wer_low",
        "wer_high",
        "fitted",
        "measured",
    )
    return [{key: card.rows[rule, c][key] for key in columns} for rule in rules for c in conditions]
