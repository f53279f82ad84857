"""What an adaptive rule is shown, in `run`, `fuse` and `apply`."""

import numpy as np
import pytest
from support import Phrases, note, noted, rows_of, run, wers

import harness
from harness import AdaptiveRule, Evidence, WordRule
from harness.evaluation import pools
from harness.tasks.batch import Batch


class Centred(AdaptiveRule, WordRule):
    name = "centred"

    def fuse(self, scores):
        return (scores - scores.mean(axis=1, keepdims=True)).sum(axis=0)


class Watching(Centred):
    name = "watching"

    def fuse(self, scores):
        note(scores.sum(axis=0).argmax(axis=1))
        return super().fuse(scores)


def scores(count=300, bias=0):
    """The items are sorted by class."""
    labels, rng = np.arange(count) * 3 // count, np.random.default_rng(0)
    return {name: 5 * np.eye(3)[labels] + rng.normal(size=(count, 3)) + [bias, 0, 0] for name in "ab"}, labels


def fuse(arrays, labels, **options):
    return harness.fuse(arrays, labels, **{"folds": 2, "leaderboard": None, **options})


def test_it_learns_from_each_condition_apart_and_every_output_says_so(bench):
    (clean, labels), (biased, _) = scores(), scores(bias=9)
    table = fuse({"clean": clean, "biased": biased}, labels, fusion=[Centred(), "product"], leaderboard="leaderboards")
    assert max(wers(table)["centred", c] for c in ("clean", "biased")) < 2 < 50 < wers(table)["product", "biased"]
    assert rows_of(table, "knowledge")["centred", "clean"] == ["adaptive"]
    for command in (["show"], ["show", "--format", "latex"], ["compare", "centred", "product"]):
        assert "adapted to the unlabelled" in " ".join(bench(*command).out.split())


def test_the_order_of_a_sorted_corpus_tells_nothing():
    fuse(*scores(), fusion=Watching(), cache="own")
    for (guesses,) in noted():
        assert abs(np.corrcoef(guesses, np.arange(len(guesses)))[0, 1]) < 0.3
        assert (np.diff(guesses) == 0).mean() < 0.5


@pytest.mark.parametrize(("items", "largest"), [(None, 150), (1, 1), (10, 10)])
def test_a_pool_is_one_folds_items_or_as_many_as_the_run_allows(items, largest):
    fuse(*scores(), fusion=Watching(items=items), cache="own")
    assert max(len(guesses) for (guesses,) in noted()) == largest


def test_a_fold_too_large_for_memory_comes_in_several_pools(monkeypatch):
    monkeypatch.setattr(pools, "POOL_VALUES", 100 * pools.LEAST_TOKEN_VALUES)
    items = np.arange(1200)
    arrays, _ = scores(len(items))
    batch = Batch("clean", items, Evidence.from_scores(arrays), None)
    found = [pool.items for pool in pools.pooled([batch], list(map(str, items)), len(items))]
    assert max(map(len, found)) <= 150
    assert sorted(np.concatenate(found)) == list(items)


def test_rows_do_not_depend_on_workers():
    arrays, labels = scores(bias=4)
    rule, options = Centred(items=7), {"cache": "one", "jobs": 1}
    assert rows_of(fuse(arrays, labels, fusion=rule, **options)) == rows_of(
        fuse(arrays, labels, fusion=rule, cache="two", jobs=2)
    )


def test_apply_adapts_to_the_items_that_it_is_given():
    arrays, labels = scores()
    model = harness.fit(arrays, labels, fusion=Centred())
    assert (model.predict(scores(bias=9)[0]) == labels).mean() > 0.98


def test_a_sweep_of_pool_sizes_can_be_plotted():
    table = fuse(*scores(bias=9), fusion=[Centred(items=size) for size in (2, 10, 100)])
    (axes,) = harness.plot(table, against="items").axes
    assert [tick.get_text() for tick in axes.get_xticklabels()] == ["2", "10", "100"]
    assert axes.lines[0].get_ydata()[0] > axes.lines[0].get_ydata()[-1]


def test_it_decides_sentences_too():
    table = run(corpus=Phrases(), task="sentences", fusion="adapt,min-entropy", fit_noise="clean")
    found = wers(table)
    assert found["adapt", "clean"] <= found["left-only", "clean"]
    assert found["min-entropy", "clean"] < 15
