"""`run --board`: takes the whole protocol from a board, so that new rows rank beside its own."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from harness.api.options import RUN, Options
from harness.data.inventory import Inventory
from harness.errors import UserError
from harness.evaluation.recording_provenance import MARK_DIGITS, content_marks
from harness.evaluation.source import EvidenceSource
from harness.files import DEFAULT_LEADERBOARD, atomic_write
from harness.interfaces.corpus import Corpus, TranscriptCorpus
from harness.leaderboard.board import Board, find_boards, named, only_board, read_boards
from harness.leaderboard.scope import contenders, shared_seeds, usual_conditions
from harness.leaderboard.store import PUBLISHED, board_folder
from harness.leaderboard.systems import SystemResults
from harness.registry.discovery import Registry

BOARD_OPTIONS = ("task", "words", "count", "normalise", "folds", "split", "limit")
SYSTEM_OPTIONS = ("features", "recogniser", "train_noise", "grammar", "nbest")


@dataclass(frozen=True)
class Joining:
    board: Board
    system: SystemResults
    """The board's system with the most rules."""
    options: Options
    """The options of the run. The user's system, conditions and seeds override the board's."""

    @classmethod
    def of(cls, asked: Options, registry: Registry) -> Self:
        given, folder = asked.given, asked.leaderboard
        if folder is not None and (folder == DEFAULT_LEADERBOARD or not folder.expanduser().exists()):
            folder = None
        published = named(read_boards(PUBLISHED), str(asked.board))
        board = only_board(published or find_boards(asked.board, folder), "with a longer part of its name")
        system = max(board.choose(None), key=lambda results: len(contenders(results)))
        if "options" not in system.newest:
            raise UserError(f"{board.name} was made by `fuse` or by release 0.1.0, so a run can't join it.")
        recorded = system.newest["options"]
        if clash := [key for key in BOARD_OPTIONS if key in given and given[key] != recorded.get(key)]:
            raise UserError(f"--board sets --{clash[0]}. Leave that out.")
        conditions = usual_conditions(system)
        keeps_system = given.keys().isdisjoint(SYSTEM_OPTIONS)
        options = {key: value for key, value in recorded.items() if key in BOARD_OPTIONS or keeps_system}
        for key in options.keys() & {"features", "recogniser", "train_noise"}:
            options[key] = registry.as_built_in(options[key])
        options["seed"] = shared_seeds(system, conditions)
        if "noise" not in given and "suite" not in given:
            options["noise"] = list(map(registry.as_built_in, conditions))
        if "corpus" not in given:
            reader = registry.find(Corpus, system.newest["reader"])
            if "path" in reader.model_fields:
                command = f"`bench corpus get {reader.name}` downloads them. " if reader.can_download() else ""
                what = "transcripts" if issubclass(reader, TranscriptCorpus) else "recordings"
                raise UserError(
                    f"{board.name} needs its {what}: {board.description}. {command}Name their folder with --corpus."
                )
            options["corpus"] = system.newest["command"][2]
        return cls(board, system, Options.of(RUN, options | given))

    def join(self, source: EvidenceSource, leaderboard: Path | None, inventory: Inventory | None = None) -> None:
        """Refuses other data, and copies the board's files to where the new rows will go.

        A corpus of transcripts has no `inventory` of recordings.
        """
        if source.provenance.board_id != self.board.founding_row["board"]:
            what = "recordings" if inventory else "transcripts"
            raise UserError(f"These {what} are not those of {self.board.name}: {self._differences(inventory, source)}.")
        if leaderboard is None:
            return
        for run in self.board.runs:
            if isinstance(run.origin, Path):
                target = board_folder(self.board.founding_row, leaderboard) / run.origin.name
                if not target.exists():
                    with atomic_write(target) as file:
                        file.write(run.origin.read_bytes())

    def _differences(self, inventory: Inventory | None, source: EvidenceSource) -> str:
        test_set, marks = self.system.card.test_set, content_marks(inventory) if inventory else {}
        ids, speakers = (test_set.tokens.field(name).to_pylist() for name in ("id", "speaker"))
        theirs = dict(zip(ids, zip(test_set.references, speakers, strict=True), strict=True))
        tested = source.split.items.take(source.tested)
        ours = dict(zip(tested.ids, zip(tested.labels, tested.speakers, strict=True), strict=True))
        shared, recorded = sorted(theirs.keys() & ours.keys()), self.system.newest.get("content_marks", "")
        their_marks = {name: recorded[MARK_DIGITS * n : MARK_DIGITS * (n + 1)] for n, name in enumerate(ids)}
        kinds = {
            "of its test tokens are missing": sorted(theirs.keys() - ours.keys()),
            "tokens are not on the board": sorted(ours.keys() - theirs.keys()),
            "tokens have another label or speaker": [name for name in shared if theirs[name] != ours[name]],
            "tokens have other files or times": [name for name in shared if marks and marks[name] != their_marks[name]],
        }
        differences = [f"{len(names):,} {what}, such as '{names[0]}'" for what, names in kinds.items() if names]
        if not differences:
            return "the test tokens are the same, but a file, the training part or a setting differs"
        return "; ".join(differences)
