"""Where a benchmark's evidence comes from: recordings, or a table of outside systems' output."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from harness.arrays import Array
from harness.data.splits import Split
from harness.evaluation.fitted import FrontEnd
from harness.evaluation.provenance import Provenance
from harness.execution.workers import Workers
from harness.interfaces.fusion import FusionRule, Setting
from harness.interfaces.joint import JointModel
from harness.interfaces.plugin import Plugin
from harness.tasks import Task
from harness.tasks.batch import Batch


class EvidenceSource(ABC):
    """The evidence for one seed. It comes in parts: handles for the items of a fold that a worker scores at once."""

    task: Task
    split: Split
    seed: int

    @property
    @abstractmethod
    def setting(self) -> Setting: ...

    @property
    @abstractmethod
    def words(self) -> Sequence[str]:
        """The words or classes that the evidence scores, and then any that only the labels have."""

    @property
    @abstractmethod
    def provenance(self) -> Provenance: ...

    @property
    def plugins(self) -> Sequence[Plugin]:
        """The plugins that make the evidence."""
        return ()

    @abstractmethod
    def key(self, condition: str) -> str:
        """Identifies all evidence under this condition, with its labels and folds."""

    @abstractmethod
    def test_parts(self, fold: int) -> Sequence[Hashable]: ...

    @abstractmethod
    def development_parts(self, fold: int) -> Sequence[Hashable]:
        """What the fold's rules may be fitted on."""

    @abstractmethod
    def items_of(self, part: Any) -> Array:
        """The places of the part's tokens among the split's items."""

    def prepare(self, workers: Workers, needs: Mapping[Any, set[str]]) -> None:  # noqa: B027
        """Do in parallel the costly work behind each part's conditions. Without this, `batches` would do it."""

    @abstractmethod
    def front_end(self, fold: int, workers: Workers | None = None) -> FrontEnd:
        """What makes the evidence of the fold's test parts. Any `workers` help to train it."""

    @abstractmethod
    def batches(self, part: Any, conditions: Sequence[str]) -> Iterator[Batch]:
        """The part's tokens, a few at a time, under each condition in turn."""

    def by_condition(self, parts: Sequence[Hashable], conditions: Sequence[str]) -> Iterator[Batch]:
        """All parts under one condition, and then under the next. They are shuffled, as a corpus may be sorted."""
        order = np.random.default_rng(self.seed).permutation(len(parts))
        for condition in conditions:
            for place in order:
                yield from self.batches(parts[place], [condition])

    def training_parts(self, fold: int) -> Sequence[Hashable]:
        """What the fold's joint models are trained on. This and the next two are for a `setting` with `features`."""
        raise NotImplementedError

    def joint_model(self, rule: JointModel, fold: int, conditions: Sequence[str]) -> FusionRule:
        """The rule, trained on the fold's training part."""
        raise NotImplementedError

    def joint_stand_in(self, rule: JointModel, fold: int, conditions: Sequence[str]) -> tuple[FusionRule, Array]:
        """The rule, trained without some of the fold's development items; and those items."""
        raise NotImplementedError

    @property
    def folds(self) -> range:
        return range(len(self.split.folds))

    @cached_property
    def truths(self) -> Array:
        """`(items,)` true answers. They reach a rule only through a `DevelopmentSet`."""
        return self.task.truths(self.split.items.references, self.words)

    @cached_property
    def tested(self) -> Array:
        """The places of all test items, in the order of their ids."""
        members = self.split.members(tuple(group for fold in self.split.folds for group in fold.test))
        return np.array(sorted(members.tolist(), key=self.split.items.ids.__getitem__), np.int64)
