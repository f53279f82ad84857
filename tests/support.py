"""Builders and literal references that several test modules share."""

import json
import pickle
from fractions import Fraction
from itertools import combinations
from pathlib import Path

import av
import numpy as np
from scipy.special import logsumexp

import harness
from harness import Corpus, Decoder, Evidence, Frames, Recording, Token

SAMPLES = Path(__file__).parent / "samples"


def random_decoder(rng, tokens=5, words=3, states=4, longest=9, forward=False):
    stay = rng.uniform(0.2, 0.9, (words, states))
    return Decoder(rng.integers(states, longest + 1, tokens), np.log(stay), np.log1p(-stay), forward)


def labelled_evidence(rng, tokens=60, words=4, states=3, strengths=(1.0, 0.5)):
    """Each stream favours the true word's states by its strength."""
    decoder = random_decoder(rng, tokens, words, states)
    labels = rng.integers(words, size=tokens)
    own = np.repeat(labels, decoder.lengths)[:, None] == np.arange(words * states) // states
    scores = [-40 + np.reshape(strength, (-1, 1)) * own + rng.normal(size=own.shape) for strength in strengths]
    return Evidence.from_scores(scores, decoder), labels


def all_paths(frames, states):
    for steps in combinations(range(1, frames), states - 1):
        yield np.searchsorted(steps, np.arange(frames), side="right")


def transition_score(path, stay, leave):
    return np.where(np.diff(path), leave[path[:-1]], stay[path[:-1]]).sum() + leave[-1]


def normalised(scores):
    return scores - logsumexp(scores, axis=-1, keepdims=True)


def rows_of(table, *columns):
    """What must not differ between equivalent runs."""
    return {
        (row["fusion"], row["condition"]): [row[name] for name in columns or ("predictions", "errors", "fitted")]
        for row in table.to_pylist()
    }


def wers(table):
    return {key: wer for key, (wer,) in rows_of(table, "wer").items()}


def printed_rows(finished):
    assert finished.status == 0, finished.err
    return json.loads(finished.out)


class Blobs(Corpus):
    """Two streams of features. `relabel` shifts the test tokens' labels without touching any signal."""

    revision = 1
    synthetic = True

    split: bool = True
    dev: bool = False
    relabel: int = 0
    strangers: int = 0
    streams: tuple[str, ...] = ("left", "right")

    def recordings(self):
        for number in range(120):
            part = "test" if number >= 84 else "dev" if self.dev and number >= 60 else "train"
            word = "abc"[(number + self.relabel * (part == "test")) % 3] if number < 120 - self.strangers else "z"
            yield Recording(
                f"r{number:03}",
                f"s{number // 12}",
                [Token(word)],
                split=part if self.split else None,
                details={"n": number},
            )

    def load(self, recording):
        number = recording.details["n"]
        rng = np.random.default_rng(number)
        path = np.sin(np.linspace(0, 3, 24) * (1 + number % 3))[:, None]
        return {name: Frames(path + rng.normal(0, 2.5, (24, 2)), 100) for name in self.streams}


def write_clip(
    path,
    pictures=None,
    sound=None,
    *,
    rate=16000,
    fps=25,
    times=None,
    sound_start=0,
    rotation=0,
    codecs=("ffv1", "pcm_s16le"),
    time_base=1000,
):
    """`sound` is (channels, samples) or (samples,). `times` gives each picture's seconds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        if pictures is not None:
            video = container.add_stream(codecs[0], rate=fps)
            codec = video.codec_context
            codec.height, codec.width = pictures[0].shape
            codec.pix_fmt, codec.time_base = "yuv420p", Fraction(1, time_base)
            if rotation:
                video.set_display_rotation(rotation)
        if sound is not None:
            sound = np.atleast_2d(sound).astype(np.float32)
            layout = {1: "mono", 2: "stereo", 6: "5.1"}[len(sound)]
            audio = container.add_stream(codecs[1], rate=rate, layout=layout)
            frame = av.AudioFrame.from_ndarray(sound, "fltp", layout)
            frame.sample_rate, frame.time_base, frame.pts = rate, Fraction(1, rate), round(sound_start * rate)
            container.mux(audio.encode(frame) + audio.encode(None))
        if pictures is not None:
            for number, picture in enumerate(pictures):
                frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "gray")
                frame.time_base, frame.pts = (
                    Fraction(1, time_base),
                    round(time_base * (number / fps if times is None else times[number])),
                )
                container.mux(video.encode(frame))
            container.mux(video.encode(None))
    return path


def note(*values):
    """For a plugin that runs in another process."""
    with Path("notes.pickle").open("ab") as file:
        pickle.dump(values, file)


def noted():
    with Path("notes.pickle").open("rb") as file:
        return [pickle.load(file) for _ in iter(lambda: file.peek(1), b"")]


class Phrases(Corpus):
    """Sentences of three to five words, as two streams of features."""

    revision = 1
    synthetic = True

    def recordings(self):
        for number in range(80):
            words = np.random.default_rng(number).choice(list("abc"), 3 + number % 3)
            tokens = [Token(str(word), 0.1 + 0.2 * n, 0.3 + 0.2 * n) for n, word in enumerate(words)]
            yield Recording(f"r{number:02}", f"s{number // 4}", tokens, split="test" if number >= 56 else "train")

    def load(self, recording):
        rng, angles = np.random.default_rng(int(recording.id[1:])), np.linspace(0, 3, 20)
        turns = [angles + 2.1 * "abc".index(token.word) for token in recording.tokens]
        path = np.pad(
            np.concatenate([np.column_stack([np.sin(a), np.cos(a), angles - 1.5]) for a in turns]), ((10, 10), (0, 0))
        )
        return {name: Frames(path + rng.normal(0, 1.3, path.shape), 100) for name in ("left", "right")}


def run(**options):
    return harness.run(**{"leaderboard": None, **options})


RULES = """
import numpy as np
from harness import WordRule

class Good(WordRule):
    name = "good"
    def fuse(self, scores):
        return scores.sum(axis=0)

class Raises(WordRule):
    name = "raises"
    def fuse(self, scores):
        return 1 / 0

class Unfit(Good):
    name = "unfit"
    def fit(self, examples):
        pass

class Nan(WordRule):
    name = "nan"
    def fuse(self, scores):
        return scores[0] * np.nan

class Shape(WordRule):
    name = "shape"
    def fuse(self, scores):
        return scores
"""


def small_speech_model(kind, folder):
    """With random weights, and a tokenizer that knows only whole words and a comma."""
    import torch
    import transformers
    from tokenizers import Tokenizer, models, pre_tokenizers

    pieces = ["<s>", "</s>", "<unk>", "<pad>", "a", "b", "B", "two", "2", ","]
    plain = Tokenizer(models.WordLevel({piece: number for number, piece in enumerate(pieces)}, "<unk>"))
    plain.pre_tokenizer = pre_tokenizers.Whitespace()
    sizes = {"vocab_size": len(pieces), "bos_token_id": 0, "decoder_start_token_id": 0, "eos_token_id": 1}
    sizes |= {"pad_token_id": 3}
    torch.manual_seed(0)
    if kind == "moonshine":
        layers = {f"{side}_num_hidden_layers": 2 for side in ("encoder", "decoder")}
        config = transformers.MoonshineConfig(hidden_size=64, intermediate_size=32, **layers, **sizes)
        extractor = transformers.Wav2Vec2FeatureExtractor()
    else:
        layers = {"encoder_layers": 1, "decoder_layers": 2, "encoder_ffn_dim": 32, "decoder_ffn_dim": 32}
        config = transformers.Speech2TextConfig(d_model=32, conv_channels=32, init_std=0.2, **layers, **sizes)
        extractor = transformers.Speech2TextFeatureExtractor()
    model = transformers.AutoModelForSpeechSeq2Seq.from_config(config).eval()
    for part in (model, extractor, transformers.PreTrainedTokenizerFast(tokenizer_object=plain, unk_token="<unk>")):
        part.save_pretrained(folder)
    return model, extractor, pieces
