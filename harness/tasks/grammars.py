"""Turns `--grammar` into each fold's grammar."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from harness.digests import content_digest
from harness.errors import UserError
from harness.files import existing_path, read_text
from harness.formats.arpa import read_arpa
from harness.search.grammar import END, START, UNKNOWN, Grammar, Ngrams
from harness.text.normalising import Normaliser

DEFAULT_GRAMMAR = "bigram"
MAX_BYTES = 500_000_000

log = logging.getLogger("harness")


@dataclass(frozen=True)
class GrammarChoice:
    """What `--grammar` names."""

    label: str
    """`bigram`, `loop`, or a file's name and digest."""
    path: Path | None = None
    ngrams: Ngrams | None = field(default=None, repr=False)

    @classmethod
    def of(cls, typed: str | Path | None, normaliser: Normaliser) -> Self:
        if typed in (None, DEFAULT_GRAMMAR, "loop"):
            return cls(str(typed or DEFAULT_GRAMMAR))
        path = existing_path(str(typed), "grammar (bigram, loop, or an ARPA file)")
        ngrams = read_arpa(read_text(path, MAX_BYTES), path.name)
        ngrams = _respelled(ngrams, normaliser)
        return cls(f"{path.name}@{content_digest(path)[:8]}", path, ngrams)

    def check(self, vocabulary: Sequence[str]) -> None:
        if self.ngrams and (lacking := [word for word in vocabulary if (word,) not in self.ngrams]):
            if len(lacking) == len(vocabulary):
                raise UserError(f"The grammar has none of the corpus's words, such as '{lacking[0]}'.")
            fate = "count as <unk>" if (UNKNOWN,) in self.ngrams else "can't be recognised"
            log.warning("The grammar lacks %d word(s), which %s: %s.", len(lacking), fate, ", ".join(lacking[:20]))

    def make(self, vocabulary: Sequence[str], sentences: Iterable[Sequence[int]]) -> Grammar:
        """The grammar of a fold whose training part has these `sentences`."""
        if self.ngrams:
            return Grammar.of_ngrams(vocabulary, self.ngrams)
        return Grammar.bigram(vocabulary, sentences) if self.label == DEFAULT_GRAMMAR else Grammar.loop(vocabulary)


def _respelled(ngrams: Ngrams, normaliser: Normaliser) -> Ngrams:
    """The model in the corpus's spelling. Of words such as `a`, `A` and `a.`, it keeps `a`, or else the likeliest."""
    marks = {typed: mark for mark in (START, END, UNKNOWN) for typed in (mark, mark.upper())}
    spelling = {gram[0]: marks.get(gram[0]) or normaliser.for_models(gram[0]) for gram in ngrams if len(gram) == 1}
    by_merit = sorted(spelling, key=lambda word: (spelling[word] == word, ngrams[word,][0]))
    kept = set({spelling[word]: word for word in by_merit}.values())
    return {
        tuple(spelling[word] for word in gram): weights for gram, weights in ngrams.items() if kept.issuperset(gram)
    }
