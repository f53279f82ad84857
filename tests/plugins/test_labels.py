"""Files of labels."""

from pathlib import Path

import pytest
from corpus_support import in_a_folder
from harness_plugins.media.labels import read_labels
from hypothesis import given
from hypothesis import strategies as st

from harness import UserError

LINES = st.lists(
    st.lists(st.sampled_from(["0", "25000", "-1", "1e400", "nan", "two", "sil", "#", '"', "é", "."]), max_size=4).map(
        " ".join
    )
)


TEXTGRID = (
    'File type = "ooTextFile"\nObject class = "TextGrid"\n\n0\n2\n<exists>\n1\n'
    '"IntervalTier"\n"words"\n0\n2\n2\n0\n1\n""\n1\n2\n"two"\n'
)


SPLICED = st.builds(
    lambda a, b, text: TEXTGRID[:a] + text + TEXTGRID[a + b :],
    st.integers(0, 120),
    st.integers(0, 9),
    st.text(max_size=3),
)


@in_a_folder
@given(st.sampled_from([".align", ".lab", ".TextGrid"]), st.binary() | (LINES.map("\n".join) | SPLICED).map(str.encode))
def test_any_label_file_gives_tokens_or_a_clear_error(suffix, content):
    path = Path(f"labels{suffix}")
    path.write_bytes(content)
    try:
        assert all(token.word and token.start <= token.end for token in read_labels(path))
    except UserError as error:
        assert path.name in str(error)


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        (
            "levels.lab",
            "0 2000000 sil\n2000000 3000000 w one\n3000000 5e6 n\n5000000 9000000 t two",
            [("one", 0.2, 0.5), ("two", 0.5, 0.9)],
        ),
        (
            "quoted.lab",
            '0 1000000 "one"\n1000000 2000000 \\303\\251\n2000000 3000000 \\\'em',
            [("one", 0, 0.1), ("é", 0.1, 0.2), ("'em", 0.2, 0.3)],
        ),
        ("timit.wrd", "0 1600 h#\n1600 8000 she\n", [("she", 0.1, 0.5)]),
        ("short.TextGrid", TEXTGRID.replace('""', '"<eps>"').rstrip(), [("two", 1, 2)]),
    ],
)
def test_labels_are_read_as_their_formats_define(name, text, expected):
    Path(name).write_text(text, encoding="utf-8")
    assert [(t.word, round(t.start, 6), round(t.end, 6)) for t in read_labels(Path(name))] == expected
