"""Finding plugins, and noticing their edits."""

import sys
from pathlib import Path

import numpy as np
import pytest
from support import RULES, Blobs, printed_rows, rows_of, write_clip

import harness
from harness import UserError, WordRule
from harness.registry import discovery


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x = 1\nimport nonsense", "at line 2: ModuleNotFoundError"),
        ("def (", "SyntaxError"),
        ("x = 1", "defines no plugin"),
        ("import harness\nclass A(harness.WordRule):\n name = 'a'", "must define the method fuse"),
        ("import harness\nclass A(harness.WordRule):\n name = 'a,b'", "needs a name"),
    ],
)
def test_a_broken_plugin_file_gets_a_clear_message(bench, source, message):
    Path("bad.py").write_text(source)
    finished = bench("run", "--plugin", "bad.py")
    assert (finished.status, message in finished.err) == (2, True)


@pytest.fixture
def install(tmp_path, monkeypatch):
    def install(name, source):
        (tmp_path / f"{name}.py").write_text(source)
        (info := tmp_path / f"{name}-1.0.dist-info").mkdir()
        (info / "METADATA").write_text(f"Name: {name}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[streamfuse]\n{name} = {name}\n")
        monkeypatch.syspath_prepend(tmp_path)
        discovery._installed.cache_clear()

    yield install
    discovery._installed.cache_clear()


def test_a_broken_package_or_a_clash_of_names_harms_nothing_else(bench, install):
    install("broken_one", "raise RuntimeError('no GPU')")
    install("clashing", "import harness\nclass A(harness.WordRule):\n name = 'pum'\n def fuse(self, s): return s[0]")
    install("hooked", RULES + "import harness\n@harness.hookimpl\ndef streamfuse_plugins():\n    return [Good]")
    finished = bench("plugin", "list", "fusion", "--format", "json")
    assert "broken_one 1.0 failed to load: RuntimeError: no GPU" in finished.err
    assert [row["name"] for row in printed_rows(finished) if row["package"] == "hooked 1.0"] == ["good"]
    assert {"good", "mwsp"} <= set(harness.run(corpus=Blobs(), fit_noise="clean")["fusion"].to_pylist())
    assert ("pum@clashing", "clean") in rows_of(harness.run(corpus=Blobs(), fusion="pum"))
    install(
        "clashing_too", "import harness\nclass B(harness.WordRule):\n name = 'pum'\n def fuse(self, s): return s[1]"
    )
    with pytest.raises(UserError, match=r"'pum' is used by .*clashing_too 1\.0"):
        harness.run(corpus=Blobs(), fusion="pum")


NAMESAKES = """
import harness
class Drift(harness.Corruption):
    name = "drift"
    revision = 1
    size: float = 0
    def apply(self, signal, context): return signal
class Sum(harness.WordRule):
    name = "sum"
    revision = 1
    def fuse(self, scores): return scores[0]
"""


def test_a_users_plugin_goes_before_a_built_in_one_of_its_name_and_is_told_apart():
    Path("mine.py").write_text(NAMESAKES)
    options = {"corpus": Blobs(), "fusion": "sum", "noise": "drift:size=4"}
    built_in = rows_of(harness.run(**options))
    own = rows_of(harness.run(**options, suite="unseen", plugins=["mine.py"]))
    assert own["sum@mine", "drift@mine:size=4"] == own["left-only", "clean"] != built_in["left-only", "drift:size=4"]
    assert ("sum@mine", "drift:size=1:hits=0.5") in own  # the suite keeps the built-in corruption
    board = harness.show(noise="clean").to_pylist()
    assert {row["fusion"]: row["status"] for row in board if "sum" in row["fusion"]} == {
        "sum": "ranked",
        "sum@mine": "ranked",
    }
    by_full_name = harness.run(**options | {"fusion": "sum@streamfuse"}, plugins=["mine.py"])
    assert rows_of(by_full_name)["sum", "clean"] == built_in["sum", "clean"]


def test_a_rule_from_a_notebook_reaches_the_workers_and_is_never_stale():
    def make(stream):
        class Pick(WordRule):
            def fuse(self, scores):
                return scores[stream]

        return Pick()

    for stream, name in enumerate(("left-only", "right-only")):
        rows = rows_of(harness.run(corpus=Blobs(split=False), fusion=make(stream), jobs=2))
        assert rows["pick", "clean"] == rows[name, "clean"]


def test_a_reused_rule_object_follows_the_variables_that_it_reads():
    chosen = [0]

    class Pick(WordRule):
        def fuse(self, scores):
            return scores[chosen[0]]

    rule = Pick()
    for chosen[0], name in enumerate(("left-only", "right-only")):
        rows = rows_of(harness.run(corpus=Blobs(), fusion=rule))
        assert rows["pick", "clean"] == rows[name, "clean"]


def test_plugin_files_never_get_each_others_helpers():
    for stream in (0, 1):
        Path(f"p{stream}").mkdir()
        Path(f"p{stream}/picked.py").write_text(f"STREAM = {stream}")
        Path(f"p{stream}/rule.py").write_text(
            f"import harness, picked\nclass R(harness.WordRule):\n name = 'r{stream}'\n"
            " def fuse(self, scores): return scores[picked.STREAM]"
        )
    for stream, name in enumerate(("left-only", "right-only")):
        rows = rows_of(harness.run(corpus=Blobs(), fusion=f"r{stream}", plugins=[f"p{stream}/rule.py"]))
        assert rows[f"r{stream}", "clean"] == rows[name, "clean"]
    with pytest.raises(UserError, match="different modules called 'picked'"):
        harness.run(plugins=["p0/rule.py", "p1/rule.py"])


def test_a_path_parameter_counts_files_behind_links():
    Path("noise").mkdir()
    Path("noise/cafe").symlink_to(Path("real").resolve())
    specs = set()
    for level in (0.1, 0.2):
        write_clip(Path("real/a.wav"), sound=np.full(800, level))
        specs.add(harness.get_plugin("noise-file:path=noise:snr=0").spec)
    assert len(specs) == 2


@pytest.mark.parametrize(
    ("helper", "loading"),
    [
        ("parts.py", "from parts import STREAM"),
        ("parts.py", "import os, parts; STREAM = parts.STREAM"),
        ("lib/far.py", "from lib.far import STREAM"),
        ("lib/far.py", "import sys; sys.path.insert(0, 'lib'); from far import STREAM"),
        ("parts.py", "import importlib; STREAM = importlib.import_module('par' + 'ts').STREAM"),
        ("lib/far.py", "import runpy; STREAM = runpy.run_path('lib/far.py')['STREAM']"),
    ],
)
@pytest.mark.parametrize("when", ["at once", "in the method"])
def test_an_edit_to_any_module_that_a_plugin_loads_is_noticed(helper, loading, when, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("lib").mkdir()
    first, later = (loading, "") if when == "at once" else ("", f"{loading}; ")
    Path("rule.py").write_text(
        f"{first}\nimport harness\nclass R(harness.WordRule):\n name='r'\n def fuse(self, s): {later}return s[STREAM]"
    )
    for index, stream in enumerate(("left", "right")):
        Path(helper).write_text(f"STREAM = {index}")
        rows = rows_of(harness.run(corpus=Blobs(), fusion="r", plugins=["rule.py"]))
        assert rows["r", "clean"] == rows[f"{stream}-only", "clean"]


def test_cache_keys_do_not_depend_on_what_another_thread_is_importing(monkeypatch):
    """While OpenCV loads, it takes itself out of `sys.modules`, and puts a folder of its own on `sys.path`."""
    import cv2

    before = harness.get_plugin("jitter:level=2").cache_key
    monkeypatch.delitem(sys.modules, "cv2")
    monkeypatch.setattr(sys, "path", [str(Path(cv2.__file__).parent), *sys.path])
    assert harness.get_plugin("jitter:level=2").cache_key == before
