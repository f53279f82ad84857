"""From outside systems' output, in files, in arrays or in a corpus of transcripts, to a benchmark on them."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from harness.api.options import Options, flag_name
from harness.api.table_input import Outside, TableInput
from harness.data.corpora import argument_for, local_paths, title_of
from harness.data.outside_table import OutsideTable, TableReader
from harness.data.rows import file_title
from harness.data.splits import Split, Splitting
from harness.data.voices import MANY_STREAMS
from harness.digests import digest
from harness.errors import UserError, suggest
from harness.evaluation.benchmark import Benchmark
from harness.evaluation.provenance import as_flags
from harness.evaluation.results import FitNoise
from harness.evaluation.rules import RuleChoice, has_uneven_classes
from harness.evaluation.table_source import TableOrigin, TableSource
from harness.interfaces.corpus import TranscriptCorpus
from harness.interfaces.corruption import CLEAN
from harness.interfaces.metric import Metric
from harness.registry.discovery import Registry
from harness.registry.specs import choose_metric
from harness.tasks import Sentences

__all__ = ["Outside", "OutsideInput"]

_FOR_RECORDINGS = ("suite", "features", "recogniser", "train_noise", "grammar", "nbest", "save_scores")

log = logging.getLogger("harness")


@dataclass(frozen=True)
class OutsideInput:
    """Outside systems' output once it is read and checked, with the options that make benchmarks of it."""

    options: Options
    given: TableInput
    table: OutsideTable
    reader: TableReader
    metric: Metric

    @classmethod
    def of(
        cls, scores: Outside | TranscriptCorpus, labels: ArrayLike | None, options: Options, registry: Registry
    ) -> Self:
        if isinstance(scores, TranscriptCorpus):
            _refuse_options_for_recordings(options, scores)
            if scores.credit:
                log.info("%s", scores.credit)
        metric = choose_metric(registry, options.metric)
        table_input = TableInput(scores, labels, options)
        table, reader = table_input.read()
        table.check_comparable()
        return cls(options, table_input, table, reader, metric)

    def split(self, seed: int) -> Split:
        """The `dev` items against the `test` items if there are any, or else cross-validation on the test items."""
        return Splitting(self.options.folds, self.options.split_by).split(self.table.items, seed, trains_models=False)

    def benchmark(self, split: Split, seed: int, choice: RuleChoice) -> Benchmark:
        can_fit = all(fold.development for fold in split.folds)
        rules = choice.for_setting(self.table.setting, can_fit, has_uneven_classes(self.reader.task, split))
        source = TableSource(self.table, self.reader, self._origin, split, seed)
        test_groups = tuple(group for fold in split.folds for group in fold.test)
        tested = self.table.conditions_of(split.members(test_groups))
        test_conditions = self._chosen_conditions("noise", tested, "test") or tested
        return Benchmark(source, rules, test_conditions, sorted(self._fit_conditions), self.metric)

    @property
    def fit_noise(self) -> FitNoise:
        is_all = len(self._fit_conditions) == len(self.table.conditions)
        is_default = len(self._fit_conditions) == len(self._development_conditions)
        named = self._fit_conditions if is_default else self._named("fit_noise")
        return FitNoise("every condition" if is_all else ",".join(named), is_default)

    @cached_property
    def _development_conditions(self) -> Sequence[str]:
        """The conditions that rules can be fitted under: all, unless the table's own `dev` part has only some."""
        dev_items = np.flatnonzero(np.equal(self.table.items.splits, "dev"))
        if self.options.split_by or not len(dev_items):
            return self.table.conditions
        return self.table.conditions_of(dev_items)

    @cached_property
    def _fit_conditions(self) -> Sequence[str]:
        available = self._development_conditions
        return self._chosen_conditions("fit_noise", available, "dev") or available

    def _named(self, option: str) -> list[str]:
        """The labels in an option's value. Commas separate them, except within a label that the table has."""
        typed = getattr(self.options, option)
        items = [typed] if isinstance(typed, str) else list(typed or ())
        labels = []
        for item in items:
            parts = [item] if item in self.table.conditions else str(item).split(",")
            labels += [part.strip() for part in parts]
        return labels

    def _chosen_conditions(self, option: str, available: Sequence[str], part: str) -> list[str]:
        """The conditions that the option names, if any; and then `clean` too, if that is available."""
        named, flag = self._named(option), flag_name(option)
        if unknown := [label for label in named if label not in self.table.conditions]:
            raise UserError(f"{flag}: there is no condition '{unknown[0]}'. {suggest(unknown[0], available)}")
        conditions = [label for label in available if named and label in (*named, CLEAN)]
        if named and not conditions:
            raise UserError(f"{flag}: '{named[0]}' has no '{part}' items. These do: {', '.join(available)}.")
        return conditions

    @cached_property
    def _origin(self) -> TableOrigin:
        return self._origin_of_corpus(self.given.corpus) if self.given.corpus else self._origin_of_files()

    def _origin_of_corpus(self, corpus: TranscriptCorpus) -> TableOrigin:
        """The origin of a corpus of transcripts. Its content is part of the board, and its metadata let a run join."""
        options, (sheet,) = self.options, self.given.sheets
        split_options = {"folds": options.folds, "split": options.split_by, "limit": options.limit}
        recorded = self.reader.task.board_options | {key: value for key, value in split_options.items() if value}
        return TableOrigin(
            title_of(corpus) + (f" (sample of {options.limit})" if options.limit else ""),
            corpus.synthetic,
            ["run", "--corpus", argument_for(corpus), *as_flags(recorded)],
            local_paths([corpus]),
            "transcripts",
            [digest([column.to_pylist() for column in sheet.columns])],
            {"options": recorded, "reader": corpus.name, "credit": corpus.credit},
        )

    def _origin_of_files(self) -> TableOrigin:
        options, given = self.options, self.given
        names = _portable([*given.paths, *given.other_files.values()])
        flags = {
            "scale": ",".join(f"{stream}={scale}" for stream, scale in self.reader.scales.items()) or None,
            "classes": ",".join(map(str, given.classes)) if given.paths and given.classes is not None else None,
            **{key: getattr(options, key) for key in ("blank", "delimiter", "absent", "speaker_in_id", "name")},
            "synthetic": given.synthetic,
            **{key: names[path] for key, path in given.other_files.items()},
            **{key: value for key, value in self.reader.task.board_options.items() if key not in ("task", "words")},
            "folds": options.folds,
            "split": options.split_by,
            **self.reader.task.system_options,
        }
        titles = list(dict.fromkeys(map(file_title, given.paths)))
        listing = "+".join(titles) if len(titles) < MANY_STREAMS else f"{titles[0]}+{len(titles) - 1}-more"
        title = options.name or listing or "arrays"
        command = ["fuse", *([names[path] for path in given.paths] or ["arrays"]), *as_flags(flags)]
        return TableOrigin(title, given.synthetic, command, {name: str(path) for path, name in names.items()}, title)


def _refuse_options_for_recordings(options: Options, corpus: TranscriptCorpus) -> None:
    unusable = [key for key in _FOR_RECORDINGS if key in options.given]
    if options.given.get("task", Sentences.name) != Sentences.name:
        unusable.append(f"task {options.task}")
    if unusable:
        flag = unusable[0].replace("_", "-")
        raise UserError(f"The corpus {corpus.name} has transcripts and no recordings, so --{flag} doesn't apply.")


def _portable(paths: Sequence[Path]) -> dict[Path, str]:
    """What results call each file. Files that share a name keep their folder's too."""
    names = [path.name for path in paths]
    return {path: path.name if names.count(path.name) == 1 else f"{path.parent.name}/{path.name}" for path in paths}
