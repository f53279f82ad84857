"""How transcripts are decoded, normalised and counted, whatever their file."""

from pathlib import Path

import pandas as pd
import pytest
from support import rows_of

import harness
from harness import UserError


def fused(reference, *heard, **options):
    for name, text in zip(("ref", "a", "b", "c"), (reference, *heard), strict=False):
        Path(f"{name}.txt").write_text(f"u1 {text}\n", encoding="utf-8")
    files = [f"{name}.txt" for name in "abc"[: len(heard)]]
    return harness.fuse(files, reference="ref.txt", fusion="rover", leaderboard=None, **options)


def counts(table):
    return tuple(rows_of(table, "errors", "tokens")["rover", "clean"])


@pytest.mark.parametrize(
    ("reference", "heard", "options", "expected"),
    [
        ("bring your ticket id and a pen", "Bring your ticket, ID, and a pen.", {}, (0, 7)),
        ("go home", "[noise] go <unk> home", {}, (0, 2)),
        ("go home", "[noise] go home", {"normalise": "english"}, (0, 2)),
        ("go home", "[noise] go home", {"normalise": "none"}, (1, 2)),
        ("flour fattened sauce", "flour-fattened sauce", {}, (2, 3)),
        ("flour fattened sauce", "Flour-fattened sauce.", {"normalise": "english"}, (0, 3)),
        ("mister grey won't pay twenty one dollars", "Mr. Gray will not pay $21", {"normalise": "english"}, (0, 6)),
        ("今天 下雨 我们 不 去 了", "今天下雨\uff0c我们不去了。", {"count": "characters"}, (0, 9)),
        ("go home", "gohome", {"count": "characters"}, (1, 7)),
    ],
)
def test_what_counts_as_an_error(reference, heard, options, expected):
    assert counts(fused(reference, heard, heard, **options)) == expected


@pytest.mark.parametrize("sentence", ["今天下雨我们不去了", "the cat sat"])
def test_rules_vote_on_characters_when_those_are_counted(sentence):
    heard = [sentence[:place] + "xyz"[place] + sentence[place + 1 :] for place in (0, 1, 2)]
    assert counts(fused(sentence, *heard, count="characters")) == (0, len(sentence))


def test_valid_utf8_is_read_as_utf8():
    text = "there is no warranty for the program to €5\nu2 who conveys the material or modified versions of"
    assert "€5" in harness.predictions(fused(text, text, text))["hypothesis"][0].as_py()


def table(header, *rows):
    Path("t.csv").write_text("\n".join([header, *rows]), encoding="utf-8")
    return harness.fuse("t.csv", fusion="rover", leaderboard=None)


@pytest.mark.parametrize(("header", "worse", "better"), [("logprob", -9, "\N{MINUS SIGN}1"), ("rank", 2, 1)])
def test_a_list_is_ordered_by_its_scores_or_ranks(header, worse, better):
    rows = [f"u1,a{space}b,{s},a c,{worse}\nu1,a b,{s},a b,{better}" for s, space in zip("xy", " \xa0", strict=True)]
    assert counts(table(f"id,label,stream,hypothesis,{header}", *rows)) == (0, 2)


def test_an_unknown_column_is_refused_if_it_tells_rows_apart():
    rows = [f"u1,a b,{stream},{snr},a b" for stream in "xy" for snr in (20, 0)]
    assert counts(table("id,label,stream,snr,hypothesis", *rows[::2])) == (0, 2)
    with pytest.raises(UserError, match="'snr' tells apart rows"):
        table("id,label,stream,snr,hypothesis", *rows)


def test_id_and_text_make_a_table_of_transcripts():
    for name in ("a", "b", "ref"):
        Path(f"{name}.csv").write_text("id,text\nu1,go home\nu2,7 days\n")
    assert counts(harness.fuse(["a.csv", "b.csv"], reference="ref.csv", fusion="rover", leaderboard=None)) == (0, 4)


def test_an_error_in_a_workbook_is_refused_with_its_cell():
    pd.DataFrame({"id": "u", "label": "#N/A", "stream": ["a", "b"], "hypothesis": "go"}).to_excel("t.xlsx", index=False)
    with pytest.raises(UserError, match="#N/A in row 2, column 'label'"):
        harness.fuse("t.xlsx")


def test_hundreds_of_streams_on_a_few_items_each_are_pooled(caplog):
    rows = [
        f"u{item},a b,{(7 * item + k) % 600},{'a c' if k == item % 3 else 'a b'}"
        for item in range(300)
        for k in range(3)
    ]
    found = table("id,label,stream,hypothesis", *rows)
    assert (counts(found), len(found), [record for record in caplog.records if record.levelname == "WARNING"]) == (
        (0, 600),
        4,
        [],
    )
