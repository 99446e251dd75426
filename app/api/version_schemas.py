"""Narrows the published schemas to what one version reads and answers."""

from typing import Any

import numpy as np

from model_store import Version
from scarf_core.labels import NOT_BOOKED
from scarf_core.model import Model
from scarf_core.schema import COMMA_NUMBER, MAX_TEXT_LENGTH, Feature
from scarf_core.sources import Tree
from scarf_core.spelling import TRUTHS

_NUMBER_AS_TEXT = r"^\s*[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?\s*$"


def narrow_to_version(shapes: dict[str, Any], version: Version) -> None:
    schema = version.model.schema
    unread = {"description": "Accepted and recorded. The model never sees it."}
    columns = {name: unread for name in schema.columns if name not in schema.formulas}
    columns |= {name: _feature(feature) for name, feature in schema.sent.items()}
    for name in (feature.name for feature in schema.rule_inputs if feature.name in schema.sent):
        columns[name]["description"] = "Read only by the lender's rules or derived fields."
    ignores = schema.extra_fields == "ignore"
    shapes["Features"] = _branch(schema.nesting.tree, columns, ignores) | {
        "title": "Features",
        "description": f"The features of {version.name}. One that is null or left out is missing."
        + " Any other field is ignored, and not stored." * ignores,
        "type": "object",
    }

    features = example_features(version.model)
    example = {"application_id": "A-1042", "features": schema.nesting.nested(features)}
    shapes["Application"]["examples"] = [example]
    shapes["Batch"]["examples"] = [{"applications": [example]}]
    tensors = [
        {"name": name, "shape": [1], "datatype": "BYTES" if isinstance(value, str) else "FP64"}
        | {"data": [value]}
        for name, value in features.items()
    ]
    shapes["InferenceRequest"]["examples"] = [{"inputs": tensors}]

    decision = shapes["Decision"]
    decision["properties"]["decision"]["enum"] = list(schema.actions)
    if codes := [rule.code for rule in version.model.layer.credit_policy.rules]:
        decision["properties"]["rules"]["items"]["examples"] = codes
    odds = ("probability_of_default", "probabilities")
    given, absent = odds if schema.is_binary else reversed(odds)
    decision["required"].append(given)
    del decision["properties"][absent]
    if version.model.robustness is None:
        del decision["properties"]["robust_radius"]
    shapes["Outcome"]["properties"]["outcome"] |= {
        "description": "A label of the version that made the decision, or `not_booked`.",
        "examples": [*schema.classes, NOT_BOOKED],
    }


def _branch(branch: str | Tree, columns: dict[str, Any], ignores: bool) -> dict[str, Any]:
    if isinstance(branch, str):
        return dict(columns[branch])
    parts = {key: _branch(inner, columns, ignores) for key, inner in branch.items()}
    if places := [key for key in parts if isinstance(key, int)]:
        items = [parts.get(at, ignores) for at in range(max(places) + 1)]
        return {"type": ["array", "null"], "prefixItems": items, "items": ignores}
    return {"type": ["object", "null"], "properties": parts, "additionalProperties": ignores}


def _feature(feature: Feature) -> dict[str, Any]:
    if feature.kind == "category":
        return {
            "description": "A category. One that training never saw is scored with a warning.",
            "type": ["string", "number", "boolean", "null"],
            "maxLength": MAX_TEXT_LENGTH,
            "examples": list(feature.levels),
        }
    forms: list[dict[str, Any]] = [
        {"type": "number"},
        {"type": "null"},
        {"type": "string", "pattern": _NUMBER_AS_TEXT, "maxLength": MAX_TEXT_LENGTH},
    ]
    if markers := [marker for marker in feature.missing_markers if marker != "nan"]:
        forms.append({"type": "string", "enum": markers, "description": "Means missing."})
    if feature.is_flag:
        forms += [{"type": "boolean"}, {"type": "string", "enum": list(TRUTHS)}]
    if feature.decimal == ",":
        forms.append({"type": "string", "pattern": f"^{COMMA_NUMBER.pattern}$"})
    codes = ", ".join(f"{code:.15g}" for code in feature.special_codes)
    description = "A finite number." + (f" Special codes: {codes}." if codes else "")
    return {"description": description, "anyOf": forms}


_PLAIN_AMOUNT = 1000.0


def example_features(model: Model) -> dict[str, str | float | None]:
    """The typical applicant against whom reasons are measured: medians and commonest levels."""
    schema, encoder = model.schema, model.encoder
    example: dict[str, str | float | None] = {}
    for position, feature in enumerate(schema.features):
        values, scores = encoder.knots_of(position)
        typical = model.reasons.encoded[position]
        if feature.kind == "number":
            example[feature.name] = _rounded(np.interp(typical, scores, values))
        elif feature.levels:
            example[feature.name] = feature.levels[int(values[np.abs(scores - typical).argmin()])]
        else:
            example[feature.name] = None
    for amount in schema.model_inputs[len(schema.features) :]:
        example[amount.name] = _rounded(
            min(max(_PLAIN_AMOUNT, encoder.lowest[-1]), encoder.highest[-1])
        )
    behind = set[str]().union(*model.formulas.inputs.values())
    others = (feature for feature in schema.rule_inputs if feature.name in behind)
    example |= {f.name: f.span and _rounded(sum(f.span) / 2) for f in others}
    return {name: value for name, value in example.items() if name in schema.sent}


def _rounded(value: float) -> float:
    short = float(f"{value:.6g}")
    return int(short) if short.is_integer() and abs(short) < 1e15 else short
