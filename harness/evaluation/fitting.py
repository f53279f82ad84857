"""Fits a rule on a development set: it picks a sweep's member, calls the rule's `fit`, and lets the task tune it."""

from copy import deepcopy
from dataclasses import replace

import numpy as np

from harness.arrays import Array
from harness.evaluation.cross_fitting import cross_fit
from harness.evaluation.development import DevelopmentSet
from harness.evaluation.fitted import FittedRule
from harness.evaluation.judging import loss_by
from harness.evaluation.rules import Sweep
from harness.interfaces.fusion import FusionRule
from harness.interfaces.rule_calls import checked_fit
from harness.tasks.batch import Decisions


def fit_rule(rule: FusionRule, development: DevelopmentSet) -> FittedRule:
    task = development.source.task
    if isinstance(rule, Sweep):

        def loss(member: FusionRule) -> float:
            held_out = held_out_decisions(member, development)
            return loss_by(development.metric, task, *held_out, development.vocabulary) if held_out else 0

        best = min(rule.members, key=loss)
        return replace(fit_rule(best, development), choice=best.spec)
    if rule.knows() in ("fitted", "oracle"):
        # A copy keeps a rule that stores what it learns on itself from carrying it into another fold.
        rule = checked_fit(deepcopy(rule), development.examples(rule.optimises_metric))
    return FittedRule(rule, task.tune(rule, development))


def held_out_decisions(rule: FusionRule, development: DevelopmentSet) -> tuple[Decisions, Array] | None:
    """Decisions with their true answers. Each half of the set is decided by a fit on the other half.

    None if the set has only one recording.
    """
    source, items, decided, truths = development.source, development.items, [], []

    def fit(learned: Array) -> FittedRule:
        return fit_rule(rule, development.only(items[learned]))

    units = np.unique(source.split.held_out_units[items], return_inverse=True)[1]
    for fitted, held_out in cross_fit(units, 2, fit):
        for batch, own_truths in development.only(items[held_out]).labelled():
            decided.append(source.task.decide(fitted.rule, fitted.tuning, batch))
            truths.append(own_truths)
    return (Decisions.joined(decided), np.concatenate(truths)) if decided else None
