"""Turns `--corpus` and `--words` into a corpus plugin and a choice of words."""

import logging
import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from harness.data.loading import settings_of
from harness.errors import UserError, suggest
from harness.files import existing_path
from harness.interfaces.corpus import Corpus
from harness.interfaces.plugin import Plugin
from harness.registry.discovery import Registry
from harness.registry.specs import Choice, build_one, instantiate

DIGITS = frozenset(
    ["zero", "oh", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", *"0123456789"]
)
WORD_SETS = {
    "all": lambda word: True,
    "digits": lambda word: word.casefold() in DIGITS,
    "letters": lambda word: len(word) == 1 and word.isalpha(),
}

log = logging.getLogger("harness")


def open_corpus(registry: Registry, choice: Choice | Path | None, labelled: bool = True) -> Corpus:
    """A path that some reader recognises, named arrays for the reader that takes those, or else a plugin by name."""

    def opened(reader: type[Corpus], **given: object) -> Corpus:
        return instantiate(reader, given | ({"labelled": labelled} if "labelled" in reader.model_fields else {}))

    if isinstance(choice, Mapping) and not isinstance(choice.get("name"), str):
        readers = [reader for reader in registry.of_kind(Corpus) if "arrays" in reader.model_fields]
        return opened(min(readers, key=lambda reader: len(reader.__mro__)), arrays=dict(choice))
    if not isinstance(choice, str | Path):
        return build_one(registry, Corpus, choice or registry.default(Corpus))
    names, name = registry.names(Corpus), re.split("[:@]", str(choice))[0]
    if os.path.exists(Path(choice).expanduser()):
        path = existing_path(choice, "corpus")
        readers = [reader for reader in registry.of_kind(Corpus) if _recognises(reader, path, labelled)]
        readers = [reader for reader in readers if not any(reader in other.__mro__[1:] for other in readers)]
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
    found = {}
    for plugin in plugins:
        for typed, attribute in zip(plugin.parameter_fields(), plugin.parameter_names(), strict=True):
            if isinstance(path := getattr(plugin, attribute), Path):
                found[path.name if isinstance(plugin, Corpus) else plugin.parameters[typed]] = str(path)
    return found


def _paths(corpus: Corpus) -> dict[str, str]:
    return {key: value.name for key in type(corpus).model_fields if isinstance(value := getattr(corpus, key), Path)}


def _spelled(parameters: dict[str, str]) -> str:
    return "".join(f":{key}={value}" for key, value in parameters.items())


def choose_words(words: str | Sequence[str], present: Collection[str]) -> set[str]:
    """The corpus's words that `digits`, `letters`, `all` or a list selects."""
    chosen: set[str] = set()
    for typed in words.split(",") if isinstance(words, str) else words:
        if not (item := str(typed).strip()):
            continue
        if item in WORD_SETS:
            found = set(filter(WORD_SETS[item], present))
        else:
            found = {item} if item in present else {word for word in present if word.casefold() == item.casefold()}
        if not found:
            what = item if item in WORD_SETS else f"word '{item}'"
            hint = suggest(item, {*present, *WORD_SETS} - {item})
            raise UserError(f"--words: the corpus has no {what}. {hint}")
        chosen |= found
    if not chosen:
        raise UserError("--words is empty. Give digits, letters, all, or a list such as yes,no.")
    return chosen
