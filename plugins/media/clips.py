"""Loads the user's own files as signals, whatever kind each one is."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness import Signal, UserError, Video

from . import parameter_files

HEADERLESS = frozenset({".raw", ".pcm"})
AUDIO_SUFFIXES = frozenset(".aac .aif .aiff .amr .au .caf .flac .m4a .mp3 .ogg .opus .sph .wav .wma".split())
VIDEO_SUFFIXES = frozenset(
    ".3gp .asf .avi .dv .flv .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .mts .mxf .ogv .ts .webm .wmv".split()
)
SMALL_PICTURE, LARGE_PICTURE = 160, 720
"""Pixels on the shorter side. Without a face, a small picture is surely a mouth, and a large one hardly ever."""
IF_CROPPED = "if it shows only the mouth, set its 'mouth' to 'whole' in a manifest, or give the corpus cropped=true"


def load_signal(path: Path, stream: str, rate: float | None, box: Sequence[float] | str | None) -> Signal:
    """Reads one stream from a file.

    A stream named audio... or video... is that track. Any other is the file's video if it has one.
    """
    suffix = path.suffix.lower()
    if suffix in parameter_files.SUFFIXES:
        return parameter_files.read_parameters(path, rate)
    from .containers import tracks
    from .sound import read_audio

    if suffix in HEADERLESS:
        if rate is None:
            raise UserError(f"'{path.name}' has no header; give its sample rate in a column '{stream}_rate'")
        return read_audio(path, rate)
    if stream.startswith("audio") or (not stream.startswith("video") and "video" not in tracks(path)):
        return read_audio(path)
    return _load_video(path, box)


def _load_video(path: Path, box: Sequence[float] | str | None) -> Video:
    from .mouth import NoFace, read_mouth

    try:
        return read_mouth(path, box)
    except NoFace as error:
        if error.side >= LARGE_PICTURE:
            raise UserError(f"{error}; {IF_CROPPED}") from error
        guess = f"no face was found, so the whole picture had to pass for the mouth; {IF_CROPPED}"
        return replace(read_mouth(path, "whole"), guess=guess if error.side > SMALL_PICTURE else "")
