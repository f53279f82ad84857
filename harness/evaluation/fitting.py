"""Fits a rule, picks a sweep's member, and sets the weights of the grammar."""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from statistics import fmean

import numpy as np

from harness.evaluation.deciding import Decider, choices_of, count_errors
from harness.evaluation.material import Material
from harness.evaluation.provider import Batch
from harness.evaluation.rules import Sweep
from harness.interfaces.fusion import FusionRule
from harness.search.graph import Weights

TUNING_VALUES = 30_000_000
"""The weights are set on sentences with about this many frame scores in a stream."""
OCTAVES = (0, 1, -1, 2, -2, 3, -3)
PENALTIES = (0, -2, 2, -5, 5)
RELUCTANCE = 0.5
"""Each step away from the usual weights must save this many times the root of the errors, which is their noise."""


def fit(rule: FusionRule, material: Material) -> Decider:
    if isinstance(rule, Sweep):
        best = min(rule.members, key=lambda member: _held_out_errors(member, material))
        return replace(fit(best, material), choice=best.spec)
    if rule.knows() in ("fitted", "oracle"):
        # A copy keeps a rule that stores what it learns on itself from carrying it into another fold.
        rule = deepcopy(rule).checked_fit(material.examples)
    return Decider(
        rule,
        _tuned_weights(rule, material) if material.provider.setting.sentences else None,
        unit=material.provider.setting.unit,
    )


def held_out(rule: FusionRule, material: Material) -> Iterator[tuple[Decider, Batch]]:
    """Each batch with the rule as it is to be judged there: one that learns, as fitted on the other half."""
    for learned, judged in [(0, 1), (1, 0)] if rule.knows() == "fitted" else [(None, None)]:
        decider = fit(rule, replace(material, half=learned))
        yield from ((decider, batch) for batch in replace(material, half=judged).batches())


def _held_out_errors(rule: FusionRule, material: Material) -> int:
    return sum(
        count_errors(batch.truths, decider.decide(batch), decider.unit) for decider, batch in held_out(rule, material)
    )


def _tuned_weights(rule: FusionRule, material: Material) -> Weights | None:
    """They are multiples of the scale of the rule's own scores, so that no rule gains or loses by its scale."""
    count, room, sample = len(material.scope.conditions), TUNING_VALUES, []
    for number, batch in enumerate(material.batches()):
        if number // count % count == number % count:  # each token under one of the conditions
            sample.append(
                (
                    choices_of(rule, batch.evidence, batch.grammar, material.provider.setting.unit),
                    batch.truths,
                    batch.grammar,
                )
            )
            room -= max(stream.frame_scores.size for stream in batch.evidence.streams)
            if room < 0 or not sample[0][0].usual_weight():
                break
    if not sample or not (usual := fmean(choices.usual_weight() for choices, _, _ in sample)):
        return None
    truths = [truth for _, own, _ in sample for truth in own]
    known: dict[Weights, int] = {}

    def errors(weights: Weights) -> int:
        if weights not in known:
            known[weights] = count_errors(
                truths,
                [words for choices, _, _ in sample for words in choices.best(weights)],
                material.provider.setting.unit,
            )
        return known[weights]

    best = _best([Weights(usual * 2.0**octave) for octave in OCTAVES], errors) if sample[0][2] else Weights(usual)
    return _best([Weights(best.language, penalty) for penalty in PENALTIES], errors)


def _best(steps: Sequence[Weights], errors: Callable[[Weights], int]) -> Weights:
    """`steps` are the usual one, then ever further ones on either side in turn. A side ends once it gets no better."""
    costs = {0: errors(steps[0])}
    for side in (1, 2):
        for place in range(side, len(steps), 2):
            costs[place] = errors(steps[place])
            if errors(steps[place]) >= errors(steps[max(place - 2, 0)]):
                break
    noise = RELUCTANCE * np.sqrt(min(costs.values()) + 1)
    return steps[min(costs, key=lambda place: costs[place] + noise * ((place + 1) // 2))]
