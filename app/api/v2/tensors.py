"""From input tensors to applications, and from decisions to output tensors."""

import io
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import orjson

from app import limits
from app.api.v2.schemas import Datatype, InputTensor
from app.errors import RequestError, TooLargeError
from scarf_core.arrays.widening import as_meant, widen
from scarf_core.model import Model
from scarf_core.scorer import Answer, flat_numbers

ID_INPUT = "application_id"


def read_applications(
    tensors: Sequence[InputTensor], binary: bytes, features: Sequence[str]
) -> list[dict[str, Any]]:
    """One tensor for each feature, or one matrix with a column for each of `features`."""
    rows, stream = tensors[0].shape[0], io.BytesIO(binary)
    names = [tensor.name for tensor in tensors if tensor.name != ID_INPUT]
    is_matrix = has_matrix(tensors, features)
    # As JSON, each application repeats the names, and the ledger keeps it so.
    size = rows * sum(len(name) + 4 for name in (features if is_matrix else names))
    if rows > limits.BATCH_APPLICATIONS or size > limits.BATCH_BYTES:
        raise TooLargeError(
            f"One call may hold {limits.BATCH_APPLICATIONS:,} applications, and "
            f"{limits.in_words(limits.BATCH_BYTES)} as JSON. Split it.",
            "inputs",
        )
    columns: dict[str, list[Any]] = {}
    for index, tensor in enumerate(tensors):
        held = features if is_matrix and tensor.name != ID_INPUT else [tensor.name]
        try:
            if tensor.name in columns:
                raise ValueError("it is given twice. Send it once")
            values = _values(tensor, rows, len(held), stream)
        except ValueError as error:
            message = f"Input {tensor.name[:100]!r} cannot be read: {error}."
            raise RequestError(message, f"inputs[{index}]", index) from None
        columns |= {name: values[place :: len(held)] for place, name in enumerate(held)}
    if stream.read(1):
        raise RequestError("The body has more binary data than its inputs declare.", "inputs")
    ids = [None] * rows if ID_INPUT in features else columns.pop(ID_INPUT, [None] * rows)
    return [
        {
            "application_id": ids[row],
            "features": {name: cells[row] for name, cells in columns.items()},
        }
        for row in range(rows)
    ]


def has_matrix(tensors: Sequence[InputTensor], features: Sequence[str]) -> bool:
    names = [tensor.name for tensor in tensors if tensor.name != ID_INPUT]
    return len(names) == 1 and names[0] not in features


def _values(tensor: InputTensor, rows: int, width: int, stream: io.BytesIO) -> list[Any]:
    if tensor.shape != [rows, width] and (width > 1 or tensor.shape != [rows]):
        raise ValueError(
            f"its shape should be [{rows}, {width}]. Send one input of shape [N] for each "
            "feature, by name, or one matrix with a column for each in the metadata's order"
        )
    size = (tensor.parameters or {}).get("binary_data_size")
    if tensor.data is not None:
        values = [x for item in tensor.data for x in (item if type(item) is list else [item])]
        if tensor.datatype in ("FP16", "FP32"):
            values = _as_meant(values, tensor.datatype)
    elif type(size) is int and 0 <= size <= limits.BATCH_BYTES:
        values = _unpack(stream.read(size), tensor.datatype, rows * width)
    else:
        raise ValueError("it has neither data nor a binary_data_size")
    if len(values) != rows * width:
        raise ValueError(f"its shape needs {rows * width:,} values, and it has another number")
    # A tensor of text has no null, so there an empty element is the missing value.
    return [None if value == "" else value for value in values]


def _as_meant(values: list[Any], datatype: str) -> list[Any]:
    """Clients write a float32 0.4 into JSON as 0.4000000059604645."""
    sent = np.array([value for value in values if type(value) is float])
    meant = iter(as_meant(sent, _dtype(datatype)).tolist())
    return [next(meant) if type(value) is float else value for value in values]


def _dtype(datatype: str) -> np.dtype[Any]:
    return np.dtype(datatype.lower().replace("fp", "float")).newbyteorder("<")


def _unpack(content: bytes, datatype: str, count: int) -> list[Any]:
    """The binary tensor extension: little-endian numbers, or text after its 4-byte length."""
    if datatype != "BYTES":
        kind = _dtype(datatype)
        if len(content) != count * kind.itemsize:
            raise ValueError("its binary data does not fit its shape")
        stored = np.frombuffer(content, kind)
        numbers = (widen(stored) if kind.kind == "f" else stored).tolist()
        if any(map(math.isinf, numbers)):
            raise ValueError("it holds a number that is not finite. Send NaN for a missing value")
        return [None if math.isnan(number) else number for number in numbers]
    texts: list[str] = []
    start = 0
    while start < len(content) and len(texts) <= count:
        end = start + 4 + int.from_bytes(content[start : start + 4], "little")
        try:
            texts.append(content[start + 4 : end].decode())
        except UnicodeDecodeError:
            raise ValueError("its text is not UTF-8") from None
        start = end
    if start > len(content):
        raise ValueError("its binary data is cut short")
    return texts


class Output(NamedTuple):
    datatype: Datatype
    read: Callable[[Answer], Any]


def outputs_of(model: Model) -> dict[str, Output]:
    """Named like the columns of `scarf score`. Lists travel as JSON text."""

    def plain(datatype: Datatype, field: str, key: str | None = None) -> Output:
        return Output(datatype, lambda reply: reply[field] if key is None else reply[field][key])

    def as_json(field: str) -> Output:
        return Output("BYTES", lambda reply: orjson.dumps(reply[field]).decode())

    # Clients may read by position, and the costs have always come last among the numbers.
    numbers = sorted(flat_numbers(model).items(), key=lambda item: item[1][0] == "expected_costs")
    return {
        "decision": plain("BYTES", "decision"),
        "abstained": plain("BOOL", "abstained"),
        **{name: plain("FP64", *source) for name, source in numbers},
        **{name: as_json(name) for name in ("referral_causes", "reasons", "warnings")},
        "decision_id": plain("BYTES", "decision_id"),
        # A repeated call may be owed a reply that release 1.0 recorded.
        "rules": Output("BYTES", lambda reply: orjson.dumps(reply.get("rules", [])).decode()),
        "model_version": plain("BYTES", "model_version"),
        **{name: as_json(name) for name in ("grade", "terms") if model.grades},
        **({"offer": as_json("offer")} if model.offers else {}),
    }
