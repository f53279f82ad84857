"""The labels of a CTC model's columns, as Hugging Face, NeMo, k2, ESPnet and SpeechBrain save them."""

import ast
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.errors import UserError
from harness.files import read_text
from harness.formats.posteriors import ALPHABET_NAMES, WITHIN, array_names, read_array

MAX_BYTES = 10**8
MAX_LABELS = 1_000_000


@dataclass(frozen=True)
class Alphabet:
    labels: Mapping[int, str]
    """The label of each column. A model may have columns that its files don't list."""
    blank: str | None = None
    """The label that the files say is the blank, if they say."""
    delimiter: str | None = None
    """The label that the files say stands between words, if they say."""


def read_alphabet(place: str, fallback: Path | None) -> Alphabet:
    """The alphabet in the archive of these posteriors, or beside them, or else in the file `fallback`."""
    file = Path(place.partition(WITHIN)[0])
    if WITHIN in place and (name := next((n for n in ALPHABET_NAMES if n in array_names(file)), None)):
        stored = read_array(f"{file}{WITHIN}{name}").astype(str)
        return Alphabet(dict(enumerate(stored.ravel().tolist() if stored.ndim else stored.item())))
    beside = (file.with_name(name + suffix) for name in ALPHABET_NAMES for suffix in (".txt", ".json"))
    if (path := next(filter(Path.is_file, beside), fallback)) is None:
        raise UserError(f"'{file.name}' has no alphabet. Put an array 'alphabet' in its .npz file, or give --alphabet.")
    try:
        alphabet = _of_json(path) if path.suffix == ".json" else _of_lines(read_text(path, MAX_BYTES))
        if not 0 <= min(alphabet.labels) <= max(alphabet.labels) < MAX_LABELS:
            raise ValueError("its columns are out of range")
    except (ValueError, TypeError, KeyError, AttributeError, SyntaxError) as error:
        raise UserError(f"'{path.name}' is not a list of labels, or a map from labels to columns.") from error
    return alphabet


def _of_json(path: Path) -> Alphabet:
    """Reads a list, or Hugging Face's `vocab.json` with whatever its tokenizer's other files add."""

    def beside(name: str) -> dict[str, Any]:
        return json.loads(read_text(file, MAX_BYTES)) if (file := path.with_name(name)).is_file() else {}

    def text(token: Any) -> str | None:
        return token["content"] if isinstance(token, dict) else token

    listed = json.loads(read_text(path, MAX_BYTES))
    if isinstance(listed, list):
        return Alphabet(dict(enumerate(map(str, listed))))
    settings = beside("special_tokens_map.json") | beside("tokenizer_config.json")
    listed = listed[settings["target_lang"]] if settings.get("target_lang") in listed else listed
    labels = {int(column): str(text(token)) for column, token in settings.get("added_tokens_decoder", {}).items()}
    labels |= {int(column): label for label, column in (beside("added_tokens.json") | listed).items()}
    blank = labels.get(beside("config.json").get("pad_token_id", -1), text(settings.get("pad_token")))
    delimiter = text(settings.get("word_delimiter_token"))
    known = labels.values()
    return Alphabet(labels, blank if blank in known else None, delimiter if delimiter in known else None)


def _of_lines(text: str) -> Alphabet:
    """Reads SpeechBrain's `'a' => 1`, the `a 1` of k2 and Kaldi, SentencePiece's `a<TAB>-3.2`, or bare labels."""
    lines = re.split(r"\r?\n", text.rstrip("\r\n"))
    if " => " in lines[0]:
        cut = next((n for n, line in enumerate(lines) if line.startswith("====")), len(lines))
        pairs = [tuple(map(ast.literal_eval, line.rsplit(" => ", 1))) for line in lines if " => " in line]
        labels = {int(column): str(label) for label, column in pairs[:cut]}
        return Alphabet(labels, dict(pairs[cut:]).get("blank_label"))
    numbered = [match for line in lines if (match := re.fullmatch(r"(.+?)[ \t]+(\d+)\s*", line))]
    if len(numbered) == len(lines) == len({match[2] for match in numbered}):
        # k2 and Kaldi also list symbols that only their graphs use.
        return Alphabet({int(match[2]): match[1] for match in numbered if not re.fullmatch(r"#\d+", match[1])})
    return Alphabet(dict(enumerate(re.sub(r"(?<=.)\t-?[\d.e-]+$", "", line) for line in lines)))
