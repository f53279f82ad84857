"""The plugin author's experience."""

import os
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import PrivateAttr
from support import Blobs, printed_rows, rows_of, write_clip

import harness
from harness import Audio, Corruption, FrameRule, FusionRule, Plugin, UserError, WordRule
from harness.registry import discovery
from harness.registry.conditions import choose_conditions
from harness.registry.discovery import Registry
from harness.registry.specs import build_all
from harness.testing import CHECKS, CheckFailed, run_checks

REGISTRY = Registry()
SELF_CONTAINED = [
    f"{entry.plugin.name}"
    for entry in REGISTRY.entries
    if entry.plugin.kind in ("fusion", "corruption", "features", "corpus") and "path" not in entry.plugin.model_fields
]


def failed(plugin):
    return [result.check for result in run_checks(plugin) if result.status == "failed"]


@pytest.mark.parametrize("name", SELF_CONTAINED)
def test_every_built_in_passes_every_check(name):
    for check in CHECKS:
        check(build_all(REGISTRY, Plugin, name)[-1])


def test_the_built_ins_that_read_files_pass_too(bench):
    for word in ("yes", "no"):
        clip = write_clip(Path(f"words/{word}/a.wav"), sound=np.random.default_rng(0).normal(0, 0.1, 8000))
    Path("m.csv").write_text(f"label,speaker,audio\nno,s,{clip}\n")
    for spec in ("folder:path=words", "manifest:path=m.csv", "noise-file:path=words:snr=5"):
        assert {row["status"] for row in printed_rows(bench("plugin", "check", spec, "--format", "json"))} == {"passed"}


class WrongShape(WordRule):
    def fuse(self, scores):
        return scores.sum(axis=1)


class Nan(FrameRule):
    def fuse(self, scores):
        return np.log(scores).sum(axis=0)


class InPlace(WordRule):
    def fuse(self, scores):
        scores -= 1
        return scores[0]


class Sneaky(WordRule):
    def fuse(self, scores):
        scores.base[:] = 0
        return scores[0]


class UnseededFit(WordRule):
    weight: float = 0

    def fit(self, examples):
        return UnseededFit(weight=np.random.default_rng().random())

    def fuse(self, scores):
        return scores[0] * self.weight


class Locked(WordRule):
    _lock = PrivateAttr(default_factory=threading.Lock)

    def fuse(self, scores):
        return scores[0]


class Underflows(FrameRule):
    def fuse(self, scores):
        return np.log(np.exp(scores.astype(float)).sum(axis=0))


class NeedsNeighbours(FusionRule):
    def score(self, evidence):
        return evidence.word_scores[0] * ((evidence.decoder.lengths - 1) / (evidence.decoder.lengths - 1))[:, None]


class BatchMean(WordRule):
    def fuse(self, scores):
        return (scores - scores.mean(axis=1, keepdims=True)).sum(axis=0)


FAULTY = [
    (WrongShape, "output"),
    (Nan, "no-nan"),
    (InPlace, "input-untouched"),
    (Sneaky, "input-untouched"),
    (UnseededFit, "repeatable"),
    (Locked, "pickles"),
    (Underflows, "extreme-input"),
    (NeedsNeighbours, "one-frame"),
    (BatchMean, "independent"),
]


@pytest.mark.parametrize(("plugin", "name"), FAULTY)
def test_a_faulty_plugin_fails_just_its_own_check(plugin, name):
    assert {fault for _, fault in FAULTY} == {check.name for check in CHECKS}
    assert failed(plugin()) == [name]
    (check,) = (check for check in CHECKS if check.name == name)
    with pytest.raises(CheckFailed) as caught:
        check(plugin())
    assert check.advice in str(caught.value)


def test_a_faulty_corruption_fails():
    class OwnDice(Corruption):
        acts_on = Audio

        def apply(self, signal, context):
            return signal.with_values(signal.values / signal.values.std() + np.random.default_rng().random())

    assert {"repeatable", "extreme-input"} <= set(failed(OwnDice()))


@pytest.mark.parametrize("kind", ["fusion", "corruption", "features", "corpus"])
def test_a_scaffold_passes_its_checks_and_is_never_overwritten(bench, kind):
    assert bench("plugin", "new", "my-own", "--kind", kind).status == 0
    assert bench("plugin", "check", "my-own", "--plugin", "my-own/src/streamfuse_my_own/__init__.py").status == 0
    assert "exists already" in bench("plugin", "new", "my-own").err
    assert [bench("plugin", "new", name).status for name in ("../up", "mwsp")] == [2, 2]


RULES = """
import numpy as np
from harness import WordRule

class Good(WordRule):
    name = "good"
    def fuse(self, scores):
        return scores.sum(axis=0)

class Raises(WordRule):
    name = "raises"
    def fuse(self, scores):
        return 1 / 0

class Unfit(Good):
    name = "unfit"
    def fit(self, examples):
        pass

class Nan(WordRule):
    name = "nan"
    def fuse(self, scores):
        return scores[0] * np.nan

class Shape(WordRule):
    name = "shape"
    def fuse(self, scores):
        return scores
"""


@pytest.mark.parametrize("jobs", [1, 2])
def test_failing_rules_are_named_and_the_others_are_saved(bench, small, jobs):
    Path("rules.py").write_text(RULES)
    arguments = [
        "run",
        "--corpus",
        small,
        "--plugin",
        "rules.py",
        "--fusion",
        "raises,good,nan,shape,unfit",
        "--jobs",
        jobs,
    ]
    finished = bench(*arguments, "--fit-noise", "clean")
    assert (finished.status, "Traceback" in finished.err) == (1, False)
    for cause in (
        "raises failed: ZeroDivisionError",
        "nan failed: ValueError: it returned NaN",
        "shape failed",
        "unfit failed",
    ):
        assert cause in finished.err
    assert set(harness.show()["fusion"].to_pylist()) == {"audio-only", "video-only", "good"}
    assert 'rules.py", line 13' in bench(*arguments, "--fit-noise", "clean", "--traceback").err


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


def test_help_imports_nothing_heavy():
    script = "import sys, harness.cli\ntry: harness.cli.main(['run', '--help'])\nfinally: print(*sys.modules)"
    words = set(
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    )
    assert "harness.cli.run" in words
    assert not words & {"harness_plugins", "numba", "cv2", "matplotlib", "numpy", "pyarrow"}


@pytest.mark.parametrize(("typed", "offer"), [("--fusion pum,mw", "pum,mwsp"), ("--noise white+jit", "white+jitter")])
def test_the_shell_completes_names(typed, offer):
    env = {**os.environ, "_BENCH_COMPLETE": "complete_bash", "COMP_WORDS": f"bench run {typed}", "COMP_CWORD": "3"}
    assert subprocess.run(
        [sys.executable, "-m", "harness"], env=env, capture_output=True, text=True
    ).stdout.split() == [offer]


def test_the_grammar():
    rules = build_all(REGISTRY, FusionRule, "mwsp:weights=3,6,11, pum:per-dimension=true,fixed:exponents=0.5/0.5")
    assert [r.spec for r in rules] == [
        "mwsp:weights=3",
        "mwsp",
        "mwsp:weights=11",
        "pum:per_dimension=true",
        "fixed:exponents=0.5/0.5",
    ]
    labels = [
        c.label for c in choose_conditions(REGISTRY, "white:snr=+20,-0.50,1e+1,jitter:level=2,4+white:snr=15,clean")
    ]
    assert labels == [
        "clean",
        "white:snr=20",
        "white:snr=-0.5",
        "white:snr=10",
        "white:snr=15+jitter:level=2",
        "white:snr=15+jitter:level=4",
    ]
    assert [len(harness.suite_conditions(name)) for name in ("core", "stewart2014", "rajavel2010", "unseen")] == [
        18,
        29,
        7,
        17,
    ]


PIECES = st.sampled_from(
    [
        *":=,+-. /\\",
        "white",
        "jitter",
        "core",
        "clean",
        "snr",
        "level",
        "burst",
        "stream",
        "5",
        "inf",
        "1e999",
        "white:snr=1",
    ]
)


@given(st.lists(PIECES | st.text(max_size=2), max_size=8).map("".join))
def test_any_spec_gives_conditions_that_read_back_or_a_clear_error(text):
    try:
        conditions = choose_conditions(REGISTRY, text)
    except UserError as error:
        assert len(str(error)) > 15
    else:
        assert all(choose_conditions(REGISTRY, c.label)[-1].label == c.label for c in conditions)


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


def test_a_rule_cannot_reorder_the_streams_of_the_others():
    class Meddler(FusionRule):
        def score(self, evidence):
            evidence.streams.reverse()

    with pytest.raises(harness.RulesFailed, match="no attribute 'reverse'"):
        harness.fuse({"a": [[0, 5]], "b": [[5, 0]]}, [0], fusion=Meddler())


def test_a_path_parameter_counts_files_behind_links():
    Path("noise").mkdir()
    Path("noise/cafe").symlink_to(Path("real").resolve())
    specs = set()
    for level in (0.1, 0.2):
        write_clip(Path("real/a.wav"), sound=np.full(800, level))
        specs.add(harness.get_plugin("noise-file:path=noise:snr=0").spec)
    assert len(specs) == 2


def test_natural_mistakes_get_advice_and_printing_spoils_no_output(bench, small):
    head = "import harness\nclass R(harness.WordRule):\n name = 'r'\n"
    head += " def fuse(self, s):\n  print('hello')\n  return s[0]\n"
    arguments = "run", "--corpus", small, "--plugin", "r.py", "--fusion", "r", "--fusion", "pum", "--format", "json"
    for tail, advice in [
        (" floor = 8", "floor: float = 8"),
        (" def fit(self, examples): self.w = 2", "return R(w=...)"),
        ("harness.run(fusion='pum')", '__name__ == "__main__"'),
    ]:
        Path("r.py").write_text(head + tail)
        assert advice in bench(*arguments, "--fit-noise", "clean").err
    Path("r.py").write_text(head)
    assert [row["fusion"] for row in printed_rows(bench(*arguments))] == ["audio-only", "video-only", "r", "pum"]
    assert bench("plugin", "check", "r.py").status == 0
