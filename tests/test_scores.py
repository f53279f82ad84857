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
    "parquet": lambda: (
        pd.DataFrame(ROWS[1:], columns=ROWS[0]).astype(dict.fromkeys(CLASSES, float)).to_parquet("s.parquet")
        or "s.parquet"
    ),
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
        ([ROWS[0], ["1", "7", "audio", 0, 1, 2, 3], ["1", "7", "image", 0, 1, 2, 3]], "label '7' has no column"),
        ([ROWS[0], ["1", "no", "audio", "1,234", 1, 2, 3]], "decimals or thousands"),
        (edited(0, 1, "lable"), "no column 'label'.*'lable'"),
        ([*ROWS, ["1", "no"]], "row 162 has 2"),
        ([["", *ROWS[0]], *([i, *r] for i, r in enumerate(ROWS[1:]))], "Column 1 .* no name"),
        (ROWS[:1], "no rows"),
        ([ROWS[0], *([r[0] + r[2], *r[1:]] for r in ROWS[1:])], "same id in every stream"),
        ([[*ROWS[0], "fold"], *([*r, int(r[0]) % 5] for r in ROWS[1:])], "'fold' holds whole numbers"),
        ([ROWS[0], *([*r[:3], 10, 20, 30, 40] for r in ROWS[1:])], "Divide them by 100"),
        ([r for r in ROWS if r[2] != "image"], "at least two streams"),
    ],
)
def test_a_bad_table_gets_its_row_and_cause(rows, message):
    with pytest.raises(UserError, match=message):
        fuse(save(rows))


def test_other_encodings_are_refused_with_the_fix():
    for encoding in ("utf-16", "cp1252"):
        with pytest.raises(UserError, match="CSV UTF-8"):
            fuse(save(ROWS, encoding=encoding))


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
    assert set(fuse(few, LABELS[:4], fusion="all")["knowledge"].to_pylist()) == {"blind", "oracle"}
    with pytest.raises(UserError, match="gate needs development data"):
        fuse(few, LABELS[:4], fusion="gate")
