"""A saved model is a zip of one JSON document and the arrays and estimators that it refers to."""

import json
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import harness.tasks.joint  # noqa: F401 (a file can name only classes that are loaded)
from harness.errors import UserError, describe
from harness.evaluation.fitted import FittedFusion
from harness.files import atomic_write
from harness.interfaces.fusion import FusionRule
from harness.storage import format_1
from harness.storage.decoding import Decoder
from harness.storage.encoding import Encoder

FORMAT = 2
DOCUMENT = "model.json"
MAX_BYTES = 8_000_000_000
MAX_PACKING, SMALL_BYTES = 50, 100_000_000
"""A file that unpacks to more than so many times its size, and is not small, was not written by `fit`."""


class SavedModel(NamedTuple):
    fitted: FittedFusion
    rules: Sequence[FusionRule]
    """The rules as they were before the fit."""
    about: Mapping[str, Any]
    """Plain JSON, for people and other programs."""


def write_model(path: Path, model: SavedModel) -> None:
    encoder = Encoder()
    content = {"fitted": encoder.encoded(model.fitted), "rules": encoder.encoded(list(model.rules))}
    document = json.dumps({"format": FORMAT, "about": model.about, **content}, indent=1)
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(DOCUMENT), document)
        for name, write in encoder.members.items():
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                write(member)


def read_model(path: Path, own_modules: Sequence[str]) -> SavedModel:
    """Open a saved model. Of two plugins' classes with one name, that of `own_modules` is taken."""
    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
            if unpacked > min(MAX_BYTES, max(MAX_PACKING * path.stat().st_size, SMALL_BYTES)):
                raise UserError(
                    f"'{path.name}' unpacks to {unpacked / 1e9:.1f} GB, which is past the limit for its size."
                )
            document, decoder = json.loads(archive.read(DOCUMENT)), Decoder(archive, own_modules)
            if document["format"] > FORMAT:
                raise UserError(f"'{path.name}' has format {document['format']}. Upgrade streamfuse to open it.")
            if document["format"] == 1:
                fitted, rules = format_1.migrated(document["content"], decoder)
            else:
                fitted, rules = decoder.decoded(document["fitted"]), decoder.decoded(document["rules"])
            if not isinstance(fitted, FittedFusion) or fitted.calibration is None:
                raise ValueError("it holds no fitted rule")
            return SavedModel(fitted, rules, {**document["about"], "rule": str(document["about"]["rule"])})
    except UserError:
        raise
    except Exception as error:
        raise UserError(f"'{path.name}' is not a model from `bench fit`, or is damaged: {describe(error)}") from error
