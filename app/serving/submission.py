"""The applications of one call, checked as far as they can be without a model."""

import hashlib
import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import orjson

from app import limits
from app.errors import RequestError, TooLargeError
from app.serving.idempotency import spellings
from scarf_core.schema import Schema
from scarf_core.spelling import suggestion, text_key

_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f]")
_APPLICATION_FIELDS = frozenset(("application_id", "features"))
_BATCH_FIELDS = frozenset(("applications",))
_KINDS = {dict: "an object", list: "a list", str: "text", bool: "a boolean", type(None): "nothing"}
# What `str` makes of the missing values of Python, NumPy and pandas.
_GAP_WORDS = ("None", "nan", "<NA>", "NaT")


class Application(NamedTuple):
    id: str | None
    features: dict[str, Any]
    features_json: bytes


@dataclass(slots=True, eq=False)
class Submission:
    """`key` and `digest` are hashes of the idempotency key and of the body, if there is a key.

    `known_as` holds every hash that the key may be stored under, that of its own spelling first.
    `with_gap_words` holds, by position and as sent, the applications that `read_gaps` rewrites.
    `champion_only` is for a call that named the champion's version.
    """

    applications: list[Application]
    is_batch: bool
    key: str | None = None
    digest: str | None = None
    known_as: tuple[str, ...] = ()
    with_gap_words: dict[int, Application] = field(default_factory=dict)
    champion_only: bool = False

    def allow_gap_words(self) -> None:
        """For a caller whose client writes a missing value as a word."""
        self.with_gap_words = {
            position: application
            for position, application in enumerate(self.applications)
            if any(value in _GAP_WORDS for value in application.features.values())
        }

    def read_gaps(self, schema: Schema) -> None:
        """Such a word becomes null, unless it is a category of the version that decides.

        The ledger gets the null too, so that whatever reads it sees what was decided.
        """
        for position in self.with_gap_words:
            self.applications[position] = self.as_read_by(schema, position)

    def as_read_by(self, schema: Schema, position: int) -> Application:
        sent = self.with_gap_words.get(position)
        if sent is None:
            return self.applications[position]
        features = sent.features | {
            feature.name: None
            for feature in schema.inputs
            if (value := sent.features.get(feature.name)) in _GAP_WORDS
            and text_key(value) not in feature.levels + feature.rule_levels
        }
        return Application(sent.id, features, orjson.dumps(features))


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
    given_id, features = document.get("application_id"), document.get("features")
    if type(features) is not dict:
        raise _wrong_kind("features", features, "an object of feature names and values")
    if given_id is not None:
        if type(given_id) is not str:
            raise _wrong_kind("application_id", given_id, "text in quotes, or leave it out")
        if len(given_id) > limits.ID_CHARACTERS or _CONTROL_CHARACTER.search(given_id):
            raise RequestError(
                f"'application_id' takes at most {limits.ID_CHARACTERS} characters, "
                "and no control characters.",
                "application_id",
            )
    features_json = orjson.dumps(features)
    if len(features_json) > limits.APPLICATION_BYTES:
        limit = limits.in_words(limits.APPLICATION_BYTES)
        raise TooLargeError(f"One application may take at most {limit}.", "features")
    return Application(given_id, features, features_json)


def _require_object(document: Any, fields: frozenset[str]) -> None:
    if type(document) is dict and document.keys() <= fields:
        return
    expected = " and ".join(map(repr, sorted(fields)))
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
