import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=60, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data():
    """The folder of real recordings and format samples."""
    if not os.environ.get("STREAMFUSE_DATA"):
        pytest.skip("STREAMFUSE_DATA does not name a folder of real recordings")
    return Path(os.environ["STREAMFUSE_DATA"]).resolve()


@pytest.fixture(scope="session")
def shared_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(autouse=True)
def _isolated(tmp_path, shared_cache, monkeypatch):
    """Each test works in an empty folder, on one core, and away from the user's cache."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("STREAMFUSE_CACHE", str(shared_cache))
    monkeypatch.setenv("STREAMFUSE_JOBS", "1")
    monkeypatch.setenv("COLUMNS", "80")


@dataclass
class Finished:
    status: int
    out: str
    err: str


@pytest.fixture
def bench(capsys):
    """Runs the command line in this process: `bench("show", "--format", "json")`."""
    from harness.cli import main

    def call(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Finished(stop.value.code or 0, *capsys.readouterr())

    return call


@pytest.fixture(scope="session")
def small():
    """A corpus of 200 tokens that takes a second to generate."""
    return "demo:speakers=10:repeats=2"
