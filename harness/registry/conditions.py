"""Conditions: the corruptions that act together on a recording."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

from harness.digests import digest
from harness.errors import UserError, suggest
from harness.interfaces.corruption import CLEAN, Corruption
from harness.interfaces.plugin import Plugin
from harness.interfaces.presets import Suite
from harness.interfaces.signals import Audio, Frames, Signal, Video
from harness.registry.discovery import Registry
from harness.registry.specs import Choice, Spec, build_one, expand, items_of, single

log = logging.getLogger("harness")


@dataclass(frozen=True)
class StreamKinds:
    """A corpus's streams, as far as conditions depend on them."""

    kinds: Mapping[str, type[Signal]]
    domain: str
    """`speech` if any is sound or video, `vectors` if each is one frame of features, or else `series`."""

    @property
    def record(self) -> dict[str, Any]:
        return {"kinds": {name: kind.__name__ for name, kind in self.kinds.items()}, "domain": self.domain}

    @classmethod
    def from_record(cls, record: Mapping[str, Any] | None) -> StreamKinds | None:
        if not record:
            return None
        by_name = {kind.__name__: kind for kind in (Audio, Video, Frames)}
        return cls({stream: by_name.get(name, Signal) for stream, name in record["kinds"].items()}, record["domain"])


@dataclass(frozen=True)
class Condition:
    steps: tuple[Corruption, ...] = ()
    from_suite: bool = False
    """A suite's conditions are skipped where they don't suit the corpus. One asked for by name is an error."""

    @cached_property
    def label(self) -> str:
        return "+".join(step.spec for step in self.steps) or CLEAN

    @property
    def fingerprint(self) -> str:
        return digest([step.fingerprint for step in self.steps])

    def chain(self, stream: str, kind: type[Signal]) -> tuple[Corruption, ...]:
        """The steps that act on this stream, in order."""
        return tuple(step for step in self.steps if step.stream in (None, stream) and issubclass(kind, step.acts_on))

    def swept(self, streams: Mapping[str, type[Signal]]) -> list[Condition]:
        """A condition for each choice of stream, where a step corrupts the streams one at a time."""

        def options(step: Corruption) -> list[Corruption]:
            takes_turns = step.each_stream and step.stream is None and step.hits is None
            names = [name for name, kind in streams.items() if takes_turns and issubclass(kind, step.acts_on)]
            return [step.model_copy(update={"stream": name}) for name in names] or [step]

        return [Condition(steps, self.from_suite) for steps in product(*map(options, self.steps))]

    def objection(self, streams: Mapping[str, type[Signal]]) -> str | None:
        """Why some step would corrupt none of these streams, or None if every step can act."""
        for step in self.steps:
            suitable = [name for name, kind in streams.items() if issubclass(kind, step.acts_on)]
            if not suitable:
                return (
                    f"{step.name} corrupts {step.acts_on.__name__.lower()}, and none of the streams in use "
                    f"({', '.join(streams)}) is of that type."
                )
            if step.stream is not None and step.stream not in suitable:
                return f"{step.name} finds no suitable stream '{step.stream}'. {suggest(step.stream, suitable)}"
        return None


def choose_conditions(
    registry: Registry, noise: Choice | None, suite: Choice | None = None, domain: str = ""
) -> list[Condition]:
    """`clean`, then the suites' conditions, then those of `noise`, which may also name suites."""
    conditions = [Condition()]
    for parts in items_of(suite or []):
        conditions += _of_suite(registry, parts, domain)
    for parts in items_of(noise or []):
        conditions += _of_suite(registry, parts, domain) if _is_suite(registry, parts) else _of_item(registry, parts)
    return list({condition.label: condition for condition in conditions}.values())


def label_choice(registry: Registry, noise: Choice) -> str:
    """A choice of conditions as text, with its suites by name and without local paths."""
    labels = []
    for parts in items_of(noise or []):
        labels += [parts[0].name] if _is_suite(registry, parts) else [c.label for c in _of_item(registry, parts)]
    return ",".join(labels) or CLEAN


def _is_suite(registry: Registry, parts: Sequence[Spec | Plugin]) -> bool:
    name = parts[0].name.partition("@")[0]
    return len(parts) == 1 and name in registry.names(Suite) and name not in registry.names(Corruption)


def _of_item(registry: Registry, parts: Sequence[Spec | Plugin], from_suite: bool = False) -> list[Condition]:
    if parts == [Spec(CLEAN, {})]:
        return [Condition()]
    return [Condition(_ordered(steps), from_suite) for steps in expand(registry, Corruption, parts)]


def _of_suite(registry: Registry, parts: Sequence[Spec | Plugin], domain: str) -> list[Condition]:
    suites = single(registry, Suite, parts)
    texts = []
    for suite in suites:
        texts += [registry.as_meant_by(suite, text) for text in suite.by_domain.get(domain, suite.conditions)]
    items = items_of(texts)
    return [condition for item in items for condition in _of_item(registry, item, from_suite=True)]


def _ordered(steps: tuple[Corruption, ...]) -> tuple[Corruption, ...]:
    """Sorts steps by the type of signal that they act on. Such steps commute, so `a+b` and `b+a` get one label."""
    if any(step.acts_on is Signal for step in steps):
        return steps
    return tuple(sorted(steps, key=lambda step: step.acts_on.__name__))


def applicable(conditions: Sequence[Condition], streams: StreamKinds, purpose: str = "") -> list[Condition]:
    """The conditions that can act on these streams. With a `purpose`, it warns of those that can't."""
    kept, reasons = [], []
    variants = (variant for condition in conditions for variant in condition.swept(streams.kinds))
    for condition in variants:
        if (reason := condition.objection(streams.kinds)) is None:
            kept.append(condition)
        elif condition.from_suite:
            reasons.append(reason)
        else:
            raise UserError(reason)
    if reasons and purpose:
        log.warning("%d of %d conditions for %s are skipped: %s", len(reasons), len(conditions), purpose, reasons[0])
    return list({condition.label: condition for condition in kept}.values())


def suite_conditions(suite: str, plugins: Sequence[str | Path] = (), domain: str = "speech") -> list[str]:
    """The labels of a suite's conditions, `clean` first. `domain` is `speech`, `series` or `vectors`."""
    registry = Registry(plugins)
    conditions = choose_conditions(registry, None, build_one(registry, Suite, suite), domain)
    return [condition.label for condition in conditions]
