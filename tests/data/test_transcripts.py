"""`fuse` on outside systems' sentences, against jiwer and SCTK."""

import shutil
from pathlib import Path

import jiwer
import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import rows_of

import harness
from benchmarks.speech_peers import garbled, sclite_errors, sctk_rover, write_ctm
from harness import Hypothesis, UserError, get_plugin

needs_sctk = pytest.mark.skipif(not shutil.which("sctk"), reason="needs SCTK")
rng = np.random.default_rng(0)
SAID = [tuple(f"w{n}" for n in rng.permutation(40)[: rng.integers(3, 12)]) for _ in range(200)]
HEARD = {name: garbled(rng, SAID, 0.15) for name in ("a", "b", "c")}


def table(said=SAID, heard=HEARD):
    rows = [
        (f"u{n:06}", " ".join(said[n]), s, " ".join(words)) for s, own in heard.items() for n, words in enumerate(own)
    ]
    pd.DataFrame(rows, columns=["id", "label", "stream", "hypothesis"]).to_csv("all.csv", index=False)
    return "all.csv"


def lines(name, sentences):
    form = "{1} (u{0:06})" if name.endswith(".trn") else "u{0:06} {1}"
    Path(name).write_text("".join(form.format(n, " ".join(words)) + "\n" for n, words in enumerate(sentences)))
    return Path(name)


def fuse(source, **options):
    return harness.fuse(source, **{"leaderboard": None, **options})


@pytest.mark.parametrize("count", ["words", "characters"])
def test_the_counts_are_jiwers(count):
    peer = getattr(jiwer, f"process_{count}")(list(map(" ".join, SAID)), list(map(" ".join, HEARD["a"])))
    found = rows_of(fuse(table(), count=count), "substitutions", "deletions", "insertions", "tokens")["a-only", "clean"]
    assert found == [
        peer.substitutions,
        peer.deletions,
        peer.insertions,
        peer.hits + peer.substitutions + peer.deletions,
    ]


@needs_sctk
def test_sclite_finds_as_many_errors_or_a_few_more():
    (ours,) = rows_of(fuse(table()), "errors")["a-only", "clean"]
    assert ours <= sclite_errors(lines("said.trn", SAID), lines("heard.trn", HEARD["a"])) <= 1.01 * ours


@pytest.mark.parametrize("suffix", [".trn", ".txt", ".ctm"])
def test_each_toolkits_files_give_the_tables_results(suffix):
    files = [
        write_ctm(Path(f"{s}.ctm"), own) if suffix == ".ctm" else lines(s + suffix, own) for s, own in HEARD.items()
    ]
    for file in files:
        file.write_text(file.read_text().replace(" 1\n", "\n"))  # confidences would break ties
    found, expected = fuse(files, reference=lines("text", SAID)), fuse(table())
    assert rows_of(found, "errors") == rows_of(expected, "errors")
    errors = rows_of(found, "errors")
    assert errors["rover", "clean"] < errors["mbr", "clean"] < errors["a-only", "clean"]


@needs_sctk
@pytest.mark.parametrize(
    ("spec", "method", "alpha"),
    [
        ("rover", "meth1", 1),
        ("rover:alpha=0.5", "meth1", 0.5),
        ("rover:alpha=0.5:confidence=maximum", "maxconf", 0.5),
        ("rover:alpha=0:confidence=share", "avgconf", 0),
    ],
)
def test_rover_agrees_with_sctk_but_for_ties(spec, method, alpha):
    draws = np.random.default_rng(1)
    sure = {
        s: [draws.uniform(0.3, 1, len(words)).round(3).tolist() if alpha < 1 else None for words in own]
        for s, own in HEARD.items()
    }
    files = [write_ctm(Path(f"{s}.ctm"), own, sure[s] * (alpha < 1)) for s, own in HEARD.items()]
    ours = [get_plugin(spec).fuse([[Hypothesis(HEARD[s][n], 0, sure[s][n])] for s in HEARD]) for n in range(len(SAID))]
    assert (
        np.mean([tuple(a) == b for a, b in zip(ours, sctk_rover(files, len(SAID), method, alpha), strict=True)]) > 0.9
    )


def test_mbr_takes_the_least_expected_errors():
    lists = [
        [Hypothesis(own[0], -draw) for own, draw in ((garbled(rng, SAID[:1], 0.4), rng.random()) for _ in range(4))]
        for _ in range(3)
    ]

    def risk(words):
        return sum(
            np.exp(h.score)
            / sum(np.exp(other.score) for other in own)
            * jiwer.wer(" ".join(h.words), " ".join(words))
            * len(h.words)
            for own in lists
            for h in own
        )

    assert risk(get_plugin("mbr").fuse(lists)) == pytest.approx(min(risk(h.words) for own in lists for h in own))


def test_empty_sentences_and_rates_over_100_work_everywhere(bench):
    said = [("Yes,",), ()] * 10
    results = harness.fuse(
        table(said, {"talker": [("no", "no")] * 20, "mute": [()] * 20, "right": [("yes",), ()] * 10})
    )
    rows = rows_of(results, "wer_low", "wer", "wer_high")
    assert [rows[f"{name}-only", "clean"][1] for name in ("talker", "mute", "right")] == [400, 100, 0]
    assert all(low <= wer <= high < np.inf for low, wer, high in rows.values())
    for command in (
        "show",
        "show --format latex",
        "compare talker-only rover",
        "plot --out a.png",
        "report --out a.html",
    ):
        assert bench(*command.split()).status == 0
    assert harness.predictions(results).num_rows == 20 * len(results)


def posteriors(sentence, repeats, noise):
    labels = [n for letter in "|".join(sentence) for n in [*["_|abc".index(letter)] * repeats, 0]]
    return 5 * np.eye(5)[labels] + rng.normal(0, noise, (len(labels), 5))


def test_word_rules_fuse_ctc_posteriors_of_different_frame_rates():
    said = [tuple(rng.choice(["ab", "ca", "bcb"], 3)) for _ in range(40)]
    for name, repeats in (("slow", 1), ("fast", 2)):
        arrays = {f"u{n:06}": posteriors(words, repeats, 1.4) for n, words in enumerate(said)}
        np.savez(name, alphabet=list("_|abc"), **arrays)
    errors = rows_of(
        fuse(["slow.npz", "fast.npz"], reference=lines("text", said), fusion="rr,gate,sum:level=word"), "errors"
    )
    assert max(errors["rr", "clean"], errors["gate", "clean"]) < min(
        errors["slow-only", "clean"], errors["fast-only", "clean"]
    )
    with pytest.raises(UserError, match="only transcripts"):
        fuse(table(), fusion="rr")


def test_a_sentence_past_the_limit_is_refused():
    with pytest.raises(UserError, match="limit"):
        fuse(table([("a",) * 20_001], {"a": [("a",)], "b": [("a",)]}))


CELLS = st.sampled_from(["u1", "u2", "A", "0.5", "-1", "nan", "word", "(u1)", "(", ";;", "é", "id", "\t"])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from([".ctm", ".trn", ".txt", ".npz"]), st.lists(st.lists(CELLS, max_size=6).map(" ".join), max_size=4)
)
def test_any_file_gives_results_or_a_clear_error(suffix, content):
    Path("text").write_text("u1 word\nu2 word é\n")
    Path(f"odd{suffix}").write_text("\n".join(content))
    try:
        assert len(fuse([f"odd{suffix}", "text"], reference="text", fusion="rover")) == 3
    except UserError as error:
        assert "Traceback" not in str(error)
