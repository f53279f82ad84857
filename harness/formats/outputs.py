"""Reads what speech toolkits write as if it were a table: Kaldi's `text`, `trn`, CTM, and CTC posteriors."""

import json
import re
import zipfile
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from harness.arrays import Array
from harness.errors import UserError
from harness.files import read_text, visible_files
from harness.tables.headers import column_key, means
from harness.tables.reading import DELIMITERS, MAX_BYTES, MAX_TITLE_ROWS, read_table
from harness.tables.sheet import Sheet

ALPHABET_NAMES = ("alphabet", "vocab", "labels", "tokens")
WITHIN = "::"
"""Between an archive's path and the name of an array in it."""
MAX_FRAMES = 100_000


def read_any(path: Path) -> Sheet:
    """Any input of `fuse`. Those that are no tables get the columns `id`, and `hypothesis` or `posteriors`."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if path.is_dir():
        files = [file for file in visible_files(path) if file.suffix == ".npy"]
        names = [file.relative_to(path).with_suffix("").as_posix() for file in files]
        return sheet_of(path, {"id": names, "posteriors": list(map(str, files))})
    if suffix == ".npy":
        return sheet_of(path, {"id": ["1"], "posteriors": [str(path)]})
    if suffix == ".npz":
        names = [name for name in _archive(path).files if name not in ALPHABET_NAMES]
        return sheet_of(path, {"id": names, "posteriors": [f"{path}{WITHIN}{name}" for name in names]})
    if suffix not in (".csv", ".tsv", ".parquet", ".xlsx"):
        lines = read_text(path, MAX_BYTES).splitlines()
        if suffix in (".ctm", ".trn") or not any(map(_is_header, lines[:MAX_TITLE_ROWS])):
            numbered = [(n, line.strip()) for n, line in enumerate(lines, 1) if line.strip() and line[:2] != ";;"]
            return (_ctm if suffix == ".ctm" else _lines)(path, numbered)
    return read_table(path, ["id"])


def _is_header(line: str) -> bool:
    cells = [column_key(cell.strip(' "')) for cell in re.split(f"[{DELIMITERS}]", line)]
    return len(cells) > 1 and any(means(cell, "id") for cell in cells)


def sheet_of(path: Path, columns: Mapping[str, Sequence[str]], rows: Sequence[int] | None = None) -> Sheet:
    if not columns["id"]:
        raise UserError(f"'{path.name}' holds no transcripts, and no .npy arrays.")
    arrays = [pa.array(cells, pa.string()) for cells in columns.values()]
    return Sheet(path.name, list(columns), arrays, np.array(rows or range(1, len(columns["id"]) + 1)), None)


def _lines(path: Path, lines: Sequence[tuple[int, str]]) -> Sheet:
    """`words (id)` in a trn file, and otherwise `id words`."""
    endings = [re.search(r"\(([^()\s]+)(?: -?\d+)?\)$", line) for _, line in lines]
    if ".trn" in path.suffixes and not all(endings):
        raise UserError(f"Line {lines[endings.index(None)][0]} of '{path.name}' does not end with its (id).")
    pairs = [
        (ending[1], line[: ending.start()]) if ending and complete else (*line.split(maxsplit=1), "")[:2]
        for complete in [all(endings)]
        for (_, line), ending in zip(lines, endings, strict=True)
    ]
    ids = [name for name, _ in pairs]
    if len(set(ids)) < len(ids):
        twice = next(name for place, name in enumerate(ids) if ids.index(name) < place)
        raise UserError(f"'{path.name}' has two lines for '{twice}'. It needs one for each id, or else a header.")
    return sheet_of(path, {"id": ids, "hypothesis": [text for _, text in pairs]}, [number for number, _ in lines])


def _ctm(path: Path, lines: Sequence[tuple[int, str]]) -> Sheet:
    """`id channel start duration word [confidence]`. Where an id has several channels, each is `id-channel`."""
    words = defaultdict(list)
    for number, line in lines:
        try:
            name, channel, start, duration, word, *more = line.split()
            confidence = [str(float(text)) for text in more[:1] if text != "NA"]
            words[name, channel].append((float(start), number, word, "".join(confidence), float(duration)))
        except ValueError:
            raise UserError(
                f"Line {number} of '{path.name}' is not: id channel start duration word [confidence]"
            ) from None
    several = len({name for name, _ in words}) < len(words)
    spoken = [[entry for entry in sorted(own) if entry[2] not in ("@", "<eps>")] for own in words.values()]
    columns = {
        "id": [f"{name}-{channel}" if several else name for name, channel in words],
        "hypothesis": [" ".join(entry[2] for entry in own) for own in spoken],
        "confidences": [" ".join(entry[3] for entry in own) for own in spoken],
    }
    return sheet_of(path, columns, [own[0][1] for own in words.values()])


def _archive(path: Path) -> Any:
    return _opened(path, path.stat().st_mtime_ns)


@lru_cache(maxsize=16)
def _opened(path: Path, _version: int) -> Any:
    try:
        return np.load(path, mmap_mode="r")
    except (ValueError, EOFError, OSError, zipfile.BadZipFile) as error:
        raise UserError(f"'{path.name}' is not a NumPy file without pickles: {error}") from error


def read_array(place: str) -> Array:
    """From a `.npy` file, or from `FILE.npz::NAME`."""
    file, _, name = place.partition(WITHIN)
    try:
        return np.asarray(_archive(Path(file))[name] if name else _archive(Path(file)))
    except (ValueError, KeyError, IndexError, OSError, zipfile.BadZipFile) as error:
        raise UserError(f"Can't read the array '{Path(place).name}': {error}") from error


def read_posteriors(place: str, labels: int) -> Array:
    """`(frames, labels)` logits, from those, log posteriors or posteriors, with the labels on either axis."""
    values = read_array(place)
    values = values[0] if values.ndim == 3 and len(values) == 1 else values
    values = values.T if values.ndim == 2 and values.shape[1] != labels else values
    if values.dtype.kind not in "fiu" or values.shape[1:] != (labels,) or not 0 < len(values) <= MAX_FRAMES:
        raise UserError(f"'{Path(place).name}' is not 1 to {MAX_FRAMES:,} frames of the alphabet's {labels} labels.")
    if not values.max() < np.inf:
        raise UserError(f"'{Path(place).name}' holds NaN or plus infinity.")
    if values.min() >= 0 and values.max() <= 1.001:
        return np.log(np.maximum(values, 1e-30, dtype=np.float32))
    return values.astype(np.float32)


def read_alphabet(place: str, given: Path | None) -> list[str]:
    """The one in the posteriors' archive or beside them, or else the one given."""
    file = Path(place.partition(WITHIN)[0])
    if WITHIN in place and (name := next((n for n in ALPHABET_NAMES if n in _archive(file).files), None)):
        stored = read_array(f"{file}{WITHIN}{name}").astype(str)
        return stored.tolist() if stored.ndim else list(stored.item())
    beside = (file.with_name(name + suffix) for name in ALPHABET_NAMES for suffix in (".txt", ".json"))
    if (path := given or next(filter(Path.is_file, beside), None)) is None:
        raise UserError(f"'{file.name}' has no alphabet. Put an array 'alphabet' in its .npz file, or give --alphabet.")
    text = read_text(path, 10**8)
    try:
        numbered = [line.rsplit(maxsplit=1) for line in text.splitlines()]
        if path.suffix == ".json":
            found = json.loads(text)
        elif all(len(pair) == 2 and pair[1].isdecimal() for pair in numbered):
            found = {label: int(number) for label, number in numbered}
        else:
            found = text.splitlines()
        return [str(label) for label in (sorted(found, key=found.__getitem__) if isinstance(found, dict) else found)]
    except (ValueError, TypeError) as error:
        raise UserError(f"'{path.name}' is not a list of labels, or a map from labels to columns.") from error
