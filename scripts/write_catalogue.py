"""Writes docs/plugins.md from the plugins themselves."""

from pathlib import Path

from harness.authoring.catalogue import catalogue

PAGE = Path(__file__).parents[1] / "docs" / "plugins.md"
HEADER = """# Built-in plugins

`make docs` generates this page from the plugins' docstrings and fields. `bench plugin list NAME --full` prints
one entry. Several values in a default are the levels that a bare name sweeps.

The formula given is what the code does. Publications other than [the speech papers](papers.md) are named for credit;
those rules follow their usual statements, and have not been checked against the original texts.

"""


def text() -> str:
    return HEADER + catalogue()


if __name__ == "__main__":
    PAGE.write_text(text(), encoding="utf-8")
