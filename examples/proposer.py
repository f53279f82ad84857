"""A recogniser without frames: it only proposes sentences, and scores those that it is given.

    bench run --task sentences --corpus demo:speakers=10 --plugin examples/proposer.py \
        --recogniser templates:stream=audio --fusion rr
"""

from dataclasses import dataclass

import numpy as np

from harness import Proposer, ProposerModel, Recogniser

STEPS = 8
"""Each word is summarised as this many frames."""


class Templates(Recogniser):
    """Takes a sentence's words to be equally long, and compares each with the mean of its training examples."""

    name = "templates"
    tasks = ("words", "sentences")

    def fit(self, data, seed):
        (stream,), examples, lengths = data.streams, {}, set()
        for batch in data:
            tokens = batch.segments[stream].split(batch.frames[stream])
            for frames, labels in zip(tokens, batch.words.split(batch.labels), strict=True):
                lengths.add(len(labels))
                for label, stretch in zip(labels, stretches(frames, len(labels)), strict=True):
                    examples.setdefault(data.vocabulary[label], []).append(stretch)
        means = {word: np.mean(vectors, axis=0) for word, vectors in examples.items()}
        return ProposerModel.of(Matcher(means, sorted(lengths)), data)


@dataclass
class Matcher(Proposer):
    means: dict
    lengths: list
    """The numbers of words that training sentences have."""

    def encode(self, frames):
        """The work that proposing and scoring share: for each length of sentence, each word's score in each place."""
        return {
            length: [
                {word: -np.square(stretch - mean).sum() for word, mean in self.means.items()}
                for stretch in stretches(frames, length)
            ]
            for length in self.lengths
        }

    def propose(self, encoded, grammar, count):
        proposals = []
        for places in encoded.values():
            beam = [((), 0.0)]
            for scores in places:
                longer = [((*words, word), total + score) for words, total in beam for word, score in scores.items()]
                beam = sorted(longer, key=lambda entry: -entry[1])[:count]
            proposals += [(words, total / len(words)) for words, total in beam]
        return [words for words, _ in sorted(proposals, key=lambda entry: -entry[1])[:count]]

    def score(self, encoded, sentences):
        """Other streams may propose words and lengths that this one has never met."""
        return [
            np.mean([scores.get(word, -np.inf) for scores, word in zip(encoded[len(words)], words, strict=True)])
            if len(words) in encoded
            else -np.inf
            for words in sentences
        ]


def stretches(frames, count):
    """`(count, STEPS, dimensions)`: evenly spaced frames."""
    rows = np.linspace(0, len(frames) - 1, count * STEPS).round().astype(int)
    return frames[rows].reshape(count, STEPS, -1)
