"""The docs' code is run by scripts/run_docs.py. These keep the rest of them true."""

import re
import runpy
from pathlib import Path

import pytest

import harness
from harness.leaderboard.schema import SCHEMA

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "leaderboards/README.md"]


def test_the_catalogue_is_fresh():
    script = runpy.run_path(str(ROOT / "scripts/write_catalogue.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["text"](), "run `make docs`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_public_name_and_result_column_is_documented():
    words = set(re.findall(r"\w+", " ".join(page.read_text(encoding="utf-8") for page in PAGES)))
    assert {*harness.__all__, *SCHEMA.names} - words == set()
    assert all(getattr(harness, name) is not None for name in harness.__all__)


def test_the_tutorials_rules_have_at_most_ten_lines():
    files = re.findall(
        r'title="my_(?:word_)?rule.py"\n(.*?)```', (ROOT / "docs/tutorial.md").read_text(encoding="utf-8"), re.DOTALL
    )
    assert [len(file.splitlines()) <= 10 for file in files] == [True, True]


def test_the_published_boards_have_every_rule_that_applies_on_both_suites():
    published, seen = ROOT / "leaderboards/published", set()
    for board in harness.boards(published)["board"].to_pylist():
        suite = None if board.startswith("crowdspeech") else "core,unseen"  # transcripts can't be corrupted
        rows = harness.show(board, leaderboard=published, suite=suite).to_pylist()
        statuses = {row["status"] for row in rows if " with " not in row["system"]}  # pretrained ones run only a few
        assert statuses - {"oracle"} == {"ranked"}, "run `make boards`"
        seen |= {row["fusion"] for row in rows}
    assert seen >= set(harness.list_plugins("fusion")["name"].to_pylist())
    assert sum(file.stat().st_size for file in published.rglob("*.arrow")) < 25e6


def test_the_published_rows_are_of_todays_revisions():
    for file in (ROOT / "leaderboards/published").rglob("*.arrow"):
        rows = harness.read_results(file).select(["fusion", "revision", "single_stream"]).to_pylist()
        for rule, revision in {(row["fusion"], row["revision"]) for row in rows if not row["single_stream"]}:
            assert harness.get_plugin(rule, harness.FusionRule).version == revision, "run `make boards`"
