"""Users' text, made safe for a screen, Markdown, LaTeX or a spreadsheet."""

import re
from typing import Any

_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # after \\ these would be its arguments
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}


def printable(text: str) -> str:
    """One line, without control characters."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", " ", text)


def for_markdown(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|&~$@#!]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", r"\\\g<0>", printable(text))


def for_latex(text: str) -> str:
    return printable(text).translate(str.maketrans(_LATEX))


def latex_comment(text: str) -> str:
    return f"% {printable(text).replace('^', ' ')}"  # TeX reads ^^M as a new line


_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def for_spreadsheet(value: Any) -> Any:
    is_formula = isinstance(value, str) and re.match(r"\s*[=+\-@]|[\t\r]", value) and not _NUMBER.fullmatch(value)
    return f"'{value}" if is_formula else value
