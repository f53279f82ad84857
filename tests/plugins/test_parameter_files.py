"""Precomputed features."""

import struct
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from corpus_support import in_a_folder, write_htk
from harness_plugins.media.parameter_files import read_parameters
from hypothesis import given, settings
from hypothesis import strategies as st

from harness import UserError


def test_compressed_htk_files_decode():
    values = np.random.default_rng(0).normal(3, 5, (30, 4))
    write_htk("c.htk", values, compressed=True)
    np.testing.assert_allclose(read_parameters(Path("c.htk")).values, values, atol=1e-3)


HEADERS = st.builds(
    partial(struct.pack, ">iihH"),
    st.integers(-1, 6),
    st.integers(-1, 9),
    st.integers(-1, 8),
    st.sampled_from([0, 6, 0o2006, 0o12006]),
)


@settings(in_a_folder, max_examples=300)
@given(st.sampled_from([".htk", ".npy"]), HEADERS | st.binary(max_size=12), st.integers(0, 12))
def test_any_parameter_file_gives_frames_or_a_clear_error(suffix, header, words):
    path = Path(f"features{suffix}")
    path.write_bytes(header + b"\x3f\x80\0\0" * words)
    try:
        assert read_parameters(path).values.size <= 2 * words
    except UserError as error:
        assert path.name in str(error)


def test_an_array_with_one_axis_is_ambiguous():
    np.save("vector.npy", np.zeros(64))
    with pytest.raises(UserError, match=r"\(1, 64\).*\(64, 1\)"):
        read_parameters(Path("vector.npy"))
