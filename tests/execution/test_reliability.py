"""The cache, faults, and the cluster."""

import errno
import os
import random
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from support import Blobs, Phrases, rows_of

import harness
from harness import Cache, UserError, files

OPTIONS = {
    "corpus": "demo:speakers=10:repeats=1",
    "fusion": "mwsp,ga-rr,oracle",
    "noise": "white:snr=0,jitter:level=6",
    "fit_noise": "white:snr=0",
}
COMMAND = [
    sys.executable,
    "-m",
    "harness",
    "run",
    *(f"--{key.replace('_', '-')}={value}" for key, value in OPTIONS.items()),
]
KEY = "features-" + "0" * 32


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    return rows_of(harness.run(**OPTIONS, cache=tmp_path_factory.mktemp("undisturbed"), leaderboard=None, jobs=1))


def stages(**options):
    """The stages that had work to do, and the rows."""
    seen = set()
    table = harness.run(**{**OPTIONS, "cache": "cache", **options}, progress=lambda stage, *_: seen.add(stage))
    return seen, rows_of(table)


def saved():
    return [rows_of(harness.read_results(path)) for path in Path("leaderboards").rglob("*.arrow")]


def test_only_new_work_is_done(undisturbed):
    assert stages()[0] == {"Loading", "Extracting features", "Training models", "Fitting rules", "Fusing"}
    assert stages() == (set(), undisturbed)
    assert stages(fusion="mwsp,pum")[0] == {"Fusing"}
    assert stages(fusion="mwsp", noise="white:snr=0+jitter:level=6")[0] == {"Fusing"}
    assert stages(fusion="mwsp", noise="white:snr=3")[0] == {"Extracting features", "Fusing"}
    assert "Loading" not in stages(fusion="rr", features="rajavel2010")[0]


def test_editing_a_plugin_or_its_helper_redoes_its_work_and_no_other():
    noise = "import harness\nclass N(harness.Corruption):\n name='n'\n"
    noise += " def apply(self, s, c): return s.with_values(s.values[::{}])"
    Path("noise.py").write_text(noise.format(1))
    Path("rule.py").write_text(
        "import harness\nclass R(harness.WordRule):\n name='r'\n def fuse(self, s):\n  import own_helper\n  return s[0]"
    )
    Path("own_helper.py").write_text("A = 1")
    options = {
        "corpus": Blobs(),
        "noise": "n",
        "fusion": "r,mwsp",
        "fit_noise": None,
        "plugins": ["noise.py", "rule.py"],
    }
    _, before = stages(**options)
    Path("noise.py").write_text(noise.format(-1))
    done, after = stages(**options)
    assert done == {"Fusing"}
    assert after["mwsp", "n"] != before["mwsp", "n"]
    Path("rule.py").write_text(Path("rule.py").read_text().replace("s[0]", "s[1]"))
    assert stages(**{**options, "fusion": "mwsp"})[0] == set()
    assert stages(**options)[1]["r", "clean"] == before["right-only", "clean"]
    Path("own_helper.py").write_text("A = 2")
    assert stages(**options)[0] == {"Fusing"}


@pytest.mark.parametrize("damage", ["flip", "truncate", "delete"])
def test_damaged_entries_are_computed_again(undisturbed, damage):
    stages()
    rng = random.Random(0)
    for path in Path("cache").rglob("*.entry"):
        if path.name.startswith(("row", "decisions")) or rng.random() < 0.5:
            data = bytearray(path.read_bytes())
            data[rng.randrange(len(data))] ^= 1
            path.unlink()
            if damage != "delete":
                path.write_bytes(data[: rng.randrange(len(data))] if damage == "truncate" else data)
    assert stages()[1] == undisturbed


def test_arrays_come_back_mapped_and_an_entry_answers_only_to_its_key():
    cache = Cache("cache")
    cache.write(KEY, {"frames": np.arange(1000.0)})
    found = cache.read(KEY, mapped=True)["frames"]
    assert (found.sum(), found.flags.owndata, found.flags.writeable) == (499500, False, False)
    other = KEY.replace("features", "models")
    cache.path(KEY).rename(cache.path(other))
    assert cache.read(other) is None


def test_the_limit_evicts_the_least_recently_used(monkeypatch, undisturbed):
    monkeypatch.setenv("STREAMFUSE_CACHE_LIMIT_GB", "0.0025")
    cache, keys = Cache("cache"), [f"features-{n:032}" for n in range(4)]
    for age, key in enumerate(keys):
        cache.write(key, np.zeros(10**6, np.uint8))
        os.utime(cache.path(key), (age, age))
    cache.read(keys[0])
    cache.trim()
    assert [key in cache for key in keys] == [True, False, False, True]
    assert stages()[1] == undisturbed
    assert 0 < sum(used.size for used in cache.usage().values()) <= 2.5e6


def test_clear_removes_only_what_the_cache_wrote(bench):
    cache = Cache("cache")
    cache.write(KEY, 1)
    own = [Path("cache/thesis.tex"), cache.path(KEY).with_name("notes.entry")]
    for path in own:
        path.write_text("mine")
    assert "features" in bench("cache", "info", "--cache", "cache").out
    assert "Removed 1 entries" in bench("cache", "clear", "--cache", "cache").err
    assert {path.resolve() for path in Path("cache").rglob("*") if path.is_file()} == {path.resolve() for path in own}


def entries():
    return len(list(Path("cache").rglob("*.entry")))


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_run_that_is_stopped_at_random_moments_resumes(undisturbed, how):
    rng, statuses = random.Random(how), []
    for _ in range(3):
        wanted = entries() + rng.randint(1, 35)
        process = subprocess.Popen(
            [*COMMAND, "--cache=cache", "--jobs=2"],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        while process.poll() is None and entries() < wanted:
            time.sleep(0.003)
        if process.poll() is None:
            os.killpg(process.pid, how) if how == signal.SIGINT else process.kill()
        assert b"Traceback" not in process.communicate(timeout=60)[1]  # this also waits for the workers to end
        statuses.append(process.returncode)
    assert statuses[0] == (130 if how == signal.SIGINT else -how)
    kept = {path: path.stat().st_ino for path in Path("cache").rglob("recording-*.entry")}
    stages()
    assert all(rows == undisturbed for rows in saved())
    assert all(path.stat().st_ino == inode for path, inode in kept.items())


def test_four_runs_at_once_share_a_cache_and_a_board(undisturbed):
    command = [*COMMAND, "--cache=cache", "--jobs=2"]
    processes = [subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) for _ in range(4)]
    assert [b"arning" in process.communicate(timeout=120)[1] for process in processes] == [False] * 4
    assert [process.returncode for process in processes] == [0] * 4
    assert saved() == [undisturbed] * 4
    assert len(harness.show()) == 5


@pytest.mark.parametrize("failing", ["recording-", "features-", "fit-", "row-", ".arrow"])
def test_a_full_disk_loses_nothing_and_leaves_nothing_half_written(undisturbed, monkeypatch, failing):
    harness.run(corpus=Blobs(), fusion="product")
    earlier, rename = saved(), Path.replace

    def no_room(partial, target):
        if failing in target.name:
            raise OSError(errno.ENOSPC, "No space left on device")
        return rename(partial, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", no_room)
        with pytest.raises(UserError, match="No space left"):
            stages()
    assert saved() == earlier
    assert not list(Path().rglob("*.partial"))
    assert stages()[1] == undisturbed


def test_a_write_that_really_runs_out_of_room_is_reported():
    import resource

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))

    finished = subprocess.run([*COMMAND, "--cache=cache"], capture_output=True, text=True, preexec_fn=limit_file_size)
    assert (finished.returncode, "Can't write" in finished.stderr, saved()) == (2, True, [])


@pytest.mark.parametrize("option", ["leaderboard", "cache"])
@pytest.mark.parametrize("fault", ["read-only", "a file"])
def test_an_unwritable_folder_is_found_before_the_work(option, fault, monkeypatch):
    def refuse(**arguments):  # permissions don't bind root, who may be running the tests
        if arguments["dir"].name == "locked":
            raise OSError(errno.EROFS, "Read-only file system")
        return create(**arguments)

    create = files.tempfile.TemporaryFile
    if fault == "read-only":
        Path("locked").mkdir()
        monkeypatch.setattr(files.tempfile, "TemporaryFile", refuse)
    else:
        Path("locked").touch()
    with pytest.raises(UserError, match=f"--{option}"):
        harness.run(**OPTIONS, **{option: "locked/inside"}, progress=lambda *_: pytest.fail("work began"))


KAMIKAZE = """
import os, pathlib, harness
class Once(harness.WordRule):
    name = "once"
    def fuse(self, scores):
        marker = pathlib.Path({marker!r})
        if os.getpid() != {parent} and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), 9)
        return scores[0]
"""


def test_a_cluster_gives_the_local_rows_even_if_a_worker_is_killed(undisturbed, tmp_path):
    from distributed import LocalCluster

    Path("once.py").write_text(KAMIKAZE.format(marker=str(tmp_path / "killed"), parent=os.getpid()))
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, silence_logs=50
    ) as cluster:
        _, rows = stages(fusion=OPTIONS["fusion"] + ",once", plugins=["once.py"], scheduler=cluster.scheduler_address)
        more = {"corpus": Phrases(), "task": "sentences", "seed": "1,2", "fusion": "mwsp,rr", "noise": None}
        for options in (more, {"corpus": Blobs(), "recogniser": "classifier", "fusion": "rr", "noise": None}):
            assert stages(**options, scheduler=cluster.scheduler_address)[1] == stages(**options, cache="local")[1]
    assert Path("killed").exists()
    assert {key: row for key, row in rows.items() if key[0] != "once"} == undisturbed
    assert rows["once", "clean"] == rows["audio-only", "clean"]


def test_a_local_worker_that_dies_is_reported(tmp_path):
    Path("once.py").write_text(KAMIKAZE.format(marker=str(tmp_path / "killed"), parent=os.getpid()))
    with pytest.raises(harness.RulesFailed, match="once failed: it ended its process") as failure:
        stages(fusion="once,mwsp", plugins=["once.py"], jobs=2)
    assert "mwsp" in failure.value.results["fusion"].to_pylist()
    assert stages(fusion="once", plugins=["once.py"], jobs=2)[0] == {"Fusing"}


def test_an_unreachable_scheduler_fails_clearly(bench, monkeypatch):
    monkeypatch.setattr("harness.execution.workers.CONNECT_SECONDS", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # ours, and not listening
        finished = bench("run", "--scheduler", f"tcp://127.0.0.1:{closed.getsockname()[1]}")
    assert (finished.status, "No Dask scheduler answers" in finished.err) == (2, True)


def test_a_cache_that_is_slow_to_trim_is_not_trimmed_after_every_call(monkeypatch):
    clock, trimmed_at = [0.0], []

    def trim_for_a_second(cache):
        trimmed_at.append(clock[0])
        clock[0] += 1

    monkeypatch.setattr(Cache, "trim", trim_for_a_second)
    monkeypatch.setattr("harness.execution.cache.time", SimpleNamespace(monotonic=lambda: clock[0]))
    for seconds in (0, 10, 49, 50, 60):
        clock[0] = seconds
        Cache("cache").trim_if_due()
    assert trimmed_at == [0, 50]
