"""Makes the published boards, and the tables and plots of the docs, from a GRID folder of talker 1.

Each table replaces the text between its `<!-- generated: NAME -->` and `<!-- end -->` marks.
"""

import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import fmean

import pyarrow as pa
from harness_plugins.presets.plots import curves

import harness
from harness import Scorecard

ROOT = Path(__file__).parents[1]
PUBLISHED, IMAGES = ROOT / "leaderboards" / "published", ROOT / "docs" / "images"
SEEDS = (1, 2)
"""Seed 0 chose the gate's design, so it gives none of these figures. The boards have the first."""
TASKS, SUITES = ("digits", "letters"), ("core", "unseen")
ABLATIONS = {
    "`gate`": "gate",
    "without the token's length": "gate:length=false",
    "without the word bias": "gate:bias=false",
    "without recalibration": "gate:recalibrate=false",
    "without recalibration or length": "gate:recalibrate=false:length=false",
    "weights alone: none of the three": "gate:recalibrate=false:bias=false:length=false",
    "`stacking`": "stacking",
    "`oracle` (a bound)": "oracle",
}
PLOTS = {
    "stewart2014": ("fig09-rules-snr", "fig11-weight-distribution", "fig13-rules-jitter", "fig14-rules-jitter-15db"),
    "rajavel2010": ("fig04-accuracy", "fig05-synergy"),
}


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


def make_boards(grid: Path) -> None:
    shutil.rmtree(PUBLISHED, ignore_errors=True)
    commands = []
    for corpus in (["--corpus", "demo"], *(["--corpus", str(grid), "--words", words] for words in TASKS)):
        for system in ([], ["--features", "robust"]):
            arguments = ["run", *corpus, *system, "--fusion", "all", "--suite", "core,unseen", "--seed", str(SEEDS[0])]
            arguments += ["--leaderboard", str(PUBLISHED.relative_to(ROOT))]
            subprocess.run(
                [sys.executable, "-m", "harness", *arguments], cwd=ROOT, check=True, stdout=subprocess.DEVNULL
            )
            commands.append(shlex.join(["bench", *(grid.name if a == str(grid) else a for a in arguments)]))
    fill("leaderboards/README.md", "commands", "\n".join(["```sh elsewhere", *commands, "```"]))

    sections = []
    for board in sorted(PUBLISHED.iterdir(), key=lambda path: (path.name.startswith("demo"), path.name)):
        for system in ("stewart2014", "robust"):
            rankings = [
                {row["fusion"]: row for row in harness.show(board, suite=s, system=system).to_pylist()} for s in SUITES
            ]
            rows = [
                [f"`{rule}`", "single stream" if rule.endswith("-only") else first["knowledge"]]
                + [cell for row in (first, rankings[1][rule]) for cell in (row["rank"] or "bound", with_interval(row))]
                for rule, first in rankings[0].items()
            ]
            synthetic = " (synthetic data: it supports no claim about rules)" if board.name.startswith("demo") else ""
            header = ["Rule", "Knowledge", "Rank on `core`", "Errors, %", "Rank on `unseen`", "Errors, %"]
            sections.append(f"### {board.name}, system `{system}`{synthetic}\n\n{markdown(header, rows, 2)}")
    fill("leaderboards/README.md", "rankings", "\n\n".join(sections))


def with_interval(row: dict[str, float]) -> str:
    return f"{row['wer']:.1f} ({row['wer_low']:.1f} to {row['wer_high']:.1f})"


def document_the_gate(grid: Path) -> None:
    def cards(**options: str) -> dict[str, list[Scorecard]]:
        def run(words: str, seed: int) -> pa.Table:
            return harness.run(corpus=grid, words=words, suite="core,unseen", seed=seed, leaderboard=None, **options)

        return {words: [Scorecard.of(run(words, seed)) for seed in SEEDS] for words in TASKS}

    paper = cards(fusion=",".join(["mwsp,pum,product,rr", *ABLATIONS.values()]))
    robust = cards(fusion="mwsp,gate", features="robust")
    cells = [(words, harness.suite_conditions(suite)) for words in TASKS for suite in SUITES]
    header = [f"{words}, `{suite}`" for words in TASKS for suite in SUITES]

    def ratios(system: dict[str, list[Scorecard]], rule: str) -> list[str]:
        def mean(found: list[Scorecard], name: str, conditions: list[str]) -> float:
            return fmean(card.wer(name, conditions) for card in found)

        return [f"{mean(system[words], rule, c) / mean(paper[words], 'mwsp', c):.2f}" for words, c in cells]

    def lapses(system: dict[str, list[Scorecard]], rule: str) -> str:
        found = []
        for words in TASKS:
            for seed, card in zip(SEEDS, system[words], strict=True):
                streams = "audio-only", "video-only"
                gaps = (card.errors(rule, c) - card.fewest_errors(streams, c) for c in card.conditions)
                worse = [(c, d) for c, d in zip(card.conditions, card.test(gaps), strict=True) if d.sign > 0]
                found += [f"`{c}` ({words}, seed {seed}, {d.estimate:+.1f} points)" for c, d in worse]
        return "; ".join(found) or "none"

    fill(
        "docs/gate.md", "ablation", markdown(["Rule", *header], [[k, *ratios(paper, r)] for k, r in ABLATIONS.items()])
    )
    rows = [[f"`robust` with `{rule}`", *ratios(robust, rule)] for rule in ("mwsp", "gate")]
    fill("docs/gate.md", "robust", markdown(["System and rule", *header], rows))
    systems = {"stewart2014": paper, "robust": robust}
    fill(
        "docs/gate.md",
        "lapses",
        "\n".join(f"- On `{name}`: {lapses(found, 'gate')}." for name, found in systems.items()),
    )

    shown = {
        "audio alone": "audio-only",
        "video alone": "video-only",
        **{f"`{r}`": r for r in ("product", "pum", "mwsp", "rr", "gate")},
    }
    rows = [[name, *(f"{paper[words][0].wer(rule, c):.1f}" for words, c in cells)] for name, rule in shown.items()]
    fill("README.md", "results", markdown(["Word errors, %", *header], rows))
    card, white = paper["letters"][0], ["clean", *(c for c in cells[0][1] if re.fullmatch(r"white:snr=-?\d+", c))]
    rules, streams = (
        {r: [card.wer(r, c) for c in white] for r in group}
        for group in (("gate", "mwsp", "product"), ("audio-only", "video-only"))
    )
    ticks = [condition.rpartition("=")[2] for condition in white]
    figure = curves("GRID talker 1, letters", "Audio SNR (dB)", ticks, rules, streams, logarithmic=False)
    figure.set_size_inches(6.6, 2.8)
    figure.savefig(IMAGES / "headline.png", dpi=130)


def document_the_papers(grid: Path) -> None:
    for paper, plots in PLOTS.items():
        with tempfile.TemporaryDirectory() as out:
            claims = harness.reproduce(paper, out, corpus=grid, words="digits")
            rows = [
                [claim[key] for key in ("statement", "published", "ours", "verdict")] for claim in claims.to_pylist()
            ]
            rows = [[*row[:3], f"**{row[3]}**" if row[3] == "does not hold" else row[3]] for row in rows]
            fill("docs/papers.md", paper, markdown(["Claim", "Published", "Ours", "Verdict"], rows, 4))
            for plot in plots:
                shutil.copy(Path(out, f"{plot}.png"), IMAGES / f"{paper}-{plot}.png")


if __name__ == "__main__":
    if len(sys.argv) != 2 or not sys.argv[1]:
        sys.exit("Give the folder of GRID talker 1, as in: make boards GRID=grid-s1")
    for step in (make_boards, document_the_gate, document_the_papers):
        step(Path(sys.argv[1]).resolve())
