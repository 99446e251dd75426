"""Opens a lender's model by what the file holds, whatever its name ends in. No code is run."""

import hashlib
import json
import re
from pathlib import Path
from typing import NamedTuple

from scarf_core.errors import DataError
from training.data.models.base import ModelFile
from training.data.models.lightgbm_text import LightGBMText
from training.data.models.points_table import read_points_table
from training.data.models.xgboost_json import XGBoostJSON

LARGEST_FILE = 128 * 2**20

_SAVE = (
    'Save it with `booster.save_model("model.txt")` in LightGBM, with '
    '`model.save_model("model.json")` in XGBoost, or as a points table in a spreadsheet.'
)
_TEXT = rb"(\xef\xbb\xbf)?\s*"
_SIGNATURES = {
    "LightGBM": _TEXT + rb"tree\r?\n",
    "XGBoost": _TEXT + rb'\{\s*"',
    # joblib compresses with zlib.
    "a pickle, which could run any code and is never loaded": (
        rb"\x80[\x02-\x05]|c(copy_reg|lightgbm|xgboost|sklearn)|\(dp0|x[\x01\x5e\x9c\xda]"
    ),
    "in one of XGBoost's binary formats": rb"\{[LlIiU][\0-\x1f]|binf",
    "a dump of trees, which leaves out what scoring needs": _TEXT + rb"(booster\[0\]|\[\s*\{)",
    "PMML or other XML": _TEXT + rb"<(\?xml|PMML)",
    "a CatBoost model": rb"CBM1",
}


class OpenModel(NamedTuple):
    file: ModelFile
    source: str
    sha256: str


def open_model(path: Path) -> OpenModel:
    try:
        if not path.is_file():
            raise DataError(f"The model {path} is not a file. {_SAVE}")
        if path.stat().st_size > LARGEST_FILE:
            raise DataError(f"{path.name} is over {LARGEST_FILE >> 20} MiB, the limit for a model.")
        content = path.read_bytes()
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from None
    name = path.name.encode(errors="replace").decode()
    file = parse_model(content, name) or read_points_table(path)
    return OpenModel(file, name, hashlib.sha256(content).hexdigest())


def parse_model(content: bytes, name: str) -> ModelFile | None:
    kind = next((kind for kind, mark in _SIGNATURES.items() if re.match(mark, content)), None)
    try:
        if kind == "LightGBM":
            return LightGBMText(content.decode("utf-8-sig").replace("\r\n", "\n"))
        if kind == "XGBoost":
            if "learner" not in (document := json.loads(content)):
                raise DataError(f"{name} is JSON, but no model that XGBoost saved. {_SAVE}")
            return XGBoostJSON(document["learner"])
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
        raise DataError(f"The {kind} model {name} is damaged or cut short. {_SAVE}") from None
    if kind:
        raise DataError(f"{name} is {kind}. {_SAVE}")
    return None
