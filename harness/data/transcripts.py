"""Outside systems' sentences: transcripts, N-best lists, or CTC posteriors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from harness.arrays import Array
from harness.data.items import Items
from harness.data.outside_table import OutsideTable
from harness.digests import content_digest, digest
from harness.formats.posteriors import WITHIN, read_posteriors
from harness.interfaces.evidence import Evidence, Hypothesis, StreamEvidence
from harness.interfaces.fusion import Setting
from harness.search.candidates import ListDecoder
from harness.search.ctc import CtcLexicon
from harness.search.sentences import SentenceDecoder
from harness.search.words import Tokens

USUAL_FRAMES = 500
"""The usual length of an utterance's posteriors. It only sets the size of batches."""


@dataclass(frozen=True)
class Transcripts(OutsideTable):
    items: Items
    streams: Sequence[str]
    conditions: Sequence[str]
    outputs: Array
    """`(conditions, streams, items)` of an N-best list, the place of posteriors, or None."""
    lexicons: Mapping[str, CtcLexicon]
    """The lexicon of each stream that has posteriors."""
    classes: Sequence[str] = ()

    @cached_property
    def present(self) -> Array:
        return self.outputs.astype(bool)

    @cached_property
    def setting(self) -> Setting:
        by_stream = zip(self.streams, self.outputs.swapaxes(0, 1), strict=True)
        return Setting(
            tuple(self.streams),
            shared_states=False,
            hmm=False,
            sentences=True,
            scores=all(name in self.lexicons or any(map(_has_scores, outputs.flat)) for name, outputs in by_stream),
            # CTC posteriors are all log probabilities. Lists may be on any scale.
            common_scale=len(self.lexicons) == len(self.streams),
        )

    @property
    def values_per_item(self) -> int:
        return USUAL_FRAMES * max((lexicon.columns for lexicon in self.lexicons.values()), default=1)

    @cached_property
    def content(self) -> str:
        places = [cell.partition(WITHIN) if isinstance(cell, str) else None for cell in self.outputs.flat]
        files = {file: content_digest(Path(file)) for file in {place[0] for place in places if place}}
        cells = [
            (files[place[0]], place[2]) if place else cell
            for place, cell in zip(places, self.outputs.flat, strict=True)
        ]
        alphabets = [(lexicon.alphabet, lexicon.blank, lexicon.separator) for lexicon in self.lexicons.values()]
        return digest(self.streams, self.conditions, cells, alphabets)

    def evidence(self, condition: int, items: Array) -> Evidence:
        streams = []
        for name, outputs in zip(self.streams, self.outputs[condition][:, items], strict=True):
            if lexicon := self.lexicons.get(name):
                frames = [lexicon.posteriors(read_posteriors(place, lexicon.columns)) for place in outputs]
                scores, decoder = np.concatenate(frames), SentenceDecoder(np.array(list(map(len, frames))), lexicon)
                streams.append(StreamEvidence(name, np.empty((len(scores), 0)), scores, decoder))
            else:
                streams.append(self._of_lists(name, [nbest or () for nbest in outputs]))
        return Evidence(streams)

    def _of_lists(self, name: str, lists: list[Sequence[Hypothesis]]) -> StreamEvidence:
        nothing, lengths = np.empty((len(lists), 0)), np.ones(len(lists))
        if not self.setting.scores:
            return StreamEvidence(name, nothing, nothing, Tokens(lengths), lists.copy)
        decoder = ListDecoder(lengths, [[(entry.words, entry.score) for entry in nbest] for nbest in lists])
        missing = np.array([not nbest for nbest in lists])
        return StreamEvidence(name, nothing, nothing, decoder, lists.copy, missing if missing.any() else None)


def _has_scores(hypotheses: Sequence[Hypothesis] | None) -> bool:
    return hypotheses is not None and hypotheses[0].score > hypotheses[-1].score
