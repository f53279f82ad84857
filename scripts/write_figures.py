"""Writes the docs' tables and plots. Give it the folder that holds the public corpora, and any steps' names.

Each table replaces the text between its `<!-- generated: NAME -->` and `<!-- end -->` marks.
"""

import re
import shlex
import shutil
import sys
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
import pool_figures
from make_boards import PUBLISHED, STEPS, command

import harness
from harness.leaderboard.schema import notes_of

ROOT = Path(__file__).parents[1]
IMAGES = ROOT / "docs" / "images"
SUITES = ("core", "unseen")
REAL = {
    "GRID digits": "grid-digits",
    "GRID letters": "grid-letters",
    "GRID sentences": "grid-sentences",
    "`dsads`": "dsads",
    "`mfeat`": "mfeat",
}
HOLDOUT = "grid-holdout-sentences"
PRETRAINED = {
    "facebook/wav2vec2-base-960h": "stewart2014 with ctc:stream=audio",
    "openai/whisper-tiny": "stewart2014 with seq2seq:model=openai/whisper-tiny:stream=audio",
}
"""The system that has each model."""
PLOTS = {
    "stewart2014": ("fig09-rules-snr", "fig11-weight-distribution", "fig13-rules-jitter", "fig14-rules-jitter-15db"),
    "rajavel2010": ("fig04-accuracy", "fig05-synergy"),
}
VIEW_SETS = {"Handwritten": ("mfeat", 10), "Scene15": ("scene15_mtv.mat", 5), "PIE": ("PIE_face_10.mat", 10)}
"""Each one's file, and its number of random splits."""
PUBLISHED_ON_CROWDSPEECH = [["ROVER, published", "6.40", "11.64"], ["T5-large, published", "5.18", "9.74"]]

Rows = dict[str, dict[str, Any]]


def fill(page: str, name: str, text: str) -> None:
    path = ROOT / page
    pattern = rf"(<!-- generated: {name} -->\n).*?(<!-- end -->)"
    new, count = re.subn(pattern, lambda m: f"{m[1]}{text.strip()}\n{m[2]}", path.read_text("utf-8"), flags=re.DOTALL)
    if count != 1:
        raise ValueError(f"{page} has {count} places for {name}")
    path.write_text(new, "utf-8")


def markdown(header: list[str], rows: list[list[object]], text_columns: int = 1) -> str:
    rule = ["---"] * text_columns + ["---:"] * (len(header) - text_columns)
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in (header, rule, *rows))


@cache
def systems(board: str, suite: str) -> dict[str, Rows]:
    """Each system's ranking. That with the most rules comes first."""
    by_system: dict[str, Rows] = {}
    for row in harness.show(board, leaderboard=PUBLISHED, suite=suite).to_pylist():
        if row["status"] != "incomplete":  # the pretrained recognisers have only a few conditions
            by_system.setdefault(row["system"], {})[row["fusion"]] = row
    return dict(sorted(by_system.items(), key=lambda pair: (-len(pair[1]), pair[0])))


def usual(board: str, suite: str) -> Rows:
    return next(iter(systems(board, suite).values()))


def streams(rows: Rows) -> list[str]:
    return [rule for rule in rows if rule.endswith("-only")]


def by_condition(board: str, system: str) -> pd.DataFrame:
    rows = harness.show(board, leaderboard=PUBLISHED, system=system, by_condition=True).to_pandas()
    return rows.pivot_table(index="condition", columns="fusion", values="wer")


def rankings(_: Path) -> None:
    fill(
        "leaderboards/README.md",
        "commands",
        "\n".join(["```sh elsewhere", *(f"bench {shlex.join(command(step))}" for step in STEPS), "```"]),
    )
    table = harness.show(leaderboard=PUBLISHED, overall=True)
    rows = [
        [
            f"`{row['fusion']}`",
            row["knowledge"],
            f"{row['relative_error']:.2f}, {row['low']:.2f} to {row['high']:.2f}",
            *(f"{row[key]:.2f}" for key in ("best", "worst", "all_conditions")),
        ]
        for row in table.to_pylist()
        if row["rank"]
    ]
    header = ["Rule", "Knowledge", "Errors on `unseen`", "Best board", "Worst board", "With `core` too"]
    advice = [f"- {note}" for note in notes_of(table) if " first: " in note]
    fill("leaderboards/README.md", "overall", "\n".join([*advice, "", markdown(header, rows, 2)]))

    def cell(row: dict[str, Any]) -> str:
        return f"{row['wer']:.1f}, {row['wer_low']:.1f} to {row['wer_high']:.1f} ({row['rank'] or 'oracle'})"

    sections = []
    for title, board in (
        REAL
        | {
            "A holdout of GRID's sentences": HOLDOUT,
            "`demo`, which is synthetic and supports no claim about rules": "demo",
        }
    ).items():
        for system, core in systems(board, "core").items():
            rows = [
                [f"`{rule}`", cell(row), cell(systems(board, "unseen")[system][rule])] for rule, row in core.items()
            ]
            heading = f"{title}: `{system}`, seeds {next(iter(core.values()))['seeds']}"
            sections.append(f"### {heading}\n\n{markdown(['Rule', '`core`', '`unseen`'], rows)}")
    fill("leaderboards/README.md", "rankings", "\n\n".join(sections))


def headlines(_: Path) -> None:
    tables = [usual(board, "unseen") for board in REAL.values()]
    rows = [["the best single stream", *(f"{ranking[streams(ranking)[0]]['wer']:.1f}" for ranking in tables)]]
    rows += [
        [f"`{rule}`, {tables[0][rule]['knowledge']}", *(f"{ranking[rule]['wer']:.1f}" for ranking in tables)]
        for rule in ("product", "mwsp", "stacking", "gate", "adapt")
    ]
    fill("README.md", "results", markdown(["Errors on `unseen`, %", *REAL], rows))
    options = {
        "fusion": "gate,mwsp,audio-only,video-only",
        "noise": "white:snr=20,10,5,0,-5,-10,-20",
        "system": "stewart2014",
    }
    harness.plot("grid-sentences", leaderboard=PUBLISHED, **options).savefig(IMAGES / "headline.png", dpi=150)

    conditions = ["clean", "white:snr=0", "white:snr=-10", "jitter:level=12", "white:snr=0+jitter:level=12"]
    wer, rules = (
        by_condition("grid-sentences", "stewart2014"),
        ["audio-only", "video-only", "product", "mwsp", "rr", "rover", "gate"],
    )
    fill(
        "docs/sentences.md",
        "sentences",
        markdown(["Condition", *rules], [[f"`{c}`", *(f"{wer[r][c]:.1f}" for r in rules)] for c in conditions]),
    )
    wer, sets = by_condition("crowdspeech", "transcripts"), ("test-clean", "test-other")
    rows = [[f"`{rule}`", *(f"{wer[rule][name]:.2f}" for name in sets)] for rule in ("rover", "mbr", "vote")]
    fill("docs/transcripts.md", "crowdspeech", markdown(["Word errors, %", *sets], rows + PUBLISHED_ON_CROWDSPEECH))


def joint(_: Path) -> None:
    entries = ("product", "gate", "early", "joint", "tmc-net", "ecml-net")
    rows = []
    for title, board in (REAL | {"GRID sentences, holdout": HOLDOUT}).items():
        if "joint" in (core := usual(board, "core")):
            clean = by_condition(board, core["joint"]["system"]).loc["clean"]
            rows.append([f"{title}, clean", *(f"{clean[rule]:.1f}" if rule in core else "" for rule in entries)])
            for suite in SUITES:
                ranking = usual(board, suite)
                rows.append(
                    [f"{title}, `{suite}`", *(f"{ranking[r]['wer']:.1f}" if r in ranking else "" for r in entries)]
                )
    fill("docs/joint.md", "joint", markdown(["Board", *(f"`{rule}`" for rule in entries)], rows))


def adaptation(_: Path) -> None:
    rules, rows, apart = ("product", "min-entropy", "gate", "adapt"), [], []
    for title, board in REAL.items():
        ranking = usual(board, "unseen")
        rows.append([title, *(f"{ranking[rule]['wer']:.1f}" for rule in rules)])
        wer = by_condition(board, ranking["adapt"]["system"])
        apart += [
            [title, f"`{condition}`", f"{wer['gate'][condition]:.1f}", f"{wer['adapt'][condition]:.1f}"]
            for condition in wer.index[(wer["gate"] - wer["adapt"]).abs() > 2]
        ]
    fill("docs/adaptation.md", "adapt", markdown(["Board", *(f"`{rule}`" for rule in rules)], rows))
    fill("docs/adaptation.md", "conditions", markdown(["Board", "Condition", "`gate`", "`adapt`"], apart, 2))


def pools(data: Path) -> None:
    rows = [
        [f"`{name}`", kind, state, f"{gate:.1f}", f"{adapt:.1f}", f"{adapt - gate:+.1f} ± {margin:.1f}"]
        for name in ("mfeat", "dsads")
        for (kind, state), (gate, adapt, margin) in pool_figures.errors(name, data / name).items()
    ]
    fill("docs/adaptation.md", "pools", markdown(["Corpus", "Pools", "Data", "`gate`", "`adapt`", "Gap"], rows, 3))


def gate(_: Path) -> None:
    rows, lapses = [], []
    for title, board in REAL.items():
        cells = []
        for ranking in (usual(board, suite) for suite in SUITES):
            rival = next(rule for rule, row in ranking.items() if row["rank"] and rule not in ("gate", "adapt"))
            cells += [
                f"{ranking['gate']['wer'] / ranking['mwsp']['wer']:.2f}",
                f"{ranking['gate']['wer'] / ranking[rival]['wer']:.2f} (`{rival}`)",
            ]
        rows.append([title, *cells])
    for title, board in (REAL | {"GRID sentences, holdout": HOLDOUT}).items():
        for system in harness.show(board, leaderboard=PUBLISHED)["system"].unique().to_pylist():
            if listed := "; ".join(_lapses(by_condition(board, system))):
                lapses.append(f"- {title}, `{system}`: {listed}.")
    header = [f"`{suite}`, against {what}" for suite in SUITES for what in ("`mwsp`", "the best rival")]
    fill("docs/gate.md", "gate", markdown(["Board", *header], rows))
    fill("docs/gate.md", "lapses", "\n".join(lapses) or "No published board has a lapse.")


def _lapses(wer: pd.DataFrame) -> list[str]:
    """`wer` has a row for each condition, and a column for each rule."""
    if "gate" not in wer:
        return []
    product, best_stream = wer.filter(regex="^product").iloc[:, 0], wer.filter(regex="-only$").min(axis=1)
    excess = wer["gate"] - product.clip(lower=best_stream)
    return [f"`{condition}`, by {points:.1f} points" for condition, points in excess[excess > 1].items()]


def models(_: Path) -> None:
    rules, rows = ("product", "mwsp", "gate", "adapt"), []
    for title, board in {"Letters": "grid-letters", "Sentences": HOLDOUT}.items():
        for system, unseen in systems(board, "unseen").items():
            clean = by_condition(board, system).loc["clean"]
            figures = [f"{clean[stream]:.1f}" for stream in ("audio-only", "video-only")]
            figures += [f"{unseen[rule]['wer']:.1f}" if rule in unseen else "" for rule in rules]
            rows.append([title, f"`{system}`", unseen["product"]["seeds"], *figures])
    header = ["Task", "System", "Seeds", "Sound, clean", "Lips, clean", *(f"`{rule}`, `unseen`" for rule in rules)]
    fill("docs/models.md", "systems", markdown(header, rows, 3))

    rules, rows = ("audio-only", "video-only", "product:level=word", "rr", "stacking", "gate"), []
    for model, system in PRETRAINED.items():
        for condition, wer in by_condition(HOLDOUT, system).iterrows():
            rows.append([f"`{model}`", f"`{condition}`", *(f"{wer[rule]:.1f}" for rule in rules)])
    fill("docs/models.md", "pretrained", markdown(["Sound", "Condition", *(f"`{rule}`" for rule in rules)], rows, 2))


def ablation(data: Path) -> None:
    plain, rows = "gate:recalibrate=false", []
    for title, options in {
        "GRID letters": {"corpus": data / "grid", "words": "letters"},
        "`mfeat`": {"corpus": data / "mfeat"},
    }.items():
        table = harness.run(**options, fusion=plain, suite="core,unseen", seed="1,2,3", leaderboard=None)
        for suite in SUITES:
            ranking = usual(REAL[title], suite) | {r["fusion"]: r for r in harness.show(table, suite=suite).to_pylist()}
            rows.append(
                [f"{title}, `{suite}`", *(f"{ranking[r]['wer']:.1f}" for r in ("product", plain, "gate", "adapt"))]
            )
    fill("docs/gate.md", "ablation", markdown(["Board", "`product`", "No corrections", "`gate`", "`adapt`"], rows))


def papers(data: Path) -> None:
    for paper, plots in PLOTS.items():
        with tempfile.TemporaryDirectory() as out:
            claims = harness.reproduce(paper, out, corpus=data / "grid", words="digits")
            fill("docs/papers.md", paper, _claims(claims.to_pylist()))
            for plot in plots:
                shutil.copy(Path(out, f"{plot}.png"), IMAGES / f"{paper}-{plot}.png")


def ecml(data: Path) -> None:
    """Scene15 and PIE are the `.mat` files of the paper's repository."""
    errors, claims = {}, []
    for title, (corpus, splits) in VIEW_SETS.items():
        with tempfile.TemporaryDirectory() as out:
            claims += harness.reproduce(f"ecml2024:splits={splits}", out, corpus=data / corpus).to_pylist()
            rates = pd.read_csv(Path(out, "errors.csv"), index_col=["method", "source"])
        errors |= {f"{title}, {kind}": rates[kind] for kind in ("clean", "conflicting")}
    table = pd.concat(errors, axis=1).map(lambda rate: f"{rate:.2f}".replace("nan", ""))
    rows = [[*names, *cells] for names, cells in table.iterrows()]
    claims = [
        claim | {"statement": f"{claim['published_on'].partition(',')[0]}: {claim['statement']}"} for claim in claims
    ]
    fill("docs/papers.md", "ecml2024", markdown(["Errors, %", "Source", *errors], rows, 2) + "\n\n" + _claims(claims))


def _claims(claims: list[dict[str, Any]]) -> str:
    rows = [[claim[key] for key in ("statement", "published", "ours", "verdict")] for claim in claims]
    rows = [[*row[:3], f"**{row[3]}**" if row[3] == "does not hold" else row[3]] for row in rows]
    return markdown(["Claim", "Published", "Ours", "Verdict"], rows, 4)


if __name__ == "__main__":
    if len(sys.argv) < 2 or not sys.argv[1]:
        sys.exit(__doc__)
    steps = {
        step.__name__: step
        for step in (rankings, headlines, joint, adaptation, pools, gate, models, ablation, papers, ecml)
    }
    for name in sys.argv[2:] or steps:
        steps[name](Path(sys.argv[1]).resolve())
