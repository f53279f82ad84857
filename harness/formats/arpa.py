"""Reads an n-gram model in the ARPA format."""

import re

import numpy as np

from harness.errors import UserError
from harness.search.grammar import Ngrams


def read_arpa(text: str, file: str) -> Ngrams:
    ngrams, order = {}, 0
    for number, line in enumerate(text.splitlines(), 1):
        if heading := re.fullmatch(r"\\(\d+)-grams:|\\end\\", line.strip()):
            order = int(heading[1] or -1)
        elif order > 0 and (fields := line.split()):
            try:
                weights = [float(field) for field in (fields[0], *fields[order + 1 :], "0")]
                if not order < len(fields) <= order + 2 or not all(weight < np.inf for weight in weights):
                    raise ValueError
            except ValueError:
                raise UserError(f"Line {number} of '{file}' is not a log probability and {order} word(s).") from None
            probability, backoff = (-np.inf if weight <= -99 else weight * np.log(10) for weight in weights[:2])
            ngrams[tuple(fields[1 : order + 1])] = probability, backoff
    if not ngrams or order != -1:
        raise UserError(f"'{file}' is not a whole ARPA file: that lists \\1-grams: and ends with \\end\\.")
    return ngrams
