"""Writes the docs' tables and plots. Give it the folder that holds `grid` and `mfeat`, and any steps' names.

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
from make_boards import PUBLISHED, STEPS, command

import harness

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
ABLATIONS = {
    "corrections": "recalibrate",
    "frame weights": "by_frame",
    "agreement": "agreement",
    "the words' bias": "bias",
    "the length": "length",
}
PLOTS = {
    "stewart2014": ("fig09-rules-snr", "fig11-weight-distribution", "fig13-rules-jitter", "fig14-rules-jitter-15db"),
    "rajavel2010": ("fig04-accuracy", "fig05-synergy"),
}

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
    found: dict[str, Rows] = {}
    for row in harness.show(board, leaderboard=PUBLISHED, suite=suite).to_pylist():
        found.setdefault(row["system"], {})[row["fusion"]] = row
    return dict(sorted(found.items(), key=lambda pair: (-len(pair[1]), pair[0])))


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
    overall = [row for row in harness.show(leaderboard=PUBLISHED, overall=True).to_pylist() if row["rank"]]
    unseen = {
        row["fusion"]: row["relative_error"]
        for row in harness.show(leaderboard=PUBLISHED, overall=True, suite="unseen").to_pylist()
    }
    rows = [
        [
            f"`{r['fusion']}`",
            r["knowledge"],
            *(f"{v:.2f}" for v in (r["relative_error"], r["best"], r["worst"], unseen[r["fusion"]])),
        ]
        for r in overall
    ]
    fill(
        "leaderboards/README.md",
        "overall",
        markdown(["Rule", "Knowledge", "Errors", "Best board", "Worst board", "On `unseen` alone"], rows, 2),
    )

    def cell(row: dict[str, Any]) -> str:
        return f"{row['wer']:.1f}, {row['wer_low']:.1f} to {row['wer_high']:.1f} ({row['rank'] or 'oracle'})"

    sections = []
    for title, board in (REAL | {"`demo`, which is synthetic and supports no claim about rules": "demo"}).items():
        for system, core in systems(board, "core").items():
            rows = [
                [f"`{rule}`", cell(row), cell(systems(board, "unseen")[system][rule])] for rule, row in core.items()
            ]
            heading = f"{title}: `{system}`, seeds {next(iter(core.values()))['seeds']}"
            sections.append(f"### {heading}\n\n{markdown(['Rule', '`core`', '`unseen`'], rows)}")
    fill("leaderboards/README.md", "rankings", "\n\n".join(sections))


def headlines(_: Path) -> None:
    tables = [usual(board, "unseen") for board in REAL.values()]
    rows = [["the best single stream", *(f"{own[streams(own)[0]]['wer']:.1f}" for own in tables)]]
    rows += [
        [f"`{rule}`", *(f"{own[rule]['wer']:.1f}" for own in tables)]
        for rule in ("product", "sum", "mwsp", "stacking", "gate")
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
    rows = []
    for system in systems("grid-letters", "core"):
        clean = by_condition("grid-letters", system).loc["clean"]
        means = [systems("grid-letters", suite)[system][rule]["wer"] for rule in ("mwsp", "gate") for suite in SUITES]
        rows.append([f"`{system}`", *(f"{value:.1f}" for value in (clean["audio-only"], clean["video-only"], *means))])
    fill(
        "docs/models.md",
        "systems",
        markdown(
            ["System", "Audio, clean", "Video, clean", *(f"`{r}`, `{s}`" for r in ("mwsp", "gate") for s in SUITES)],
            rows,
        ),
    )


def gate(_: Path) -> None:
    rows, lapses = [], []
    for title, board in REAL.items():
        cells = []
        for own in (usual(board, suite) for suite in SUITES):
            rival = next(rule for rule, row in own.items() if row["rank"] and rule != "gate")
            cells += [
                f"{own['gate']['wer'] / own['mwsp']['wer']:.2f}",
                f"{own['gate']['wer'] / own[rival]['wer']:.2f} of `{rival}`",
            ]
        rows.append([title, *cells])
        for system, own in systems(board, "core,unseen").items():
            found = "; ".join(_lapses(board, system, own))
            lapses += [f"- {title}, `{system}`: {found}."] * bool(found)
    header = [f"`{suite}`: {what}" for suite in SUITES for what in ("of `mwsp`", "of the best other")]
    fill("docs/gate.md", "gate", markdown(["Its errors, as a multiple", *header], rows))
    fill("docs/gate.md", "lapses", "\n".join(lapses) or "None.")


def _lapses(board: str, system: str, ranking: Rows) -> list[str]:
    wer, blind = by_condition(board, system), [rule for rule, row in ranking.items() if row["knowledge"] == "blind"]
    rivals = {c: wer.loc[c, blind if c == "clean" else streams(ranking)].idxmin() for c in wer.index}
    tests = {
        rule: harness.compare("gate", rule, board=board, leaderboard=PUBLISHED, system=system)
        for rule in set(rivals.values())
    }
    return [
        f"`{row['condition']}`, {row['difference']:+.1f} points on `{rule}`"
        for rule, table in sorted(tests.items())
        for row in table.to_pylist()
        if rivals.get(row["condition"]) == rule and row["verdict"] == "A is worse"
    ]


def ablation(data: Path) -> None:
    rules, columns = [f"gate:{key}=false" for key in ABLATIONS.values()], {}
    for title, options in {
        "GRID letters": {"corpus": data / "grid", "words": "letters"},
        "`mfeat`": {"corpus": data / "mfeat"},
    }.items():
        table = harness.run(**options, fusion=["gate", *rules], suite="core,unseen", seed=1, leaderboard=None)
        for suite in SUITES:
            wer = {row["fusion"]: row["wer"] for row in harness.show(table, suite=suite).to_pylist()}
            columns[f"{title}, `{suite}`"] = [f"{wer[rule] / wer['gate']:.2f}" for rule in rules]
    fill(
        "docs/gate.md",
        "ablation",
        markdown(["Without", *columns], list(zip(ABLATIONS, *columns.values(), strict=True))),
    )


def papers(data: Path) -> None:
    for paper, plots in PLOTS.items():
        with tempfile.TemporaryDirectory() as out:
            claims = harness.reproduce(paper, out, corpus=data / "grid", words="digits")
            fill("docs/papers.md", paper, _claims(claims))
            for plot in plots:
                shutil.copy(Path(out, f"{plot}.png"), IMAGES / f"{paper}-{plot}.png")


def ecml(data: Path) -> None:
    with tempfile.TemporaryDirectory() as out:
        claims, errors = harness.reproduce("ecml2024", out, corpus=data / "mfeat"), pd.read_csv(Path(out, "errors.csv"))
    rows = [
        [r.method, r.source, f"{r.clean:.2f}", f"{r.conflicting:.2f}".replace("nan", "")] for r in errors.itertuples()
    ]
    fill(
        "docs/papers.md",
        "ecml2024",
        markdown(["Errors, %", "Source", "Clean", "Conflicting"], rows, 2) + "\n\n" + _claims(claims),
    )


def _claims(claims: Any) -> str:
    rows = [[claim[key] for key in ("statement", "published", "ours", "verdict")] for claim in claims.to_pylist()]
    rows = [[*row[:3], f"**{row[3]}**" if row[3] == "does not hold" else row[3]] for row in rows]
    return markdown(["Claim", "Published", "Ours", "Verdict"], rows, 4)


if __name__ == "__main__":
    if len(sys.argv) < 2 or not sys.argv[1]:
        sys.exit(__doc__)
    steps = {step.__name__: step for step in (rankings, headlines, gate, ablation, papers, ecml)}
    for name in sys.argv[2:] or steps:
        steps[name](Path(sys.argv[1]).resolve())
