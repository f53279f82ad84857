"""Kaldi's decoder and SCTK's programs, set up for our sentences. The tests check against them too."""

import re
import subprocess
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from harness import Array, Segments, WordHmms
from harness.search.grammar import END, START, Grammar
from harness.search.graph import TRANSITION_SHARE, Weights


class KaldiSentences:
    """FasterDecoder on the graph of a grammar, with an optional pause at the start and after each word."""

    def __init__(self, models: WordHmms, grammar: Grammar, weights: Weights, beam: float = 1e9) -> None:
        import kaldi_hmm_gmm as kaldi
        import kaldifst

        share, count = TRANSITION_SHARE * weights.language, len(grammar.weights)
        *words, pause = Segments(models.states).split(np.arange(models.columns))
        arcs, nodes = [], iter(range(2 * count, 10**9))

        def chain(columns: Array, exit: int) -> int:
            states = [next(nodes) for _ in columns]
            for node, following, column in zip(states, [*states[1:], exit], columns.tolist(), strict=True):
                label = 0 if following == exit else column + 2
                arcs.append(f"{node} {node} {column + 1} 0 {-share * np.log(models.stay[column])}")
                arcs.append(f"{node} {following} {label} 0 {-share * np.log1p(-models.stay[column])}")
            return states[0]

        # Node c follows the word of context c, and node count + c its pause.
        arcs += [f"{context} {count + context} 0 0 0" for context in range(count)]
        word_of = {context: word for row in grammar.successors.tolist() for word, context in enumerate(row)}
        firsts = {context: chain(words[word], context) for context, word in word_of.items()}
        for context, row in enumerate(grammar.weights):
            entry = chain(pause, count + context)
            arcs.append(f"{context} {entry} {pause[0] + 1} 0 0")
            for word in np.flatnonzero(np.isfinite(row[:-1])).tolist():
                cost = -weights.language * (row[word] + weights.penalty)
                first = firsts[grammar.successors[context, word]]
                arcs.append(f"{count + context} {first} {words[word][0] + 1} {word + 1} {cost}")
            arcs.append(f"{count + context} {-weights.language * row[-1]}")
        self.words, self.graph = models.words, kaldifst.compile("\n".join(arcs))
        self.decoder = kaldi.FasterDecoder(self.graph, kaldi.FasterDecoderOptions(beam=beam, min_active=0))

    def __call__(self, scores: Array) -> tuple[str, ...]:
        import kaldi_hmm_gmm as kaldi
        import kaldifst

        self.decoder.decode(kaldi.DecodableCtc(np.ascontiguousarray(scores, np.float32)))
        return tuple(self.words[n - 1] for n in kaldifst.get_linear_symbol_sequence(self.decoder.get_best_path()[1])[2])


def write_ctm(path: Path, sentences: Sequence[Sequence[str]], confidences: Sequence[Sequence[float]] = ()) -> Path:
    """The words overlap in time, or SCTK would cut the sentence wherever all files have a gap."""
    lines = [
        f"u{number:06} A {0.01 * place:.2f} 9 {word} {confidences[number][place] if confidences else 1}"
        for number, words in enumerate(sentences)
        for place, word in enumerate(words)
    ]
    path.write_text("\n".join(lines) + "\n")
    return path


def sctk_rover(files: Sequence[Path], count: int, method: str = "meth1", alpha: float = 1) -> list[tuple[str, ...]]:
    out = files[0].with_name("rover.ctm")
    inputs = [text for file in files for text in ("-h", str(file), "ctm")]
    options = ["-o", str(out), "-m", method, "-a", str(alpha), "-c", "0.7", "-f", "0"]
    subprocess.run(["sctk", "rover", *inputs, *options], check=True, capture_output=True)
    voted: list[list[str]] = [[] for _ in range(count)]
    for name, _, _, _, word, *_ in map(str.split, out.read_text().splitlines()):
        voted[int(name[1:])].append(word)
    return list(map(tuple, voted))


def sclite_errors(references: Path, hypotheses: Path) -> int:
    """Of two `trn` files."""
    arguments = ["-r", str(references), "trn", "-h", str(hypotheses), "trn", "-i", "wsj", "-o", "dtl", "stdout"]
    report = subprocess.run(["sctk", "sclite", *arguments], check=True, capture_output=True, text=True).stdout
    return int(re.findall(r"Percent Total Error.*\(\s*(\d+)\)", report)[0])


def garbled(rng: np.random.Generator, sentences: Sequence[Sequence[str]], rate: float) -> list[tuple[str, ...]]:
    """Each word is replaced, dropped or followed by another, with this chance in all. No sentence is left empty."""

    def heard(word: str) -> list[str]:
        other = f"x{rng.integers(30)}"
        return [word] if rng.random() > rate else [[other], [other], [], [word, other]][rng.integers(4)]

    return [tuple(part for word in words for part in heard(word)) or tuple(words) for words in sentences]


def five_gram(words: Sequence[str], sentences: Sequence[Sequence[int]]) -> Grammar:
    """Half of each history's probability goes by its counts, and the rest backs off."""
    texts = [(START, *(words[number] for number in sentence), END) for sentence in sentences]
    counts = Counter(
        text[at : at + size] for text in texts for size in range(1, 6) for at in range(len(text) - size + 1)
    )
    counts[()] = sum(map(len, texts))
    shares = {gram: count / counts[gram[:-1]] for gram, count in counts.items() if gram}
    return Grammar.of_ngrams(words, {gram: (np.log(share / 2), np.log(0.5)) for gram, share in shares.items()})
