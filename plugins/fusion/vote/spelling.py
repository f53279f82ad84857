"""Learns how the references spell what the streams write, such as "mister" for "mr"."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise
from typing import Self
from unicodedata import category

from harness import Hypothesis, saved_as

type Words = tuple[str, ...]

LONGEST_WRITTEN, LONGEST_MEANT = 2, 4
"""The most words that a change replaces, and the most that it puts in their place."""
FEWEST_PARTS = 2
"""A change must recur in this many parts of the data, or it may be one speaker's or one story's."""


@saved_as("harness_plugins.Respelling", "changes", "separators")
@dataclass(frozen=True)
class Respelling:
    changes: Mapping[str, str]
    """From one or two words to what the references usually have where most streams write those."""
    separators: str
    """Punctuation and symbols that no reference has, such as hyphens. They become spaces."""

    @classmethod
    def fit(cls, written: Sequence[Sequence[Words]], references: Sequence[Words], parts: Sequence[int]) -> Self:
        """From each token's sentences, its reference, and the part of the data that it is in."""
        unused = _characters(chain.from_iterable(written)) - _characters(references)
        separating = cls({}, "".join(sorted(mark for mark in unused if category(mark)[0] in "PS")))
        said, replacements = Counter[Words](), Counter[tuple[Words, Words]]()
        agreed, parts_with = Counter[Words](), defaultdict(set)
        for sentences, reference, part in zip(written, references, parts, strict=True):
            separated = [separating(Hypothesis(words)).words for words in sentences]
            said.update(_phrases(reference))
            agreed.update(_commonly(map(_phrases, separated)))
            for change in _commonly(set(_replacements(words, reference)) for words in separated):
                replacements[change] += 1
                parts_with[change].add(part)
        changes = {
            " ".join(old): " ".join(new)
            for (old, new), count in sorted(replacements.items())
            if 2 * count > max(agreed[old], count + said[old]) and len(parts_with[old, new]) >= FEWEST_PARTS
        }
        return cls(changes, separating.separators)

    def __call__(self, hypothesis: Hypothesis) -> Hypothesis:
        """New words keep the confidence of the first word that they replace."""
        words = hypothesis.words
        if not self._may_change(words):
            return hypothesis
        pieces = [(new, at) for at, word in enumerate(words) for new in word.translate(self._to_spaces).split()]
        respelled, place = list[tuple[str, int]](), 0
        while place < len(pieces):
            word, source = pieces[place]
            pair = pieces[place : place + 2]
            phrase = " ".join(text for text, _ in pair)
            old = phrase if phrase in self.changes else word
            respelled += [(new, source) for new in self.changes.get(old, old).split()]
            place += len(old.split())
        confidences = hypothesis.confidences and [hypothesis.confidences[source] for _, source in respelled]
        return hypothesis._replace(words=tuple(word for word, _ in respelled), confidences=confidences)

    def _may_change(self, words: Words) -> bool:
        if not (self._changing.isdisjoint(zip(words)) and self._changing.isdisjoint(pairwise(words))):
            return True
        return any(map("".join(words).__contains__, self.separators))

    @cached_property
    def _changing(self) -> set[Words]:
        return {tuple(old.split()) for old in self.changes}

    @cached_property
    def _to_spaces(self) -> dict[int, str]:
        return dict.fromkeys(map(ord, self.separators), " ")


def _phrases(words: Words) -> set[Words]:
    return {*zip(words), *pairwise(words)}


def _commonly[T](by_sentence: Iterable[set[T]]) -> list[T]:
    """What most of a token's sentences have. What only a few have is a mistake, which the vote is there to mend."""
    sets = list(by_sentence)
    return [member for member, count in Counter(chain(*sets)).items() if 2 * count > len(sets)]


def _characters(sentences: Iterable[Words]) -> set[str]:
    return set("".join(set(chain.from_iterable(sentences))))


def _replacements(words: Words, reference: Words) -> Iterator[tuple[Words, Words]]:
    """The short stretches in which the two differ, between words in which they agree.

    Stretches of equal length are given word by word, so that "mr" is learnt even where the name after it is misheard.
    """
    from rapidfuzz.distance import Levenshtein

    here = there = 0
    for block in Levenshtein.editops(words, reference).as_matching_blocks():
        written, meant = words[here : block.a], reference[there : block.b]
        if 0 < len(written) <= LONGEST_WRITTEN and 0 < len(meant) <= LONGEST_MEANT:
            if len(written) == len(meant):
                yield from (((old,), (new,)) for old, new in zip(written, meant, strict=True))
            else:
                yield written, meant
        here, there = block.a + block.size, block.b + block.size
