"""Turns a version into JSON and plain arrays, and back. Reading one can run no code."""

import dataclasses
from collections.abc import Callable, Container, Iterable
from typing import Any, TypeVar

import numpy as np
import orjson
from pydantic import ConfigDict, TypeAdapter, ValidationError

from model_store.version import Outline, Summary, Version
from scarf_core.arrays import AnyArray
from scarf_core.certification.limits import LIMITS
from scarf_core.families import FAMILIES
from scarf_core.families.base import StoredFamily

ARRAY_KEY = "$array"

Part = TypeVar("Part")
ReadArray = Callable[[str], AnyArray]


class UnknownPartError(Exception):
    """Names a key, a family or a limit of a later release."""


def flatten(value: Any, path: str, arrays: dict[str, AnyArray]) -> Any:
    """The JSON form of `value`. Each array moves to `arrays`, and leaves its name behind."""
    if isinstance(value, np.ndarray):
        arrays[path] = value
        return {ARRAY_KEY: path}
    if dataclasses.is_dataclass(value):
        return {
            field.name: flatten(getattr(value, field.name), f"{path}.{field.name}", arrays)
            for field in dataclasses.fields(value)
        }
    if isinstance(value, dict):
        return {key: flatten(item, f"{path}.{key}", arrays) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [flatten(item, f"{path}.{at}", arrays) for at, item in enumerate(value)]
    return value.item() if isinstance(value, np.generic) else value


def require_plain_json(document: Any) -> None:
    """Refuse what no reply could carry: broken Unicode, or a whole number past 64 bits."""
    orjson.dumps(document)


def build_summary(manifest: dict[str, Any]) -> Summary:
    summary = _build(Summary, manifest["summary"])
    _require_known(summary.certificate.limits, LIMITS)
    require_plain_json(summary.describe())
    return summary


def build_outline(manifest: dict[str, Any], read_array: ReadArray) -> Outline:
    model = manifest["model"]
    names = "schema", "encoder", "layer", "reasons", "grades", "offers", "notice"
    parts = {name: _with_arrays(model[name], read_array) for name in names if name in model}
    checks_gaps = model.get("gaps") is not None
    return _build(Outline, parts | {"summary": build_summary(manifest), "checks_gaps": checks_gaps})


def build_version(manifest: dict[str, Any], read_array: ReadArray) -> Version:
    """Every part checks its own shapes and indices as it is built. An unknown key is refused."""
    holding_arrays = ("model", "reference", "fitted_rows", "certification_rows", "held_out")
    parts = manifest | {
        key: _with_arrays(manifest.get(key), read_array)
        for key in (*holding_arrays, "arrears", "held_out_loans")
    }
    del parts["checksums"]
    build_summary(manifest)
    _require_known([parts["model"]["family"]["kind"]], FAMILIES)
    kind = FAMILIES[parts["model"]["family"]["kind"]].served_class()
    family: StoredFamily = _build(kind, parts["model"]["family"])
    parts["model"]["family"] = family
    version = _build(Version, parts)
    require_plain_json(version.describe())
    family.check_features(len(version.model.schema.features))
    return version


def _with_arrays(value: Any, read_array: ReadArray) -> Any:
    if isinstance(value, list):
        return [_with_arrays(item, read_array) for item in value]
    if not isinstance(value, dict):
        return value
    if value.keys() == {ARRAY_KEY}:
        return read_array(value[ARRAY_KEY])
    return {key: _with_arrays(item, read_array) for key, item in value.items()}


_adapters: dict[type, TypeAdapter[Any]] = {}


def _build(kind: type[Part], fields: dict[str, Any]) -> Part:
    if kind not in _adapters:
        # An adapter takes no configuration for a bare dataclass, hence the tuple.
        config = ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False, extra="forbid")
        _adapters[kind] = TypeAdapter(tuple[kind], config=config)  # type: ignore[valid-type]
    try:
        built: Part = _adapters[kind].validate_python((fields,))[0]
    except ValidationError as error:
        if (first := error.errors()[0])["type"] == "unexpected_keyword_argument":
            raise UnknownPartError(first["loc"][-1]) from error
        raise
    return built


def _require_known(names: Iterable[str], known: Container[str]) -> None:
    for name in names:
        if name not in known:
            raise UnknownPartError(name)
