"""Outside systems' sentences: transcripts, N-best lists, or CTC posteriors."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from harness.arrays import Array, objects
from harness.data.items import ROLES, Items, Rows, stream_names
from harness.data.scales import TO_LOG, Scale, check_range, stream_scales
from harness.data.transcript_files import WITHIN, read_alphabet, read_posteriors, sheet_of
from harness.digests import content_digest, digest
from harness.errors import UserError
from harness.interfaces.evidence import Evidence, Hypothesis, StreamEvidence
from harness.interfaces.fusion import Setting
from harness.search.lexicons import CtcLexicon
from harness.search.sentences import SentenceDecoder
from harness.search.words import Tokens
from harness.tables.headers import column_key, means
from harness.tables.sheet import Sheet
from harness.transcripts import normalised

OUTPUTS = ("hypothesis", "score", "confidences", "posteriors")
MAX_LIST = 1000

log = logging.getLogger("harness")


@dataclass(frozen=True)
class Transcripts:
    items: Items
    streams: Sequence[str]
    conditions: Sequence[str]
    outputs: Array
    """`(conditions, streams, items)` of an N-best list, the place of posteriors, or None."""
    lexicons: Mapping[str, CtcLexicon]
    """Of the streams that have posteriors."""

    classes = ()

    @cached_property
    def present(self) -> Array:
        return self.outputs.astype(bool)

    @property
    def setting(self) -> Setting:
        return Setting(
            tuple(self.streams), False, False, sentences=True, scores=len(self.lexicons) == len(self.streams)
        )

    @property
    def width(self) -> int:
        return 500 * max((lexicon.columns for lexicon in self.lexicons.values()), default=1)

    @cached_property
    def content(self) -> str:
        places = [cell.partition(WITHIN) if isinstance(cell, str) else None for cell in self.outputs.flat]
        files = {file: content_digest(Path(file)) for file in {place[0] for place in places if place}}
        cells = [(files[p[0]], p[2]) if p else cell for p, cell in zip(places, self.outputs.flat, strict=True)]
        return digest(self.streams, self.conditions, cells, [lexicon.alphabet for lexicon in self.lexicons.values()])

    @cached_property
    def truths(self) -> Array:
        return objects(tuple(label.split()) for label in self.items.labels)

    def evidence(self, condition: int, items: Array) -> Evidence:
        streams = []
        for name, outputs in zip(self.streams, self.outputs[condition][:, items], strict=True):
            if lexicon := self.lexicons.get(name):
                frames = [lexicon.posteriors(read_posteriors(place, lexicon.columns)) for place in outputs]
                scores, decoder = np.concatenate(frames), SentenceDecoder(np.array(list(map(len, frames))), lexicon)
                streams.append(StreamEvidence(name, np.empty((len(scores), 0)), scores, decoder))
            else:
                nothing, lists = np.empty((len(items), 0)), [own or () for own in outputs]
                streams.append(StreamEvidence(name, nothing, nothing, Tokens(np.ones(len(items))), lists.copy))
        return Evidence(streams)


def holds_sentences(sheet: Sheet) -> bool:
    return any(means(column_key(header), role) for header in sheet.headers for role in ("hypothesis", "posteriors"))


def with_references(sheet: Sheet, reference: Sheet, path: Path) -> Sheet:
    """The sheet with each id's label, speaker and split. A file of one stream counts as empty where it lacks an id."""
    roles = reference.roles(["id", "label", "text", "hypothesis", "speaker", "split"])
    text = next((roles[role] for role in ("label", "text", "hypothesis") if role in roles), None)
    if text is None:
        raise UserError(f"'{reference.name}' has no column 'label' for the references.")
    row_of = {name: row for row, name in enumerate(reference.text(roles["id"]).to_pylist())}
    own = {role: sheet.text(column).to_pylist() for role, column in sheet.roles([*ROLES, *OUTPUTS]).items()}
    if strangers := [name for name in own["id"] if name not in row_of]:
        raise UserError(
            f"{len(strangers)} id(s) of '{sheet.name}', such as '{strangers[0]}', are not in '{reference.name}'."
        )
    if (lacking := sorted(row_of.keys() - own["id"])) and ({"stream", "condition", "posteriors"} & own.keys()):
        raise UserError(
            f"'{sheet.name}' has nothing for {len(lacking)} id(s) of '{reference.name}', such as '{lacking[0]}'."
        )
    if lacking:
        log.warning(
            "'%s' has no words for %d id(s), such as '%s'. They count as empty.", sheet.name, len(lacking), lacking[0]
        )
    own = {role: cells + (lacking if role == "id" else [""] * len(lacking)) for role, cells in own.items()}
    for role, column in [("label", text), *((role, roles[role]) for role in ("speaker", "split") if role in roles)]:
        own[role] = reference.text(column).take([row_of[name] for name in own["id"]]).to_pylist()
    return replace(sheet_of(path, own, [*sheet.row_numbers, *[0] * len(lacking)]), delimiter=sheet.delimiter)


def transcripts_from_sheets(
    sheets: Sequence[Sheet], paths: Sequence[Path], normalisation: str, scale: Scale | None, alphabet: Path | None
) -> Transcripts:
    roles = [sheet.roles([*ROLES, *OUTPUTS]) for sheet in sheets]
    rows = Rows.of(sheets, roles, stream_names(paths), optional=["label"])
    items, streams = rows.items(), rows.names["stream"]
    texts = {
        role: [c for s, own in zip(sheets, roles, strict=True) for c in s.text(own.get(role)).to_pylist()]
        for role in OUTPUTS
    }
    scores = _scores(rows, roles, stream_scales(scale, streams))
    folders = [path.parent for path, sheet in zip(paths, sheets, strict=True) for _ in range(len(sheet))]

    listed: dict[int, list[Hypothesis]] = defaultdict(list)
    outputs = np.full(rows.shape, None, object)
    for row, cell in enumerate(rows.cells.tolist()):
        if place := texts["posteriors"][row]:
            rows.problems += [(row, "it is a duplicate of an earlier row")] * (outputs.flat[cell] is not None)
            outputs.flat[cell] = str(folders[row] / place.replace("\\", "/"))
            continue
        try:
            listed[cell].append(
                _hypothesis(texts["hypothesis"][row], texts["confidences"][row], scores[row], normalisation)
            )
        except ValueError:
            rows.problems.append((row, "its confidences are not a number from 0 to 1 for each word"))
    rows.refuse_problems("transcripts")
    for cell, hypotheses in listed.items():
        if len(hypotheses) > MAX_LIST:
            raise UserError(f"An N-best list has {len(hypotheses):,} entries; the limit is {MAX_LIST:,}.")
        outputs.flat[cell] = sorted(hypotheses, key=lambda hypothesis: -hypothesis.score)

    lexicons = {}
    for stream, own in zip(streams, outputs.swapaxes(0, 1), strict=True):
        if any(places := [isinstance(cell, str) for cell in own.flat]):
            if not all(places):
                raise UserError(
                    f"The stream '{stream}' lacks posteriors for '{items.ids[places.index(False) % len(items.ids)]}'."
                )
            lexicons[stream] = CtcLexicon.of(read_alphabet(own.flat[0], alphabet))
    items = replace(items, labels=[normalised(label, normalisation) for label in items.labels])
    return Transcripts(items, streams, rows.names["condition"], outputs, lexicons)


def _scores(rows: Rows, roles: Sequence[Mapping[str, int]], scales: Mapping[str, str]) -> list[float]:
    """Natural logs, or 0 for a row without one."""
    columns, start = [], 0
    for sheet, own in zip(rows.sheets, roles, strict=True):
        values, _, problems = sheet.numbers([own["score"]] if "score" in own else [])
        columns.append(values[:, 0] if "score" in own else np.full(len(sheet), np.nan))
        rows.problems += [(start + row, message) for row, message in problems]
        start += len(sheet)
    scores, sizes = np.concatenate(columns), np.bincount(rows.cells)[rows.cells]
    for code, stream in enumerate(rows.names["stream"]):
        in_lists = (rows.codes["stream"] == code) & (sizes > 1)
        if len(given := scores[in_lists & ~np.isnan(scores)]):
            rows.complain(in_lists & ~(scores < np.inf), "its score is empty or infinite, unlike others in lists")
            if stream not in scales and given.min() >= 0 and np.ptp(given):
                raise UserError(
                    f"The scores of '{stream}' are never negative, so they may be costs or probabilities. "
                    f"Give their scale, as in --scale {stream}=cost. The scales: {', '.join(TO_LOG)}."
                )
            check_range(given, scales.get(stream, "log"), stream)
            with np.errstate(divide="ignore"):
                scores[in_lists] = TO_LOG[scales.get(stream, "log")](scores[in_lists])
    return np.where(sizes > 1, np.nan_to_num(scores, neginf=-1e30), 0).tolist()


def _hypothesis(text: str, confidences: str, score: float, normalisation: str) -> Hypothesis:
    if not confidences:
        return Hypothesis(tuple(normalised(text, normalisation).split()), score)
    typed = zip(text.split(), map(float, confidences.split()), strict=True)
    pairs = [(part, confidence) for word, confidence in typed for part in normalised(word, normalisation).split()]
    if not all(0 <= confidence <= 1.001 for _, confidence in pairs):
        raise ValueError
    return Hypothesis(tuple(word for word, _ in pairs), score, [confidence for _, confidence in pairs])
