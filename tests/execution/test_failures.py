"""Rules that fail."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from support import RULES, printed_rows

import harness
from harness import FusionRule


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


def test_a_rule_cannot_reorder_the_streams_of_the_others():
    class Meddler(FusionRule):
        def score(self, evidence):
            evidence.streams.reverse()

    with pytest.raises(harness.RulesFailed, match="no attribute 'reverse'"):
        harness.fuse({"a": [[0, 5]], "b": [[5, 0]]}, [0], scale="log", fusion=Meddler())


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


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_rule_that_ends_its_process_is_named_and_its_output_is_no_result(jobs):
    Path("quits.py").write_text(
        "import os, harness\nclass Q(harness.WordRule):\n name='quits'\n"
        " def fuse(self, s):\n  os.write(1, b'noise'); os._exit(0)"
    )
    arguments = (
        f"run --corpus demo:speakers=5:repeats=1 --plugin quits.py --fusion quits,pum --format json --jobs {jobs}"
    )
    finished = subprocess.run([sys.executable, "-m", "harness", *arguments.split()], capture_output=True, text=True)
    assert (finished.returncode, "Rule quits failed" in finished.stderr) == (1, True)
    assert [row["fusion"] for row in json.loads(finished.stdout)] == ["audio-only", "video-only", "pum"]


def test_ctrl_c_in_compiled_code_stops_the_run_and_is_no_failure_of_a_rule(monkeypatch):
    def interrupted(self, scores):
        raise SystemError("a compiled function returned a result with an exception set") from KeyboardInterrupt()

    monkeypatch.setattr(type(harness.get_plugin("borda")), "fuse", interrupted)
    with pytest.raises(KeyboardInterrupt):
        harness.fuse({"a": [[0, 5]], "b": [[5, 0]]}, [0], scale="log", fusion="borda", cache="cache")
