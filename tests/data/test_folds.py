def test_folds_keep_speakers_apart_and_development_data_from_its_models():
    from harness.data.splits import Splitting

    units, speakers = [f"r{i}" for i in range(60)], [f"s{i % 6}" for i in range(60)]
    split = Splitting().split(units, speakers, [None] * 60, 0, "recording")
    assert split.description == "5 folds by speaker"
    assert len(set(zip(speakers, split.groups, strict=True))) == 6
    assert sorted(group for fold in split.folds for group in fold.test) == sorted(set(split.groups))
    for fold in split.folds:
        assert not set(fold.train) & set(fold.test)
        assert all({held, *train} == set(fold.train) and held not in train for held, train in fold.development)
    assert Splitting().split(units, ["s"] * 60, [None] * 60, 0, "recording").description == "5 folds by recording"
