"""The protocol's bodies. Its requests may carry fields that a server does not know."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field

from app import limits

Datatype = Literal[
    "BOOL",
    "UINT8",
    "UINT16",
    "UINT32",
    "UINT64",
    "INT8",
    "INT16",
    "INT32",
    "INT64",
    "FP16",
    "FP32",
    "FP64",
    "BYTES",
]


class InputTensor(BaseModel):
    model_config = ConfigDict(strict=True)

    name: str = Field(description="A feature, or `application_id`.")
    shape: list[Annotated[int, Field(ge=0)]] = Field(min_length=1)
    datatype: Datatype
    parameters: dict[str, Any] | None = None
    data: list[Any] | None = Field(default=None, description="Null stands for a missing value.")


class WantedOutput(BaseModel):
    name: str


class InferenceRequest(BaseModel):
    max_bytes: ClassVar[int] = limits.BATCH_BYTES

    id: Annotated[str, Field(max_length=limits.ID_CHARACTERS)] | None = None
    inputs: list[InputTensor] = Field(min_length=1)
    outputs: list[WantedOutput] | None = None


class TensorMetadata(BaseModel):
    name: str
    datatype: Datatype
    shape: list[int]


class OutputTensor(TensorMetadata):
    data: list[Any]


class InferenceResponse(BaseModel):
    model_name: str
    model_version: str = Field(description="Such as v1, or v1+v2 if each decided some rows.")
    id: str
    outputs: list[OutputTensor]


class ModelMetadata(BaseModel):
    name: str
    versions: list[str]
    platform: str
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]


class ServerMetadata(BaseModel):
    name: str
    version: str
    extensions: list[str]


class ServerHealth(BaseModel):
    live: bool
    ready: bool = True


class ModelReady(BaseModel):
    name: str
    ready: bool
