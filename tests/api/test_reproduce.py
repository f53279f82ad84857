from pathlib import Path

import numpy as np
import pytest
from support import printed_rows

import harness


@pytest.mark.parametrize("paper", ["stewart2014", "rajavel2010"])
def test_reproduce_writes_plots_tables_and_claims(bench, paper):
    claims = printed_rows(
        bench(
            "reproduce",
            paper,
            "--corpus",
            "demo:speakers=5:repeats=1",
            "--out",
            "out",
            "--image",
            "svg",
            "--format",
            "json",
        )
    )
    plots = {path.stem for path in Path("out").glob("*.svg")}
    numbers = {name[3:5] for name in plots if name.startswith("fig")}
    assert numbers == {f"{n:02}" for n in (range(5, 15) if paper == "stewart2014" else (4, 5))}
    assert plots < {path.stem for path in Path("out").glob("*.csv")}
    assert all("synthetic" in Path(f"out/{name}.svg").read_text() for name in plots)
    assert all(claim["synthetic"] for claim in claims)
    # Five speakers can't make any paired difference significant.
    assert {claim["verdict"] for claim in claims if " beats " in claim["statement"]} == {"too close to call"}


def test_verdicts_follow_the_evidence():
    from harness_plugins.presets.claims import Judge

    labels = np.zeros(2000, int)
    scores = {
        name: 3 * np.eye(2)[(np.arange(2000) < wrong) * 1]
        for name, wrong in {"good": 20, "near": 22, "bad": 200}.items()
    }
    card = harness.Scorecard.of(harness.fuse(scores, labels, fusion="sum", scale="log", leaderboard=None))
    judge, (good, near, bad) = Judge(card), (card.errors(f"{name}-only", "clean") for name in scores)
    assert [judge.fewer("", good, other).verdict for other in (bad, near)] == ["holds", "too close to call"]
    assert [judge.fewer("", bad, good).verdict, judge.no_more("", bad, good).verdict] == ["does not hold"] * 2
    assert [judge.alike("", good, other).verdict for other in (near, bad)] == ["holds", "does not hold"]
