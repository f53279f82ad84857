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
    with pytest.raises(UserError, match=r"'pum' is used by .*clashing 1\.0"):
        harness.run(corpus=Blobs(), fusion="pum")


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
    "imports", ["from parts import Weights", "import sys; sys.path.insert(0, 'lib'); from far import Weights"]
)
def test_an_edit_to_any_module_that_a_plugin_loads_is_noticed(imports, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("lib").mkdir()
    Path("rule.py").write_text(
        f"{imports}\nimport harness\nclass R(harness.WordRule):\n name='r'\n def fuse(self, s): return s[Weights]"
    )
    for index, stream in enumerate(("left", "right")):
        Path("lib/far.py" if "far" in imports else "parts.py").write_text(f"Weights = {index}")
        rows = rows_of(harness.run(corpus=Blobs(), fusion="r", plugins=["rule.py"]))
        assert rows["r", "clean"] == rows[f"{stream}-only", "clean"]
