"""Users' names and long tables in every format."""

import csv
import io
import json
import re
from pathlib import Path

import numpy as np
import pytest
from board_support import NASTY, scores

import harness


@pytest.fixture
def nasty_board():
    by_condition, labels = scores()
    arrays = {NASTY: {NASTY: by_condition["clean"]["a"], "b": by_condition["clean"]["b"]}}
    classes = [f"{NASTY}{i}" for i in range(4)]
    harness.fuse(arrays, np.take(classes, labels), classes=classes, speakers=[NASTY] * 600, fusion="sum", name=NASTY)


def test_users_names_stay_text_everywhere(bench, nasty_board, tmp_path):
    (file,) = tmp_path.rglob("*.arrow")
    assert re.fullmatch(r"leaderboards/[a-z0-9-]+", file.parent.relative_to(tmp_path).as_posix())
    shown = {f: bench("show", "--format", f).out for f in ("table", "json", "csv", "markdown", "latex")}
    assert "[red]" in shown["table"]
    assert not any("\x1b" in shown[f] for f in ("table", "json", "markdown", "latex"))
    assert json.loads(shown["json"])[0]["corpus"] == NASTY
    assert not [cell for row in csv.reader(io.StringIO(shown["csv"])) for cell in row if cell.startswith("=")]
    assert not re.search(r"(?<!\\)[<\[*]", shown["markdown"])
    assert (
        len({len(re.findall(r"(?<!\\)\|", line)) for line in shown["markdown"].splitlines() if line.startswith("|")})
        == 1
    )
    body = [line for line in shown["latex"].splitlines() if not line.startswith("%")]
    assert "\\input" not in " ".join(body)
    assert len({len(re.findall(r"(?<!\\)&", line)) for line in body if line.endswith("\\\\")}) == 1
    assert bench("report", "--out", "page.html").status == 0
    assert Path("page.html").read_text().count("<script>") == 1


def test_tables_fit_80_columns_with_30_conditions(bench):
    conditions = [f"white:snr={n}+jitter:level={n}:burst=0.5" for n in range(30)]
    harness.fuse(
        *scores(items=100, conditions=conditions),
        fusion="mwsp:weights=3,6,11,pum,sum,dempster-shafer,inverse-entropy,oracle",
    )
    for arguments in (["show"], ["show", "--by-condition"], ["compare", "mwsp", "pum"]):
        out = bench(*arguments).out
        assert max(map(len, out.splitlines())) <= 80
        assert "\N{HORIZONTAL ELLIPSIS}" not in out
    assert all(condition in out for condition in conditions[:10])
