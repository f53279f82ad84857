"""What `--save-scores` notes in its Parquet file, so that `fuse` need not be told."""

from pathlib import Path
from typing import NamedTuple

_SCALE, _SYNTHETIC = b"streamfuse.scale", b"streamfuse.synthetic"


class SavedMarks(NamedTuple):
    log_scale: bool
    synthetic: bool


def marks(synthetic: bool) -> dict[bytes, bytes]:
    """The metadata to write into a file of saved scores."""
    return {_SCALE: b"log"} | ({_SYNTHETIC: b"true"} if synthetic else {})


def read_marks(path: Path) -> SavedMarks:
    import pyarrow.parquet as pq

    metadata = (pq.read_schema(path).metadata or {}) if path.suffix.lower() == ".parquet" else {}
    return SavedMarks(_SCALE in metadata, _SYNTHETIC in metadata)
