"""Base classes, and the annotations that carry Kubernetes' schema extensions."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, Strict
from pydantic.alias_generators import to_camel
from pydantic.json_schema import JsonDict

Json = dict[str, Any]


class Model(BaseModel):
    """Immutable and camelCase on the wire. Unknown keys are skipped, so an older release reads newer data."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        use_attribute_docstrings=True,
        allow_inf_nan=False,
        frozen=True,
        defer_build=True,
    )

    def to_json(self) -> Json:
        return self.model_dump(mode="json", exclude_none=True)


class Input(Model):
    """Written by a person. An unknown key is refused, since skipping it would measure something else."""

    model_config = ConfigDict(extra="forbid", validate_default=True)


def rule(cel: str, message: str, *, field: str | None = None, expression: str | None = None) -> JsonDict:
    """A CEL rule. `field` is where the error points; `expression` builds a message that quotes the input."""
    optional = {"fieldPath": field and f".{field}", "messageExpression": expression}
    return {"rule": cel, "message": message} | {key: value for key, value in optional.items() if value}


def rules(*validations: JsonDict) -> JsonDict:
    return {"x-kubernetes-validations": list(validations)}


def keyed_by(key: str) -> JsonDict:
    return {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": [key]}


DISTINCT: JsonDict = {"x-kubernetes-list-type": "set"}

# Strict, or YAML's `yes` would count as 1.
Count = Annotated[int, Strict()]
Flag = Annotated[bool, Strict()]
Name = Annotated[
    str, Field(min_length=1, max_length=63, pattern=r"^[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?$")
]
