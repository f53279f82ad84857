"""Fetches and unpacks the archives of public corpora."""

import hashlib
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path, PurePosixPath
from shutil import copyfileobj
from typing import Any

import requests
from urllib3.util import Retry

from harness import UserError, atomic_write

type Progress = Callable[[str, int, int], None]

TIMEOUT_SECONDS = 30
ATTEMPTS = 6
BACKOFF_SECONDS = 1.0
"""The wait doubles from this, unless the server names one."""
_CUT = (requests.exceptions.ChunkedEncodingError, requests.ConnectionError)


def fetch_json(url: str) -> Any:
    for attempt in _attempts(url):
        with attempt as response:
            document = response.json()
            break
    return document


def fetch(url: str, checksum: str, path: Path, progress: Progress) -> Path:
    """Download a file, unless it is there. `checksum` is written as `md5:HEX` or `sha256:HEX`."""
    algorithm, _, expected = checksum.partition(":")
    if path.exists():
        with path.open("rb") as existing:
            if hashlib.file_digest(existing, algorithm).hexdigest() == expected:
                return path
    with atomic_write(path) as file:
        for attempt in _attempts(url):
            with attempt as response:
                file.seek(0)
                file.truncate()
                digest, total = hashlib.new(algorithm), int(response.headers.get("Content-Length", 0))
                for block in response.iter_content(1 << 20):
                    file.write(block)
                    digest.update(block)
                    progress(path.name, min(file.tell(), total), total)
                break
        if digest.hexdigest() != expected:
            raise UserError(f"The download of {url} does not match its checksum. Try again later.")
    return path


def _attempts(url: str) -> Iterator[Any]:
    """Contexts that give the response. urllib3 retries until an answer starts; these retry one that is cut."""
    retry = Retry(ATTEMPTS, status_forcelist=(429, 500, 502, 503, 504), backoff_factor=BACKOFF_SECONDS)

    @contextmanager
    def attempt(last: bool) -> Iterator[requests.Response]:
        try:
            with session.get(url, stream=True, timeout=TIMEOUT_SECONDS) as response:
                response.raise_for_status()
                try:
                    yield response
                except _CUT:
                    if last:
                        raise
        except (requests.RequestException, ValueError) as error:
            raise UserError(f"Can't download {url}: {error}") from error

    with requests.Session() as session:
        session.headers["User-Agent"] = f"streamfuse/{version('streamfuse')}"
        for scheme in ("http://", "https://"):
            session.mount(scheme, requests.adapters.HTTPAdapter(max_retries=retry))
        for number in range(1, ATTEMPTS + 1):
            yield attempt(number == ATTEMPTS)


def unpack(archive: Path, place: Callable[[PurePosixPath], Path | None]) -> list[Path]:
    """Unpacks the members to which `place` gives a path. The archive's own folders are not trusted."""
    unpacked = []
    try:
        with zipfile.ZipFile(archive) as members:
            for member in members.infolist():
                if target := place(PurePosixPath(member.filename.replace("\\", "/"))):
                    with members.open(member) as source, atomic_write(target, durable=False) as file:
                        copyfileobj(source, file)
                    unpacked.append(target)
    except zipfile.BadZipFile as error:
        raise UserError(f"'{archive.name}' can't be unpacked: {error}.") from error
    return unpacked
