"""Recognisers that only propose sentences and score them."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from support import Blobs, Phrases, note, noted, wers

import harness
from harness import Evidence, Grammar, Proposer, ProposerModel, Recogniser, Segments, UserError
from harness.arrays import objects
from harness.search.graph import Weights
from harness.tasks import Sentences
from harness.tasks.batch import Batch, Vocabulary
from harness.tasks.single_stream import SingleStream

EXAMPLE = Path(__file__).parents[2] / "examples" / "proposer.py"
TEMPLATES = {"recogniser": "templates:stream=left", "plugins": [EXAMPLE]}
SENTENCES = {"corpus": Phrases(), "task": "sentences"}


@dataclass
class Stubborn(Proposer):
    """It proposes one sentence, whatever it hears, and likes all sentences with the fewest c."""

    fault: str

    def encode(self, frames):
        note("encode", frames.tobytes())
        return frames.tobytes()

    def propose(self, encoded, grammar, count):
        note("propose", encoded)
        return ["a b"] if self.fault == "text" else [("zebra",), ("c", "b", "c")]

    def score(self, encoded, sentences):
        for words in sentences:
            note("score", encoded, words)
        faults = {"nan": [np.nan] * len(sentences), "shape": [0] * 99}
        return faults.get(self.fault, [-words.count("c") for words in sentences])


class Pretrained(Recogniser):
    tasks = ("words", "sentences")
    learns = False
    fault: str = ""

    def fit(self, data, seed):
        return ProposerModel.of(Stubborn(self.fault), data)


def run(**options):
    return harness.run(**{"leaderboard": None, **SENTENCES, **options})


@pytest.mark.parametrize(("task", "rule"), [(SENTENCES, "gate"), ({"corpus": Blobs(), "task": "words"}, "rr")])
def test_the_example_fuses_and_its_saved_fit_decides_as_its_run_did(task, rule):
    options = {**task, **TEMPLATES, "fusion": rule, "fit_noise": "clean"}
    results = run(**options)
    assert wers(results)[rule, "clean"] < wers(results)["left-only", "clean"] < 60
    harness.fit(**options, out="saved")
    found = harness.apply("saved", task["corpus"], plugins=[EXAMPLE]).to_pandas().set_index("id").prediction
    tested = harness.predictions(results).to_pandas().query("fusion == @rule")
    assert found[tested.id].tolist() == tested.get("hypothesis", tested.get("predicted")).tolist()


def test_a_run_uses_only_its_possible_proposals_and_asks_nothing_twice():
    options = {"recogniser": Pretrained(stream="left"), "cache": "cache", "noise": "lost:stream=left"}
    results = run(**options, fusion="product:level=word")
    alone = harness.predictions(results).to_pandas().query("fusion == 'left-only'")
    assert set(alone.query("condition == 'clean'").hypothesis) == {"c b c"}
    assert set(alone.query("condition != 'clean'").hypothesis) == {""}
    found = wers(results)
    assert found["product:level=word", "lost:stream=left"] <= found["right-only", "lost:stream=left"] + 5

    run(**options, fusion="rr,rover")
    assert {call[0] for call in noted()} == {"encode", "propose", "score"}
    assert max(Counter(noted()).values()) == 1


def decoder_of(proposer, tokens=1):
    frames = np.arange(tokens, dtype=np.float32)[:, None]
    return ProposerModel(proposer, None).score("left", frames, Segments(np.ones(tokens, int))).decoder


@pytest.mark.parametrize(("fault", "cause"), [("nan", "NaN"), ("shape", r"shape \(99,\)"), ("text", "tuple of words")])
def test_a_faulty_answer_is_named(fault, cause):
    with pytest.raises(UserError, match=f"recogniser of the stream left failed.*{cause}"):
        decoder_of(Stubborn(fault)).search([], Grammar.loop(list("abc")), Weights())


def test_a_pool_of_several_batches_has_all_of_their_tokens():
    first, second = decoder_of(Stubborn(""), 2), decoder_of(Stubborn(""), 3)
    pool = first.followed_by([second]).take(np.array([4, 0]))
    assert pool.tokens == [second.tokens[2], first.tokens[0]]


class Terse(Proposer):
    """Its scores are log probabilities of whole texts, among which the right one only just beats its own start."""

    def propose(self, encoded, grammar, count):
        return [tuple("abcab"), ("a",)]

    def score(self, encoded, sentences):
        return [-1.0 if len(words) == 5 else -1.5 for words in sentences]


def test_the_grammar_does_not_make_a_proposer_pay_twice_for_each_word():
    evidence = Evidence([ProposerModel(Terse(), None).score("left", np.zeros((1, 1)), Segments(np.ones(1, int)))])
    words = [*"abc", *map(str, range(2000))]
    vocabulary = Vocabulary(words, np.ones(len(words), bool), Grammar.loop(words))
    batch, truths = Batch("clean", np.arange(1), evidence, vocabulary), objects([tuple("abcab")])
    development = SimpleNamespace(conditions=["clean"], labelled=lambda: [(batch, truths)])
    task, rule = Sentences(), SingleStream(stream="left")
    assert task.decide(rule, task.tune(rule, development), batch).answers[0] == tuple("abcab")
