"""The applications of one call, checked as far as they can be without a model."""

import hashlib
import re
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple

import orjson

from app import limits
from app.errors import RequestError, TooLargeError
from app.serving.idempotency import spellings
from scarf_core.errors import FeatureError
from scarf_core.schema import Schema
from scarf_core.sources import DEEPEST
from scarf_core.spelling import suggestion

_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f]")
_APPLICATION_FIELDS = frozenset(("application_id", "customer_id", "features"))
_BATCH_FIELDS = frozenset(("applications",))
_KINDS = {dict: "an object", list: "a list", str: "text", bool: "a boolean", type(None): "nothing"}
# What `str` makes of the missing values of Python, NumPy and pandas.
_GAP_WORDS = ("None", "nan", "<NA>", "NaT")


class Application(NamedTuple):
    id: str | None
    features: dict[str, Any]
    features_json: bytes
    customer_id: str | None


@dataclass(slots=True, eq=False)
class Submission:
    """`key` and `digest` are hashes of the idempotency key and of the body, if there is a key.

    `known_as` holds every hash that the key may be stored under, that of its own spelling first.
    `applications` are as the deciding version read them, which is how the ledger gets them.
    `champion_only` is for a call that named the champion's version, and `has_gap_words` for a
    caller whose client writes a missing value as a word.
    """

    sent: list[Application]
    is_batch: bool
    key: str | None = None
    digest: str | None = None
    known_as: tuple[str, ...] = ()
    has_gap_words: bool = False
    champion_only: bool = False
    applications: list[Application] = field(init=False)

    def __post_init__(self) -> None:
        self.applications = self.sent.copy()

    def code(self, position: int, schema: Schema, is_second: bool = False) -> list[float]:
        """The coded row of one application. After a `FeatureError`, nothing has changed.

        A challenger reads it second, and the champion's other columns are then kept too.
        """
        sent = self.sent[position]
        features = schema.flatten(sent.features)
        if self.has_gap_words and any(value in _GAP_WORDS for value in features.values()):
            features = features | {
                name: None
                for name, feature in schema.sent.items()
                if (value := features.get(name)) in _GAP_WORDS and not feature.knows(value)
            }
        try:
            row = schema.code_row(features)
        except FeatureError as error:
            raise FeatureError(schema.place_in(sent.features, error.feature), str(error)) from None
        first = self.applications[position].features
        if is_second and (others := first.keys() - schema.columns):
            features = features | {name: first[name] for name in first if name in others}
        is_as_sent = features is sent.features
        self.applications[position] = (
            sent
            if is_as_sent
            else Application(sent.id, features, orjson.dumps(features), sent.customer_id)
        )
        return row


def read_submission(document: Any, is_batch: bool, key: bytes | None) -> Submission:
    submission = Submission(_batch(document) if is_batch else [_application(document)], is_batch)
    if key is not None:
        forms = spellings(key)
        submission.key = _hash(forms[0])
        submission.known_as = tuple(map(_hash, sorted(forms, key=lambda form: form != key)))
        submission.digest = _hash(orjson.dumps(document, option=orjson.OPT_SORT_KEYS))
    return submission


def in_batch(error: RequestError, index: int) -> RequestError:
    field = f"applications[{index}]" + (f".{error.field}" if error.field else "")
    return type(error)(f"Application {index}: {error}", field, index)


def _batch(document: Any) -> list[Application]:
    _require_object(document, _BATCH_FIELDS)
    items = document.get("applications")
    if type(items) is not list:
        raise _wrong_kind("applications", items, "a list of applications")
    if len(items) > limits.BATCH_APPLICATIONS:
        raise TooLargeError(
            f"The batch has {len(items):,} applications, and the limit is "
            f"{limits.BATCH_APPLICATIONS:,}. Split it.",
            "applications",
        )
    applications = []
    for index, item in enumerate(items):
        try:
            applications.append(_application(item))
        except RequestError as error:
            raise in_batch(error, index) from None
    return applications


def _application(document: Any) -> Application:
    _require_object(document, _APPLICATION_FIELDS)
    features = document.get("features")
    if type(features) is not dict:
        raise _wrong_kind("features", features, "an object of feature names and values")
    given_id, customer_id = _id_in(document, "application_id"), _id_in(document, "customer_id")
    features_json = orjson.dumps(features)
    if len(features_json) > limits.APPLICATION_BYTES:
        limit = limits.in_words(limits.APPLICATION_BYTES)
        raise TooLargeError(f"One application may take at most {limit}.", "features")
    if features_json.count(b"{") + features_json.count(b"[") > DEEPEST and _is_too_deep(features):
        raise RequestError(f"'features' may be nested at most {DEEPEST} levels deep.", "features")
    return Application(given_id, features, features_json, customer_id)


def _id_in(document: dict[str, Any], field: str) -> str | None:
    if (given := document.get(field)) is None:
        return None
    if type(given) is not str:
        raise _wrong_kind(field, given, "text in quotes, or leave it out")
    if len(given) > limits.ID_CHARACTERS or _CONTROL_CHARACTER.search(given):
        raise RequestError(
            f"{field!r} takes at most {limits.ID_CHARACTERS} characters, and no control ones.",
            field,
        )
    return given


def _is_too_deep(features: dict[str, Any]) -> bool:
    level: list[Any] = [features]
    for _ in range(DEEPEST):
        inner = chain.from_iterable(part.values() if type(part) is dict else part for part in level)
        level = [part for part in inner if type(part) in (dict, list)]
    return bool(level)


def _require_object(document: Any, fields: frozenset[str]) -> None:
    if type(document) is dict and document.keys() <= fields:
        return
    expected = " and ".join(", ".join(map(repr, sorted(fields))).rsplit(", ", 1))
    if type(document) is not dict:
        raise RequestError(f"Got {_kind(document)}. Send an object with {expected}.")
    name = next(name for name in document if name not in fields)[:100]
    raise RequestError(
        f"There is no field {name!r}.{suggestion(name, sorted(fields))} "
        f"The object takes only {expected}.",
        name,
    )


def _wrong_kind(field: str, value: object, expected: str) -> RequestError:
    return RequestError(f"{field!r} got {_kind(value)}. Send {expected}.", field)


def _kind(value: object) -> str:
    return _KINDS.get(type(value), "a number")


def _hash(content: bytes) -> str:
    return hashlib.blake2b(content, digest_size=16).hexdigest()
