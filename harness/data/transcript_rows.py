"""Outside systems' sentences: transcripts, N-best lists, or CTC posteriors."""

import logging
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from harness.arrays import Array, objects
from harness.data.ctc_streams import CtcStream
from harness.data.rows import ROLES, Items, Rows, stream_names
from harness.data.scales import TO_LOG, Scale, check_range, stream_scales
from harness.digests import content_digest, digest
from harness.errors import UserError
from harness.formats.alphabets import read_alphabet
from harness.formats.outputs import sheet_of
from harness.formats.posteriors import WITHIN, read_posteriors
from harness.interfaces.evidence import Evidence, Hypothesis, StreamEvidence
from harness.interfaces.fusion import Setting
from harness.search.ctc import CtcLexicon
from harness.search.sentences import SentenceDecoder
from harness.search.words import Tokens
from harness.segments import Segments
from harness.formats.headers import column_key, means
from harness.formats.sheet import Sheet
from harness.text.normalising import Normaliser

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
    references: Sequence[str]
    """The labels, in the spelling of the streams' sentences."""

    counted: Callable[[str], str]
    unit: str
    classes = ()

    @cached_property
    def present(self) -> Array:
        return self.outputs.astype(bool)

    @property
    def setting(self) -> Setting:
        return Setting(
            tuple(self.streams),
            False,
            False,
            sentences=True,
            scores=len(self.lexicons) == len(self.streams),
            unit=self.unit,
        )

    @property
    def width(self) -> int:
        return 500 * max((lexicon.columns for lexicon in self.lexicons.values()), default=1)

    @cached_property
    def content(self) -> str:
        places = [cell.partition(WITHIN) if isinstance(cell, str) else None for cell in self.outputs.flat]
        files = {file: content_digest(Path(file)) for file in {place[0] for place in places if place}}
        cells = [(files[p[0]], p[2]) if p else cell for p, cell in zip(places, self.outputs.flat, strict=True)]
        return digest(
            self.streams,
            self.conditions,
            cells,
            [(own.alphabet, own.blank, own.separator) for own in self.lexicons.values()],
        )

    @cached_property
    def truths(self) -> Array:
        return objects(tuple(label.split()) for label in self.references)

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
    return any(
        means(column_key(header), role) for header in sheet.headers for role in ("hypothesis", "posteriors")
    ) or _has_only_text(sheet)


def _has_only_text(sheet: Sheet) -> bool:
    """A column `text` holds the hypotheses, unless it is a note beside columns of scores."""
    others = [
        n
        for n, header in enumerate(sheet.headers)
        if not any(means(column_key(header), role) for role in (*ROLES, *OUTPUTS, "rank", "start", "end", "duration"))
    ]
    texts = [n for n in others if means(column_key(sheet.headers[n]), "text")]
    return bool(texts) and not any(sheet.holds_numbers(n) for n in others if n not in texts)


def _roles(sheet: Sheet) -> dict[str, int]:
    has_hypotheses = any(means(column_key(header), "hypothesis") for header in sheet.headers)
    roles = sheet.roles([*ROLES, *OUTPUTS, "rank", *([] if has_hypotheses else ["text"])])
    return {"hypothesis" if role == "text" else role: column for role, column in roles.items()}


def with_references(sheet: Sheet, reference: Sheet, path: Path) -> Sheet:
    """The sheet with each id's label, speaker and split. A file of one stream counts as empty where it lacks an id."""
    roles = reference.roles(["id", "label", "text", "hypothesis", "speaker", "split"])
    text = next((roles[role] for role in ("label", "text", "hypothesis") if role in roles), None)
    if text is None:
        raise UserError(f"'{reference.name}' has no column 'label' for the references.")
    row_of = {name: row for row, name in enumerate(reference.text(roles["id"]).to_pylist())}
    role_of = {column: role for role, column in _roles(sheet).items()}
    own = {role_of.get(n, header): sheet.text(n).to_pylist() for n, header in enumerate(sheet.headers)}
    by_folded = {name.casefold(): name for name in row_of}
    if len(by_folded) == len(row_of):  # as in sclite, case doesn't count, unless the references differ by it
        own["id"] = [by_folded.get(name.casefold(), name) for name in own["id"]]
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


@dataclass(frozen=True)
class CtcOptions:
    """What the user says about posteriors whose own files don't."""

    alphabet: Path | None = None
    blank: str | None = None
    delimiter: str | None = None


def transcripts_from_sheets(
    sheets: Sequence[Sheet], paths: Sequence[Path], normaliser: Normaliser, scale: Scale | None, ctc: CtcOptions
) -> Transcripts:
    if empty := [sheet.name for sheet in sheets if not len(sheet)]:
        raise UserError(f"'{empty[0]}' holds no transcripts. With --reference, it counts as having heard nothing.")
    roles = list(map(_roles, sheets))
    spelling = normaliser.for_models if any("posteriors" in own for own in roles) else normaliser
    rows = Rows.of(sheets, roles, stream_names(paths), optional=["label"])
    items, streams = rows.items(), rows.names["stream"]
    texts = {
        role: [c for s, own in zip(sheets, roles, strict=True) for c in s.text(own.get(role)).to_pylist()]
        for role in OUTPUTS
    }
    _refuse_unknown_distinctions(rows, roles)
    scores = _scores(rows, roles, stream_scales(scale, streams))
    folders = [path.parent for path, sheet in zip(paths, sheets, strict=True) for _ in range(len(sheet))]

    listed: dict[int, list[Hypothesis]] = defaultdict(list)
    outputs = np.full(rows.shape, None, object)
    cells = rows.cells.tolist()
    ranks = np.concatenate(
        [
            s.numbers([own["rank"]])[0][:, 0] if "rank" in own else np.zeros(len(s))
            for s, own in zip(sheets, roles, strict=True)
        ]
    )
    for row in np.argsort(ranks, kind="stable").tolist():
        cell = cells[row]
        if place := texts["posteriors"][row]:
            rows.problems += [(row, "it is a duplicate of an earlier row")] * (outputs.flat[cell] is not None)
            outputs.flat[cell] = str(folders[row] / place.replace("\\", "/"))
            continue
        try:
            listed[cell].append(_hypothesis(texts["hypothesis"][row], texts["confidences"][row], scores[row], spelling))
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
            found = CtcStream(stream, list(own.flat), read_alphabet(own.flat[0], ctc.alphabet))
            lexicons[stream] = found.lexicon(ctc.blank, ctc.delimiter, normaliser)
            if not lexicons[stream].writes_spaces and any(" " in spelling(label) for label in items.labels):
                raise UserError(f"No label of '{stream}' stands between words. Name that label with --delimiter.")
    references = list(map(spelling, items.labels))
    items = replace(items, labels=references if spelling == normaliser else list(map(normaliser, items.labels)))
    return Transcripts(
        items,
        streams,
        rows.names["condition"],
        outputs,
        lexicons,
        references,
        str if spelling == normaliser else normaliser,
        normaliser.unit,
    )


def _refuse_unknown_distinctions(rows: Rows, roles: Sequence[Mapping[str, int]]) -> None:
    """Rows of one id, stream and condition are an N-best list. Another column that tells them apart casts doubt on it."""
    for sheet, own, cells in zip(
        rows.sheets, roles, Segments(list(map(len, rows.sheets))).split(rows.cells), strict=True
    ):
        for column in set(range(len(sheet.headers))) - set(own.values()):
            codes = sheet.text(column).dictionary_encode().indices.to_numpy()
            if len(np.unique(np.column_stack([cells, codes]), axis=0)) > len(np.unique(cells)):
                raise UserError(
                    f"In '{sheet.name}', the column '{sheet.headers[column]}' tells apart rows of one id and stream. "
                    "Call it 'score', 'condition' or 'rank', whichever it is, or delete it."
                )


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


def _hypothesis(text: str, confidences: str, score: float, normaliser: Normaliser) -> Hypothesis:
    """Raises `ValueError` unless there is no confidence, or one from 0 to 1 for each word as it was typed."""
    from rapidfuzz.distance import Levenshtein

    words = tuple(normaliser(text).split())
    if not confidences:
        return Hypothesis(words, score)
    typed = list(zip(text.split(), map(float, confidences.split()), strict=True))
    if not all(0 <= confidence <= 1.001 for _, confidence in typed):
        raise ValueError
    if list(words) == text.lower().split():
        return Hypothesis(words, score, [confidence for _, confidence in typed])
    # Normalising may split, drop or join words. Each character keeps the confidence of the word that it came from.
    sources = [(character, confidence) for word, confidence in typed for character in word.lower()]
    letters = np.full(sum(map(len, words)), np.mean([confidence for _, confidence in typed]))
    for block in Levenshtein.opcodes("".join(c for c, _ in sources), "".join(words).lower()[: len(letters)]):
        if block.tag in ("equal", "replace"):
            letters[block.dest_start : block.dest_end] = [
                value for _, value in sources[block.src_start : block.src_end]
            ]
    return Hypothesis(words, score, Segments(list(map(len, words))).means(letters).round(9).tolist() if words else [])
