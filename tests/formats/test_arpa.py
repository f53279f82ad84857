"""An ARPA file gives the probabilities of the back-off recursion, as KenLM computes them."""

from itertools import product
from pathlib import Path

import numpy as np
import pytest

from harness.tasks.grammars import GrammarChoice
from harness.text.normalising import Normaliser


def write_arpa(ngrams):
    orders = [[gram for gram in ngrams if len(gram) == n] for n in range(1, max(map(len, ngrams)) + 1)]
    text = "\\data\\\n" + "".join(f"ngram {n}={len(own)}\n" for n, own in enumerate(orders, 1))
    for n, own in enumerate(orders, 1):
        rows = [[ngrams[g][0], " ".join(g), *ngrams[g][1:][: n < len(orders)]] for g in own]
        text += f"\n\\{n}-grams:\n" + "".join("\t".join(map(str, row)) + "\n" for row in rows)
    Path("model.arpa").write_text(text + "\n\\end\\\n")
    return "model.arpa"


def random_ngrams(rng, order=4):
    """It has words that differ from the vocabulary's only by case or punctuation."""
    symbols = ["a", "b", "a.", "B", "<unk>"]
    grams = [(symbol,) for symbol in ("<s>", "</s>", *symbols)]
    for gram in grams:  # it grows
        longer = [(*gram, symbol) for symbol in (*symbols, "</s>") if len(gram) < order and gram[-1] != "</s>"]
        grams += [own for own in longer if own[1:] in grams and rng.random() < 0.6]
    return {
        gram: (-round(rng.uniform(0.1, 2), 3), 0 if gram[-1] == "</s>" else -round(rng.random(), 3)) for gram in grams
    }


def backed_off(ngrams, gram):
    if gram in ngrams:
        return ngrams[gram][0]
    return ngrams.get(gram[:-1], (0, 0))[1] + backed_off(ngrams, gram[1:])


@pytest.mark.parametrize("seed", range(3))
def test_every_sentence_has_the_probability_of_the_recursion(seed):
    ngrams, words = random_ngrams(np.random.default_rng(seed)), ["a", "b", "zorro", "zelda"]
    grammar = GrammarChoice.of(write_arpa(ngrams), Normaliser()).make(words, [])
    for sentence in (own for length in range(5) for own in product(words, repeat=length)):
        symbols = ("<s>", *(word if (word,) in ngrams else "<unk>" for word in sentence), "</s>")
        expected = sum(backed_off(ngrams, symbols[max(stop - 4, 0) : stop]) for stop in range(2, len(symbols) + 1))
        assert grammar.log_probability(sentence) / np.log(10) == pytest.approx(expected)
