import os
import subprocess
import sys

from support import Blobs, run

from harness.execution import processes


def test_workers_outlast_a_run_whose_rules_share_a_module():
    started = []
    for seed in (0, 1):
        run(corpus=Blobs(split=False), fusion="sum,borda", seed=seed, jobs=2, cache="cache")
        started.append(list(processes._PROCESSES))
    assert started[0] == started[1] != []


def test_libraries_that_load_during_a_run_get_one_thread_too():
    code = """
import harness, numpy as np, threadpoolctl
from harness_plugins.recogniser.classifier.kernel import KernelRidge

def watched(*arguments, fit=KernelRidge.fit):
    fitted = fit(*arguments)
    threads.update(own["num_threads"] for own in threadpoolctl.threadpool_info() if own["user_api"] == "blas")
    return fitted

KernelRidge.fit, threads = watched, set()
views = {name: np.random.default_rng(n).random((30, 3)) for n, name in enumerate("ab")}
harness.run(corpus=views | {"labels": np.arange(30) % 3}, fusion="product", leaderboard=None, cache="cache")
print(*threads)
"""
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    printed = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True, check=True)
    assert set(printed.stdout.split()) == {"1"}
