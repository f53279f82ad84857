"""Loads the user's own files as signals, whatever kind each one is."""

import os
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from harness import Signal, UserError, Video

from . import parameter_files

HEADERLESS = frozenset({".raw", ".pcm"})
AUDIO_SUFFIXES = frozenset(".aac .aif .aiff .amr .au .caf .flac .m4a .mp3 .ogg .opus .sph .wav .wma".split())
VIDEO_SUFFIXES = frozenset(
    ".3gp .asf .avi .dv .flv .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .mts .mxf .ogv .ts .webm .wmv".split()
)
SMALL_PICTURE = 160
"""Pixels of height. A faceless video no taller than this is taken to show the mouth."""
WITNESSES = 5


def visible_files(folder: Path) -> Iterator[Path]:
    """All files below a folder, through links, without the hidden ones that archives and macOS leave."""
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        folders[:] = [] if real in seen else sorted(n for n in folders if not n.startswith((".", "__MACOSX")))
        if real not in seen:
            yield from (Path(parent, name) for name in sorted(names) if not name.startswith("."))
        seen.add(real)


def witnesses(files: Sequence[Path]) -> list[Path]:
    """The few videos that show whether a corpus has full faces."""
    videos = (
        file for file in files if file.suffix.lower() not in AUDIO_SUFFIXES | HEADERLESS | parameter_files.SUFFIXES
    )
    return [file for file in sorted(set(videos))[:WITNESSES] if file.is_file()]


def load_signal(
    path: Path, stream: str, rate: float | None, box: Sequence[float] | str | None, others: Sequence[Path]
) -> Signal:
    """A stream named audio... or video... is that track. Any other is the file's video if it has one."""
    suffix = path.suffix.lower()
    if suffix in parameter_files.SUFFIXES:
        return parameter_files.read_frames(path, rate)
    from .containers import read_audio, tracks

    if suffix in HEADERLESS:
        if rate is None:
            raise UserError(f"'{path.name}' has no header; give its sample rate in a column '{stream}_rate'")
        return read_audio(path, rate)
    if stream.startswith("audio") or (not stream.startswith("video") and "video" not in tracks(path)):
        return read_audio(path)
    return _load_video(path, box, others)


def _load_video(path: Path, box: Sequence[float] | str | None, others: Sequence[Path]) -> Video:
    from .mouth import NoFace, read_mouth

    try:
        return read_mouth(path, box)
    except NoFace as error:
        # Among full faces, a clip without one is a failure of detection, and must not pass for a mouth.
        if error.height > SMALL_PICTURE and 2 * sum(_has_face(o, o.stat().st_ctime_ns) for o in others) > len(others):
            raise UserError(
                f"{error}, though other clips show one; in a manifest, give its 'mouth' as 'whole' or as a box"
            ) from error
        return read_mouth(path, "whole")


@lru_cache(maxsize=64)
def _has_face(path: Path, _version: int) -> bool:
    from .mouth import shows_a_face

    return shows_a_face(path)
