"""CTC posteriors as toolkits save them, and the sum over spellings against brute force."""

import json
from itertools import groupby, product
from pathlib import Path

import numpy as np
import pytest
from scipy.special import log_softmax, logsumexp
from support import rows_of

import harness
from harness import CtcLexicon, Segments, UserError
from harness.text.normalising import Normaliser

LETTERS = list("abcdefghijklmnopqrstuvwxyz")


def logits(path, columns, blank):
    frames = [column for label in path for column in (label, blank)]
    return 12 * np.eye(columns)[[blank, *frames]]


def errors(arrays, reference, **options):
    for name in "ab":
        np.savez(name, **arrays)
    Path("ref.txt").write_text(f"u1 {reference}", encoding="utf-8")
    table = harness.fuse(["a.npz", "b.npz"], reference="ref.txt", fusion="rr", leaderboard=None, **options)
    return {found for (found,) in rows_of(table, "errors").values()}


@pytest.mark.parametrize(
    ("alphabet", "written", "reference"),
    [
        (["<blank>", "▁m", "▁mo", "ow", "w", "▁n", "▁it"], ["▁m", "ow", "▁it"], "mow it"),
        (["<blank>", "|", *LETTERS, *map(str.upper, LETTERS)], "Go|Home", "go home"),
        (["<blank>", "|", ",", ".", *LETTERS], "yes,|sir.", "yes sir"),
        (["<blank>", "walk", "##ing", "home"], ["walk", "##ing", "home"], "walking home"),
        (["<blank>", "Ġcaf", "Ã", "©", "Ġnoir"], ["Ġcaf", "Ã", "©", "Ġnoir"], "café noir"),
        (["<blank>", "wal@@", "king", "home"], ["wal@@", "king", "home"], "walking home"),
        (["<pad>", "/", *LETTERS], "go/home", "go home"),
        (["<epsilon>", "<unk>", "▁come", "▁in"], ["▁come", "▁in"], "come in"),
        (["<unk>", "▁well", "-", "known", "▁fact"], ["▁well", "-", "known", "▁fact"], "well-known fact"),
        (["-", "|", *map(str.upper, LETTERS)], "GO|HOME", "go home"),
    ],
)
def test_perfect_streams_make_no_errors(alphabet, written, reference):
    values = logits(map(alphabet.index, written), len(alphabet), 0)
    assert errors({"u1": values, "alphabet": alphabet}, reference) == {0}
    assert errors({"u1": np.vstack([values, np.full((9, len(alphabet)), -100)]), "alphabet": alphabet}, reference) == {
        0
    }


def test_each_normaliser_applies_to_what_is_decoded():
    alphabet = ["<pad>", "|", *map(str.upper, LETTERS)]
    arrays = {"u1": logits(map(alphabet.index, "TWENTY|TWO|CATS"), 28, 0), "alphabet": alphabet}
    assert errors(arrays, "TWENTY TWO CATS", normalise="none") == errors(arrays, "22 cats", normalise="english") == {0}
    assert errors(arrays, "twenty two cats", normalise="none") == {3}


FILES = {
    "nemo": ({"vocab.txt": " \na\nb\n"}, 4, 3, [1, 0, 2]),
    "k2": ({"tokens.txt": "<blk> 0\n<unk> 1\n▁a 2\n▁b 3\n#0 4\n#1 5\n"}, 4, 0, [2, 3]),
    "k2 with a space": ({"tokens.txt": "  0\na 1\nb 2\n<blk> 3\n"}, 4, 3, [1, 0, 2]),
    "espnet": ({"tokens.txt": "<blank>\n<unk>\n<space>\na\nb\n<sos/eos>\n"}, 6, 0, [3, 2, 4]),
    "speechbrain": (
        {"label_encoder.txt": "'a' => 1\n' ' => 3\n'b' => 2\n'#' => 0\n================\n'blank_label' => '#'\n"},
        4,
        0,
        [1, 3, 2],
    ),
    "hugging face": (
        {
            "vocab.json": json.dumps({"a": 0, "b": 1, "+": 2, "?": 3}),
            "added_tokens.json": json.dumps({"<s>": 4, "</s>": 5}),
            "tokenizer_config.json": json.dumps({"pad_token": "?", "word_delimiter_token": "+"}),
        },
        6,
        3,
        [0, 2, 1],
    ),
}


@pytest.mark.parametrize("toolkit", FILES)
def test_each_toolkits_alphabet_is_read_and_goes_before_the_option(toolkit):
    files, columns, blank, path = FILES[toolkit]
    for name, text in (files | {"other.txt": "x\ny\n"}).items():
        Path(name).write_text(text, encoding="utf-8")
    assert errors({"u1": logits(path, columns, blank)}, "a b", alphabet="other.txt") == {0}


def test_a_doubtful_blank_or_delimiter_is_refused_until_it_is_named():
    shifted = {"u1": logits([2, 1, 3], 4, 0), "alphabet": [" ", "a", "b"]}
    with pytest.raises(UserError, match="--blank"):
        errors(shifted, "a b")
    assert errors(shifted, "a b", blank="0") == {0}
    odd = {"u1": logits([2, 1, 3], 4, 0), "alphabet": ["<pad>", "+", "a", "b"]}
    with pytest.raises(UserError, match="--delimiter"):
        errors(odd, "a b")
    assert errors(odd, "a b", delimiter="+") == {0}


@pytest.mark.parametrize(
    ("alphabet", "normaliser"),
    [
        (["<blank>", "▁a", "a", "A", "b", "ab,", "▁"], Normaliser()),
        (["<blank>", "|", "a", "b", "-", "'", "."], Normaliser()),
        (["<blank>", "|", "a", "A", "b", ",", "a▁b"], Normaliser("none")),
        (["<blank>", "|", "a", "雨", "下", "。"], Normaliser(unit="characters")),
    ],
)
def test_a_text_scores_the_sum_over_all_paths_that_give_it(alphabet, normaliser):
    scores = log_softmax(np.random.default_rng(0).normal(0, 2, (5, len(alphabet))), axis=1).astype(np.float32)
    paths = {}
    for path in product(range(len(alphabet)), repeat=len(scores)):
        text = "".join(alphabet[label] for label, _ in groupby(path) if label).replace("▁", " ").replace("|", " ")
        paths.setdefault(tuple(normaliser(text).split()), []).append(scores[range(len(scores)), path].sum())
    texts, lexicon = list(paths)[::3], CtcLexicon.of(alphabet, normaliser=normaliser)
    assert lexicon.scores(scores, Segments([5]), [texts])[0] == pytest.approx(
        [logsumexp(paths[t]) for t in texts], abs=1e-4
    )
    best = [scores[range(len(scores)), lexicon.align(scores, text)[0]].sum() for text in texts]
    assert best == pytest.approx([max(paths[text]) for text in texts], abs=1e-4)
