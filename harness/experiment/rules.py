"""Turns `--fusion` into the rules of a run, and adds the single streams that they are judged against."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from harness.arrays import Array
from harness.errors import UserError, blamed_on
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

    def check_states(self, shared: bool) -> None:
        """Refuse a frame rule on separately trained streams, which needs no look at the corpus."""
        for rule in self.asked:
            if isinstance(rule, FrameRule) and not shared:
                self._refuse(rule, Setting((), shared_states=False))

    def _refuse(self, rule: FusionRule, setting: Setting) -> None:
        if reason := _objection(rule, setting):
            raise UserError(f"The rule {rule.spec} {reason}.")

    def for_setting(self, setting: Setting) -> list[FusionRule]:
        """The single streams, then the rules."""
        for rule in self.asked:
            self._refuse(rule, setting)
        optional = [rule for rule in self.optional if _objection(rule, setting) is None]
        if skipped := [rule.spec for rule in self.optional if rule not in optional]:
            log.info("These rules don't apply to this evidence, and are skipped: %s.", ", ".join(skipped))
        rules: dict[str, FusionRule] = {}
        for rule in (*(SingleStream(stream=name) for name in setting.streams), *self.asked, *optional):
            if type(rules.setdefault(rule.spec, rule)) is not type(rule):
                raise UserError(f"Two different rules are called '{rule.spec}'. Give one of them another name.")
        return list(rules.values())


def _objection(rule: FusionRule, setting: Setting) -> str | None:
    with blamed_on(f"The rule {rule.spec} failed"):
        return rule.objection(setting)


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
