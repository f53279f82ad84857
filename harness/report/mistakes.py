"""What rules got wrong: which classes or words they confused."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from harness.leaderboard.schema import UNTESTED
from harness.leaderboard.scorecard import Scorecard

MAX_MATRIX_WORDS = 30
"""A larger vocabulary gets only the list of its commonest confusions."""
CONFUSIONS_LISTED = 12


def confusions(
    card: Scorecard, rules: Sequence[str], conditions: Sequence[str], suites: Mapping[str, Sequence[str]]
) -> dict[str, Any]:
    """The `words`, and by rule, for each condition and each suite, a flat list of said, heard and count in turn."""
    task, said = card.test_set.task, card.test_set.references
    words = {word: n for n, word in enumerate(card.test_set.vocabulary if task.fixed_classes else [])}
    matrix = 0 < len(words) <= MAX_MATRIX_WORDS

    @cache
    def wrong(reference: str, hypothesis: str) -> list[tuple[str, str]]:
        return [(a, b) for a, b in task.aligned(reference, hypothesis) if a != b]

    def count(rule: str, condition: str) -> Counter[tuple[str, str]]:
        row = card.rows.get((rule, condition))
        if row is None:
            return Counter()
        answers, vocabulary = row["predictions"], row["test_set"].vocabulary
        tokens = np.flatnonzero((answers != row["test_set"].labels) & (answers != UNTESTED))
        pairs = zip(tokens.tolist(), answers[tokens].tolist(), strict=True)
        return Counter(pair for token, heard in pairs for pair in wrong(said[token], vocabulary[heard]))

    def listed(counts: Counter[tuple[str, str]]) -> list[int]:
        commonest = counts.most_common(None if matrix else CONFUSIONS_LISTED)
        flat = []
        for pair, times in commonest:
            flat += [words.setdefault(word, len(words)) for word in pair]
            flat.append(times)
        return flat

    by_rule = {}
    for rule in rules:
        by_condition = {condition: count(rule, condition) for condition in conditions}
        by_suite = {suite: Counter[tuple[str, str]]() for suite in suites}
        for suite, members in suites.items():
            for condition in members:
                by_suite[suite].update(by_condition[condition])
        by_rule[rule] = {
            "conditions": list(map(listed, by_condition.values())),
            "suites": {suite: listed(counts) for suite, counts in by_suite.items()},
        }
    return {"confusions": by_rule, "words": list(words), "matrix": matrix, "listed": CONFUSIONS_LISTED}
