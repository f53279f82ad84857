import csv
import io
import json
import os
import re
import shlex
import shutil
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import Blobs, printed_rows

import harness
from harness import UserError, WordRule
from harness.leaderboard.schema import VERSION_KEY, TestSet, notes_of, provenance_of

FORMAT_1 = Path(__file__).parent / "data" / "format-1.arrow"
NASTY = "=1+1 <script>alert(1)</script> [red]|\\input{x}_%&*a* \x1b[2J ../../up"


def scores(seed=0, items=600, conditions=("clean", "noisy")):
    rng = np.random.default_rng(seed)
    labels = rng.integers(4, size=items)
    strengths = {"clean": (2, 2), "noisy": (0, 2)}
    return {
        c: {
            s: k * np.eye(4)[labels] + rng.normal(size=(items, 4)) * (1 if k else 5)
            for s, k in zip("ab", strengths.get(c, (1, 1)), strict=True)
        }
        for c in conditions
    }, labels


def fuse(fusion, seed=0, **options):
    return harness.fuse(*scores(seed), fusion=fusion, synthetic=True, **options)


def ranking(*arguments, **options):
    return {row["fusion"]: row for row in harness.show(*arguments, **options).to_pylist()}


class Backwards(WordRule):
    def fuse(self, scores):
        return -scores.sum(axis=0)


def test_ranks_separate_only_what_the_data_can():
    fuse(["product,fixed,oracle", Backwards()])
    rows = ranking()
    assert [rows[r]["rank"] for r in ("b-only", "product", "fixed", "a-only", "backwards")] == [1, 2, 2, 4, 5]
    assert (rows["oracle"]["status"], rows["oracle"]["rank"]) == ("bound", None)
    product = rows["product"]
    assert product["oracle_gap"] == pytest.approx(product["wer"] - rows["oracle"]["wer"])
    assert product["wer_low"] < product["wer"] < product["wer_high"] < product["worst_wer"]
    assert [product[k] for k in ("worst_condition", "beats_both", "keeps_up", "attenuating")] == [
        "noisy",
        "yes",
        "no",
        1,
    ]
    assert [rows["oracle"][k] for k in ("keeps_up", "attenuating")] == ["yes", 0]
    assert rows["backwards"]["beats_both"] == "no"


def test_an_incomplete_rule_is_not_ranked_and_its_command_completes_it(bench, small):
    bench("run", "--corpus", small, "--fusion", "mwsp", "--suite", "rajavel2010", "--seed", "3")
    bench("run", "--corpus", small, "--fusion", "pum", "--noise", "white:snr=0", "--seed", "3")
    assert {(row["status"], row["conditions"]) for row in ranking().values()} == {("ranked", 2)}
    pum = ranking(suite="rajavel2010")["pum"]
    assert (pum["status"], pum["rank"], pum["wer"]) == ("incomplete", None, None)
    assert pum["command"] in bench("show", "--suite", "rajavel2010").out
    assert bench(*shlex.split(pum["command"])[1:]).status == 0
    assert {(row["status"], row["conditions"]) for row in ranking(suite="rajavel2010").values()} == {("ranked", 7)}


RULE = """
from harness import WordRule

class Mine(WordRule):
    name = "mine"
    def fuse(self, scores):
        return scores[{}]
"""


def test_a_rerun_or_a_changed_plugin_never_counts_twice():
    options = {"corpus": Blobs(), "fusion": "mine,rr", "plugins": ["mine.py"]}
    Path("mine.py").write_text(RULE.format(0))
    for _ in range(2):
        harness.run(**options, noise="feature-noise:snr=0")
    assert len(harness.show()) == 4
    assert ranking()["mine"]["wer"] == ranking()["left-only"]["wer"]
    Path("mine.py").write_text(RULE.replace("scores[", "-scores[").format(0))
    harness.run(**options)
    assert ranking()["mine"]["status"] == "incomplete"  # its old row under noise must not fill the gap
    harness.run(**options, noise="feature-noise:snr=0")
    assert ranking()["mine"]["wer"] > 70 > ranking()["left-only"]["wer"]


def test_other_data_is_another_board_even_in_the_same_folder(bench):
    fuse("sum", name="first")
    fuse("sum", seed=1, name="second")
    (stray,) = Path("leaderboards").glob("second-*/*.arrow")
    shutil.move(stray, next(Path("leaderboards").glob("first-*")))
    assert sorted(row["corpus"] for row in printed_rows(bench("show", "--format", "json"))) == ["first", "second"]
    assert {row["corpus"] for row in ranking("sec").values()} == {"second"}
    assert "--board" in bench("compare", "sum", "a-only").err
    assert "Did you mean 'first-" in bench("show", "frist-").err


def test_compare_pairs_two_rules(bench):
    table = fuse("product,mwsp")
    rows = {row["condition"]: row for row in printed_rows(bench("compare", "product", "b-only", "--format", "json"))}
    wer = {(r["fusion"], r["condition"]): r["wer"] for r in table.to_pylist()}
    assert rows["noisy"]["difference"] == pytest.approx(wer["product", "noisy"] - wer["b-only", "noisy"])
    assert [row["verdict"] for row in rows.values()] == ["A is better", "A is worse", "A is worse"]
    assert all(
        row["low"] < row["difference"] < row["high"] and row["p_adjusted"] >= row["p_value"] for row in rows.values()
    )
    assert [
        bench("compare", *pair, "--fail-if-worse").status for pair in (("product", "b-only"), ("product", "a-only"))
    ] == [1, 0]
    assert "Did you mean 'mwsp'" in bench("compare", "mwps", "product").err


def test_compare_pairs_a_colleagues_results_or_says_what_differs(bench):
    fuse("product,sum", leaderboard="mine")
    fuse("product,max", leaderboard="theirs")
    fuse("product", seed=1, folds=3, leaderboard="other")
    same = harness.compare("mine", next(Path("theirs").rglob("*.arrow")))
    assert set(same["a"].to_pylist()) == {"a-only", "b-only", "product"}
    assert set(same["difference"].to_pylist()) == {0}
    different = harness.compare("mine", "other")
    assert "5 folds by item against 3 folds by item" in notes_of(different)[0]
    assert set(different["paired"].to_pylist()) == {False}
    assert different["p_value"].null_count == len(different)
    finished = bench("compare", "mine", "other", "--fail-if-worse")
    assert (finished.status, finished.out.startswith("The protocols differ")) == (2, True)


def test_bad_files_are_named_and_the_rest_still_shows(bench):
    table = fuse("sum")
    (good,) = Path("leaderboards").rglob("*.arrow")
    (good.parent / "truncated.arrow").write_bytes(good.read_bytes()[:-40])
    (good.parent / "empty.arrow").touch()
    later = table.set_column(
        table.schema.get_field_index("created"), "created", pa.array([2**57] * len(table), table["created"].type)
    )
    variants = {
        "foreign": pa.table({"x": [1]}),
        "newer": table.replace_schema_metadata({**table.schema.metadata, VERSION_KEY: b"2"}),
        "ragged": later.set_column(
            28, table.schema.field(28), pa.array([[0]] * len(table), table.schema.field(28).type)
        ),
        "forged": later.set_column(4, "errors", pa.array([0] * len(table))),
    }
    for name, content in variants.items():
        with pa.ipc.new_file(good.parent / f"{name}.arrow", content.schema) as writer:
            writer.write_table(content)
    finished = bench("show", "--format", "json")
    assert len(printed_rows(finished)) == 3
    assert all(f"{name}.arrow" in finished.err for name in ("truncated", "empty", *variants))
    assert "newer streamfuse" in finished.err


def test_a_file_of_format_1_opens_whole():
    table = harness.read_results(FORMAT_1)
    assert table.schema.metadata[VERSION_KEY] == b"1"
    assert table.shape == (12, 31)
    long = harness.predictions(table).to_pandas()
    recounted = (long.word != long.predicted).groupby([long.fusion, long.condition], sort=False).sum()
    assert recounted.tolist() == table["errors"].to_pylist()
    assert provenance_of(table.schema)["streams"]["audio"]["states"] == 10
    assert {row["status"] for row in ranking(FORMAT_1).values()} == {"ranked", "bound"}


def test_result_files_open_as_they_are_in_other_tools():
    results = pa.ipc.open_file(FORMAT_1).read_all()
    total = sum(results["errors"].to_pylist())
    assert pd.read_feather(FORMAT_1).errors.sum() == pl.read_ipc(FORMAT_1)["errors"].sum() == total > 0
    assert duckdb.sql("select sum(errors) from results").fetchall() == [(total,)]


NAMES = st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1, max_size=12)


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(NAMES, min_size=2, max_size=5, unique=True), NAMES, NAMES, st.integers(1, 30))
def test_results_survive_the_round_trip(tmp_path_factory, classes, stream, corpus, items):
    rng, folder = np.random.default_rng(items), tmp_path_factory.mktemp("boards")
    labels = rng.choice(classes, items)
    arrays = {stream + suffix: rng.normal(size=(items, len(classes))) for suffix in "12"}
    table = harness.fuse(arrays, labels, classes=classes, fusion="sum", name=corpus, leaderboard=folder)
    (file,) = folder.glob("*/*.arrow")
    assert harness.read_results(file).equals(table, check_metadata=True)
    assert [classes[label] for label in TestSet.of(table).labels] == labels.tolist()


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 10**6), st.integers(1, 255))
def test_a_flipped_byte_gives_a_ranking_or_a_clear_error(position, mask):
    data = bytearray(FORMAT_1.read_bytes())
    data[position % len(data)] ^= mask
    Path("flipped.arrow").write_bytes(data)
    try:
        assert len(harness.show("flipped.arrow"))
    except UserError as error:
        assert "flipped.arrow" in str(error) or "no readable" in str(error)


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
    assert set(re.findall(r"\\[a-z]+", " ".join(body))) <= {
        *(
            r"\begin",
            r"\end",
            r"\toprule",
            r"\midrule",
            r"\bottomrule",
            r"\textbackslash",
            r"\textless",
            r"\textgreater",
            r"\textbar",
        )
    }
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


@pytest.mark.skipif(not shutil.which("chromedriver"), reason="needs Chromium and chromedriver")
def test_the_report_works_offline_in_a_browser(tmp_path, monkeypatch):
    from selenium import webdriver

    monkeypatch.setenv("no_proxy", "localhost,127.0.0.1")
    monkeypatch.setenv("SE_OFFLINE", "true")
    harness.fuse(
        *scores(conditions=("clean", "noise:db=0", "noise:db=5", "noisy")),
        fusion="product,sum,mwsp,rr,oracle",
        name=NASTY,
    )
    harness.write_report("page.html")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium") or ""
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync"
    for flag in [
        *flags.split(),
        "no-proxy-server",
        "host-resolver-rules=MAP * ~NOTFOUND",
        *["no-sandbox"] * (os.geteuid() == 0),
    ]:
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as browser:
        browser.get((tmp_path / "page.html").as_uri())

        def column(number):
            return [cell.text for cell in browser.find_elements("css selector", f".rules tr > :nth-child({number})")]

        browser.find_elements("css selector", ".ranking button")[0].click()
        assert column(1) == ["a-only", "b-only", "mwsp", "product", "rr", "sum"]
        for _ in range(2):
            browser.find_elements("css selector", ".ranking button")[2].click()
        assert column(3) == sorted(column(3), key=float, reverse=True)
        curve = browser.find_element("css selector", '.charts [data-series="0"]')
        browser.find_element("css selector", ".legend input").click()
        assert curve.value_of_css_property("display") == "none"

        papers = []
        for scheme in ("light", "dark"):
            browser.execute_cdp_cmd(
                "Emulation.setEmulatedMedia", {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
            )
            papers.append(browser.find_element("tag name", "body").value_of_css_property("background-color"))
        assert papers[0] != papers[1]
        browser.execute_cdp_cmd(
            "Emulation.setDeviceMetricsOverride", {"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": False}
        )
        assert browser.execute_script("return document.documentElement.scrollWidth") <= 360
        assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0
        assert browser.get_log("browser") == []


def test_a_board_keeps_its_name_and_its_own_conditions_can_be_chosen(bench):
    for name in ("first", "second"):
        harness.fuse(*scores(conditions=("clean", "SNR 0, babble", "-5")), fusion="sum", name=name)
    (folder,) = Path("leaderboards").iterdir()
    assert harness.boards()["board"].to_pylist() == [folder.name]
    for typed in ("SNR 0, babble", "-5"):
        rows = printed_rows(bench("show", folder.name, f"--noise={typed}", "--format", "json"))
        assert {(row["worst_condition"], row["conditions"]) for row in rows} == {(typed, 2)}


def test_a_combined_sweep_starts_from_the_other_corruption_alone():
    from harness.report.curves import charts

    conditions = ["clean", "a:x=0", "a:x=0+b:y=1", "a:x=0+b:y=2", "a:x=0+b:y=3"]
    card = harness.Scorecard.of(harness.fuse(*scores(conditions=conditions), fusion="sum"))
    assert charts(card, ["sum"], conditions)[0].curves[0].points[0][2].startswith("a:x=0: ")
