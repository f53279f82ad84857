"""The fitted rule `vote`."""

import numpy as np
import pandas as pd
import pytest
from harness_plugins.fusion.vote import _parts, ranker
from harness_plugins.fusion.vote.spelling import Respelling
from harness_plugins.fusion.vote.tally import HeldOutTally, hashes
from support import Phrases, wers

import harness
from harness import Evidence, Examples, Hypothesis, Segments, StreamEvidence, UserError, get_plugin
from harness.search.words import Tokens

WORDS = [f"w{n}" for n in range(30)]


def sentences(count=300, seed=0):
    rng = np.random.default_rng(seed)
    return rng, [rng.choice(WORDS, 8).tolist() for _ in range(count)]


def misheard(rng, words, rate):
    return [str(rng.choice(WORDS)) if rng.random() < rate else word for word in words]


def table(said, rows, columns=("hypothesis",)):
    """`rows` are the sentence's number, the stream, the words, and any other columns."""
    cells = [(f"s{n % 10}-{n:04}", " ".join(said[n]), name, " ".join(words), *more) for n, name, words, *more in rows]
    pd.DataFrame(cells, columns=["id", "label", "stream", *columns]).to_csv("all.csv", index=False)
    return "all.csv"


def errors(source, **options):
    found = wers(harness.fuse(source, **{"fusion": "rover,vote", "folds": 2, "leaderboard": None, **options}))
    return {rule: value for (rule, _), value in found.items()}


def one_good_stream_and_two_that_err_together():
    (rng, said), rows = sentences(), []
    for n, words in enumerate(said):
        shared = misheard(rng, words, 0.25)
        rows += [(n, "a", shared), (n, "b", misheard(rng, shared, 0.05)), (n, "good", misheard(rng, words, 0.03))]
    return table(said, rows)


@pytest.mark.parametrize("count", ["words", "characters"])
def test_it_follows_a_good_stream_that_is_outvoted(count):
    found = errors(one_good_stream_and_two_that_err_together(), count=count)
    assert found["vote"] < 1.25 * found["good-only"] < found["rover"] / 3


def test_it_uses_confidences():
    (rng, said), rows = sentences(), []
    for n, words in enumerate(said):
        for name in "ab":
            heard = misheard(rng, words, 0.2)
            rows.append(
                (n, name, heard, " ".join("0.9" if h == w else "0.4" for h, w in zip(heard, words, strict=True)))
            )
    found = errors(table(said, rows, ["hypothesis", "confidences"]))
    assert found["vote"] < found["a-only"] / 2


def test_it_uses_the_other_entries_of_scored_lists():
    (rng, said), rows = sentences(), []
    for n, words in enumerate(said):
        for name in "ab":
            rows += [(n, name, misheard(rng, words, 0.2), -1.0), (n, name, misheard(rng, words, 0.1), -1.5)]
    source = table(said, rows, ["hypothesis", "score"])
    found = errors(source, fusion="vote,vote:depth=1")
    assert found["vote"] < found["vote:depth=1"] / 2


def test_it_remembers_each_of_many_workers():
    (rng, said), rows = sentences(600), []
    for n, words in enumerate(said):
        rows += [(n, f"p{k}", misheard(rng, words, 0.3 if k % 2 else 0)) for k in rng.choice(40, 2, replace=False)]
    found = errors(table(said, rows))
    assert found["vote"] < 0.65 * found["rover"]  # a quarter of the sentences have two careless workers


def test_it_writes_as_the_references_do():
    written = [[("mr", "smith", "is", "well-known", f"odd{n}")] * 2 for n in range(4)]
    references = [("mister", "smith", "is", "well", "known", f"even{n}") for n in range(4)]
    respelled = Respelling.fit(written, references, range(4))(Hypothesis(("mr", "x-ray", "odd1"), 0, [0.1, 0.2, 0.3]))
    assert respelled == Hypothesis(("mister", "x", "ray", "odd1"), 0, [0.1, 0.2, 0.2, 0.3])
    assert not Respelling.fit(written, references, [0] * 4).changes


def test_a_spelling_is_learnt_beside_a_misheard_name():
    written = [[("mr", f"heard{n}", "came")] for n in range(4)]
    references = [("mister", f"said{n}", "came") for n in range(4)]
    assert Respelling.fit(written, references, range(4)).changes == {"mr": "mister"}


def test_one_streams_mistake_is_not_taken_for_a_spelling():
    written = [[("he", "asked"), ("he", "asked"), ("he", "ask")]] * 4
    assert not Respelling.fit(written, [("he", "asked")] * 4, range(4)).changes


def test_a_tokens_counts_leave_out_its_group_and_its_neighbours():
    parts = _parts([7, 7, *range(100, 118), 7])
    counts = HeldOutTally(hashes(["rare", "rare", "rare", "rare"]), np.array([0, 2, 20, 10]), parts)
    assert counts.count(hashes(["rare"] * 3), np.array([1, 10, 15])).tolist() == [1, 3, 4]


def test_the_rankers_gradients_are_those_of_its_scores():
    rng, votes, candidates = np.random.default_rng(0), Segments([2, 1, 1, 3, 1]), Segments([2, 3])
    features = ranker.Features(rng.normal(size=(8, 3)), rng.normal(size=(5, 4)), rng.random(5), votes, candidates)
    weights = [rng.normal(size=own.shape) for own in ranker._initial_weights(3, 4, rng)]
    by_score = rng.normal(size=5)
    scores, backward = ranker._forward(weights, features)
    for place, gradient in enumerate(backward(by_score)):
        step = 1e-7 * rng.normal(size=gradient.shape)
        moved = ranker._forward([own + step if n == place else own for n, own in enumerate(weights)], features)[0]
        assert (moved - scores) @ by_score == pytest.approx((gradient * step).sum(), rel=1e-3)


def evidence_of(*streams):
    """Each stream has a text for each token, or None where it is missing."""
    nothing, tokens = np.empty((len(streams[0]), 0)), Tokens(np.ones(len(streams[0])))
    lists = [[[] if text is None else [Hypothesis(tuple(text.split()))] for text in own] for own in streams]
    return Evidence([StreamEvidence(f"s{n}", nothing, nothing, tokens, own.copy) for n, own in enumerate(lists)])


@pytest.mark.parametrize("second", [["a b", "c", "", None], ["a x", "", "y", None], [None] * 4])
def test_it_copes_with_empty_missing_and_unanimous_streams(second):
    evidence, references = evidence_of(["a b", "c", "", None], second), [("a", "b"), ("c",), (), ("d",)]
    fitted = get_plugin("vote").fit(Examples([], transcripts=lambda: [(evidence, references)]))
    assert fitted.transcribe(evidence_of([None, "", "q", "r"], [None, "", None, "r"])) == [[], [], ["q"], ["r"]]
    assert fitted.transcribe(evidence_of([None], [None])) == [[]]
    assert fitted.fuse([[Hypothesis(("a", "b"))], [Hypothesis(("a", "x"))]]) == ["a", "b"]
    with pytest.raises(UserError, match="fitted on 2 streams"):
        fitted.fuse([[Hypothesis(("a",))]])


def test_a_saved_vote_decides_as_before_and_each_sentence_by_itself():
    source = one_good_stream_and_two_that_err_together()
    before = harness.fit(source, fusion="vote", out="vote.rule").predict(source).tolist()
    assert harness.load("vote.rule").predict(source).tolist() == before
    pd.read_csv(source).drop(columns="label")[30:60].to_csv("few.csv", index=False)
    assert harness.load("vote.rule").predict("few.csv").tolist() == before[10:20]


def test_it_works_on_our_own_recognisers_lists():
    found = wers(harness.run(corpus=Phrases(), task="sentences", fusion="vote", fit_noise="clean", leaderboard=None))
    assert found["vote", "clean"] < min(found["left-only", "clean"], found["right-only", "clean"])


def test_it_beats_real_recognisers_and_rover(data):
    files = [data / "librispeech-asr" / f"whisper-{size}.txt" for size in ("tiny", "base", "small")]
    found = errors(files, reference=data / "librispeech-asr" / "reference.txt", speaker_in_id="{speaker}-*")
    assert found["vote"] < 0.95 * min(found["whisper-small-only"], found["rover"])
