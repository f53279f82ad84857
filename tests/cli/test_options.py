from pathlib import Path

import pytest
from support import printed_rows, wers

import harness


def test_the_first_command_on_the_default_corpus(bench):
    finished = bench("run", "--fusion", "mwsp,pum", "--noise", "jitter")
    assert "synthetic" in finished.out
    assert "mean" in finished.out
    (file,) = Path("leaderboards").glob("demo-*/*.arrow")
    found = wers(harness.read_results(file))
    assert {rule for rule, _ in found} == {"audio-only", "video-only", "mwsp", "pum"}
    assert {condition for _, condition in found} == {"clean", *(f"jitter:level={n}" for n in (2, 4, 6, 8, 10, 12))}
    assert 0.5 <= found["audio-only", "clean"] <= 3
    assert 8 <= found["video-only", "clean"] <= 20


MISTAKES = [
    ("--fusion mwps", "Did you mean 'mwsp'"),
    ("--fusion mwsp:wieghts=3", "Did you mean 'weights'"),
    ("--fusion mwsp:weights=1", "greater than or equal to 2"),
    ("--fusion mwsp:11", "mwsp:weights=11"),
    ("--fusion mwsp+pum", "commas"),
    ("--fusion ga-rr:fit=tset", "'dev' or 'test'"),
    ("--noise jiter", "Did you mean 'jitter'"),
    ("--noise jitter:level=-3", "Usual values: 2, 4"),
    ("--noise white:snr=loud", "Usual values: 30, 20"),
    ("--noise white:snr=nan", "not valid"),
    ("--noise noise-file:path=nowhere", "does not exist"),
    ("--suite cor", "Did you mean 'core'"),
    ("--corpus dmeo", "Did you mean 'demo'"),
    ("--corpus data/gird", "Did you mean 'grid'"),
    ("--corpus data", "none of the layouts"),
    ("--features stewart", "Did you mean 'stewart2014'"),
    ("--words sevn", "Did you mean 'seven'"),
    ("--words letters", "has no letters"),
    ("--folds 1", "from 2"),
    ("--seed -1", "from 0"),
    ("--jobs 0", "from 1"),
    ("--plugin nowhere.py", "does not exist"),
]


@pytest.mark.parametrize(("arguments", "advice"), MISTAKES)
def test_a_mistake_gets_a_short_message_and_writes_nothing(bench, arguments, advice, tmp_path):
    (tmp_path / "data/grid").mkdir(parents=True)
    finished = bench("run", "--cache", "cache", *arguments.split())
    assert (finished.status, finished.out) == (2, "")
    assert advice in finished.err
    assert len(finished.err.splitlines()) <= (8 if "layouts" in advice else 4)
    assert [path.name for path in tmp_path.iterdir()] == ["data"]


def test_a_config_file_gives_the_rows_of_the_flags(bench, small):
    Path("run.toml").write_text(
        f'\ufeffcorpus = "{small}"\r\nformat = "json"\nseed = 5\n'
        'fusion = ["pum", {name = "mwsp", weights = [3, 6]}]\n'
        'noise = [[{name = "white", snr = 0}, "jitter:level=4"]]\n',
        encoding="utf-8",
    )
    flags = [
        "--corpus",
        small,
        "--fusion",
        "pum,mwsp:weights=3,6",
        "--noise",
        "white:snr=0+jitter:level=4",
        "--format",
        "json",
    ]
    found = [printed_rows(bench("run", *arguments, "--seed", "0")) for arguments in (flags, ["--config", "run.toml"])]
    assert len(found[0]) == 10
    assert len({str([(r["fusion"], r["condition"], r["errors"], r["board"]) for r in rows]) for rows in found}) == 1
    for text, advice in (
        ("fussion = 'pum'", "Did you mean 'fusion'"),
        ("folds = 'five'", "whole number"),
        ("a b", "TOML"),
    ):
        Path("run.toml").write_text(text)
        assert advice in bench("run", "--config", "run.toml").err
