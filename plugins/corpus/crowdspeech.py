"""CrowdSpeech: people's transcripts of LibriSpeech."""

import logging
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from pydantic import Field

from harness import TranscribedClip, TranscriptCorpus, UserError, read_table, read_text

REPOSITORY = "https://raw.githubusercontent.com/Toloka/CrowdSpeech/7a43b79ef02bd91790b9d499136e3b9697e1123d/data"
"""STREAMFUSE_CROWDSPEECH names a mirror that has the same files."""
PARTS = ("dev-clean", "dev-other", "test-clean", "test-other")
COLUMNS = ("input:audio", "output:transcription", "assignment:worker_id")
"""The headers of a crowd file, as `column_key` spells them."""
CLIP_NUMBER = re.compile(r"/(\d+)\.mp3$")
CLIPS_IN_A_RUN = 70
"""About one speaker's clips. The files name no speakers, but number the clips in the order in which they were read."""
MAX_FILE_BYTES = 50_000_000

log = logging.getLogger("harness")


class Crowdspeech(TranscriptCorpus):
    """CrowdSpeech: seven people's transcripts of each clip in LibriSpeech's dev and test parts.

    The folder holds crowdspeech-PART-crowd.tsv and crowdspeech-PART-gt.txt. Rules are fitted on dev-clean and
    dev-other, and tested on test-clean and test-other. N. Pavlichenko, I. Stelmakh and D. Ustalov, NeurIPS Datasets
    and Benchmarks 2021; LibriSpeech is by V. Panayotov et al., ICASSP 2015. Both CC BY 4.0.
    """

    name = "crowdspeech"
    revision = 1
    credit = (
        "CrowdSpeech is by N. Pavlichenko, I. Stelmakh and D. Ustalov (NeurIPS Datasets and Benchmarks 2021), and its "
        "transcripts are by its crowd workers. The references are LibriSpeech's (V. Panayotov et al., ICASSP 2015). "
        "Both are licensed under CC BY 4.0."
    )

    path: Path = Field(description="The folder.")

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return path.is_dir() and any((path / name).is_file() for name in CHECKSUMS)

    def clips(self) -> Iterator[TranscribedClip]:
        if missing := [name for name in CHECKSUMS if not (self.path / name).is_file()]:
            raise UserError(f"'{self.path.name}' has no file {missing[0]}. `bench corpus get crowdspeech` fetches it.")
        for part in PARTS:
            crowd, truth = (self.path / f"crowdspeech-{part}-{ending}" for ending in ("crowd.tsv", "gt.txt"))
            transcripts, references = _transcripts(crowd), _references(truth)
            if unmatched := sorted(transcripts.keys() ^ references.keys()):
                raise UserError(f"Clip {unmatched[0]} is in only one of '{crowd.name}' and '{truth.name}'.")
            for number, reference in references.items():
                yield TranscribedClip(
                    f"{part}/{number:04}",
                    reference,
                    transcripts[number],
                    "dev" if part.startswith("dev") else "test",
                    part,
                    recording=f"{part}/run{number // CLIPS_IN_A_RUN:02}",
                )

    @classmethod
    def download(cls, folder: Path, talkers: Sequence[str], progress: Callable[[str, int, int], None]) -> Path:
        from .downloads import fetch

        log.info("%s Credit them when you use the data.", cls.credit)
        address = os.environ.get("STREAMFUSE_CROWDSPEECH", REPOSITORY).rstrip("/")
        for name, checksum in CHECKSUMS.items():
            fetch(f"{address}/{name}", f"sha256:{checksum}", folder / name, progress)
        return folder


def _transcripts(file: Path) -> dict[int, list[tuple[str, str]]]:
    """By clip: each worker, with what they wrote."""
    sheet, by_clip = read_table(file, COLUMNS), dict[int, list[tuple[str, str]]]()
    addresses, texts, workers = (sheet.text(sheet.find(column)).to_pylist() for column in COLUMNS)
    for row, (address, text, worker) in enumerate(zip(addresses, texts, workers, strict=True)):
        by_clip.setdefault(_clip_number(address, sheet.where(row)), []).append((worker, text))
    return by_clip


def _references(file: Path) -> dict[int, str]:
    """Each clip's reference, from lines of a clip's address and its words."""
    by_clip = dict[int, str]()
    for row, line in enumerate(read_text(file, MAX_FILE_BYTES).splitlines(), 1):
        if line.strip():
            address, *words = line.split()
            number = _clip_number(address, f"{file.name} row {row}")
            if number in by_clip:
                raise UserError(f"{file.name} row {row}: an earlier row has the same clip.")
            by_clip[number] = " ".join(words)
    return by_clip


def _clip_number(address: str, where: str) -> int:
    if not (match := CLIP_NUMBER.search(address)):
        raise UserError(f"{where}: '{address[:80]}' is not the address of a clip, which ends as in /76.mp3.")
    return int(match[1])


CHECKSUMS = {
    "crowdspeech-dev-clean-crowd.tsv": "1f4f71afab68528d45c58a3292f7246ba7e7b82c1c0d35e7a6ebd955eaf0e8cb",
    "crowdspeech-dev-clean-gt.txt": "a57b56c235f206ec208379f10cc42234ab306fbd2c2df8de485253d7074dc67d",
    "crowdspeech-dev-other-crowd.tsv": "25985223d43eb2108ba0b30bfb83b53ab13e8befdece1c57af56ab991e382cf7",
    "crowdspeech-dev-other-gt.txt": "8014ff4cea0e92dce77790d33f2ba537a5aeb5ad4ccbe16df862e15c246e45c4",
    "crowdspeech-test-clean-crowd.tsv": "7ad3834d014ac46eded1dbb574872398bc93b532208f7df2e73eaab0ffceb77c",
    "crowdspeech-test-clean-gt.txt": "c8fffc106d66792737c4789817be5089eccbd81df794f862392ed895824e7a14",
    "crowdspeech-test-other-crowd.tsv": "fc63b0b099eca0dd5d131ece1c55fa0acfb6dd2b7a42b82074ddc55fffecfc70",
    "crowdspeech-test-other-gt.txt": "cb41e33548d8347cffa3c917c4d60dce43549687e322b3fd0bb328c7f8214c48",
}
"""SHA-256 of the files."""
