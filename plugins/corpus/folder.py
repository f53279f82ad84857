"""A folder of clips for each word."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from pydantic import Field

from harness import Corpus, Problem, Recording, Signal, Token, UserError, visible_files

from ..media.clips import AUDIO_SUFFIXES, VIDEO_SUFFIXES, load_signal
from ..media.labels import word

UNKNOWN_SPEAKER = "unknown"
CLUTTER = frozenset({".txt", ".md", ".csv", ".json", ".ini", ".db", ".jpg", ".jpeg", ".png", ".pdf"})


class Folder(Corpus):
    """A subfolder of clips for each word: WORD/CLIP, or WORD/SPEAKER/CLIP.

    Each clip is one token. A sound file and a video with the same name are one clip.
    """

    name = "folder"
    revision = 1

    path: Path = Field(description="The folder that holds the words' folders.")
    cropped: bool = Field(default=False, description="The videos show only the mouth: don't look for a face.")
    labelled: bool = Field(
        default=True, description="False to `apply` a model to one clip, or to clips anywhere below."
    )

    @classmethod
    def recognises_unlabelled(cls, path: Path) -> bool:
        files = [path] if path.is_file() else list(visible_files(path))
        suffixes = {file.suffix.lower() for file in files}
        return ".align" not in suffixes and not suffixes.isdisjoint(AUDIO_SUFFIXES | VIDEO_SUFFIXES)

    @classmethod
    def recognises(cls, path: Path) -> bool:
        has_clips = False
        for file in visible_files(path):
            if file.suffix == ".align":  # its clips are sentences
                return False
            if file.parent != path and file.suffix.lower() in AUDIO_SUFFIXES | VIDEO_SUFFIXES:
                has_clips = True
        return has_clips

    def recordings(self) -> Iterator[Recording | Problem]:
        is_one_clip = self.path.is_file()
        folder = self.path.parent if is_one_clip else self.path
        by_name = defaultdict(list)
        for file in [self.path] if is_one_clip else visible_files(folder):
            if file.suffix.lower() not in CLUTTER:
                by_name[file.relative_to(folder).with_suffix("")].append(file)
        for name, files in by_name.items():
            origin = files[0].relative_to(folder).as_posix()
            sounds = [file for file in files if file.suffix.lower() in AUDIO_SUFFIXES]
            videos = [file for file in files if file not in sounds]
            if self.labelled and len(name.parts) not in (2, 3):
                yield Problem(origin, "it is not at WORD/CLIP or WORD/SPEAKER/CLIP")
            elif self.labelled and len(name.parts) == 3 and any(map(_is_split, name.parts[:2])):
                message = "its folder looks like a split, which needs a manifest with a 'split' column"
                yield Problem(origin, message, fatal=True)
            elif len(sounds) > 1 or len(videos) > 1:
                yield Problem(origin, f"it is unclear which of {', '.join(file.name for file in files)} to use")
            else:
                speaker = word(name.parts[1]) if len(name.parts) == 3 else UNKNOWN_SPEAKER
                tokens = [Token(word(name.parts[0]))] if self.labelled else [Token("?", id=word(name.as_posix()))]
                yield Recording(word(name.as_posix()), speaker, tokens, sounds + videos, origin=origin)

    def load(self, recording: Recording) -> dict[str, Signal]:
        from ..media.containers import tracks

        sources = {"audio": recording.files[0], "video": recording.files[-1]}
        box = "whole" if self.cropped else None
        signals = {
            stream: load_signal(file, stream, None, box) for stream, file in sources.items() if stream in tracks(file)
        }
        if not signals:
            raise UserError("it has neither sound nor video")
        return signals


def _is_split(folder_name: str) -> bool:
    return folder_name.casefold() in ("train", "test")
