"""From decisions to output tensors, one row for each application."""

from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

import orjson

from scarf_core.model import Model

Decision = dict[str, Any]


class Output(NamedTuple):
    datatype: str
    read: Callable[[Decision], Any]

    def metadata(self, name: str, rows: int = -1) -> dict[str, Any]:
        return {"name": name, "datatype": self.datatype, "shape": [rows, 1]}

    def tensor(self, name: str, decisions: Sequence[Decision]) -> dict[str, Any]:
        return self.metadata(name, len(decisions)) | {"data": list(map(self.read, decisions))}


def outputs_of(model: Model) -> dict[str, Output]:
    """Named like the columns of `scarf score`. Lists travel as JSON text."""

    def part(field: str, key: str) -> Output:
        return Output("FP64", lambda decision: decision[field][key])

    def as_json(field: str) -> Output:
        return Output("BYTES", lambda decision: orjson.dumps(decision[field]).decode())

    schema = model.schema
    numbers = ["score", "severity"]
    numbers += ["probability_of_default"] * schema.is_binary
    numbers += ["robust_radius"] * (model.robustness is not None)
    return {
        "decision": Output("BYTES", itemgetter("decision")),
        "abstained": Output("BOOL", itemgetter("abstained")),
        **{name: Output("FP64", itemgetter(name)) for name in numbers},
        **{
            f"probability_{name}": part("probabilities", name)
            for name in (() if schema.is_binary else schema.classes)
        },
        **{f"cost_{name}": part("expected_costs", name) for name in schema.actions},
        **{name: as_json(name) for name in ("referral_causes", "reasons", "warnings")},
        "decision_id": Output("BYTES", itemgetter("decision_id")),
    }
