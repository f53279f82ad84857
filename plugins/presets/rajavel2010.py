"""The experiments of Rajavel and Sathidevi 2010."""

import json
from typing import TYPE_CHECKING, Any

from harness import Claim, Findings, Reproduction, Runner

from .claims import STREAMS, Judge, audiovisual_card, rows_of
from .plots import bars, curves

if TYPE_CHECKING:
    from harness import Scorecard

SNRS = (20, 10, 5, 0, -5, -10)
WHITE = [f"white:snr={snr}" for snr in SNRS]
HIGH_NOISE = WHITE[2:]
GA, GA_DEV = "ga-rr:fit=test", "ga-rr"
RULES = {"GA-RR, fitted on test": GA, "GA-RR, fitted on dev": GA_DEV, "RR": "rr"}


class Rajavel2010Experiments(Reproduction):
    """Table 1 and figures 4 and 5 of Rajavel and Sathidevi 2010."""

    name = "rajavel2010"

    def reproduce(self, run: Runner) -> Findings:
        results = run(fusion=f"rr,ga-rr,{GA}", suite="rajavel2010", features="rajavel2010", fit_noise="rajavel2010")
        card = audiovisual_card(results)
        judge, ticks = Judge(card), [str(snr) for snr in SNRS]
        rules = {name: [100 - card.wer(rule, c) for c in WHITE] for name, rule in RULES.items()}
        streams = {name: [100 - card.wer(rule, c) for c in WHITE] for name, rule in STREAMS.items()}
        gains = card.test(judge.better_stream(c) - card.errors(GA, c) for c in WHITE)
        synergy = {tick: (gain.estimate, gain.low, gain.high) for tick, gain in zip(ticks, gains, strict=True)}
        figures = {
            "fig04-accuracy": curves(
                "Single streams and their fusion", "Audio SNR (dB)", ticks, rules, streams, "Accuracy (%)", False
            ),
            "fig05-synergy": bars(
                "Synergy of GA-RR, fitted on test (an oracle)",
                "Audio SNR (dB)",
                "Points above the better stream",
                synergy,
            ),
        }
        tables = {
            "table1": _table1(card),
            "fig04-accuracy": rows_of(card, list((RULES | STREAMS).values()), WHITE),
            "fig05-synergy": [
                {"snr": int(tick), "synergy": gain, "low": low, "high": high}
                for tick, (gain, low, high) in synergy.items()
            ],
        }
        return Findings(figures, tables, _claims(judge), published_on="the authors' own corpus of 70 words")


def _table1(card: Scorecard) -> list[dict[str, Any]]:
    """Accuracies in per cent, and the multiplier that the GA found at each level."""
    spans = {f"at {snr} dB": [condition] for snr, condition in zip(SNRS, WHITE, strict=True)}
    spans |= {"mean, 20 to -10 dB": WHITE, "mean, 5 to -10 dB": HIGH_NOISE}
    rules, rows = (*STREAMS.values(), *reversed(RULES.values())), []
    for name, conditions in spans.items():
        accuracies = {rule: 100 - card.wer(rule, conditions) for rule in rules}
        multiplier = None
        if len(conditions) == 1:
            multiplier = json.loads(card.rows[GA, conditions[0]]["fitted"])[0]["multiplier"]
        rows.append({"snr": name, **accuracies, "multiplier": multiplier})
    return rows


def _claims(judge: Judge) -> list[Claim]:
    e = judge.card.errors

    def excess(rule: str, conditions: list[str]) -> list[Any]:
        return [e(rule, condition) - judge.better_stream(condition) for condition in conditions]

    at_20, at_10, *rest = excess(GA, WHITE)
    elsewhere = min([at_20, *rest], key=lambda gap: gap.sum())
    video_lead = [e("video-only", condition) - e("rr", condition) for condition in HIGH_NOISE]
    return [
        judge.fewer_in_each("RR beats both streams at 20 and 10 dB", excess("rr", WHITE[:2]), "by 3.1 and 14.6 points"),
        judge.fewer_in_each("From 5 dB down, video alone beats RR", video_lead, "by 22 to 46 points"),
        judge.fewer_in_each(
            "GA-RR, fitted on test, beats both streams at every level", excess(GA, WHITE), "by 0.9 to 24 points"
        ),
        judge.fewer(
            "Its lead over the better stream is smaller elsewhere than at 10 dB",
            -elsewhere,
            -at_10,
            "12.6% against 24%",
        ),
        judge.fewer(
            "GA-RR, fitted on test, beats audio alone", e(GA, WHITE), e("audio-only", WHITE), "31.38% against 72.62%"
        ),
        judge.fewer(
            "From 5 dB down, it beats audio alone",
            e(GA, HIGH_NOISE),
            e("audio-only", HIGH_NOISE),
            "41.14% against 95.14%",
        ),
        judge.fewer("GA-RR, fitted on test, beats RR", e(GA, WHITE), e("rr", WHITE), "31.38% against 61.48%"),
        judge.fewer("From 5 dB down, it beats RR", e(GA, HIGH_NOISE), e("rr", HIGH_NOISE), "41.14% against 83.86%"),
        judge.fewer("Without knowing the SNR (fitted on dev), GA-RR beats RR", e(GA_DEV, WHITE), e("rr", WHITE)),
        judge.fewer_in_each("Without knowing the SNR, GA-RR beats both streams at every level", excess(GA_DEV, WHITE)),
    ]
