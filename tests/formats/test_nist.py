"""TRN, CTM and STM files mean what they mean to sclite."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support import rows_of

import harness
from benchmarks.speech_peers import garbled
from harness import Hypothesis, UserError, get_plugin

needs_sctk = pytest.mark.skipif(not shutil.which("sctk"), reason="needs SCTK")


def counts(reference, *systems, **options):
    """By rule: the errors and the reference words. The files are given as (name, text)."""
    for name, text in (reference, *systems):
        Path(name).write_text(text, encoding="utf-8")
    files = [name for name, _ in systems]
    if len(files) == 1:
        files.append(shutil.copy(files[0], f"copy{Path(files[0]).suffix}"))
    table = harness.fuse(files, reference=reference[0], **{"fusion": "rover", "leaderboard": None} | options)
    return {rule: tuple(found) for (rule, _), found in rows_of(table, "errors", "tokens").items()}


def sclite(reference, hypothesis):
    sides = [text for flag, name in (("-r", reference), ("-h", hypothesis)) for text in (flag, name, name[-3:])]
    command = ["sctk", "sclite", *sides, "-i", "spu_id", "-D", "-o", "dtl", "stdout"]
    report = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return tuple(int(re.search(rf"{name}.*\(\s*(\d+)\)", report)[1]) for name in ("Percent Total Error", "Ref. words"))


def said_and_written(rng):
    """Some words, and a reference for them with alternatives and optional words."""
    said, written = [], []
    for word in (f"w{n}" for n in rng.permutation(50)[:8]):
        forms = [
            (word, [word]),
            (f"{{ {word} / {word}b }}", [word + "b"]),
            (f"{{ {word}a {word}b / {word} }}", [word]),
            (f"{{ {word} / @ }}", [word] * rng.integers(2)),
            (f"({word})", [word] * rng.integers(2)),
        ]
        text, words = forms[rng.choice(5, p=[0.6, 0.1, 0.1, 0.1, 0.1])]
        said, written = said + words, [*written, text]
    return said, " ".join(written)


@needs_sctk
def test_alternatives_and_optional_words_count_as_in_sclite():
    rng = np.random.default_rng(0)
    said, written = zip(*(said_and_written(rng) for _ in range(150)), strict=True)
    reference = "".join(f"{text} (s_{n})\n" for n, text in enumerate(written))
    heard = "".join(f"{' '.join(words)} (S_{n})\n" for n, words in enumerate(garbled(rng, said, 0.08)))
    (errors, words), (peer_errors, peer_words) = (
        counts(("ref.trn", reference), ("a.trn", heard))["a-only"],
        sclite("ref.trn", "a.trn"),
    )
    assert errors == peer_errors > 50
    assert abs(words - peer_words) <= 2  # where two readings are equally near


STM = """;; a comment
call A ann 0.00 2.00 <o,f0,female> open the { gate / door }
call A ann 2.00 3.00 <o,f0,female> IGNORE_TIME_SEGMENT_IN_SCORING
call A ann 4.00 6.00 <o,f0,female> (uh) come in
call B bob 0.50 1.50 yes
call B bob 5.00 6.00 no thanks
"""
CTM = """call A 0.1 0.3 open
call A 0.5 0.3 a
call A 1.7 0.4 door
call A 2.3 0.4 cough
call A 3.4 0.2 well
call A 4.5 0.3 come
call A 5.0 0.3 in
call A 7.0 0.3 now
call B 0.6 0.3 yes
"""


@needs_sctk
def test_an_stm_reference_cuts_a_ctm_into_its_segments():
    assert counts(("ref.stm", STM), ("a.ctm", CTM))["rover"] == sclite("ref.stm", "a.ctm") == (5, 9)


def test_a_ctm_reference_has_alternatives_and_confidences_may_be_logs():
    marks = ["* * <ALT_BEGIN>", "1 1 ok", "* * <ALT>", "1 1 okay", "* * <ALT_END>"]
    reference = "".join(f"r A {line}\n" for line in ["0 1 well", *marks])
    assert counts(("ref.ctm", reference), ("a.ctm", "r A 0 1 well -2.5\nr A 1 1 okay -0.3\n"))["rover"] == (0, 2)


def test_a_silent_channel_and_an_empty_file_are_deletions():
    both = "call A 0 1 good\ncall A 1 1 morning\ncall B 0 1 yes\n"
    found = counts(("ref.ctm", both), ("a.ctm", both), ("b.ctm", both[:-15]), ("empty.ctm", ""))
    assert [found[f"{name}-only"] for name in ("a", "b", "empty")] == [(0, 3), (1, 3), (3, 3)]


@pytest.mark.parametrize(("text", "message"), [("a { b / c (u1)", "without its '}'"), ("a } (u1)", "without its '{'")])
def test_broken_alternatives_are_refused(text, message):
    with pytest.raises(UserError, match=f"Line 1 of 'ref.trn' has .* {message}"):
        counts(("ref.trn", text), ("a.trn", "a (u1)"))


def test_a_call_of_ten_thousand_words_is_one_id():
    rng = np.random.default_rng(0)
    said = [f"w{n}" for n in rng.integers(3000, size=10_000)]
    systems = [(f"{name}.txt", "call " + " ".join(garbled(rng, [said], 0.1)[0])) for name in "abc"]
    found = counts(("ref.txt", "call " + " ".join(said)), *systems)
    assert found["rover"][0] < found["a-only"][0] / 3


def test_the_band_of_a_long_alignment_changes_no_vote(monkeypatch):
    rng = np.random.default_rng(1)
    said = [f"w{n}" for n in rng.integers(300, size=1500)]
    heard = [garbled(rng, [said[:400] + said[400 + gap :]], 0.2)[0] for gap in (500, 0, 30)]
    banded = get_plugin("rover").fuse([[Hypothesis(words)] for words in heard])
    monkeypatch.setattr("harness_plugins.fusion.word_network.REACH", 10**6)
    assert banded == get_plugin("rover").fuse([[Hypothesis(words)] for words in heard])
