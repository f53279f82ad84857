from support import Blobs, run

from harness.execution import processes


def test_workers_outlast_a_run_whose_rules_share_a_module():
    started = []
    for seed in (0, 1):
        run(corpus=Blobs(split=False), fusion="sum,borda", seed=seed, jobs=2, cache="cache")
        started.append(list(processes._PROCESSES))
    assert started[0] == started[1] != []
