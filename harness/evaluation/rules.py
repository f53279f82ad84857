"""Turns `--fusion` into the rules of a run, and adds the single streams that they are judged against."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import cloudpickle

from harness.digests import digest
from harness.errors import UserError, describe
from harness.interfaces.fusion import FusionRule, Knowledge, Setting
from harness.interfaces.rule_calls import why_unsuitable
from harness.registry.discovery import Registry
from harness.registry.specs import Choice, Spec, instantiate, items_of, single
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
        return "fitted"

    def objection(self, setting: Setting) -> str | None:
        if any(member.knows() == "oracle" for member in self.members):
            return "has an oracle among its members, which --tune can't choose on development data"
        return next(filter(None, (why_unsuitable(member, setting) for member in self.members)), None)


def members_of(rule: FusionRule) -> Sequence[FusionRule]:
    return rule.members if isinstance(rule, Sweep) else [rule]


@dataclass(frozen=True)
class RuleChoice:
    """What `--fusion` names, before it is known what the evidence will offer."""

    asked: Sequence[FusionRule]
    optional: Sequence[FusionRule]
    """Those that `all` brings. They are skipped where they don't apply."""

    def for_setting(self, setting: Setting, can_fit: bool) -> list[FusionRule]:
        """The single streams, then the rules."""
        for rule in self.asked:
            if reason := _objection(rule, setting, can_fit):
                raise UserError(f"The rule {rule.spec} {reason}.")
        optional = [rule for rule in self.optional if _objection(rule, setting, can_fit) is None]
        if skipped := [rule.spec for rule in self.optional if all(rule is not kept for kept in optional)]:
            log.info("These rules can't run here, and are skipped: %s. Name one to see why.", ", ".join(skipped))
        rules: dict[str, FusionRule] = {}
        for rule in (*(SingleStream(stream=name) for name in setting.streams), *self.asked, *optional):
            if type(rules.setdefault(rule.spec, rule)) is not type(rule):
                raise UserError(f"Two different rules are called '{rule.spec}'. Give one of them another name.")
        return list(rules.values())


def _objection(rule: FusionRule, setting: Setting, can_fit: bool) -> str | None:
    try:
        cloudpickle.dumps(rule)  # as the cache and the workers will
        reason = why_unsuitable(rule, setting)
    except Exception as error:
        return f"failed before the run: {describe(error)}"
    if not reason and rule.knows() == "fitted" and not can_fit:
        return "needs development data, and there is too little to hold any out. Add data, or a 'dev' split"
    return reason


def choose_rules(registry: Registry, choice: Choice, tune: bool = False) -> RuleChoice:
    asked: list[FusionRule] = []
    optional: list[FusionRule] = []
    known = registry.names(FusionRule)
    for parts in items_of(choice):
        if parts == [Spec(ALL, {})]:
            optional = list(_all_rules(registry))
        elif isinstance(parts[0], Spec) and parts[0].name.endswith("-only") and parts[0].name not in known:
            asked.append(SingleStream(stream=parts[0].name.removesuffix("-only")))
        else:
            members = single(registry, FusionRule, parts)
            asked += [Sweep(members=tuple(members))] if tune and len(members) > 1 else members
    return RuleChoice(asked, optional)


def _all_rules(registry: Registry) -> Iterator[FusionRule]:
    """Every rule that needs no parameter. One that can't be built doesn't stop the others."""
    for plugin in registry.of_kind(FusionRule):
        try:
            registry.find(FusionRule, plugin.name)  # which refuses a name that two outside plugins have
            if not any(field.is_required() for field in plugin.model_fields.values()):
                yield registry.told_apart(instantiate(plugin, {}))
        except UserError as error:
            log.warning("%s It is left out of 'all'.", error)
