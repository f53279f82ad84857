"""A saved system's way from new recordings to evidence."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from harness.data.inventory import take_inventory
from harness.data.listing import Scoring
from harness.errors import UserError
from harness.execution.workers import Workers
from harness.interfaces.corpus import Corpus
from harness.interfaces.evidence import Evidence
from harness.pipeline.features import Extraction
from harness.pipeline.plan import shards_of
from harness.pipeline.recognition import Recognition, sharing_decoders
from harness.pipeline.signals import Signals
from harness.segments import Segments


@dataclass(frozen=True)
class FrontEnd:
    recognition: Recognition
    sample_rate: int
    scoring: Scoring

    def evidence(self, corpus: Corpus, workers: Workers) -> Iterator[tuple[Sequence[str], Evidence]]:
        """Batches of tokens, with their ids. A corpus that marks its words has those cut out that the model knows."""
        recognition = self.recognition
        scoring = self.scoring if getattr(corpus, "labelled", True) else Scoring(self.scoring.task)
        inventory = take_inventory(corpus, scoring, workers, strict=None)
        inventory.require_usable()
        if lacking := [s.signal for s in recognition.streams if s.signal not in inventory.streams.kinds]:
            raise UserError(
                f"The model needs the stream '{lacking[0]}'. These have {', '.join(inventory.streams.kinds)}."
            )
        shards = list(shards_of(inventory, inventory.usable, dict.fromkeys(inventory.usable, 0)))
        signals, streams = Signals(inventory, self.sample_rate, 0), range(len(recognition.streams))
        extraction = Extraction(signals, recognition.streams, recognition.layouts, shards, workers.cache)
        workers.map("Extracting features", extraction.store_clean, list(product(range(len(shards)), streams)))
        for number, shard in enumerate(shards):
            ids = [name for index in shard.recordings for name in inventory.token_ids(index)]
            cut = [(extraction.get(number, s, ()), extraction.segments(number, s)) for s in streams]
            for tokens in extraction.blocks(number, len(recognition.trained)):
                scored = [
                    recognition.score(
                        s,
                        made.frames[own.bounds[tokens.start] : own.bounds[tokens.stop]],
                        Segments(own.lengths[tokens]),
                    ).flattened(made.missing[tokens])
                    for s, (made, own) in enumerate(cut)
                ]
                yield ids[tokens], Evidence(sharing_decoders(scored, []))
