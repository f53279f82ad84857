"""Two public corpora of the UCI Machine Learning Repository."""

import logging
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from pydantic import Field

from harness import Array, Corpus, Frames, Recording, Signal, Token, UserError, read_text, visible_files

from .views import Views

REPOSITORY = "https://archive.ics.uci.edu/static/public"
"""STREAMFUSE_UCI names a mirror that has the same paths."""
UNITS = ("torso", "right-arm", "left-arm", "right-leg", "left-leg")
SEGMENT = re.compile(r"(a\d\d)/(p\d)/s\d\d\.txt$")
ACTIVITIES = {
    f"a{number:02}": name
    for number, name in enumerate(
        "sitting standing lying-on-back lying-on-side climbing-stairs descending-stairs standing-in-lift "
        "moving-in-lift walking treadmill-flat treadmill-inclined running stepper cross-trainer cycling-horizontal "
        "cycling-vertical rowing jumping basketball".split(),
        start=1,
    )
}
VIEWS = ("fou", "fac", "kar", "pix", "zer", "mor")
MAX_FILE_BYTES = 50_000_000

log = logging.getLogger("harness")


def _numbers(file: Path, delimiter: str | None) -> Array:
    try:
        return np.loadtxt(read_text(file, MAX_FILE_BYTES).splitlines(), np.float32, delimiter=delimiter, ndmin=2)
    except ValueError as error:
        raise UserError(f"'{file.name}' is not rows of numbers: {error}") from error


def _download(
    archive: str, checksum: str, credit: str, folder: Path, place: Callable[[PurePosixPath], str | None], progress: Any
) -> Path:
    from .downloads import fetch, unpack

    log.info("%s It is licensed under CC BY 4.0: credit it when you use it.", credit)
    url = f"{os.environ.get('STREAMFUSE_UCI', REPOSITORY).rstrip('/')}/{archive}"
    fetched = fetch(url, f"sha256:{checksum}", folder / ".archives" / PurePosixPath(archive).name, progress)
    unpack(fetched, lambda member: folder / name if (name := place(member)) else None)
    return folder


class Dsads(Corpus):
    """Daily and Sports Activities: 19 activities of 8 subjects, seen by five body-worn units.

    The folder holds aNN/pN/sNN.txt: 5 s at 25 Hz of x, y and z of an accelerometer, a gyroscope and a
    magnetometer in each unit. B. Barshan and K. Altun, doi:10.24432/C5C59F. CC BY 4.0.
    """

    name = "dsads"
    revision = 2
    system = "sensors"
    exact = True

    path: Path = Field(description="The folder.")

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return path.is_dir() and any(SEGMENT.search(file.as_posix()) for file in visible_files(path))

    def recordings(self) -> Iterator[Recording]:
        for file in visible_files(self.path):
            if match := SEGMENT.search(file.as_posix()):
                name = match[0].removesuffix(".txt")
                activity, subject = match[1], match[2]
                token = Token(ACTIVITIES.get(activity, activity), id=name)
                yield Recording(name, subject, [token], [file], origin=match[0])

    def load(self, recording: Recording) -> dict[str, Signal]:
        values = _numbers(recording.files[0], ",")
        if values.shape[1] != 9 * len(UNITS):
            raise UserError(f"it has {values.shape[1]} columns, not {9 * len(UNITS)}")
        by_unit = zip(UNITS, np.split(values, len(UNITS), axis=1), strict=True)
        return {unit: Frames(readings, 25) for unit, readings in by_unit}

    @classmethod
    def download(cls, folder: Path, talkers: Sequence[str], progress: Callable[[str, int, int], None]) -> Path:
        credit = "Daily and Sports Activities is by B. Barshan and K. Altun (doi:10.24432/C5C59F)."

        def place(member: PurePosixPath) -> str | None:
            match = SEGMENT.search(member.as_posix())
            return f"data/{match[0]}" if match else None

        return _download("256/daily+and+sports+activities.zip", CHECKSUMS[cls.name], credit, folder, place, progress)


class Mfeat(Views):
    """Multiple Features: 2,000 handwritten digits in six views.

    The folder holds mfeat-fou, -fac, -kar, -pix, -zer and -mor, with 200 rows for each digit in turn.
    R. Duin, doi:10.24432/C5HC70. CC BY 4.0.
    """

    name = "mfeat"
    revision = 1
    last_resort = False

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return path.is_dir() and any(file.name == "mfeat-fou" for file in visible_files(path))

    def read(self) -> dict[str, Any]:
        files = {file.name.removeprefix("mfeat-"): file for file in visible_files(self.path)} if self.path else {}
        if missing := [view for view in VIEWS if view not in files]:
            raise UserError(f"The folder has no file mfeat-{missing[0]}.")
        return {view: _numbers(files[view], None) for view in VIEWS} | {"labels": np.repeat(np.arange(10), 200)}

    @classmethod
    def download(cls, folder: Path, talkers: Sequence[str], progress: Callable[[str, int, int], None]) -> Path:
        credit = "Multiple Features is by R. Duin (doi:10.24432/C5HC70)."

        def place(member: PurePosixPath) -> str | None:
            return member.name if member.name in (f"mfeat-{view}" for view in VIEWS) else None

        return _download("72/multiple+features.zip", CHECKSUMS[cls.name], credit, folder, place, progress)


CHECKSUMS = {
    "dsads": "f42ad7744ecf14151c9fa3a86dfb5b24de9d7cb7ffe956ef5de242983459c77e",
    "mfeat": "898a50a7637f1ed5a8cee2493aaa0e7f4d52795c412f59b0969ec7c3046ee7bd",
}
"""SHA-256 of the archives."""
