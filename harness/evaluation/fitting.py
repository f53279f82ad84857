"""Fits a rule on a development set: it picks a sweep's member, calls the rule's `fit`, and lets the task tune it."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace

import numpy as np

from harness.arrays import Array
from harness.evaluation.cross_fitting import cross_fit
from harness.evaluation.development import DevelopmentSet
from harness.evaluation.fitted import FittedRule
from harness.evaluation.judging import loss_by
from harness.evaluation.rules import Sweep, learns_from_labels, members_of, pool_size
from harness.interfaces.fusion import FusionRule
from harness.interfaces.joint import JointModel
from harness.interfaces.rule_calls import checked_fit
from harness.tasks.batch import Decisions
from harness.tasks.common_scale import OnCommonScale


def fit_rule(rule: FusionRule, development: DevelopmentSet) -> FittedRule:
    """Pick a sweep's member, train a joint model, call a rule's `fit`, or scale a blind rule's streams."""
    task, setting = development.source.task, development.source.setting
    if isinstance(rule, Sweep):

        def loss(member: FusionRule) -> float:
            held_out = held_out_decisions(member, development)
            return loss_by(development.metric, task, *held_out, development.vocabulary) if held_out else 0

        best = min(rule.members, key=loss)
        return replace(fit_rule(best, development), choice=best.spec)
    if isinstance(rule, JointModel):
        trained = development.source.joint_model(rule, development.scope.model_fold, development.conditions)
        return FittedRule(trained, task.tune(*_stand_in(rule, development)) if task.tunes else None)
    fitted = rule
    if learns_from_labels(rule) or rule.knows() == "oracle":
        # A copy keeps a rule that stores what it learns on itself from carrying it into another fold.
        fitted = checked_fit(deepcopy(rule), development.examples(rule.optimises_metric))
    elif "scores" in rule.needs and rule.knows() != "prefitted" and not setting.common_scale:
        factors = {name: task.stream_factor(number, development) for number, name in enumerate(setting.streams)}
        fitted = OnCommonScale(rule=rule, factors=factors)
    return FittedRule(fitted, task.tune(fitted, development), pool_size=pool_size(rule))


def held_out_decisions(rule: FusionRule, development: DevelopmentSet) -> tuple[Decisions, Array] | None:
    """Decisions on development tokens that the fit behind them didn't see, with their true answers.

    None if the set has only one recording.
    """
    decided, truths = [], []
    for fitted, held_out in _held_out_fits(rule, development):
        for batch, batch_truths in held_out.as_tested(fitted.pool_size):
            decided.append(development.source.task.decide(fitted.rule, fitted.tuning, batch))
            truths.append(batch_truths)
    return (Decisions.joined(decided), np.concatenate(truths)) if decided else None


def _held_out_fits(rule: FusionRule, development: DevelopmentSet) -> Iterator[tuple[FittedRule, DevelopmentSet]]:
    """Each half of the set, with a fit on the other half.

    A joint model is costly, so only one extra copy is trained, without the items that it then decides.
    """
    source, items = development.source, development.items
    if isinstance(members_of(rule)[0], JointModel):
        spec = fit_rule(rule, development).choice if isinstance(rule, Sweep) else rule.spec
        (member,) = (member for member in members_of(rule) if member.spec == spec and isinstance(member, JointModel))
        stand_in, held_out = _stand_in(member, development)
        yield FittedRule(stand_in, source.task.tune(stand_in, held_out)), held_out
        return
    units = np.unique(source.split.held_out_units[items], return_inverse=True)[1]
    for fitted, held in cross_fit(units, 2, lambda learned: fit_rule(rule, development.only(items[learned]))):
        yield fitted, development.only(items[held])


def _stand_in(rule: JointModel, development: DevelopmentSet) -> tuple[FusionRule, DevelopmentSet]:
    """A copy of the joint model that was trained without a part of the set, and that part."""
    stand_in, items = development.source.joint_stand_in(rule, development.scope.model_fold, development.conditions)
    return stand_in, development.only(items)
