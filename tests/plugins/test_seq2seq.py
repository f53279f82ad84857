import itertools

import numpy as np
import pytest
from harness_plugins.media.sound import read_audio
from harness_plugins.recogniser.seq2seq import Seq2Seq, Waveform, search
from scipy.special import logsumexp
from support import small_speech_model

import harness
from harness import Grammar, TrainingData, UserError

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

WHISPER = "openai/whisper-tiny"
WORDS = ["at", "bin", "white", "t", "now", "red", "s", "two", "nine"]
NOISE = np.random.default_rng(0).normal(0, 0.1, (100, 160)).astype(np.float32)


def transcriber(model, words=WORDS, **parameters):
    return Seq2Seq(model=model, **parameters).fit(TrainingData("sentences", words, {}, None), 0).proposer


@pytest.fixture(scope="module")
def whisper():
    try:
        return transcriber(WHISPER)
    except OSError:
        pytest.skip(f"{WHISPER} can't be downloaded")


@pytest.mark.parametrize("kind", ["moonshine", "speech2text"])
def test_a_score_is_transformers_own_summed_over_all_ways_of_writing(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(search, "MOST_TEXTS", 100)
    monkeypatch.setattr(search, "FARTHEST_TEXT", np.inf)
    model, extractor, pieces = small_speech_model(kind, tmp_path)
    inputs = extractor(NOISE.ravel(), sampling_rate=16000, return_tensors="pt")
    ways = {"a": ["a"], "b": ["b", "B"], "two": ["two", "2"]}

    def log_probability(text):
        logits = model(**inputs, decoder_input_ids=torch.tensor([[0, *text[:-1]]])).logits[0].detach()
        logits[:, [pieces.index(piece) for piece in ("<s>", "<unk>", "<pad>")]] = -torch.inf  # they write no word
        return logits.log_softmax(1)[range(len(text)), text].sum().item()

    def expected(words):
        each = [[way + mark for way in ways[word] for mark in ("", " ,")] for word in words]
        texts = ([*map(pieces.index, " ".join(text).split()), 1] for text in itertools.product(*each))
        return logsumexp([log_probability(text) for text in texts])

    sentences, own = [("a",), ("a", "b"), ("two", "b"), ("b", "two"), ()], transcriber(str(tmp_path), list(ways))
    assert own.score(own.encode(NOISE), sentences) == pytest.approx(list(map(expected, sentences)), abs=1e-3)


def test_a_word_that_the_tokenizer_lacks_is_named(tmp_path):
    small_speech_model("moonshine", tmp_path)
    with pytest.raises(UserError, match="can't spell zebra"):
        transcriber(str(tmp_path), ["a", "zebra"])


def test_it_can_be_fitted_saved_and_applied(tmp_path):
    small_speech_model("moonshine", folder := tmp_path / "model")
    (tmp_path / "spellings").write_text("one a\nthree b")
    corpus = "demo:speakers=2:repeats=1"
    recogniser = f"seq2seq:model={folder}:lexicon=spellings:stream=audio"
    harness.fit(corpus=corpus, words="one,two,three", recogniser=recogniser, fusion="audio-only", out="saved")
    found = harness.apply("saved", corpus)["prediction"].to_pylist()
    assert found and set(found) <= {"one", "two", "three"}


def test_whisper_hears_a_sentence_that_it_writes_with_capitals_and_digits(whisper, data):
    clip, said = data / "grid-s1" / "s1" / "bwat2n.mkv", ("bin", "white", "at", "t", "two", "now")
    frames = Waveform().extract(read_audio(clip), None).values
    heard = whisper.encode(frames)
    assert said in whisper.propose(heard, Grammar.loop(WORDS), 16)

    processor = transformers.WhisperProcessor.from_pretrained(WHISPER, language="en", task="transcribe")
    model = transformers.WhisperForConditionalGeneration.from_pretrained(WHISPER)
    text = processor.tokenizer(" Bin white at T2 now.", return_tensors="pt").input_ids
    inputs = processor(frames.ravel(), sampling_rate=16000, return_tensors="pt")
    with torch.inference_mode():
        logits = model(**inputs, decoder_input_ids=text[:, :-1]).logits[0, 3:]
    as_written = (logits[range(len(logits)), text[0, 4:]] - logits[:, whisper.writing.ids].logsumexp(1)).sum().item()
    right, wrong = whisper.score(heard, [said, ("bin", "red", "at", "s", "nine", "now")])
    assert wrong < as_written < right < as_written + 3


def test_whisper_cannot_run_away_on_noise(whisper):
    endless = Grammar(["now"], np.array([[0, -1e3], [0, -1e3]]), np.ones((2, 1), int))
    assert 0 < max(map(len, whisper.propose(whisper.encode(NOISE), endless, 16))) <= 7


def test_what_whisper_cannot_do_is_refused(whisper):
    with pytest.raises(UserError, match="at most 30 s"):
        whisper.encode(np.zeros((3100, 160), np.float32))
    with pytest.raises(UserError, match="no language 'english'"):
        transcriber(WHISPER, language="english")
