"""`reproduce`: reruns a paper's experiments, and writes their plots, tables and claims."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa

from harness.api.run import run
from harness.data.corpora import open_corpus, title_of
from harness.errors import UserError
from harness.files import atomic_write, require_writable
from harness.interfaces.corpus import Corpus
from harness.interfaces.presets import Reproduction
from harness.leaderboard.schema import with_notes
from harness.leaderboard.tokens import TestSet
from harness.registry.discovery import Registry
from harness.registry.specs import Choice, build_one
from harness.report.export import export
from harness.report.figures import IMAGE_FORMATS, save_figure
from harness.report.text import printable

READING = "Figures are error rates, unless stated. Brackets hold the 95% interval of the difference."
CLAIMS = pa.schema(
    [
        *((name, pa.string()) for name in ("statement", "published", "published_on", "ours", "verdict", "corpus")),
        ("synthetic", pa.bool_()),
    ]
)

log = logging.getLogger("harness")


@dataclass
class _Runner:
    """Runs a paper's experiments with the user's options, and keeps their results."""

    registry: Registry
    paper: Reproduction
    options: dict[str, Any]
    runs: list[pa.Table] = field(default_factory=list)

    @property
    def corpus(self) -> Corpus:
        return open_corpus(self.registry, self.options.get("corpus"))

    def __call__(self, **experiment: Any) -> pa.Table:
        for key in ("fusion", "noise", "suite", "features", "recogniser", "train_noise", "fit_noise"):
            if isinstance(experiment.get(key), str):
                experiment[key] = self.registry.as_meant_by(self.paper, experiment[key])
        self.runs.append(run(**self.options | experiment))
        return self.runs[-1]


def reproduce(
    paper: Choice, out: str | Path, *, image: str = "png", plugins: Sequence[str | Path] = (), **options: Any
) -> pa.Table:
    """Write a paper's plots and tables into `out`, and return its claims with their verdicts.

    `options` go to each `run`: the corpus, words, folds, seed, cache and so on. The runs' result files go
    under `out` too, unless `leaderboard` is given.
    """
    folder = Path(out)
    registry = Registry(plugins)
    reproduction = build_one(registry, Reproduction, paper)
    if image not in IMAGE_FORMATS:
        raise UserError(f"--image takes {', '.join(IMAGE_FORMATS)}, not '{image}'.")
    require_writable(folder, "output folder", "--out")
    typed_corpus = options.get("corpus")
    if isinstance(typed_corpus, str | Path) and Path(typed_corpus).resolve() == folder.resolve():
        raise UserError("--out is the corpus's own folder, whose files could be overwritten. Choose another.")
    runner = _Runner(registry, reproduction, {"leaderboard": folder / "results", **options, "plugins": plugins})
    findings, runs = reproduction.reproduce(runner), runner.runs
    first = runs[0].select(["corpus", "synthetic", "words", "tokens", "split"]).to_pylist()[0]
    corpus, test_set = runner.corpus, TestSet.of(runs[0])
    source = {"corpus": title_of(corpus), "synthetic": corpus.synthetic}
    if findings.protocol:
        protocol, notes = f"{source['corpus']}, {findings.protocol}", []
    else:
        protocol, notes = test_set.protocol(first), [test_set.units_note, READING]
    rows = [
        asdict(claim) | {"published_on": findings.published_on if claim.published else ""} for claim in findings.claims
    ]
    if any(row["published_on"] for row in rows):
        notes.append(f"The published figures are from {findings.published_on}. Ours are from {source['corpus']}.")
    claims = with_notes(pa.Table.from_pylist([row | source for row in rows], CLAIMS), [protocol, *notes])

    for name, figure in findings.figures.items():
        figure.supxlabel(printable(protocol), fontsize=6.5, color="0.35", parse_math=False)
        save_figure(figure, folder / f"{name}.{image}")
    texts = {
        f"{name}.csv": export(pa.Table.from_pylist([{**row, **source} for row in rows]), "csv")
        for name, rows in findings.tables.items()
    }
    texts |= {"claims.csv": export(claims, "csv"), "claims.md": export(claims.drop_columns(list(source)), "markdown")}
    for name, text in texts.items():
        with atomic_write(folder / name) as file:
            file.write(text.encode())
    log.info("Wrote %d plots and %d tables to %s", len(findings.figures), len(texts), folder)
    return claims
