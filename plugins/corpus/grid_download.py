"""Downloads GRID from its Zenodo record, and unpacks it without the archive's defects."""

import logging
import os
from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path, PurePosixPath

from harness import UserError

from .downloads import Progress, fetch, fetch_json, unpack

RECORD = "https://zenodo.org/api/records/3625687"
"""STREAMFUSE_GRID_RECORD names a mirror that answers in the same way."""
TALKERS = [number for number in range(1, 35) if number != 21]
LICENCE = (
    "GRID is by M. Cooke, J. Barker, S. Cunningham and X. Shao (JASA 120(5), 2006; doi:10.5281/zenodo.3625687), "
    "and is licensed under CC BY 4.0: credit them when you use it."
)

log = logging.getLogger("harness")


def download(folder: Path, talkers: Sequence[str], progress: Progress) -> Path:
    numbers = [talker.strip().lower().removeprefix("s") for talker in talkers]
    for number in numbers:
        if number != "all" and not (number.isdecimal() and int(number) in TALKERS):
            raise UserError(f"GRID has no video of talker '{number}'. Choose from 1 to 34, except 21, or 'all'.")
    names = [f"s{number}" for number in (TALKERS if "all" in numbers else dict.fromkeys(map(int, numbers)))]
    log.info(LICENCE)
    record = os.environ.get("STREAMFUSE_GRID_RECORD", RECORD)
    try:
        files = {entry["key"]: (entry["links"]["self"], entry["checksum"]) for entry in fetch_json(record)["files"]}
    except (KeyError, TypeError) as error:
        raise UserError(f"{record} does not list files as a Zenodo record does.") from error

    def archive(name: str) -> Path:
        if name not in files:
            raise UserError(f"The record at {record} has no file '{name}'.")
        return fetch(*files[name], folder / ".archives" / name, progress)

    alignments = archive("alignments.zip")
    for talker in names:
        done = folder / ".archives" / f"{talker}.done"
        if not done.exists() or not (folder / talker).is_dir():
            videos = archive(f"{talker}.zip")
            sentences = {path.stem for path in unpack(videos, partial(_place, folder / talker, ".mpg", None))}
            unpack(alignments, partial(_place, folder / "alignments" / talker, ".align", sentences))
            done.touch()
            videos.unlink()
    return folder


def _place(folder: Path, suffix: str, stems: Collection[str] | None, member: PurePosixPath) -> Path | None:
    wanted = member.suffix == suffix and member.stem.isalnum() and (stems is None or member.stem in stems)
    return folder / member.name if wanted else None
