"""From the files or arrays that `fuse` and `fit` are given to a benchmark on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from numpy.typing import ArrayLike

from harness.api.options import Options
from harness.api.table_input import Outside, TableInput
from harness.data.outside_table import OutsideTable, TableReader
from harness.data.rows import file_title
from harness.data.splits import Split, Splitting
from harness.errors import UserError, suggest
from harness.evaluation.benchmark import Benchmark
from harness.evaluation.provenance import as_flags
from harness.evaluation.results import FitNoise
from harness.evaluation.rules import RuleChoice, has_uneven_classes
from harness.evaluation.table_source import TableOrigin, TableSource
from harness.interfaces.corruption import CLEAN
from harness.interfaces.metric import Metric
from harness.registry.discovery import Registry
from harness.registry.specs import choose_metric

__all__ = ["Outside", "OutsideInput"]


@dataclass(frozen=True)
class OutsideInput:
    options: Options
    given: TableInput
    table: OutsideTable
    reader: TableReader
    metric: Metric

    @classmethod
    def of(cls, scores: Outside, labels: ArrayLike | None, options: Options, registry: Registry) -> Self:
        metric = choose_metric(registry, options.metric)
        given = TableInput(scores, labels, options)
        table, reader = given.read()
        table.check_comparable()
        return cls(options, given, table, reader, metric)

    def split(self, seed: int) -> Split:
        """The `dev` items against the `test` items if there are any, or else cross-validation on the test items."""
        return Splitting(self.options.folds, self.options.split_by).split(self.table.items, seed, trains_models=False)

    def benchmark(self, split: Split, seed: int, choice: RuleChoice) -> Benchmark:
        can_fit = all(fold.development for fold in split.folds)
        rules = choice.for_setting(self.table.setting, can_fit, has_uneven_classes(self.reader.task, split))
        source = TableSource(self.table, self.reader, self._origin, split, seed)
        return Benchmark(source, rules, self.table.conditions, self._fit_conditions, self.metric)

    @property
    def fit_noise(self) -> FitNoise:
        is_all = len(self._fit_conditions) == len(self.table.conditions)
        return FitNoise("every condition" if is_all else ",".join(self._named_conditions), is_all)

    @cached_property
    def _named_conditions(self) -> list[str]:
        typed, known = self.options.fit_noise, self.table.conditions
        items = [typed] if isinstance(typed, str) else list(typed or ())
        named = [part.strip() for item in items for part in ([item] if item in known else str(item).split(","))]
        if unknown := [label for label in named if label not in known]:
            raise UserError(f"--fit-noise: there is no condition '{unknown[0]}'. {suggest(unknown[0], known)}")
        return named

    @property
    def _fit_conditions(self) -> list[str]:
        """All of the table's, unless the user names some. `clean` is always among them."""
        wanted = {*self._named_conditions, CLEAN} if self._named_conditions else self.table.conditions
        return sorted(label for label in self.table.conditions if label in wanted)

    @cached_property
    def _origin(self) -> TableOrigin:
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
        title = options.name or "+".join(dict.fromkeys(map(file_title, given.paths))) or "arrays"
        command = ["fuse", *([names[path] for path in given.paths] or ["arrays"]), *as_flags(flags)]
        return TableOrigin(title, given.synthetic, command, {name: str(path) for path, name in names.items()})


def _portable(paths: Sequence[Path]) -> dict[Path, str]:
    """What results call each file. Files that share a name keep their folder's too."""
    names = [path.name for path in paths]
    return {path: path.name if names.count(path.name) == 1 else f"{path.parent.name}/{path.name}" for path in paths}
