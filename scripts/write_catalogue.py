"""Writes docs/plugins.md from the plugins themselves."""

from pathlib import Path

from harness.authoring.catalogue import catalogue

PAGE = Path(__file__).parents[1] / "docs" / "plugins.md"
HEADER = """# Built-in plugins

`make docs` generates this page from the plugins' docstrings and fields. `bench plugin list NAME --full` prints
one entry. Several values in a default are the levels that a bare name sweeps.

"""


def text() -> str:
    return HEADER + catalogue()


if __name__ == "__main__":
    PAGE.write_text(text(), encoding="utf-8")
