"""Downloads GRID from its Zenodo record, and unpacks it without the archive's defects."""

import logging
import os
import shutil
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

import pooch
import requests

from harness import UserError

RECORD = "https://zenodo.org/api/records/3625687"
"""STREAMFUSE_GRID_RECORD names a mirror that answers in the same way."""
TALKERS = [number for number in range(1, 35) if number != 21]
LICENCE = (
    "GRID is by M. Cooke, J. Barker, S. Cunningham and X. Shao (JASA 120(5), 2006; doi:10.5281/zenodo.3625687), "
    "and is licensed under CC BY 4.0: credit them when you use it."
)
TIMEOUT_SECONDS = 30

log = logging.getLogger("harness")


class _Bar:
    """The progress bar that pooch expects."""

    def __init__(self, task: str, progress: Callable[[str, int, int], None]) -> None:
        self.task, self.progress, self.total, self.done = task, progress, 0, 0

    def update(self, size: int) -> None:
        self.done += size
        self.progress(self.task, min(self.done, self.total), self.total)

    def reset(self) -> None:
        self.done = 0

    def close(self) -> None:
        """The caller owns the display."""


def download(folder: Path, talkers: Sequence[str], progress: Callable[[str, int, int], None]) -> Path:
    numbers = [talker.strip().lower().removeprefix("s") for talker in talkers]
    for number in numbers:
        if number != "all" and not (number.isdecimal() and int(number) in TALKERS):
            raise UserError(f"GRID has no video of talker '{number}'. Choose from 1 to 34, except 21, or 'all'.")
    names = [f"s{number}" for number in (TALKERS if "all" in numbers else dict.fromkeys(map(int, numbers)))]
    log.info(LICENCE)
    pooch.get_logger().setLevel(logging.WARNING)
    record = os.environ.get("STREAMFUSE_GRID_RECORD", RECORD)
    with _network(record):
        answer = requests.get(record, timeout=TIMEOUT_SECONDS)
        answer.raise_for_status()
        files = {entry["key"]: (entry["links"]["self"], entry["checksum"]) for entry in answer.json()["files"]}

    def fetch(archive: str) -> Path:
        if archive not in files:
            raise UserError(f"The record at {record} has no file '{archive}'.")
        url, checksum = files[archive]
        downloader = pooch.HTTPDownloader(_Bar(archive, progress), chunk_size=1 << 20, timeout=TIMEOUT_SECONDS)
        with _network(url):
            return Path(pooch.retrieve(url, checksum, archive, folder / ".archives", downloader=downloader))

    alignments = fetch("alignments.zip")
    for talker in names:
        if not (done := folder / ".archives" / f"{talker}.done").exists() or not (folder / talker).is_dir():
            archive = fetch(f"{talker}.zip")
            sentences = _unpack(archive, ".mpg", folder / talker)
            _unpack(alignments, ".align", folder / "alignments" / talker, sentences)
            done.touch()
            archive.unlink()
    return folder


@contextmanager
def _network(url: str) -> Iterator[None]:
    try:
        yield
    except (requests.RequestException, ValueError, KeyError, TypeError) as error:
        raise UserError(f"Can't download {url}: {error}") from error


def _unpack(archive: Path, suffix: str, folder: Path, only: set[str] | None = None) -> set[str]:
    """Members go by their own names alone: the archive's folders are unreliable, and could lead anywhere."""
    folder.mkdir(parents=True, exist_ok=True)
    unpacked = set()
    try:
        with zipfile.ZipFile(archive) as members:
            for member in members.infolist():
                name = PurePosixPath(member.filename.replace("\\", "/"))
                if name.suffix == suffix and name.stem.isalnum() and (only is None or name.stem in only):
                    partial = folder / f".{name.name}"
                    with members.open(member) as source, partial.open("wb") as target:
                        shutil.copyfileobj(source, target)
                    partial.replace(folder / name.name)
                    unpacked.add(name.stem)
    except zipfile.BadZipFile as error:
        raise UserError(f"'{archive.name}' can't be unpacked: {error}.") from error
    return unpacked
