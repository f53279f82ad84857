"""Fits a rule on a development set: it picks a sweep's member, calls the rule's `fit`, and lets the task tune it."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace

from harness.arrays import Array
from harness.evaluation.cross_fitting import cross_fit
from harness.evaluation.development import DevelopmentSet
from harness.evaluation.fitted import FittedRule
from harness.evaluation.rules import Sweep
from harness.interfaces.fusion import FusionRule
from harness.interfaces.rule_calls import checked_fit
from harness.tasks.batch import Decisions


def fit_rule(rule: FusionRule, development: DevelopmentSet) -> FittedRule:
    task = development.source.task
    if isinstance(rule, Sweep):

        def errors(member: FusionRule) -> int:
            return sum(
                task.count_errors(truths, made.answers) for made, truths in held_out_decisions(member, development)
            )

        best = min(rule.members, key=errors)
        return replace(fit_rule(best, development), choice=best.spec)
    if rule.knows() in ("fitted", "oracle"):
        # A copy keeps a rule that stores what it learns on itself from carrying it into another fold.
        rule = checked_fit(deepcopy(rule), development.examples)
    return FittedRule(rule, task.tune(rule, development))


def held_out_decisions(rule: FusionRule, development: DevelopmentSet) -> Iterator[tuple[Decisions, Array]]:
    """Batches of decisions with their true answers. Each half of the set is decided by a fit on the other half."""
    source, items = development.source, development.items

    def fit(learned: Array) -> FittedRule:
        return fit_rule(rule, development.only(items[learned]))

    for fitted, held_out in cross_fit(source.split.held_out_units[items], 2, fit):
        for batch, truths in development.only(items[held_out]).labelled():
            yield source.task.decide(fitted.rule, fitted.tuning, batch), truths
