"""Gives the published schemas their examples, and narrows them to what one version reads."""

from typing import Any

import numpy as np

from model_store import Version
from scarf_core.labels import NOT_BOOKED
from scarf_core.model import Model
from scarf_core.schema import COMMA_NUMBER, MAX_TEXT_LENGTH, Feature
from scarf_core.sources import Tree
from scarf_core.spelling import TRUTHS

Values = dict[str, Any]

_NUMBER_AS_TEXT = r"^\s*[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?\s*$"
# Each route's own, or trying one would supersede the decision that a verdict is to be tried on.
EXAMPLE_ID, _BATCH_ID, _TENSOR_ID = "A-1042", "A-1043", "A-1044"


def add_examples(shapes: dict[str, Any]) -> None:
    """These work on any version, and reveal nothing of it. An empty application is referred."""
    _set_application(shapes, {}, {"application_id": _TENSOR_ID})
    _set_outcome(shapes, NOT_BOOKED)
    verdict = {"verdict": "decline", "reasons": ["The income could not be verified"]}
    shapes["GivenVerdict"]["examples"] = [verdict | {"note": "The employer did not confirm it."}]
    shapes["Recalibration"]["examples"] = [{"outcome_horizon_days": 365}]


def _set_application(shapes: dict[str, Any], document: Values, inputs: Values) -> None:
    example = {"application_id": EXAMPLE_ID, "features": document}
    shapes["Application"]["examples"] = [example]
    shapes["Batch"]["examples"] = [{"applications": [example | {"application_id": _BATCH_ID}]}]
    tensors = [
        {"name": name, "shape": [1], "datatype": "BYTES" if isinstance(value, str) else "FP64"}
        | {"data": [value]}
        for name, value in inputs.items()
    ]
    shapes["InferenceRequest"]["examples"] = [{"inputs": tensors}]


def _set_outcome(shapes: dict[str, Any], label: str) -> None:
    outcome = {"application_id": EXAMPLE_ID, "outcome": label}
    shapes["Outcomes"]["examples"] = [{"outcomes": [outcome]}]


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
    _set_application(shapes, schema.nesting.nested(features), features)
    _set_outcome(shapes, schema.classes[0])
    shapes["NewRule"]["properties"]["when"]["examples"] = [
        f"`{schema.features[0].name}` is missing"
    ]
    if not schema.is_binary:  # it approves nobody, so it can be recalibrated only on given rows
        del shapes["Recalibration"]["examples"]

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
    if version.model.family.kind != "scorecard":
        del decision["properties"]["points"]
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
    example = {name: value for name, value in example.items() if name in schema.sent}
    choices = {f.name: _choices(model, f) for f in schema.rule_inputs if f.name in schema.sent}
    example |= {name: options[0] for name, options in choices.items()}
    for name, options in choices.items():
        example[name] = _least_stopped(model, example, name, options)
    return example


def _choices(model: Model, feature: Feature) -> list[str | float]:
    """For a column that only rules read. Of its categories, a version has those that they name."""
    if feature.kind == "category":
        return [*feature.levels, "other", *feature.rule_levels]
    book = model.rulebook
    named = sorted(book.thresholds.get(feature.name, ())) if book else []
    middle = [float(f"{sum(feature.span) / 2:.2g}")] if feature.span else []
    near = [number + step for number in named for step in (0, 1, -1)]
    return [_rounded(number) for number in (*feature.known_numbers, *middle, *near, 1, 0)]


def _least_stopped(
    model: Model, example: Values, name: str, values: list[str | float]
) -> str | float:
    """The first value with which the most rules can be checked, and then the fewest fire."""
    if model.rulebook is None:
        return values[0]
    rows = np.array([model.schema.code_row(example | {name: value}) for value in values])
    checks = model.rulebook.check(model.formulas.fill(rows))
    faults = np.hstack([checks.unsettled, checks.missing, checks.outside, checks.unknown])
    return values[int(np.lexsort((checks.fired.sum(axis=1), faults.sum(axis=1)))[0])]


def _rounded(value: float) -> float:
    short = float(f"{value:.6g}")
    return int(short) if short.is_integer() and abs(short) < 1e15 else short
