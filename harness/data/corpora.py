"""Turns `--corpus` into a corpus plugin, and says how that was read."""

import logging
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from harness.errors import UserError, suggest
from harness.files import existing_path
from harness.interfaces.corpus import Corpus
from harness.interfaces.plugin import Plugin
from harness.registry.discovery import Registry
from harness.registry.specs import Choice, build_one, instantiate
from harness.saving import saved_as

log = logging.getLogger("harness")


def open_corpus(registry: Registry, choice: Choice | Path | None, fitted_with: ReaderSettings | None = None) -> Corpus:
    """The corpus for a path that some reader recognises, for named arrays, or else for a plugin's name.

    With `fitted_with`, these are new data for a saved model. They need no labels, and are read as the old ones were.
    """
    labelled = fitted_with is None

    def opened(reader: type[Corpus], **source: object) -> Corpus:
        carried = {**fitted_with.settings, "labelled": False} if fitted_with else {}
        settings = {key: value for key, value in carried.items() if key in reader.model_fields}
        return instantiate(reader, settings | source)

    if isinstance(choice, Mapping) and not isinstance(choice.get("name"), str):
        readers = [reader for reader in registry.of_kind(Corpus) if "arrays" in reader.model_fields]
        return opened(min(readers, key=lambda reader: len(reader.__mro__)), arrays=dict(choice))
    if not isinstance(choice, str | Path):
        return build_one(registry, Corpus, choice or registry.default(Corpus))
    names, name = registry.names(Corpus), re.split("[:@]", str(choice))[0]
    if os.path.exists(Path(choice).expanduser()):
        path = existing_path(choice, "corpus")
        readers = [reader for reader in registry.of_kind(Corpus) if _recognises(reader, path, labelled)]
        # A subclass goes before its base.
        readers = [reader for reader in readers if not any(reader in other.__mro__[1:] for other in readers)]
        readers = [reader for reader in readers if not reader.last_resort] or readers
        if len(readers) == 1:
            return opened(readers[0], path=path)
        if readers:
            options = " or ".join(f"--corpus {reader.name}:path={choice}" for reader in readers)
            raise UserError(f"Several readers recognise '{choice}'. Choose with {options}.")
        if name not in names:
            readers = [reader for reader in registry.of_kind(Corpus) if "path" in reader.model_fields]
            layouts = "".join(f"\n  {reader.name}: {reader.summary()}" for reader in readers)
            raise UserError(f"'{choice}' has none of the layouts that a corpus can have:{layouts}")
    elif name not in names:
        if re.fullmatch(r"[\w-]+", name) and "=" not in name:
            hint = suggest(name, [*names, *(entry.name for entry in Path().iterdir())])
            raise UserError(f"There is no corpus plugin, file or folder '{name}'. {hint}")
        existing_path(choice, "corpus")
    elif choice == name and "path" in registry.find(Corpus, name).model_fields:
        raise UserError(
            f"There is no file or folder '{name}' here. Give your corpus's path, or see `bench corpus get`."
        )
    return build_one(registry, Corpus, str(choice))


def _recognises(reader: type[Corpus], path: Path, labelled: bool) -> bool:
    try:
        return reader.recognises(path) if labelled else reader.recognises_unlabelled(path)
    except Exception as error:  # one bad reader must not close every corpus
        log.warning("The corpus plugin %s failed to look at '%s': %s", reader.name, path.name, error)
        return False


def title_of(corpus: Corpus) -> str:
    """What results call the corpus. It holds no local path."""
    return next(iter(_paths(corpus).values()), corpus.name) + _spelled(settings_of(corpus))


def argument_for(corpus: Corpus) -> str:
    """What to give `--corpus` in the folder that holds it."""
    paths, settings = _paths(corpus), settings_of(corpus)
    return paths["path"] if list(paths) == ["path"] and not settings else corpus.name + _spelled(paths | settings)


def local_paths(plugins: Iterable[Plugin]) -> dict[str, str]:
    """The path behind each name that results hold in its place."""
    paths = {}
    for plugin in plugins:
        for typed, attribute in zip(plugin.parameter_fields(), plugin.parameter_names(), strict=True):
            if isinstance(path := getattr(plugin, attribute), Path):
                paths[path.name if isinstance(plugin, Corpus) else plugin.parameters[typed]] = str(path)
    return paths


def _paths(corpus: Corpus) -> dict[str, str]:
    return {key: value.name for key in type(corpus).model_fields if isinstance(value := getattr(corpus, key), Path)}


def _spelled(parameters: dict[str, str]) -> str:
    return "".join(f":{key}={value}" for key, value in parameters.items())


def settings_of(corpus: Corpus) -> dict[str, str]:
    """The parameters that are not paths or arrays, and not at their defaults."""
    fields = type(corpus).model_fields
    values = {key: getattr(corpus, key) for key in fields}
    return {
        key: str(value).lower() if isinstance(value, bool) else str(value)
        for key, value in values.items()
        if not isinstance(value, Path | Mapping) and value != fields[key].default
    }


@saved_as("harness.ReaderSettings", "settings", "columns")
@dataclass(frozen=True)
class ReaderSettings:
    """How a corpus was read, which a saved model must repeat on new data."""

    settings: Mapping[str, str] = field(default_factory=dict)
    """The reader's parameters, such as the frame rate of views. They go to any reader that has these names."""
    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For streams of features, the names of their columns, if they had any."""

    @classmethod
    def of(cls, corpus: Corpus) -> Self:
        return cls(settings_of(corpus), dict(corpus.column_names()))

    def column_orders(self, corpus: Corpus) -> dict[str, list[int]]:
        """For each stream whose columns the new data name in another order: where each known column now is."""
        orders = {}
        for stream, names in corpus.column_names().items():
            if (known := self.columns.get(stream)) and list(known) != list(names):
                if sorted(known) != sorted(names):
                    odd = ", ".join(sorted(set(known) ^ set(names))[:10])
                    raise UserError(f"The columns of '{stream}' are not those of the fit. These differ: {odd}.")
                orders[stream] = [names.index(name) for name in known]
        return orders
