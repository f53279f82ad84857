"""Turns `--fusion` into the rules of a run, and adds the single streams that they are judged against."""

import logging
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cloudpickle
import numpy as np

from harness.data.splits import Split
from harness.digests import digest
from harness.errors import UserError, describe
from harness.interfaces.fusion import AdaptiveRule, FusionRule, Knowledge, Setting
from harness.interfaces.joint import JointModel
from harness.interfaces.rule_calls import why_unsuitable
from harness.registry.discovery import Registry
from harness.registry.specs import Choice, Spec, items_of, single, usual_plugins
from harness.tasks import Task
from harness.tasks.priors import Majority, far_from_even
from harness.tasks.single_stream import SingleStream

ALL = "all"

log = logging.getLogger("harness")


class Sweep(FusionRule):
    """Rules that differ in their parameters, as one entry that picks among them on development data."""

    needs = frozenset()
    members: tuple[FusionRule, ...]

    @cached_property
    def spec(self) -> str:
        return self.members[0].sweep_spec(self.members)

    @cached_property
    def version(self) -> str:
        return self.members[0].version

    @cached_property
    def cache_key(self) -> str:
        return digest([member.cache_key for member in self.members])

    @cached_property
    def parameters(self) -> dict[str, object]:
        return {"members": [member.spec for member in self.members]}

    def knows(self) -> Knowledge:
        return "adaptive" if any(member.knows() == "adaptive" for member in self.members) else "fitted"

    def objection(self, setting: Setting) -> str | None:
        if any(member.knows() == "oracle" for member in self.members):
            return "has an oracle among its members, which --tune can't choose on development data"
        return next(filter(None, (why_unsuitable(member, setting) for member in self.members)), None)


def members_of(rule: FusionRule) -> Sequence[FusionRule]:
    return rule.members if isinstance(rule, Sweep) else [rule]


def is_joint(rule: FusionRule) -> bool:
    return isinstance(members_of(rule)[0], JointModel)


def learns_from_labels(rule: FusionRule) -> bool:
    """Whether it learns from labelled development data. An adaptive rule may do that too."""
    if rule.knows() == "adaptive":
        return isinstance(rule, Sweep) or type(rule).fit is not FusionRule.fit
    return rule.knows() == "fitted"


def pool_size(rule: FusionRule) -> int | None:
    """The most tokens that the rule adapts on at a time. None if it doesn't adapt."""
    if rule.knowledge != "adaptive" and rule.knows() != "adaptive":
        return None
    return (rule.items if isinstance(rule, AdaptiveRule) else None) or sys.maxsize


@dataclass(frozen=True)
class RuleChoice:
    """What `--fusion` names, before it is known what the evidence will offer."""

    asked: Sequence[FusionRule]
    optional: Sequence[FusionRule]
    """The rules that `all` brings, which are skipped where they don't apply. It leaves out the costly joint models."""

    def for_setting(self, setting: Setting, can_fit: bool, uneven: bool = False) -> list[FusionRule]:
        """The single streams, then `majority` if the classes are `uneven`, then the rules."""
        for rule in self.asked:
            if reason := _objection(rule, setting, can_fit):
                raise UserError(f"The rule {rule.spec} {reason}.")
        optional = [rule for rule in self.optional if _objection(rule, setting, can_fit) is None]
        if skipped := [rule.spec for rule in self.optional if all(rule is not kept for kept in optional)]:
            log.info("These rules can't run here, and are skipped: %s. Name one to see why.", ", ".join(skipped))
        baselines: list[FusionRule] = [SingleStream(stream=name) for name in setting.streams]
        if uneven:
            baselines.append(Majority())
        rules: dict[str, FusionRule] = {}
        for rule in (*baselines, *self.asked, *(rule for rule in optional if not rule.repeats_another(setting))):
            if type(rules.setdefault(rule.spec, rule)) is not type(rule):
                raise UserError(f"Two different rules are called '{rule.spec}'. Give one of them another name.")
        return list(rules.values())


def _objection(rule: FusionRule, setting: Setting, can_fit: bool) -> str | None:
    try:
        cloudpickle.dumps(rule)  # as the cache and the workers will
        reason = why_unsuitable(rule, setting)
    except Exception as error:
        return f"failed before the run: {describe(error)}"
    if not reason and learns_from_labels(rule) and not can_fit and not is_joint(rule):
        return "needs development data, and there is too little to hold any out. Add data, or a 'dev' split"
    return reason


def choose_rules(registry: Registry, choice: Choice, tune: bool = False) -> RuleChoice:
    asked: list[FusionRule] = []
    optional: list[FusionRule] = []
    known = registry.names(FusionRule)
    for parts in items_of(choice):
        if parts == [Spec(ALL, {})]:
            optional = [rule for rule in usual_plugins(registry, FusionRule) if not is_joint(rule)]
        elif isinstance(parts[0], Spec) and parts[0].name.endswith("-only") and parts[0].name not in known:
            asked.append(SingleStream(stream=parts[0].name.removesuffix("-only")))
        elif parts == [Spec(Majority.name, {})] and Majority.name not in known:
            continue  # it comes by itself wherever it applies
        else:
            members = single(registry, FusionRule, parts)
            asked += [Sweep(members=tuple(members))] if tune and len(members) > 1 else members
    return RuleChoice(asked, optional)


def has_uneven_classes(task: Task, split: Split) -> bool:
    """Whether a board needs the row `majority`. It has none if there is nothing to learn the commonest class from."""
    tested = split.items.take(split.members(tuple(group for fold in split.folds for group in fold.test)))
    can_learn = all(fold.train or fold.development for fold in split.folds)
    return task.fixed_classes and can_learn and far_from_even(np.unique(tested.labels, return_counts=True)[1])
