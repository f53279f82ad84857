"""Lays a corpus of transcripts out as the table that a user would give to `fuse`."""

from collections import Counter
from pathlib import Path

import numpy as np

from harness.errors import UserError, blamed_on
from harness.formats.outputs import sheet_of
from harness.formats.sheet import Sheet
from harness.interfaces.corpus import TranscriptCorpus
from harness.interfaces.corruption import CLEAN


def corpus_sheet(corpus: TranscriptCorpus, limit: int | None) -> Sheet:
    """A sheet with a row for each transcript. A `limit` keeps that many clips, spread evenly over the ids."""
    with blamed_on(f"The {corpus.name} corpus can't be read"):
        clips = sorted(corpus.clips(), key=lambda clip: clip.id)
    if not clips:
        raise UserError(f"The {corpus.name} corpus has no clips.")
    if repeated := [name for name, count in Counter(clip.id for clip in clips).items() if count > 1]:
        raise UserError(f"The {corpus.name} corpus has two clips with the id '{repeated[0]}'.")
    if silent := [clip.id for clip in clips if not clip.transcripts]:
        raise UserError(f"The {corpus.name} corpus has no transcript of the clip '{silent[0]}'.")
    if limit and limit < len(clips):
        clips = [clips[place] for place in np.linspace(0, len(clips) - 1, limit).round().astype(int)]
    rows = [(clip, writer, text) for clip in clips for writer, text in clip.transcripts]
    columns = {
        "id": [clip.id for clip, _, _ in rows],
        "stream": [writer for _, writer, _ in rows],
        "hypothesis": [text for _, _, text in rows],
        "label": [clip.reference for clip, _, _ in rows],
        "condition": [clip.condition or CLEAN for clip, _, _ in rows],
    }
    optional = {role: [getattr(clip, role) or "" for clip, _, _ in rows] for role in ("split", "speaker", "recording")}
    return sheet_of(Path(corpus.name), columns | {role: cells for role, cells in optional.items() if any(cells)})
