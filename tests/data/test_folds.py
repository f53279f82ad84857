from harness.data.items import Items
from harness.data.splits import Splitting


def items_of(speakers):
    ids, blank = [f"r{n}" for n in range(len(speakers))], [""] * len(speakers)
    return Items(ids, blank, blank, speakers, recordings=ids, splits=blank, positions=range(len(ids)))


def test_folds_keep_speakers_apart_and_development_data_from_its_models():
    speakers = [f"s{n % 6}" for n in range(60)]
    split = Splitting().split(items_of(speakers), seed=0)
    assert split.description == "5 folds by speaker"
    assert len(set(zip(speakers, split.groups, strict=True))) == 6
    assert sorted(group for fold in split.folds for group in fold.test) == sorted(set(split.groups))
    for fold in split.folds:
        assert not set(fold.train) & set(fold.test)
        assert all({held, *train} == set(fold.train) and held not in train for held, train in fold.development)
    assert Splitting().split(items_of(["s"] * 60), seed=0).description == "5 folds by recording"
