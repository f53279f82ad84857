"""The GRID audio-visual corpus."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from pydantic import Field

from harness import Corpus, Problem, Recording, Signal, UserError, visible_files

from ..media.clips import VIDEO_SUFFIXES
from ..media.labels import read_labels


class Grid(Corpus):
    """A GRID folder: videos in s1/, s2/, ..., and .align files anywhere below it.

    Alignments are matched by the sentence's name, because the public archive files many under the wrong
    talker. The sound is the video's own track, because the separate audio release is out of step with it.

    Cooke, Barker, Cunningham and Shao, JASA 120(5), 2006. CC BY 4.0.
    """

    name = "grid"
    revision = 1

    path: Path = Field(description="The folder.")

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return path.is_dir() and any(file.suffix == ".align" for file in visible_files(path))

    def recordings(self) -> Iterator[Recording | Problem]:
        alignments, videos = defaultdict(list), []
        for file in visible_files(self.path):
            if file.suffix == ".align":
                alignments[file.stem].append(file)
            elif file.suffix.lower() in VIDEO_SUFFIXES:
                videos.append(file)
        if not videos:
            yield Problem(self.path.name, "it has .align files but no videos; name the folder that holds both")
        for video in videos:
            folders = video.relative_to(self.path.parent).parts[:-1]
            talker = next((name for name in reversed(folders) if re.fullmatch(r"s\d+", name)), folders[-1])
            origin, align_files = video.relative_to(self.path).as_posix(), alignments[video.stem]
            if len(align_files) > 1:
                align_files = [file for file in align_files if talker in file.parts[-3:]] or align_files
            try:
                readings = {tuple(read_labels(file)) for file in align_files}
                if len(readings) != 1:
                    raise UserError(f"it has {'several different' if align_files else 'no'} .align files of its name")
                yield Recording(f"{talker}/{video.stem}", talker, readings.pop(), [video], origin=origin)
            except UserError as error:
                yield Problem(origin, str(error))

    def load(self, recording: Recording) -> dict[str, Signal]:
        from ..media.mouth import read_mouth
        from ..media.pictures import Pictures
        from ..media.sound import sound_of

        pictures = Pictures(recording.files[0], with_sound=True)
        video = read_mouth(pictures)
        return {"audio": sound_of(pictures.sound, pictures.path.name), "video": video}

    @classmethod
    def download(cls, folder: Path, talkers: Sequence[str], progress: Callable[[str, int, int], None]) -> Path:
        from .grid_download import download

        return download(folder, talkers, progress)
