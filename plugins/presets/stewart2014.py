"""The experiments of Stewart et al. 2014."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

import harness
from harness import CLEAN, Array, Claim, Findings, Reproduction, Runner

from .claims import STREAMS, Judge, audiovisual_card, rows_of, verdict
from .plots import add_legend, bars, curves, new_plot

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from harness import Scorecard

SNRS = (30, 20, 15, 10, 5, 0, -10, -20)
RATES = (512, 256, 128, 64, 32, 16, 8, 4)
LEVELS = (2, 4, 6, 8, 10, 12)
WHITE = [f"white:snr={snr}:per_word=true" for snr in SNRS]
MPEG4 = [f"mpeg4:kbps={rate}" for rate in RATES]
JITTER = [f"jitter:level={level}" for level in LEVELS]
BOTH = [f"white:snr=15:per_word=true+{jitter}" for jitter in JITTER]

FIXED = {f"w = {w:g}": f"fixed:weight={w:g}" for w in (0, 0.2, 0.4, 0.6, 0.8, 1)} | {"product": "product"}
SIZES = {f"{n} weights": "mwsp" if n == 6 else f"mwsp:weights={n}" for n in (3, 4, 6, 11, 21)}
RULES = {"MWSP": "mwsp", "MSP": "msp", "PUM": "pum", "product": "product"}
ORACLES = {"oracle, 6 weights": "oracle:weights=6", "oracle, 21 weights": "oracle"}
NORMALISATIONS = {"none": "none", "mean": "mean", "mean and variance": "variance"}


class Stewart2014Experiments(Reproduction):
    """Figures 5 to 14, the timings and the normalisation comparison of Stewart et al. 2014."""

    name = "stewart2014"

    def reproduce(self, run: Runner) -> Findings:
        rules = ",".join(dict.fromkeys((FIXED | SIZES | RULES | ORACLES).values()))
        card = audiovisual_card(
            run(fusion=rules, noise=",".join(WHITE + MPEG4 + JITTER + BOTH), features="stewart2014")
        )
        normalised = {}
        for name, mode in NORMALISATIONS.items():
            if mode == "variance":  # the paper's system, which has just been run
                normalised[name] = card
            else:
                normalised[name] = harness.Scorecard.of(run(fusion="product", features=f"mfcc,dct:normalise={mode}"))
        achieved = [json.loads(card.rows["mwsp", condition]["measured"])["kb/s"] for condition in MPEG4]
        snr = "Audio SNR (dB)", [str(value) for value in SNRS], WHITE
        rate = (
            "Video bit rate asked for, and achieved (kb/s)",
            [f"{a}\n({b:.0f})" for a, b in zip(RATES, achieved, strict=True)],
            MPEG4,
        )
        jitter = "Jitter level", [str(level) for level in LEVELS], JITTER
        plots = {
            "fig05-fixed-weights-snr": ("Fixed weights under audio noise", snr, FIXED, {}),
            "fig06-fixed-weights-mpeg4": ("Fixed weights under video compression", rate, FIXED, {}),
            "fig07-fixed-weights-jitter": ("Fixed weights under jitter", jitter, FIXED, {}),
            "fig08-number-of-weights": ("MWSP's number of weights", snr, SIZES, {}),
            "fig09-rules-snr": ("Rules under audio noise", snr, RULES | ORACLES, STREAMS),
            "fig12-rules-mpeg4": ("Rules under video compression", rate, RULES, STREAMS),
            "fig13-rules-jitter": ("Rules under jitter", jitter, RULES, STREAMS),
            "fig14-rules-jitter-15db": ("Rules under jitter, with audio at 15 dB", (*jitter[:2], BOTH), RULES, STREAMS),
        }
        figures, tables = {}, dict[str, Sequence[Mapping[str, Any]]]()
        for name, (title, (xlabel, ticks, conditions), shown, baselines) in plots.items():
            series = {label: [card.wer(rule, c) for c in conditions] for label, rule in shown.items()}
            others = {label: [card.wer(rule, c) for c in conditions] for label, rule in baselines.items()}
            figures[name] = curves(title, xlabel, ticks, series, others)
            tables[name] = rows_of(card, list((shown | baselines).values()), conditions)

        counts = [json.loads(card.rows["mwsp", condition]["diagnostics"]) for condition in WHITE]
        shares = np.array([list(by_weight.values()) for by_weight in counts])
        shares /= shares.sum(axis=1, keepdims=True)
        means = shares @ np.linspace(0, 1, shares.shape[1])
        weights = {"audio, w": means.tolist(), "video, 1 - w": (1 - means).tolist()}
        figures["fig10-mean-weights"] = curves(
            "The mean weights that MWSP chose", *snr[:2], weights, None, "Weight on the best path", False
        )
        tables["fig10-mean-weights"] = [
            {"condition": c, "audio_weight": mean} for c, mean in zip(WHITE, means.tolist(), strict=True)
        ]
        figures["fig11-weight-distribution"] = _distribution(shares, list(counts[0]))
        tables["fig11-weight-distribution"] = [
            {"condition": c, **by_weight} for c, by_weight in zip(WHITE, counts, strict=True)
        ]

        overheads = {label: _overhead(card, rule) for label, rule in RULES.items() if rule != "product"}
        figures["timing"] = bars("Time from features to decision", "", "More than the product rule's (%)", overheads)
        tables["timing"] = [
            {"rule": label, "extra_percent": extra, "low": low, "high": high}
            for label, (extra, low, high) in overheads.items()
        ]
        video = {
            name: (variant.wer("video-only", CLEAN), *variant.interval("video-only", [CLEAN]))
            for name, variant in normalised.items()
        }
        figures["normalisation"] = bars(
            "Video alone, by normalisation of its features", "", "Word error rate (%)", video
        )
        tables["normalisation"] = [
            {"normalisation": normalisation, **rows_of(variant, ["video-only"], [CLEAN])[0]}
            for normalisation, variant in normalised.items()
        ]

        claims = [*_error_claims(card, normalised), _weight_claim(card, means), *_timing_claims(overheads)]
        return Findings(figures, tables, claims, published_on="the digits of XM2VTS")


def _distribution(shares: Array, names: Sequence[str]) -> Figure:
    from matplotlib import colormaps

    figure, axes = new_plot("The audio weights that MWSP chose", "Audio SNR (dB)", "Frames on the best path (%)")
    bottoms = shares.cumsum(axis=1) - shares
    for index, name in enumerate(names):
        colour = colormaps["cividis"](index / (len(names) - 1))
        axes.bar(
            list(map(str, SNRS)),
            100 * shares[:, index],
            bottom=100 * bottoms[:, index],
            label=name,
            color=colour,
            edgecolor="white",
        )
    axes.set_ylim(0, 100)
    add_legend(axes, reverse=True)
    return figure


def _overhead(card: Scorecard, rule: str) -> tuple[float, float, float]:
    """Per cent more than the product's time, with an interval from its spread over the conditions."""

    def seconds(name: str) -> Array:
        return np.array([card.rows[name, c]["seconds"] for c in card.conditions])

    shared = np.array([card.rows["product", c]["scoring_seconds"] for c in card.conditions])
    extra = 100 * (seconds(rule) - seconds("product")) / (shared + seconds("product"))
    mean = float(extra.mean())
    half = 2.05 * float(extra.std(ddof=1)) / len(extra) ** 0.5  # Student's t, 29 conditions
    return mean, mean - half, mean + half


def _timing_claims(overheads: Mapping[str, tuple[float, float, float]]) -> Iterator[Claim]:
    for label, published in (("MSP", 18), ("MWSP", 50)):
        mean, low, high = overheads[label]
        statement = f"{label} takes at most {published}% more time than the product"
        yield Claim(
            statement,
            f"+{published}%",
            f"{mean:+.0f}% ({low:+.0f} to {high:+.0f})",
            verdict(high <= published, low > published),
        )


def _weight_claim(card: Scorecard, means: Array) -> Claim:
    # A difference of two weights lies in [-1, 1], which bounds its spread between independent units.
    change, half = means[-1] - means[0], 1.96 / card.test_set.clusters.units**0.5
    ours = f"{means[0]:.2f} to {means[-1]:.2f} (the change is within {half:.2f} of this)"
    return Claim(
        "MWSP's mean audio weight falls from 30 to -20 dB", "0.58 to 0.19", ours, verdict(change < -half, change > half)
    )


def _error_claims(card: Scorecard, normalised: Mapping[str, Scorecard]) -> list[Claim]:
    judge, e = Judge(card), card.errors
    fewer, no_more, alike = judge.fewer, judge.no_more, judge.alike
    none, mean, variance = (variant.errors("video-only", CLEAN) for variant in normalised.values())
    audio, video = "audio-only", "video-only"
    light, moderate, worst = WHITE[0], WHITE[2:6], WHITE[-1]
    low_rates = MPEG4[-2:]
    best_mixture = card.fewest_errors(list(FIXED.values())[:5], JITTER)
    return [
        fewer("Subtracting the mean helps video alone", mean, none, "15.01% against 26.15%"),
        fewer("Normalising the variance helps it further", variance, mean, "12.11% against 15.01%"),
        fewer(
            "At 30 dB, w = 0.8 beats audio alone", e("fixed:weight=0.8", light), e(audio, light), "1.27% against 1.89%"
        ),
        fewer(
            "At 30 dB, w = 0.8 beats the product",
            e("fixed:weight=0.8", light),
            e("product", light),
            "1.27% against 1.50%",
        ),
        fewer("At -10 dB, w = 0.2 beats video alone", e("fixed:weight=0.2", WHITE[-2]), e(video, WHITE[-2])),
        fewer(
            "At 512 kb/s, w = 0.8 beats audio alone",
            e("fixed:weight=0.8", MPEG4[0]),
            e(audio, MPEG4[0]),
            "1.14% against 1.43%",
        ),
        fewer("Under jitter, w = 1 is the best fixed weight", e("fixed:weight=1", JITTER), best_mixture),
        fewer("Compression harms video less than jitter does", e(video, MPEG4), e(video, JITTER)),
        fewer("At -20 dB, 3 weights beat 6", e("mwsp:weights=3", worst), e("mwsp", worst)),
        fewer("From 15 to 0 dB, 6 weights beat 3", e("mwsp", moderate), e("mwsp:weights=3", moderate)),
        no_more("Under audio noise, 6 weights do as well as 21", e("mwsp", WHITE), e("mwsp:weights=21", WHITE)),
        fewer("At 30 dB, MWSP beats both streams", e("mwsp", light), judge.better_stream(light)),
        no_more("At -20 dB, MWSP does as well as video alone", e("mwsp", worst), e(video, worst)),
        fewer("At -20 dB, video alone beats the product", e(video, worst), e("product", worst)),
        fewer("Under audio noise, MWSP beats the oracle of 6 weights", e("mwsp", WHITE), e("oracle:weights=6", WHITE)),
        fewer("The same, with an oracle of 21 weights (not in the paper)", e("mwsp", WHITE), e("oracle", WHITE)),
        fewer("Under audio noise, MSP beats the oracle of 6 weights", e("msp", WHITE), e("oracle:weights=6", WHITE)),
        fewer("From 30 to 0 dB, MWSP beats PUM", e("mwsp", WHITE[:6]), e("pum", WHITE[:6])),
        fewer("Under audio noise, MWSP beats MSP", e("mwsp", WHITE), e("msp", WHITE)),
        alike("Above 8 kb/s, MWSP and MSP are alike", e("mwsp", MPEG4[:-2]), e("msp", MPEG4[:-2])),
        fewer("At 8 and 4 kb/s, MSP beats MWSP", e("msp", low_rates), e("mwsp", low_rates)),
        fewer("Under compression, MWSP beats PUM", e("mwsp", MPEG4), e("pum", MPEG4)),
        fewer("At 8 and 4 kb/s, MWSP beats the product", e("mwsp", low_rates), e("product", low_rates)),
        no_more("Under jitter, MWSP does as well as audio alone", e("mwsp", JITTER), e(audio, JITTER)),
        alike("Under jitter, MWSP and MSP are alike", e("mwsp", JITTER), e("msp", JITTER)),
        fewer("Under jitter, MWSP beats the product", e("mwsp", JITTER), e("product", JITTER)),
        fewer("Under jitter, MWSP beats PUM", e("mwsp", JITTER), e("pum", JITTER)),
        fewer("Under jitter at 15 dB, MWSP beats MSP", e("mwsp", BOTH), e("msp", BOTH)),
        fewer("Under jitter at 15 dB, the product beats audio alone", e("product", BOTH), e(audio, BOTH)),
    ]
