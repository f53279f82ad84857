"""What the headers of manifests and of score tables mean, however they are spelled."""

import re
from collections.abc import Mapping, Sequence
from difflib import get_close_matches

from harness.errors import UserError

SPLITS = ("train", "dev", "test")

_SPLIT_NAMES = {
    **dict.fromkeys(["training", "trn"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "devel", "development"], "dev"),
    **dict.fromkeys(["testing", "tst"], "test"),
}
_SYNONYMS = {
    "id": "item item_id utt utt_id utterance_id sample_id example_id clip_id",
    "label": "target truth y_true true_label ground_truth reference",
    "speaker": "speakers speaker_id speaker_name spk spk_id spkr talker talker_id subject subject_id subj "
    "participant participant_id person person_id user user_id patient patient_id "
    "volunteer volunteer_id wearer wearer_id signer signer_id writer writer_id actor actor_id",
    "split": "splits subset set partition data_split split_name",
    "stream": "streams modality model view system stream_name stream_id worker worker_id",
    "condition": "conditions cond condition_name",
    "start": "onset begin start_time",
    "end": "stop end_time",
    "text": "transcript transcription sentence",
    "recording": "recording_id",
    "hypothesis": "hyp",
    "score": "logprob log_prob logp log_probability loglik log_likelihood",
    "rank": "nbest n_best nbest_rank",
}
_LOOSE_SYNONYMS = {"offset": "end", "group": "speaker", "noise": "condition", "corruption": "condition"}
"""Headers that may name a role but often mean something else, so the user must say."""
_ONLY_BY_NAME = ("id", "recording", "rank")
"""Roles for which no misspelling is suspected, as many harmless headers resemble them."""


def column_key(header: str) -> str:
    """A header without its differences of case and spacing."""
    return re.sub(r"[\s_-]+", "_", header.strip().casefold())


def split_name(cell: str) -> str:
    """One of `SPLITS` for any of its usual names. Other text is only put in lower case."""
    return _SPLIT_NAMES.get(cell.casefold(), cell.casefold())


def means(key: str, role: str) -> bool:
    """Whether a column with this key plays the role."""
    return key.replace("_", "") in (role.replace("_", ""), *_SYNONYMS.get(role, "").replace("_", "").split())


def match_roles(table: str, keys: Mapping[int, str], wanted: Sequence[str]) -> dict[str, int]:
    """The column of each role. Its own name goes before a synonym."""
    column_of = {}
    for role in wanted:
        exact = [column for column, key in keys.items() if key == role]
        columns = exact or [column for column, key in keys.items() if key not in wanted and means(key, role)]
        if len(columns) > 1:
            names = " and ".join(f"'{keys[column]}'" for column in columns)
            raise UserError(f"'{table}' has two columns that could be the {role}: {names}. Call one of them '{role}'.")
        if columns:
            column_of[role] = columns[0]
    return column_of


def resembled(key: str, roles: Sequence[str]) -> str | None:
    """The role of which the key may be a misspelling or a longer form."""
    roles = [role for role in roles if role not in _ONLY_BY_NAME]
    for role in roles:
        names = {role, *_SYNONYMS.get(role, "").split()} if role == "speaker" else {role}
        if _LOOSE_SYNONYMS.get(key) == role or names & set(key.split("_")):
            return role
    return next(iter(get_close_matches(key, roles, 1, 0.8)), None)
