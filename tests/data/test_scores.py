"""`bench fuse`."""

import csv
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from support import printed_rows, rows_of

import harness
from harness import UserError

CLASSES = ["007", "NA", "no", "né"]
rng = np.random.default_rng(0)
LABELS = rng.integers(4, size=80)
SCORES = {stream: np.round(np.eye(4)[LABELS] + rng.normal(size=(80, 4)), 4) for stream in ("audio", "image")}
ROWS = [["id", "label", "stream", *CLASSES]] + [
    [f"{item:03}", CLASSES[label], stream, *map(str, values[item])]
    for item, label in enumerate(LABELS)
    for stream, values in SCORES.items()
]


def save(rows, name="scores.csv", encoding="utf-8", **dialect):
    with Path(name).open("w", encoding=encoding, newline="") as file:
        csv.writer(file, **dialect).writerows(rows)
    return name


def fuse(source, *arguments, **options):
    return harness.fuse(source, *arguments, **{"fusion": "product,rr,mwsp,stacking", "leaderboard": None, **options})


def frame():
    return pd.DataFrame(ROWS[1:], columns=ROWS[0]).astype(dict.fromkeys(CLASSES, float))


def edited(row, column, value):
    rows = [list(cells) for cells in ROWS]
    rows[row][column] = value
    return rows


def test_a_table_gives_the_decisions_of_its_arrays(bench):
    rows = printed_rows(bench("fuse", save(ROWS), "--fusion", "product", "--format", "json"))
    expected = [(s.argmax(axis=1) != LABELS).sum() for s in (*SCORES.values(), sum(SCORES.values()))]
    assert [(row["fusion"], row["errors"]) for row in rows] == list(
        zip(["audio-only", "image-only", "product"], expected, strict=True)
    )
    assert len(harness.show()) == 3
    assert rows_of(fuse("scores.csv")) == rows_of(fuse(SCORES, np.take(CLASSES, LABELS), classes=CLASSES))
    assert fuse("scores.csv")["vocabulary"][0].as_py() == CLASSES


SAVED = {
    "bom and semicolons with decimal commas": lambda: save(
        [[c.replace(".", ",") for c in r] for r in ROWS], encoding="utf-8-sig", delimiter=";"
    ),
    "tabs": lambda: save(ROWS, "scores.tsv", delimiter="\t", lineterminator="\n"),
    "title, empty rows and columns": lambda: save(
        [["My scores"], [], [*ROWS[0], ""], [""] * 8, *([*r, ""] for r in ROWS[1:]), [], ["", ""]]
    ),
    "header case and spaces": lambda: save(
        [[f" {c.upper()} " for c in ROWS[0]], *([f" {c}" for c in r] for r in ROWS[1:])]
    ),
    "notes and decomposed accents": lambda: save(
        [[*ROWS[0], "Notes"], *([r[0], unicodedata.normalize("NFD", r[1]), *r[2:], "fine"] for r in ROWS[1:])]
    ),
    "other order": lambda: save([r[::-1] for r in [ROWS[0], *ROWS[:0:-1]]], quoting=csv.QUOTE_ALL),
    "windows code page": lambda: save(ROWS, encoding="cp1252"),
    "utf-16": lambda: save(ROWS, "scores.txt", "utf-16", delimiter="\t"),
    "gzip": lambda: frame().to_csv("s.csv.gz", index=False) or "s.csv.gz",
    "workbook": lambda: frame().to_excel("s.xlsx", index=False) or "s.xlsx",
    "pandas index": lambda: frame().to_csv("s.csv") or "s.csv",
    "prefixed classes": lambda: save([[*ROWS[0][:3], *(f"class_{name}" for name in CLASSES)], *ROWS[1:]]),
    "a number for each item": lambda: save([[*ROWS[0], "seconds"], *([*r, int(r[0]) / 7] for r in ROWS[1:])]),
    "a file for each model": lambda: [
        save([r[:2] + r[3:] for r in ROWS if r[2] in ("stream", s)], f"{s}.csv") for s in SCORES
    ],
    "parquet": lambda: frame().to_parquet("s.parquet") or "s.parquet",
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_as_people_save_it_gives_the_same_rows(form):
    columns = "predictions", "board", "system_id"
    assert rows_of(fuse(SAVED[form]()), *columns) == rows_of(fuse(save(ROWS)), *columns)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (edited(5, 4, "NaN"), "row 6: a score is empty, NaN"),
        (edited(5, 4, ""), "row 6: a score is empty"),
        (edited(5, 4, "#DIV/0!"), "row 6: NA is '#DIV/0!', not a number"),
        (edited(5, 4, "1,234"), "mix marks.*row 6"),
        ([*ROWS, [], ROWS[1]], "row 163: it is a duplicate"),
        (edited(2, 1, "other"), "row 3: an earlier row gives its id another label"),
        ([*ROWS, ["x", "7", "audio", 0, 1, 2, 3], ["x", "7", "image", 3, 2, 1, 0]], "label '7' has no column"),
        ([ROWS[0], ["1", "no", "audio", "1,234", 1, 2, 3]], "decimals or thousands"),
        (edited(0, 1, "lable"), "'lable'.*Did you mean 'label'"),
        ([*ROWS, ["1", "no"]], "row 162 has 2"),
        (ROWS[:1], "no rows"),
        ([ROWS[0], *([r[0] + r[2], *r[1:]] for r in ROWS[1:])], "same id in every stream"),
        ([[*ROWS[0], "size"], *([*r, 100 + i] for i, r in enumerate(ROWS[1:]))], "No item has the label 'size'"),
        ([ROWS[0], *([*r[:3], 10, 20, 30, 40] for r in ROWS[1:])], "sum to 100.*audio=percent"),
        ([r for r in ROWS if r[2] != "image"], "at least two streams"),
    ],
)
def test_a_bad_table_gets_its_row_and_cause(rows, message):
    with pytest.raises(UserError, match=message):
        fuse(save(rows))


def test_probabilities_must_be_declared_and_may_be_zero():
    chances = {stream: softmax(values, axis=1) for stream, values in SCORES.items()}
    declared = fuse(chances, LABELS, probabilities=True, fusion="product,mwsp,rr")
    assert rows_of(declared) == rows_of(fuse(SCORES, LABELS, fusion="product,mwsp,rr"))
    with pytest.raises(UserError, match="--probabilities"):
        fuse(chances, LABELS)
    with pytest.raises(UserError, match="between 0 and 1"):
        fuse(SCORES, LABELS, probabilities=True)
    certain = fuse({"a": np.eye(4)[LABELS], "b": np.eye(4)[LABELS]}, LABELS, probabilities=True, fusion="all")
    assert set(certain["errors"].to_pylist()) == {0}
    assert "product-hmm" not in certain["fusion"].to_pylist()


def test_a_missing_stream_is_uninformative_and_counted(caplog):
    table = fuse(
        save([row for row in ROWS if not (row[2] == "image" and row[0] < "030")]), fusion="product,mwsp,pum,min,rr"
    )
    assert "'image' is missing for 30 of 80 items" in caplog.text
    for (rule, _), (predictions,) in rows_of(table, "predictions").items():
        assert rule == "image-only" or predictions[:30] == SCORES["audio"][:30].argmax(axis=1).tolist()
    masked = np.ma.array(SCORES["image"], mask=np.indices((80, 4))[0] < 30)
    assert rows_of(fuse({**SCORES, "image": masked}, LABELS, fusion="product,mwsp,pum,min,rr")) == rows_of(table)


def test_fitted_rules_use_the_dev_items_and_never_the_test_labels():
    split = np.repeat(["dev", "train", "test"], [40, 10, 30])
    true, shifted = (
        fuse(SCORES, np.where(split == "dev", LABELS, (LABELS + n) % 4), split=split, fusion="gate,ga-rr")
        for n in (0, 1)
    )
    assert rows_of(true, "predictions") == rows_of(shifted, "predictions")
    assert (true["tokens"][0].as_py(), true["split"][0].as_py()) == (30, "its own dev/test split")


def test_conditions_need_the_same_items():
    rows = [["condition", *ROWS[0]], *(["Clean", *r] for r in ROWS[1:]), *(["rain", *r] for r in ROWS[1:])]
    assert set(fuse(save(rows))["condition"].to_pylist()) == {"clean", "rain"}
    with pytest.raises(UserError, match="'079', have no scores under the condition 'rain'"):
        fuse(save(rows[:-2]))


def test_an_oversized_table_is_refused_unread():
    with Path("huge.csv").open("wb") as file:
        file.truncate(3 * 10**9)
    with pytest.raises(UserError, match="limit of 2 GB"):
        fuse("huge.csv")


def test_probabilities_too_small_for_float32_keep_their_order():
    sharp = {stream: 100 * values for stream, values in SCORES.items()}
    chances = {stream: softmax(values, axis=1) for stream, values in sharp.items()}
    assert rows_of(fuse(chances, LABELS, probabilities=True, fusion="product")) == rows_of(
        fuse(sharp, LABELS, fusion="product")
    )


def test_too_few_items_to_fit_on_leave_the_blind_rules():
    few = {stream: values[:4] for stream, values in SCORES.items()}
    assert set(fuse(few, LABELS[:4], fusion="all")["knowledge"].to_pylist()) == {"blind", "adaptive", "oracle"}
    with pytest.raises(UserError, match="gate needs development data"):
        fuse(few, LABELS[:4], fusion="gate")


CHANCES = {stream: softmax(values, axis=1) for stream, values in SCORES.items()}
DISGUISES = {
    "probability": lambda: {
        "audio": CHANCES["audio"].round(2),
        "image": CHANCES["image"] * (np.arange(80) > 0)[:, None],
    },
    "audio=sigmoid": lambda: {**SCORES, "audio": 1 / (1 + np.exp(-SCORES["audio"]))},
    "cost": lambda: {stream: -np.log(values) for stream, values in CHANCES.items()},
}


@pytest.mark.parametrize("scale", DISGUISES)
def test_another_scale_is_refused_until_it_is_given(scale):
    with pytest.raises(UserError, match="--scale"):
        fuse(DISGUISES[scale](), LABELS)
    found, expected = fuse(DISGUISES[scale](), LABELS, scale=scale), fuse(SCORES, LABELS)
    assert (
        abs(rows_of(found, "errors")["product", "clean"][0] - rows_of(expected, "errors")["product", "clean"][0]) <= 2
    )


def test_a_split_under_another_header_is_never_ignored():
    rows = [[*ROWS[0], "subset"], *([*r, "val" if r[0] < "030" else "Test"] for r in ROWS[1:])]
    assert fuse(save(rows))["tokens"][0].as_py() == 50


def test_a_stream_that_only_clean_lists_needs_the_users_word():
    rows = [["condition", *ROWS[0]], *(["clean", *r] for r in ROWS[1:]), *(["rain", *r] for r in ROWS[1::2])]
    with pytest.raises(UserError, match="--absent"):
        fuse(save(rows))
    found = rows_of(fuse("scores.csv", absent="clean", fusion="product"))
    assert found["product", "rain"] == found["product", "clean"]


def test_one_score_serves_two_classes():
    truth = LABELS % 2
    odds = {stream: 2 * truth - 1 + values[:, 0] for stream, values in SCORES.items()}
    rows = [[item, f"{truth[item]}.0", stream, own[item]] for stream, own in odds.items() for item in range(80)]
    table = fuse(save([["id", "label", "stream", "score"], *rows]), scale="log", fusion="product")
    assert rows_of(table, "errors")["product", "clean"] == [((sum(odds.values()) > 0) != truth).sum()]


@pytest.mark.parametrize(("split", "description"), [(None, "3 folds by speaker"), ("recording", "5 folds by item")])
def test_even_a_few_speakers_are_kept_apart(split, description):
    speakers = np.take(["P0", "p0", "p1", "p2"], np.arange(80) % 4)
    assert fuse(SCORES, LABELS, speakers=speakers, split=split)["split"][0].as_py() == description


def test_data_frames_are_matched_by_their_columns_names():
    frames = {stream: pd.DataFrame(values, columns=CLASSES) for stream, values in SCORES.items()}
    turned = {**frames, "image": frames["image"][CLASSES[::-1]]}
    assert rows_of(fuse(turned, LABELS)) == rows_of(fuse(SCORES, LABELS))


def test_ragged_arrays_are_a_users_mistake():
    with pytest.raises(UserError, match="not a rectangular array"):
        fuse({"a": [[1, 2], [3]], "b": [[1, 2], [3, 4]]}, [0, 1])


@pytest.mark.parametrize(("title", "middle"), [("Report,,\n,,\n", ""), ("sep=,\n", ""), ("", ",,\n")])
def test_a_list_of_trials_as_people_save_it_gives_the_same_result(title, middle):
    rng = np.random.default_rng(0)
    rows = [f"{'impostor' if n % 3 else 'genuine'},{rng.random():.3f},{rng.random():.3f}\n" for n in range(90)]
    Path("clean.csv").write_text("".join(["label,face,voice\n", *rows]))
    Path("saved.csv").write_text("".join([title, "label,face,voice\n", *rows[:9], middle, rows[9].upper(), *rows[10:]]))
    clean, saved = (harness.fuse(name, fusion="product", leaderboard=None) for name in ("clean.csv", "saved.csv"))
    assert harness.predictions(clean)["confidence"] == harness.predictions(saved)["confidence"]
    Path("typo.csv").write_text("".join(["label,face,voice\n", *rows, "genuin,0.1,0.2\n"]))
    with pytest.raises(UserError, match="one is 'genuin'"):
        harness.fuse("typo.csv", leaderboard=None)


def test_an_oracle_runs_on_test_sets_that_share_no_item():
    rng = np.random.default_rng(0)
    rows = [
        {"id": n, "stream": stream, "label": "ab"[n % 2], "a": rng.normal() - 2 * (n % 2), "b": -1.0}
        | {"split": "dev" if n < 40 else "test", "condition": ("studio", "street", "car")[n // 40]}
        for n in range(120)
        for stream in "xy"
    ]
    pd.DataFrame(rows).to_csv("sets.csv", index=False)
    table = harness.fuse("sets.csv", fusion="oracle,product", scale="log", leaderboard=None).to_pandas()
    wer = table.pivot(index="condition", columns="fusion", values="wer")
    assert (wer["oracle"] <= wer["product"]).all()
