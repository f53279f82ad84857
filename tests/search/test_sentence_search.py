"""The search against brute force and Kaldi, and the CTC sum against PyTorch."""

from itertools import product

import numpy as np
import pytest
from scipy.special import log_softmax
from support import all_paths, transition_score

from benchmarks.speech_peers import KaldiSentences, five_gram
from harness import CtcLexicon, Segments, UserError, WordHmms
from harness.formats.arpa import read_arpa
from harness.search.grammar import Grammar
from harness.search.graph import MOST_EXACT_SLOTS, TRANSITION_SHARE, Graph, Weights

ARPA = r"""\data\
\1-grams:
-99 <s> -0.3
-0.7 </s>
-0.4 a -0.2
-0.5 b -0.6
\2-grams:
-0.2 <s> a -0.1
-0.9 a b -0.4
-0.3 b </s>
\3-grams:
-0.05 <s> a b
-0.1 a b a
\end\
"""


def random_models(rng, words, states):
    return WordHmms(words, np.array(states), rng.uniform(0.2, 0.8, sum(states)))


def by_brute_force(models, grammar, weights, scores):
    """Every sentence's best score, over all places of pauses and all paths."""
    *own, pause = Segments(models.states).split(np.arange(models.columns))
    best = {}
    for length in range(len(scores) // 2 + 1):
        for words, pauses in product(product(range(len(own)), repeat=length), product((0, 1), repeat=length + 1)):
            pieces = [
                pause[: pauses[0]],
                *(c for w, p in zip(words, pauses[1:], strict=True) for c in (own[w], pause[:p])),
            ]
            columns, sentence = np.concatenate(pieces), tuple(models.words[word] for word in words)
            moves = np.log(models.stay[columns]), np.log1p(-models.stay[columns])
            for path in all_paths(len(scores), len(columns)) if len(columns) else ():
                total = scores[np.arange(len(scores)), columns[path]].sum() + weights.of(sentence, grammar)
                total += TRANSITION_SHARE * weights.language * transition_score(path, *moves)
                best[sentence] = max(best.get(sentence, -np.inf), total)
    return sorted(best.items(), key=lambda pair: -pair[1])


@pytest.mark.parametrize("kind", ["loop", "bigram", "trigram"])
@pytest.mark.parametrize("seed", range(4))
def test_the_search_agrees_with_brute_force(kind, seed):
    rng, words = np.random.default_rng(seed), ["a", "b"]
    grammar = {
        "loop": Grammar.loop(words),
        "bigram": Grammar.bigram(words, [[0, 1], [0, 0, 1], [1]]),
        "trigram": Grammar.of_ngrams(words, read_arpa(ARPA, "test.arpa")),
    }[kind]
    models, weights = random_models(rng, words, [2, 3, 1]), Weights(1.5, seed - 1)
    scores = rng.normal(0, 3, (8, 6)).astype(np.float32)
    (sentence, score), *_ = expected = by_brute_force(models, grammar, weights, scores)
    found = models.search(scores, grammar, weights, 3)
    assert found[0] == (sentence, pytest.approx(score, abs=1e-3))
    assert all(total <= dict(expected)[words] + 1e-3 for words, total in found)


def test_candidates_that_share_their_first_words_score_as_each_does_by_brute_force():
    rng = np.random.default_rng(0)
    models, scores = random_models(rng, ["a", "b"], [2, 3, 1]), rng.normal(0, 3, (8, 6)).astype(np.float32)
    weights = Weights(1 / TRANSITION_SHARE, 0)
    grammar = Grammar.loop(models.words)
    expected = {s: total - weights.of(s, grammar) for s, total in by_brute_force(models, grammar, weights, scores)}
    listed = [tuple(text) for text in ("ab", "", "aab", "a", "ab", "ba", "aaaa", "bbb", "aa", "b")]
    (found,) = models.scores(scores, Segments([8]), [listed])
    assert found.tolist() == pytest.approx([expected.get(sentence, -np.inf) for sentence in listed], abs=1e-3)


def test_an_arpa_file_backs_off_as_its_format_defines():
    grammar = Grammar.of_ngrams(["a", "b"], read_arpa(ARPA, "test.arpa"))
    assert grammar.log_probability(["a", "b"]) == pytest.approx(np.log(10) * (-0.2 - 0.05 - 0.4 - 0.3))
    assert grammar.log_probability(["b", "b"]) == pytest.approx(np.log(10) * (-0.3 - 0.5 - 0.6 - 0.5 - 0.3))
    with pytest.raises(UserError, match="not a whole ARPA file"):
        read_arpa(ARPA[:-7], "cut.arpa")


def spaced_in_every_way(sentence):
    """With any number of separators before, between and after the words, as far as 14 frames can hold them."""
    counts = product(range(8), *[range(1, 8)] * (len(sentence) - 1), *[range(8)] * bool(sentence))
    return [
        "".join("|" * n + word for n, word in zip(own, [*sentence, ""], strict=True)) for own in counts if sum(own) < 9
    ]


def test_the_search_agrees_with_kaldi_on_the_same_graph():
    pytest.importorskip("kaldi_hmm_gmm")
    rng, words = np.random.default_rng(0), [f"w{n}" for n in range(20)]
    models = random_models(rng, words, [*rng.integers(2, 25, 20), 3])
    grammar, weights = Grammar.bigram(words, rng.integers(20, size=(60, 5)).tolist()), Weights(2, 1)
    peer = KaldiSentences(models, grammar, weights)
    for scores in rng.normal(0, 4, (10, 150, models.columns)).astype(np.float32):
        assert models.search(scores, grammar, weights, 1)[0][0] == peer(scores)


def spoken(rng, models, sentence, clarity):
    """Noisy frame scores in which the sentence's own states stand out."""
    path = np.repeat(Segments(models.states).take(np.array([len(models.words), *sentence]))[1], 4)
    return (rng.normal(0, 8, (len(path), models.columns)) + clarity * np.eye(models.columns)[path]).astype(np.float32)


def test_the_beam_on_a_large_grammar_finds_what_kaldi_finds_without_one():
    pytest.importorskip("kaldi_hmm_gmm")
    rng, words = np.random.default_rng(0), [f"w{n}" for n in range(20)]
    models, weights = random_models(rng, words, [*rng.integers(3, 9, 20), 3]), Weights(8)
    grammar = five_gram(words, rng.integers(20, size=(60, 6)).tolist())
    assert len(grammar.weights) > MOST_EXACT_SLOTS
    peer = KaldiSentences(models, grammar, weights)
    for sentence in rng.integers(20, size=(8, 5)):
        scores = spoken(rng, models, sentence, clarity=14)
        assert models.search(scores, grammar, weights, 1)[0][0] == peer(scores)


def test_where_no_path_in_the_beam_can_end_the_search_is_exact():
    rng, words = np.random.default_rng(0), [f"w{n}" for n in range(MOST_EXACT_SLOTS + 20)]
    models, grammar = random_models(rng, words, [2] * len(words) + [1]), Grammar.loop(words)
    grammar.weights[:-1, -1] = -np.inf  # only the last word can end a sentence
    scores = spoken(rng, models, [0, 1], clarity=40)
    scores[:, -81:-1] = -1000  # the last 40 words
    graph = Graph(models.searched_spellings(words), models.pause, grammar)
    assert graph.search_within(100, scores, Weights(), 1) == []
    assert graph.search(scores, Weights(), 1)[0][0][-1] == words[-1]


@pytest.mark.parametrize("sentence", [("ab",), ("aab",), ("a", "ba"), ("abba", "b", "b")])
def test_the_ctc_sum_agrees_with_pytorch(sentence):
    torch = pytest.importorskip("torch")
    alphabet = ["<pad>", "|", "A", "B"]
    scores = log_softmax(np.random.default_rng(0).normal(0, 2, (14, 4)), axis=1).astype(np.float32)

    def peer(text):
        labels = torch.tensor([[alphabet.index(letter) for letter in text.upper()]])
        return -torch.nn.functional.ctc_loss(torch.tensor(scores)[:, None], labels, [14], [len(text)], reduction="sum")

    found = CtcLexicon.of(alphabet).scores(scores, Segments([14]), [[sentence]])
    assert found[0, 0] == pytest.approx(
        np.logaddexp.reduce([peer(text).item() for text in spaced_in_every_way(sentence)]), abs=1e-3
    )
