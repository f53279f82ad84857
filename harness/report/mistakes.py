"""What rules got wrong: their confusions, and the sentences on which two differ most."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from itertools import combinations
from typing import Any

import numpy as np

from harness.leaderboard.scorecard import Scorecard

MAX_MATRIX_WORDS = 30
"""A larger vocabulary gets only the list of its commonest confusions."""
CONFUSIONS_LISTED = 15
RULES_PAIRED, SENTENCES_LISTED = 4, 6


def confusions(card: Scorecard, rules: Sequence[str], conditions: Sequence[str]) -> dict[str, Any]:
    """The `words`, and by rule, for all conditions and then for each, (said, heard, count) on the first seed."""
    task, said = card.test_set.task, card.test_set.references
    words = {word: n for n, word in enumerate(card.test_set.vocabulary if task.fixed_classes else [])}
    matrix = 0 < len(words) <= MAX_MATRIX_WORDS

    @cache
    def wrong(reference: str, hypothesis: str) -> list[tuple[str, str]]:
        return [(a, b) for a, b in task.aligned(reference, hypothesis) if a != b]

    def count(rule: str, condition: str) -> Counter[tuple[str, str]]:
        row = card.rows[rule, condition]
        tokens, vocabulary = np.flatnonzero(row["predictions"] != row["test_set"].labels), row["test_set"].vocabulary
        pairs = zip(tokens.tolist(), row["predictions"][tokens].tolist(), strict=True)
        return Counter(pair for token, heard in pairs for pair in wrong(said[token], vocabulary[heard]))

    def listed(counts: Counter[tuple[str, str]]) -> list[list[int]]:
        commonest = counts.most_common(None if matrix else CONFUSIONS_LISTED)
        return [[*(words.setdefault(word, len(words)) for word in pair), number] for pair, number in commonest]

    found = {}
    for rule in rules:
        each = [count(rule, condition) for condition in conditions]
        found[rule] = list(map(listed, [sum(each, Counter()), *each]))
    return {"confusions": found, "words": list(words), "matrix": matrix, "listed": CONFUSIONS_LISTED}


def disagreements(
    card: Scorecard, rules: Sequence[str], conditions: Sequence[str]
) -> dict[tuple[str, str], list[dict[str, Any]]]:
    """For the best rule against each other, and among the first few. Each side gets its turn at being ahead."""
    if card.test_set.task.fixed_classes:
        return {}
    rows = {rule: [card.rows[rule, condition] for condition in conditions] for rule in rules}
    errors = {rule: np.array([row["test_set"].errors(row["predictions"]) for row in own]) for rule, own in rows.items()}
    ids, found = card.test_set.tokens.field("id").to_pylist(), dict[Any, Any]()
    for pair in dict.fromkeys([*((rules[0], other) for other in rules[1:]), *combinations(rules[:RULES_PAIRED], 2)]):
        gaps = errors[pair[0]] - errors[pair[1]]
        order = np.argsort(gaps, axis=None, kind="stable")
        chosen = [
            cell
            for cell in dict.fromkeys([*order[: SENTENCES_LISTED // 2], *order[: -SENTENCES_LISTED // 2 - 1 : -1]])
            if gaps.flat[cell]
        ]
        found[pair] = []
        for place, token in (divmod(int(cell), len(ids)) for cell in chosen):
            heard = (
                row["test_set"].vocabulary[row["predictions"][token]] for row in (rows[rule][place] for rule in pair)
            )
            reference = card.test_set.references[token]
            found[pair].append(
                {
                    "id": ids[token],
                    "condition": conditions[place],
                    "reference": reference,
                    "alignments": [card.test_set.task.aligned(reference, text) for text in heard],
                }
            )
    return found
