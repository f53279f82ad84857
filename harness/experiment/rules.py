"""Turns `--fusion` into the rules of a run, and adds the single streams that they are judged against."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import cloudpickle

from harness.arrays import Array
from harness.errors import UserError
from harness.interfaces.evidence import Evidence
from harness.interfaces.fusion import FrameRule, FusionRule, Setting
from harness.registry.discovery import Registry
from harness.registry.specs import Choice, Spec, instantiate, items_of, single

ALL = "all"

log = logging.getLogger("harness")


class SingleStream(FusionRule):
    """One stream's own decision."""

    stream: str

    @cached_property
    def spec(self) -> str:
        return f"{self.stream}-only"

    def objection(self, setting: Setting) -> str | None:
        return None if self.stream in setting.streams else f"names none of the streams {', '.join(setting.streams)}"

    def score(self, evidence: Evidence) -> Array:
        return next(stream for stream in evidence.streams if stream.name == self.stream).word_scores


@dataclass(frozen=True)
class RuleChoice:
    asked: Sequence[FusionRule]
    optional: Sequence[FusionRule]
    """Those that `all` brings. They are skipped where they don't apply."""

    @property
    def fits(self) -> bool:
        return any(rule.knows() == "fitted" for rule in (*self.asked, *self.optional))

    def check_states(self, shared: bool) -> None:
        """Refuse a frame rule on separately trained streams, which needs no look at the corpus."""
        for rule in self.asked:
            if isinstance(rule, FrameRule) and not shared:
                _require(rule, Setting((), shared_states=False), can_fit=True)

    def for_setting(self, setting: Setting, can_fit: bool) -> list[FusionRule]:
        """The single streams, then the rules."""
        for rule in self.asked:
            _require(rule, setting, can_fit)
        optional = [rule for rule in self.optional if _objection(rule, setting, can_fit) is None]
        if skipped := [rule.spec for rule in self.optional if rule not in optional]:
            log.info("These rules can't run here, and are skipped: %s. Name one to see why.", ", ".join(skipped))
        rules: dict[str, FusionRule] = {}
        for rule in (*(SingleStream(stream=name) for name in setting.streams), *self.asked, *optional):
            if type(rules.setdefault(rule.spec, rule)) is not type(rule):
                raise UserError(f"Two different rules are called '{rule.spec}'. Give one of them another name.")
        return list(rules.values())


def _objection(rule: FusionRule, setting: Setting, can_fit: bool) -> str | None:
    if rule.knows() == "fitted" and not can_fit:
        return "needs development data, and there is too little to hold any out. Add data, or a 'dev' split"
    try:
        cloudpickle.dumps(rule)  # as the cache and the workers will
        return rule.objection(setting)
    except Exception as error:
        return f"failed before the run: {type(error).__name__}: {error}"


def _require(rule: FusionRule, setting: Setting, can_fit: bool) -> None:
    if reason := _objection(rule, setting, can_fit):
        raise UserError(f"The rule {rule.spec} {reason}.")


def choose_rules(registry: Registry, choice: Choice) -> RuleChoice:
    asked: list[FusionRule] = []
    optional: list[FusionRule] = []
    known = registry.names(FusionRule)
    for parts in items_of(choice):
        if parts == [Spec(ALL, {})]:
            optional = list(_all_rules(registry))
        elif isinstance(parts[0], Spec) and parts[0].name.endswith("-only") and parts[0].name not in known:
            asked.append(SingleStream(stream=parts[0].name.removesuffix("-only")))
        else:
            asked += single(registry, FusionRule, parts)
    return RuleChoice(asked, optional)


def _all_rules(registry: Registry) -> Iterator[FusionRule]:
    """Every rule that needs no parameter. One that can't be built doesn't stop the others."""
    for name in registry.names(FusionRule):
        try:
            plugin = registry.find(FusionRule, name)
            if not any(field.is_required() for field in plugin.model_fields.values()):
                yield instantiate(plugin, {})
        except UserError as error:
            log.warning("%s It is left out of 'all'.", error)
