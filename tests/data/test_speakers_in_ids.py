"""Speakers that are named within ids."""

import pytest
from crowd_support import crowd

from harness import UserError
from harness.data.items import Items
from harness.data.speakers_in_ids import with_speakers_from_ids


def speakers(ids, pattern, named=""):
    blank = [""] * len(ids)
    return with_speakers_from_ids(Items(ids, blank, blank, [named] * len(ids), ids, blank, []), pattern).speakers


@pytest.mark.parametrize(
    ("pattern", "ids"),
    [
        ("{speaker}-*", ["10-1-0", "10-2-0", "11-1-0"]),
        ("*_{speaker}_*", ["a_10_1_x", "b_10_2", "a_11_1"]),
        ("{speaker}???", ["10c01", "10c02", "11c01"]),
        ("*.({speaker})", ["a.(10)", "b.(10)", "c.(11)"]),
    ],
)
def test_a_pattern_finds_the_speaker_in_an_id(pattern, ids):
    assert speakers(ids, pattern) == ["10", "10", "11"]


@pytest.mark.parametrize(
    ("pattern", "named", "message"),
    [
        ("-", "", "needs {speaker} once"),
        ("{speaker}_*", "", "does not match the whole id 'a-1-x'"),
        ("{speaker}", "", "a speaker of its own"),
        ("*-*-{speaker}", "", "the same speaker"),
        ("{speaker}-*", "someone", "name their speakers already"),
    ],
)
def test_a_pattern_that_cannot_be_meant_is_refused(pattern, named, message):
    with pytest.raises(UserError, match=message):
        speakers(["a-1-x", "a-2-x", "b-1-x"], pattern, named)


def test_speakers_in_ids_make_the_folds(bench):
    crowd().rename(columns={"worker": "stream"}).to_csv("crowd.csv", index=False)
    assert "5 folds by speaker" in bench("fuse", "crowd.csv", "--fusion", "rover", "--speaker-in-id", "{speaker}?").out
