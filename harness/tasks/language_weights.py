"""Sets a rule's language weight and insertion penalty on development data.

They are multiples of the scale of the rule's own scores, so that no rule gains or loses by its scale.
"""

from collections.abc import Callable, Sequence
from functools import cache
from statistics import fmean

import numpy as np

from harness.arrays import Array, objects
from harness.interfaces.fusion import FusionRule, TranscriptRule
from harness.search.candidates import ProposalDecoder
from harness.search.grammar import Grammar
from harness.search.graph import Weights
from harness.tasks.sentence_choice import SentenceChoice, sentence_choice
from harness.tasks.task import LabelledBatches, Task

TUNING_VALUES = 30_000_000
"""The weights are set on sentences with about this many frame scores in a stream."""
OCTAVES = (0, 1, -1, 2, -2, 3, -3)
PENALTIES = (0, -2, 2, -5, 5)
RELUCTANCE = 0.5
"""Each step away from the usual weights must save this many times the root of the errors, which is their noise."""


def tuned_weights(task: Task, rule: FusionRule, development: LabelledBatches) -> Weights | None:
    """The weights with which the rule makes the fewest errors on development data.

    None if the rule writes its own sentences, or if there is no such data.
    """
    if isinstance(rule, TranscriptRule):
        return None
    choices: list[SentenceChoice] = []
    truths: list[Array] = []
    turns, room = len(development.conditions), TUNING_VALUES
    grammar, has_proposer = None, False
    for number, (batch, batch_truths) in enumerate(development.labelled()):
        if number // turns % turns == number % turns:  # each token under one of the conditions
            choices.append(sentence_choice(rule, batch, task.unit))
            truths.append(batch_truths)
            grammar = batch.vocabulary.grammar
            has_proposer = any(isinstance(stream.decoder, ProposalDecoder) for stream in batch.evidence.streams)
            room -= max(stream.frame_scores.size for stream in batch.evidence.streams)
            if room < 0 or not choices[0].usual_weight:
                break
    usual = fmean(choice.usual_weight for choice in choices) if choices else 0
    if not usual:
        return None

    @cache
    def errors(weights: Weights) -> int:
        answers = objects(sentence for choice in choices for sentence in choice.best(weights))
        return task.count_errors(np.concatenate(truths), answers)

    # A proposer's probability of a text has paid for each word already. If the grammar did too, short texts would win.
    refund = _cost_per_word(grammar, np.concatenate(truths)) if grammar and has_proposer else 0
    octaves = OCTAVES if grammar else [0]
    best = _best([Weights(usual * 2.0**octave, refund) for octave in octaves], errors)
    return _best([Weights(best.language, refund + penalty) for penalty in PENALTIES], errors)


def _cost_per_word(grammar: Grammar, references: Array) -> float:
    """The grammar's mean cost of a word in nats, over the references that it allows."""
    costs = -np.array(list(map(grammar.log_probability, references)))
    lengths = np.array(list(map(len, references)))
    allowed = np.isfinite(costs)
    return float(costs[allowed].sum() / max(lengths[allowed].sum(), 1))


def _best(steps: Sequence[Weights], errors: Callable[[Weights], int]) -> Weights:
    """The step with the fewest errors, after a penalty for its distance from the first.

    `steps` are the usual weights, then ever further ones on either side in turn. A side ends once it gets no better.
    """
    costs = {0: errors(steps[0])}
    for side in (1, 2):
        for place in range(side, len(steps), 2):
            costs[place] = errors(steps[place])
            if errors(steps[place]) >= errors(steps[max(place - 2, 0)]):
                break
    noise = RELUCTANCE * np.sqrt(min(costs.values()) + 1)
    return steps[min(costs, key=lambda place: costs[place] + noise * ((place + 1) // 2))]
