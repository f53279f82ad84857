import pytest
from board_support import scores
from support import Blobs, run

import harness
from harness import UserError
from harness.data.items import Items
from harness.data.splits import Splitting


def items(count, speakers):
    ids = [f"r{number:03}" for number in range(count)]
    return Items(ids, ids, ids, [f"s{n % speakers}" for n in range(count)], ids, [""] * count, range(count))


@pytest.mark.parametrize("speakers", [1, 20])
def test_a_holdout_tests_the_same_tenth_for_each_seed_and_keeps_speakers_whole(speakers):
    given, found = items(200, speakers), []
    for seed in (1, 2):
        split = Splitting(by="holdout").split(given, seed)
        (fold,) = split.folds
        parts = [split.members(groups).tolist() for groups in (fold.train, (fold.development[0][0],), fold.test)]
        assert list(map(len, parts)) == [160, 20, 20]
        assert sum(len(set(given.take(part).speakers)) for part in parts) == max(speakers, 3)
        found.append(parts)
    assert found[0] == found[1]


def test_a_holdout_is_a_board_of_its_own_which_others_can_join():
    corpus = Blobs(split=False)
    run(corpus=corpus, fusion="product", leaderboard="own")
    first = run(corpus=corpus, fusion="product", split="holdout", leaderboard="own")
    joined = run(corpus=corpus, fusion="stacking", board="blobs-split-false-holdout", leaderboard="own")
    assert len(harness.boards("own")) == 2
    assert joined["board"][0] == first["board"][0]
    assert joined["tokens"][0].as_py() == 12


def test_a_holdout_is_refused_for_two_speakers_and_for_scores():
    with pytest.raises(UserError, match="at least 3 speakers"):
        Splitting(by="holdout").split(items(40, 2), 0)
    with pytest.raises(UserError, match="these are scores"):
        harness.fuse(*scores(), fusion="product", split="holdout", leaderboard=None)
