"""Plots and tables for papers."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from board_support import NASTY, scores
from support import rows_of

import harness
from harness import UserError

CONDITIONS = ["clean", "white:snr=10", "white:snr=0", "noisy"]


def test_a_plot_draws_the_chosen_rules_errors():
    table = harness.fuse(*scores(conditions=CONDITIONS), fusion="sum,product", leaderboard=None)
    figure = harness.plot(table, "a.pdf", fusion="sum")
    assert figure.get_figwidth() <= 3.5
    assert list(figure.axes[0].lines[0].get_ydata()) == sorted(
        rows_of(table, "wer")["sum", c][0] for c in CONDITIONS[:3]
    )
    assert Path("a.pdf").read_bytes().startswith(b"%PDF")
    assert table["condition_level"].to_pylist().count(10) == 4
    for mistake in ({"out": "a.doc"}, {"fusion": "mwsp"}):
        with pytest.raises(UserError):
            harness.plot(table, **mistake)


def test_a_combined_sweep_starts_from_the_other_corruption_alone():
    conditions = ["clean", "a:x=0", "a:x=0+b:y=1", "a:x=0+b:y=2", "a:x=0+b:y=3"]
    table = harness.fuse(*scores(conditions=conditions), fusion="sum")
    drawn = [list(axes.lines[0].get_ydata()) for axes in harness.plot(table, fusion="sum").axes]
    assert [rows_of(table, "wer")["sum", c][0] for c in conditions[1:]] in drawn


@pytest.mark.parametrize("others", ["sum", "sum,max,min,rr,borda,tmc,qmf,ecml,msp,pum"], ids=["turned", "split"])
def test_the_latex_table_marks_the_best_and_compiles(bench, others):
    arrays, labels = scores(conditions=[*CONDITIONS, *(f"another-{letter}" for letter in "abcdef"), NASTY])
    harness.fuse(arrays, labels, fusion=f"{others},product,fixed", name=NASTY)
    text = bench("show", "--format", "latex").out
    if others == "sum":
        assert text.count(r"\begin{tabular}") == 1
        head, *body = (line.split(" & ")[1:] for line in text.splitlines() if " & " in line and line[0] != "%")
        names = [re.sub(r"\\shortstack\[r]|[{}\\ ]", "", cell) for cell in head]
        rows = [(name, "".join(cells)) for name, *cells in zip(names, *body, strict=True)]
    else:
        assert text.count(r"\begin{tabular}") > 1
        rows = [line.partition(" & ")[::2] for line in text.splitlines()]
    bold = {rule: sum(cells.count("textbf") for name, cells in rows if name == rule) for rule, _ in rows}
    assert bold["product"] == bold["fixed"] > bold["a-only"]
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex")
    Path("paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}" f"\n{text}\n\\end{{document}}"
    )
    finished = subprocess.run(
        ["pdflatex", "-halt-on-error", "-no-shell-escape", "paper.tex"], capture_output=True, text=True, input=""
    )
    assert finished.returncode == 0, finished.stdout


def test_the_default_figure_fits_a_page_and_one_kind_fits_a_column():
    whole, white = harness.plot("grid-letters"), harness.plot("grid-letters", noise="white")
    assert whole.get_figwidth() <= 7 and whole.get_figheight() <= 9
    assert (len(white.axes), white.get_figwidth()) == (1, 3.4)


def test_a_risk_coverage_curve_ends_at_the_error_rate():
    table = harness.fuse(*scores(conditions=["clean"]), fusion="sum", leaderboard=None)
    (line,) = harness.plot(table, fusion="sum", diagram="risk-coverage").axes[0].lines
    assert line.get_xydata()[-1] == pytest.approx([100, rows_of(table, "wer")["sum", "clean"][0]], abs=0.01)
    x, y = harness.plot(table, fusion="sum", diagram="reliability").axes[0].lines[0].get_data()
    assert abs(x[-1] - y[-1]) < 3
