"""Search, error counts, ROVER, clips and networks against their peers, on one thread."""

import shutil
from functools import partial
from pathlib import Path

import av
import jiwer
import numpy as np
import torch
from harness_plugins.recogniser.networks.recipe import Recipe
from harness_plugins.recogniser.neural import Shape
from harness_plugins.recogniser.neural.network import Network

from benchmarks.speech_peers import KaldiSentences, five_gram, garbled, sctk_rover, write_ctm
from benchmarks.timing import compared, heading, race
from harness import (
    Corpus,
    Framing,
    Hypothesis,
    Labelled,
    Recogniser,
    Recording,
    Segments,
    TrainingData,
    WordHmms,
    get_plugin,
)
from harness.search.grammar import Grammar
from harness.search.graph import MOST_EXACT_SLOTS, Graph, Weights
from harness.text.errors import ErrorCounter

BEAMS = (50, 65, 80, 100, 130, 200, 400)
"""Kaldi gets the narrowest with which it finds the same sentences."""


def search(size: int, order: int) -> None:
    """Each sentence's own states stand out of the noise, so that a beam has something to prune."""
    rng, words = np.random.default_rng(0), [f"w{n}" for n in range(size)]
    states = Segments([8] * size + [3])
    models, weights = WordHmms(words, states.lengths, rng.uniform(0.5, 0.8, states.total)), Weights(8)
    texts, tokens = rng.integers(size, size=(800, 6)).tolist(), []
    grammar = Grammar.bigram(words, texts) if order == 2 else five_gram(words, texts[:255])
    for sentence in rng.integers(size, size=(20, 6)):
        path = np.repeat(states.take(np.array([size, *sentence, size]))[1], 5)
        tokens.append(
            (rng.normal(0, 8, (len(path), states.total)) + 20 * np.eye(states.total)[path]).astype(np.float32)
        )

    def ours() -> list[tuple[str, ...]]:
        return [models.search(scores, grammar, weights, 1)[0][0] for scores in tokens]

    def within(beam: float) -> list[tuple[str, ...]]:
        return [graph.search_within(beam, scores, weights, 1)[0][0] for scores in tokens]

    def decode_all(peer: KaldiSentences) -> list[tuple[str, ...]]:
        return list(map(peer, tokens))

    graph = Graph(models.searched_spellings(words), models.pause, grammar)
    work = f"Search, {size} words, a {order}-gram of {len(grammar.weights):,} contexts, 5,400 frames"
    for beam in BEAMS:
        peer = KaldiSentences(models, grammar, weights, beam)
        theirs = partial(decode_all, peer)
        if theirs() == ours() == within(beam):
            compared(work, f"Kaldi, beam {beam}", *race(3, ours, theirs))
            if len(grammar.weights) > MOST_EXACT_SLOTS:
                compared("The same, both at that beam", f"Kaldi, beam {beam}", *race(3, partial(within, beam), theirs))
            return
    raise AssertionError("the searches disagree")


def transcripts(scratch: Path) -> None:
    rng = np.random.default_rng(0)
    said = [tuple(f"w{n}" for n in rng.integers(2000, size=20)) for _ in range(2000)]
    heard, rover = [garbled(rng, said, 0.15) for _ in range(3)], get_plugin("rover")
    texts = [list(map(" ".join, sentences)) for sentences in (said, heard[0])]

    def counted() -> tuple[int, int, int]:
        return ErrorCounter().edits(*texts)

    def voted() -> list[str]:
        return [
            " ".join(rover.fuse([[Hypothesis(words)] for words in versions])) for versions in zip(*heard, strict=True)
        ]

    peer = jiwer.process_words(*texts)
    np.testing.assert_equal(counted(), (peer.substitutions, peer.deletions, peer.insertions))
    compared("Word errors of 2,000 sentences", "jiwer", *race(5, counted, lambda: jiwer.process_words(*texts)))
    if shutil.which("sctk"):
        files = [write_ctm(scratch / f"{n}.ctm", sentences) for n, sentences in enumerate(heard)]
        theirs = list(map(" ".join, sctk_rover(files, len(said))))
        np.testing.assert_allclose(jiwer.wer(texts[0], voted()), jiwer.wer(texts[0], theirs), atol=0.004)
        compared("`rover` on three systems' 2,000", "SCTK", *race(3, voted, lambda: sctk_rover(files, len(said))))


def clips(grid: Path) -> None:
    corpus = get_plugin({"name": "grid", "path": grid}, Corpus)
    recordings = [entry for entry in corpus.recordings() if isinstance(entry, Recording)][:40]

    def decoded() -> None:
        for recording in recordings:
            with av.open(str(recording.files[0])) as container:
                for stream in container.streams:
                    stream.thread_count = 1
                for _ in container.decode():
                    pass

    ours, theirs = race(3, lambda: [corpus.load(recording) for recording in recordings], decoded)
    compared("Reading 40 GRID clips, and finding the mouth", "PyAV, only decoding", ours, theirs)


def network() -> None:
    """The plain loop has the same network, optimiser and step size, on batches that are ready in memory."""
    rng, tokens, epochs = np.random.default_rng(0), Segments(np.full(500, 32)), 4
    frames, labels = rng.normal(size=(tokens.total, 80)).astype(np.float32), rng.integers(25, size=500)
    batch = Labelled({"s": frames}, {"s": tokens}, labels, Segments([1] * 500), np.full((500, 2), np.nan), 0, True)
    data = TrainingData("words", list(map(str, range(25))), {"s": Framing(50, 8)}, lambda _: iter([batch]))
    inputs = torch.from_numpy(frames).view(500, 32, 80)
    targets = torch.from_numpy(labels[tokens.owners] * 8 + tokens.parts(8)).view(500, 32)

    def plain() -> None:
        net, step = Network(Shape(128, 200, 2), 80, 0.2, 0.1), Recipe(epochs).step_frames // 32
        optimiser = torch.optim.AdamW(net.parameters(), 3e-3)
        for _ in range(epochs):
            for features, truths in zip(inputs.split(step), targets.split(step), strict=True):
                optimiser.zero_grad()
                torch.nn.functional.cross_entropy(net(features).flatten(0, 1), truths.flatten()).backward()
                optimiser.step()

    ours = get_plugin({"name": "neural", "epochs": epochs}, Recogniser)
    compared(
        "Four passes of `neural` over 16,000 frames", "A plain PyTorch loop", *race(3, lambda: ours.fit(data, 0), plain)
    )


def main(scratch: Path, data: Path | None) -> None:
    torch.set_num_threads(1)
    heading("Sentences, clips and networks", "Work", "Our ms", "Peer", "Its ms", "Ratio")
    for size, order in ((51, 2), (200, 2), (51, 5)):
        search(size, order)
    transcripts(scratch)
    if data:
        clips(data / "grid")
    network()
