import os
import subprocess
import sys

import pytest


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
