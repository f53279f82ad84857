"""Turns `--features` and `--recogniser` into the streams that rules fuse."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from harness.errors import UserError, suggest
from harness.interfaces.features import Features
from harness.interfaces.fusion import Setting
from harness.interfaces.presets import System
from harness.interfaces.recogniser import Recogniser
from harness.interfaces.signals import Signal
from harness.registry.discovery import Registry
from harness.registry.specs import Choice, Spec, build_one, expand, items_of
from harness.saving import saved_as
from harness.tasks import Task

log = logging.getLogger("harness")


Team = tuple[int, ...]
"""The numbers of the streams that one model serves."""


@saved_as("harness.Stream", "name", "signal", "features", "recogniser")
@dataclass(frozen=True)
class Stream:
    """One stream of evidence: features of one of the corpus's signals, side by side, and their recogniser."""

    name: str
    signal: str
    """The name of the corpus's stream that it reads."""
    features: tuple[Features, ...]
    recogniser: Recogniser


def teams_of(streams: Sequence[Stream]) -> list[Team]:
    """Streams whose recogniser shares its states are one team. Each other stream is a team by itself."""
    teams: dict[object, list[int]] = {}
    for index, stream in enumerate(streams):
        teams.setdefault(stream.recogniser.spec if stream.recogniser.shares_states() else index, []).append(index)
    return list(map(tuple, teams.values()))


def setting_of(task: Task, streams: Sequence[Stream], words: Sequence[str]) -> Setting:
    """What these streams' evidence will offer to rules."""
    recognisers = [stream.recogniser for stream in streams]
    setting = task.setting([stream.name for stream in streams], recognisers, len(teams_of(streams)), words)
    return replace(
        setting,
        features=all(recogniser.learns for recogniser in recognisers),
        common_scale=all(recogniser.scores_like(recognisers[0]) for recogniser in recognisers),
    )


@dataclass(frozen=True)
class SystemChoice:
    options: Mapping[str, str]
    """`features`, and `recogniser` if the user chose any, as they would be typed."""
    settings: System
    features: Sequence[tuple[Features, ...]]
    from_preset: bool
    recognisers: Sequence[Recogniser]
    """The user's, then the system's. A stream takes the first that suits it."""
    user_recognisers: int
    """How many of the recognisers are the user's."""

    @property
    def label(self) -> str:
        return " with ".join(self.options.values())

    def streams(self, available: Mapping[str, type[Signal]], task: str) -> list[Stream]:
        """The streams of evidence for a corpus with these signals, in the corpus's order."""
        with_features = self._with_features(available)
        totals, seen = Counter(stream.name for stream in with_features), Counter[str]()
        streams = []
        for stream in with_features:
            seen[stream.name] += 1
            name = f"{stream.name}{seen[stream.name]}" if totals[stream.name] > 1 else stream.name
            streams.append(self._with_recogniser(replace(stream, name=name), available[stream.signal], task))
        if len({stream.name for stream in streams}) < len(streams):
            raise UserError("Two feature streams have one name. Name them with output=NAME.")
        if len(streams) < 2:
            raise UserError(
                f"Fusion needs at least two streams, and {self.label} makes {len(streams)} from this corpus. "
                "List several feature plugins with --features; two of them may read the same stream."
            )
        for recogniser in self.recognisers[: self.user_recognisers]:
            if all(stream.recogniser is not recogniser for stream in streams):
                hint = suggest(recogniser.stream or "", [stream.name for stream in streams])
                raise UserError(f"The recogniser {recogniser.spec} suits no stream that is still free. {hint}")
        return streams

    def _with_features(self, available: Mapping[str, type[Signal]]) -> list[Stream]:
        streams = []
        for parts in self.features:
            suitable = [name for name, kind in available.items() if all(issubclass(kind, p.acts_on) for p in parts)]
            signals = [name for name in suitable if all(part.stream in (None, name) for part in parts)]
            if not signals and not self.from_preset:
                typed = next((part.stream for part in parts if part.stream), None)
                kinds = ", ".join(f"{name} ({kind.__name__.lower()})" for name, kind in available.items())
                hint = suggest(typed, suitable) if typed and suitable else f"The corpus has {kinds}."
                raise UserError(f"The features {_label(parts)} suit no stream. {hint}")
            output = next((part.output for part in parts if part.output), None)
            streams += [Stream(output or signal, signal, parts, self.recognisers[-1]) for signal in signals]
        if unused := [name for name in available if all(stream.signal != name for stream in streams)]:
            log.info("No features read %s, so the run leaves it out.", " or ".join(unused))
        return sorted(streams, key=lambda stream: list(available).index(stream.signal))

    def _with_recogniser(self, stream: Stream, kind: type[Signal], task: str) -> Stream:
        suitable = (r for r in self.recognisers if issubclass(kind, r.acts_on) and r.stream in (None, stream.name))
        if (recogniser := next(suitable, None)) is None:
            raise UserError(f"No recogniser suits the stream '{stream.name}'. Choose one with --recogniser.")
        if task not in recogniser.tasks:
            raise UserError(
                f"The recogniser {recogniser.name} can't recognise {task}. Choose another with --recogniser."
            )
        front_end = recogniser.front_end()
        return replace(stream, recogniser=recogniser, features=stream.features if front_end is None else (front_end,))


def choose_system(
    registry: Registry, choice: Choice | None, recogniser: Choice | None = None, default: str = ""
) -> SystemChoice:
    """A system, feature plugins, or both: the features then replace the system's own."""
    presets, features = _presets_and_features(registry, choice)
    system = presets[0] if presets else build_one(registry, System, default or registry.default(System))
    label = ",".join([*(preset.spec for preset in presets), *map(_label, features)]) or system.spec
    system_features: list[tuple[Features, ...]] = []
    for parts in items_of(registry.as_meant_by(system, system.features) or []):
        system_features += expand(registry, Features, parts)
    usual_choice = registry.as_meant_by(system, system.recogniser) or registry.default(Recogniser)
    asked = _recognisers(registry, recogniser, system)
    usual = _recognisers(registry, usual_choice, system)
    options = {"features": label}
    if asked:
        options["recogniser"] = ",".join(plugin.spec for plugin in asked)
    return SystemChoice(options, system, features or system_features, not features, [*asked, *usual], len(asked))


def _presets_and_features(registry: Registry, choice: Choice | None) -> tuple[list[System], list[tuple[Features, ...]]]:
    presets: list[System] = []
    features: list[tuple[Features, ...]] = []
    for parts in items_of(choice or []):
        first = parts[0]
        if isinstance(first, System) or (
            isinstance(first, Spec) and first.name.partition("@")[0] in registry.names(System)
        ):
            presets += [system for systems in expand(registry, System, parts) for system in systems]
        elif isinstance(first, Spec) and first.name.partition("@")[0] not in registry.names(Features):
            hint = suggest(first.name, [*registry.names(System), *registry.names(Features)])
            raise UserError(f"There is no system or features plugin '{first.name}'. {hint}")
        else:
            features += expand(registry, Features, parts)
    if len(presets) > 1:
        raise UserError("--features takes one system at a time. Run the command once for each.")
    return presets, features


def _recognisers(registry: Registry, choice: Choice | None, system: System) -> list[Recogniser]:
    """The recognisers that a choice names, with the system's defaults. Those for one stream come first."""
    recognisers = []
    for parts in items_of(choice or []):
        if isinstance(spec := parts[0], Spec):
            known = registry.find(Recogniser, spec.name).parameter_fields()
            inherited = {key: [value] for key, value in system if key in known}
            parts = [Spec(spec.name, inherited | dict(spec.values)), *parts[1:]]
        recognisers.append(build_one(registry, Recogniser, [parts]))
    return sorted(recognisers, key=lambda recogniser: recogniser.stream is None)


def _label(parts: Sequence[Features]) -> str:
    return "+".join(part.spec for part in parts)
