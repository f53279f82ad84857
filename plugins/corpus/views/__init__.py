"""Items that are seen in several views, as the multi-view field passes them around."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from harness import Corpus, Frames, Recording, Signal, Token

from .files import column_names, holds_views, read_views
from .items import Items, as_array


class Views(Corpus):
    """A .mat or .npz file with a matrix for each view and labels, or a folder with a table for each view.

    Items may lie along either axis. An array of three axes is (items, frames, dimensions).
    """

    name = "views"
    revision = 1
    system = "sensors"
    exact = True
    last_resort = True

    path: Path | None = Field(default=None, description="The file or folder.")
    arrays: dict[str, Any] | None = Field(default=None, description="Or, from Python, what an .npz file would hold.")
    rate: float = Field(default=100, gt=0, le=1e6, description="Frames per second, for views that have frames.")
    labelled: bool = Field(default=True, description="False to `apply` a model to items without labels.")

    @field_validator("arrays")
    @classmethod
    def _as_arrays(cls, arrays: Mapping[str, Any] | None) -> dict[str, Any] | None:
        """Turns each view into an array, except a data frame, whose columns have names."""
        if arrays is None:
            return None
        return {name: view if hasattr(view, "columns") else as_array(name, view) for name, view in arrays.items()}

    @model_validator(mode="after")
    def _has_data(self) -> Self:
        if (self.path is None) == (self.arrays is None):
            raise ValueError("give either a path or arrays")
        return self

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return holds_views(path)

    def read(self) -> Mapping[str, Any]:
        return read_views(self.path) if self.path else self.arrays or {}

    def column_names(self) -> dict[str, list[str]]:
        if self.path:
            return column_names(self.path)
        frames = {name.casefold(): view for name, view in (self.arrays or {}).items() if hasattr(view, "columns")}
        return {name: list(map(str, frame.columns)) for name, frame in frames.items()}

    @cached_property
    def _items(self) -> Items:
        return Items.of(self.read(), self.labelled)

    def recordings(self) -> Iterator[Recording]:
        items = self._items
        for row, about in enumerate(zip(items.ids, items.speakers, items.labels, items.splits, strict=True)):
            name, speaker, label, split = about
            yield Recording(name, speaker, [Token(label, id=name)], split=split, details={"row": row})

    def load(self, recording: Recording) -> dict[str, Signal]:
        return {name: Frames(values[recording.details["row"]], self.rate) for name, values in self._items.views.items()}
