"""The grammar of options."""

from hypothesis import given
from hypothesis import strategies as st

import harness
from harness import FusionRule, UserError
from harness.registry.conditions import choose_conditions
from harness.registry.discovery import Registry
from harness.registry.specs import build_all

REGISTRY = Registry()


def test_the_grammar():
    rules = build_all(REGISTRY, FusionRule, "mwsp:weights=3,6,11, pum:per-dimension=true,fixed:exponents=0.5/0.5")
    assert [r.spec for r in rules] == [
        "mwsp:weights=3",
        "mwsp",
        "mwsp:weights=11",
        "pum:per_dimension=true",
        "fixed:exponents=0.5/0.5",
    ]
    labels = [
        c.label for c in choose_conditions(REGISTRY, "white:snr=+20,-0.50,1e+1,jitter:level=2,4+white:snr=15,clean")
    ]
    assert labels == [
        "clean",
        "white:snr=20",
        "white:snr=-0.5",
        "white:snr=10",
        "white:snr=15+jitter:level=2",
        "white:snr=15+jitter:level=4",
    ]
    assert [len(harness.suite_conditions(name)) for name in ("core", "stewart2014", "rajavel2010", "unseen")] == [
        18,
        29,
        7,
        17,
    ]


PIECES = st.sampled_from(
    [
        *":=,+-. /\\",
        "white",
        "jitter",
        "core",
        "clean",
        "snr",
        "level",
        "burst",
        "stream",
        "5",
        "inf",
        "1e999",
        "white:snr=1",
    ]
)


@given(st.lists(PIECES | st.text(max_size=2), max_size=8).map("".join))
def test_any_spec_gives_conditions_that_read_back_or_a_clear_error(text):
    try:
        conditions = choose_conditions(REGISTRY, text)
    except UserError as error:
        assert len(str(error)) > 15
    else:
        assert all(choose_conditions(REGISTRY, c.label)[-1].label == c.label for c in conditions)
