"""The `core` experiment on GRID's sentences as a plain script, with Kaldi's decoder at a beam."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import jiwer
import numpy as np
from harness_plugins.recogniser.gmm_hmm.mixtures import Mixtures

from benchmarks import peers
from benchmarks.plain import CONDITIONS, FOLDS, LEVELS, RULES, SNRS, audio_tokens, train_word, video_tokens
from benchmarks.speech_peers import KaldiSentences
from harness import Array, Recording, Signal, WordHmms
from harness.search.grammar import Grammar
from harness.search.graph import Weights

FRAMES_PER_STATE, BEAM = 3, 16
"""The beam is in units of the language weight."""


def train(recordings: Sequence[Recording], streams: Sequence[Sequence[Array]]) -> tuple[WordHmms, list[Mixtures]]:
    spans = defaultdict(list)
    for number, recording in enumerate(recordings):
        pauses = [("", 0, recording.tokens[0].start), ("", recording.tokens[-1].end, 3)]
        for word, start, end in [*((t.word, t.start, t.end) for t in recording.tokens), *pauses]:
            spans[word].append((number, np.arange(round(100 * start), max(round(100 * end), round(100 * start) + 1))))
    words, trained = sorted(spans.keys() - {""}), []
    for word in [*words, ""]:
        states = max(round(np.median([len(rows) for _, rows in spans[word]]) / FRAMES_PER_STATE), 2) if word else 3
        stretches = [
            (n, rows[np.arange(size := max(len(rows), states)) * len(rows) // size]) for n, rows in spans[word]
        ]
        frames = [
            np.concatenate([stream[n].take(rows, axis=0, mode="clip") for n, rows in stretches]) for stream in streams
        ]
        trained.append(train_word(frames, np.array([len(rows) for _, rows in stretches]), states))
    stay = [stays[0] for _, stays in trained]
    mixtures = [Mixtures.joined([models[stream] for models, _ in trained]) for stream in range(2)]
    return WordHmms(words, np.array(list(map(len, stay))), np.concatenate(stay)), mixtures


def experiment(recordings: Sequence[Recording], signals: Sequence[Mapping[str, Signal]]) -> dict[str, float]:
    """Each rule's mean error over the conditions, in per cent."""
    rng, pairs = np.random.default_rng(0), list(zip(recordings, signals, strict=True))
    audio = {s: np.array([audio_tokens(x["audio"].values, r, (), s, rng)[0] for r, x in pairs]) for s in SNRS}
    video = {n: np.array([video_tokens(x["video"].values, r, (), n, rng)[0] for r, x in pairs]) for n in LEVELS}
    errors = dict.fromkeys(["audio-only", "video-only", *RULES], 0.0)
    for fold in range(FOLDS):
        test = np.arange(len(recordings)) % FOLDS == fold
        known = [recordings[index] for index in np.flatnonzero(~test)]
        models, (ears, eyes) = train(known, [audio[None][~test], video[0][~test]])
        grammar = Grammar.bigram(models.words, [[models.words.index(t.word) for t in r.tokens] for r in known])
        said = [" ".join(token.word for token in recordings[index].tokens) for index in np.flatnonzero(test)]
        decoder = KaldiSentences(models, grammar, Weights(), BEAM)

        def wer(scores: Array, decoder: KaldiSentences = decoder, said: list[str] = said) -> float:
            weight = 0.3 * np.mean(scores[::7].max(axis=1) - np.median(scores[::7], axis=1))
            return jiwer.wer(said, [" ".join(decoder(token)) for token in np.split(scores / weight, len(said))])

        heard = {snr: peers.kaldi_emissions(ears, np.concatenate(audio[snr][test])) for snr in SNRS}
        seen = {level: peers.kaldi_emissions(eyes, np.concatenate(video[level][test])) for level in LEVELS}
        alone = [{key: wer(scores) for key, scores in stream.items()} for stream in (heard, seen)]
        for snr, level in CONDITIONS:
            fused = {name: wer(rule(heard[snr], seen[level])) for name, rule in RULES.items()}
            for name, rate in {"audio-only": alone[0][snr], "video-only": alone[1][level], **fused}.items():
                errors[name] += 100 * rate / FOLDS / len(CONDITIONS)
    return errors
