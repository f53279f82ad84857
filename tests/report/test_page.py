"""The report, in headless Chromium."""

import base64
import json
import os
import re
import shlex
import shutil
import subprocess
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest
from board_support import NASTY, scores
from support import Phrases, rows_of

import harness

pytestmark = pytest.mark.skipif(not shutil.which("chromedriver"), reason="needs Chromium and chromedriver")
CONDITIONS = ("clean", "noise:db=0", "noise:db=5", "noisy")
FLAGS = (
    "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync"
)


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    from selenium import webdriver

    folder, options = tmp_path_factory.mktemp("page"), webdriver.ChromeOptions()
    rules = "product,sum,mwsp,pum,rr,max,min,borda,oracle"
    table = harness.fuse(
        *scores(conditions=CONDITIONS), fusion=rules, name=NASTY, leaderboard=None, cache=folder, jobs=1
    )
    harness.write_report(folder / "page.html", table)
    spoken = {"corpus": Phrases(), "task": "sentences", "suite": "core", "cache": folder, "jobs": 1}
    for recogniser in (None, "gmm-hmm:gaussians=1"):
        harness.run(
            **spoken,
            fusion="product,sum",
            recogniser=recogniser,
            noise="lost:hits=1",
            leaderboard=folder / "leaderboards",
        )
    harness.write_report(folder / "sentences.html", leaderboard=folder / "leaderboards")
    options.binary_location = shutil.which("chromium") or ""
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    options.add_experimental_option("prefs", {"download.default_directory": str(folder)})
    for flag in [
        *FLAGS.split(),
        "no-proxy-server",
        "host-resolver-rules=MAP * ~NOTFOUND",
        *["no-sandbox"] * (os.geteuid() == 0),
    ]:
        options.add_argument(f"--{flag}")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "localhost,127.0.0.1")
        patch.setenv("SE_OFFLINE", "true")
        with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as browser:
            browser.folder, browser.table = folder, table
            yield browser


@pytest.fixture
def page(session):
    resize(session, 1200)
    session.get("about:blank")
    session.get((session.folder / "page.html").as_uri())
    yield session
    assert session.get_log("browser") == []
    assert session.execute_script("return performance.getEntriesByType('resource').length") == 0


def resize(browser, width):
    browser.execute_cdp_cmd(
        "Emulation.setDeviceMetricsOverride", {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    )


def every(page, selector):
    return page.find_elements("css selector", selector)


def texts(page, selector):
    return [found.text for found in every(page, selector)]


def test_it_opens_with_the_result_and_its_links_lead_somewhere(page):
    best = next(row for row in harness.show(page.table).to_pylist() if not row["fusion"].endswith("-only"))
    assert texts(page, ".lead")[0].startswith(f"{best['fusion']} makes the fewest errors: {best['wer']:.2f}%")
    assert all(every(page, link.get_dom_attribute("href")) for link in every(page, "nav a"))


def test_the_worst_condition_sorts_by_its_errors_and_the_rank_restores_the_order(page):
    before, buttons = texts(page, ".rules th"), every(page, ".ranking button")
    for _ in range(2):
        buttons[-1].click()
    worst = [float(text.partition("%")[0]) for text in texts(page, ".rules td:last-child")]
    assert worst == sorted(worst, reverse=True)
    buttons[1].click()
    assert texts(page, ".rules th") == before


def test_each_chosen_rule_has_its_own_style_and_the_axis_fits_them(page):
    while unticked := every(page, ".legend input:not(:checked)"):
        unticked[0].send_keys(" ")
    lines = every(page, "figure:first-child g[data-rule] polyline")
    markers = [re.sub(r"^M[^m]*", "", own.get_attribute("d")) for own in every(page, "figure g path:last-child")]
    assert (
        len({(line.get_attribute("stroke"), mark) for line, mark in zip(lines, markers, strict=True)}) == len(lines) > 9
    )
    assert (len(every(page, "figure")), texts(page, ".mark")[0]) == (1, "2")


def test_a_chart_can_be_read_by_keyboard_and_pointer_and_saved(page):
    from selenium.webdriver import ActionChains, Keys

    chart, wer = every(page, "figure > svg")[0], rows_of(page.table, "wer")
    page.execute_script("arguments[0].focus()", chart)
    ActionChains(page).send_keys(Keys.RIGHT).perform()
    condition, *readings = texts(page, "output > *")
    assert condition == CONDITIONS[2]
    for rule, _, value in (reading.strip().partition(": ") for reading in readings):
        assert value.startswith(f"{wer[rule, condition][0]:.1f}%")
    ActionChains(page).move_to_element_with_offset(chart, chart.size["width"] * 0.45, 0).perform()
    assert texts(page, "output b") == [CONDITIONS[1]]
    every(page, "figure button")[0].click()
    for _ in range(200):
        time.sleep(0.05 * (not list(page.folder.glob("*.svg"))))
    saved = " ".join(ElementTree.parse(next(page.folder.glob("*.svg"))).getroot().itertext())
    assert all(
        text in saved for text in ("Error (%)", page.title.partition(":")[0], readings[0].partition(":")[0].strip())
    )


def test_confusions_follow_the_chosen_rule_and_condition(page):
    from selenium.webdriver.support.select import Select

    Select(every(page, "select.rule")[0]).select_by_value("rr")
    Select(every(page, "select.condition")[0]).select_by_visible_text("noisy")
    counts = [int(text) for text in texts(page, ".confusions .heat td") if text]
    assert [sum(counts)] == rows_of(page.table, "errors")["rr", "noisy"]
    errors = rows_of(page.table, "errors")
    behind = [
        key
        for key, own in errors.items()
        if "only" not in key[0] and own > min(errors[f"{s}-only", key[1]] for s in "ab")
    ]
    assert len(every(page, "td.behind")) == len(behind) > 0


def select(page, **choices):
    from selenium.webdriver.support.select import Select

    for key, value in choices.items():
        Select(every(page, f"select.{key}")[0]).select_by_value(value)


def test_each_command_on_the_page_prints_the_pages_numbers(page, bench, monkeypatch):
    monkeypatch.chdir(page.folder)
    page.get((page.folder / "sentences.html").as_uri())
    other = "stewart2014 with gmm-hmm:gaussians=1"
    select(page, a="stewart2014/sum", b=f"{other}/product")
    for system, suite, metric in [("stewart2014", "all", "error"), (other, "core", "aurc")]:
        select(page, system=system, suite=suite, metric=metric)
        show, compare = (shlex.split(text)[1:] for text in texts(page, ".command"))
        assert str(page.folder) not in " ".join(show + compare)
        rows = json.loads(bench(*show, "--format", "json").out)
        for row, text in zip(rows, texts(page, ".rules tr"), strict=True):
            assert text.startswith(
                f"{row['fusion']} {row['rank']} {row['value']:.2f} {row['low']:.1f} to {row['high']:.1f}"
            )
        gap = json.loads(bench(*compare, "--format", "json").out)[-1]
        numbers = list(map(float, re.findall(r"[-+=] ?(\d+\.\d+)", texts(page, ".gap")[0].replace("= ", "="))))
        assert numbers == pytest.approx([abs(gap[key]) for key in ("difference", "low", "high", "p_value")], abs=0.006)
        assert every(page, ".alignments tbody")
    assert bench("show", texts(page, "#provenance + p code")[0]).status == 0


def test_links_and_reloads_keep_the_readers_choices(page):
    select(page, suite="noisy", metric="macro-f1", rule="rr")
    every(page, "nav a")[-1].click()
    page.refresh()
    chosen = [every(page, f"select.{key}")[0].get_attribute("value") for key in ("suite", "metric", "rule")]
    assert chosen == ["noisy", "macro-f1", "rr"]
    assert "has the best macro-f1" in texts(page, ".lead")[0]
    assert page.execute_script("return scrollY") > 0


def test_it_fits_a_phone_and_follows_the_dark_scheme(page):
    resize(page, 360)
    assert page.execute_script("return document.documentElement.scrollWidth") <= 360
    page.execute_script("document.querySelector('.scroll').scrollLeft = 300")
    heading, cell = (every(page, f".ranking {part} th")[0] for part in ("thead", "tbody"))
    assert heading.location["x"] == cell.location["x"] >= 0
    papers = set()
    for scheme in ("dark", "light"):
        page.execute_cdp_cmd(
            "Emulation.setEmulatedMedia", {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
        )
        papers.add(every(page, "body")[0].value_of_css_property("background-color"))
    assert len(papers) == 2


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs pdftotext")
def test_printing_keeps_every_column(page):
    Path("page.pdf").write_bytes(base64.b64decode(page.print_page()))
    printed = subprocess.check_output(["pdftotext", "-layout", "page.pdf", "-"], text=True)
    assert all(
        text.partition(" ")[0] in printed for text in texts(page, ".ranking button, .heat tbody tr:first-child td")
    )
