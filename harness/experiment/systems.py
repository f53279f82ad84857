"""Turns `--features` into model settings and the feature plugins of each stream."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from harness.errors import UserError, suggest
from harness.interfaces.features import Features
from harness.interfaces.presets import System
from harness.interfaces.signals import Signal
from harness.registry.discovery import Registry
from harness.registry.specs import Choice, Spec, expand, items_of

log = logging.getLogger("harness")


@dataclass(frozen=True)
class FeatureStream:
    """One of the streams that rules fuse: the features, side by side, of one of the corpus's streams."""

    name: str
    source: str
    parts: tuple[Features, ...]


@dataclass(frozen=True)
class SystemChoice:
    label: str
    settings: System
    features: Sequence[tuple[Features, ...]]
    from_preset: bool

    def streams(self, available: Mapping[str, type[Signal]]) -> list[FeatureStream]:
        """The feature streams for a corpus with these streams, in the corpus's order."""
        found = []
        for parts in self.features:
            suitable = [name for name, kind in available.items() if all(issubclass(kind, p.acts_on) for p in parts)]
            sources = [name for name in suitable if all(part.stream in (None, name) for part in parts)]
            if not sources and not self.from_preset:
                typed = next((part.stream for part in parts if part.stream), None)
                kinds = ", ".join(f"{name} ({kind.__name__.lower()})" for name, kind in available.items())
                hint = suggest(typed, suitable) if typed and suitable else f"The corpus has {kinds}."
                raise UserError(f"The features {_label(parts)} suit no stream. {hint}")
            output = next((part.output for part in parts if part.output), None)
            found += [FeatureStream(output or source, source, parts) for source in sources]
        found.sort(key=lambda stream: list(available).index(stream.source))
        if unused := [name for name in available if all(stream.source != name for stream in found)]:
            log.info("No features read %s, so the run leaves it out.", " or ".join(unused))

        totals, seen, streams = Counter(stream.name for stream in found), Counter[str](), []
        for stream in found:
            seen[stream.name] += 1
            name = f"{stream.name}{seen[stream.name]}" if totals[stream.name] > 1 else stream.name
            streams.append(FeatureStream(name, stream.source, stream.parts))
        if len({stream.name for stream in streams}) < len(streams):
            raise UserError("Two feature streams have one name. Name them with output=NAME.")
        if len(streams) < 2:
            raise UserError(
                f"Fusion needs at least two streams, and {self.label} makes {len(streams)} from this corpus. "
                "List several feature plugins with --features; two of them may read the same stream."
            )
        return streams


def choose_system(registry: Registry, choice: Choice | None) -> SystemChoice:
    """A system, feature plugins, or both: the features then replace the system's own."""
    presets: list[System] = []
    features: list[tuple[Features, ...]] = []
    for parts in items_of(choice or []):
        first = parts[0]
        if isinstance(first, System) or (isinstance(first, Spec) and first.name in registry.names(System)):
            presets += [system for found in expand(registry, System, parts) for system in found]
        elif isinstance(first, Spec) and first.name not in registry.names(Features):
            hint = suggest(first.name, [*registry.names(System), *registry.names(Features)])
            raise UserError(f"There is no system or features plugin '{first.name}'. {hint}")
        else:
            features += expand(registry, Features, parts)
    if len(presets) > 1:
        raise UserError("--features takes one system at a time. Run the command once for each.")
    if features:
        label = ",".join([*(preset.spec for preset in presets), *map(_label, features)])
        return SystemChoice(label, presets[0] if presets else System(), features, from_preset=False)
    system = presets[0] if presets else registry.find(System, registry.default(System))()
    own = [found for parts in items_of(system.features) for found in expand(registry, Features, parts)]
    return SystemChoice(system.spec, system, own, from_preset=True)


def _label(parts: Sequence[Features]) -> str:
    return "+".join(part.spec for part in parts)
