"""What all models of the API share: camelCase on the wire, and Kubernetes' schema extensions."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, WithJsonSchema, model_validator
from pydantic.alias_generators import to_camel

from crds.raw import Json as Json

_PERCENTAGE = r"^(100|[1-9]?[0-9])%$"

Name = Annotated[str, Field(min_length=1, max_length=253)]
NamespaceName = Annotated[str, Field(max_length=63, pattern=r"^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$")]
ACCOUNT_NAME = r"^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$"
AccountName = Annotated[str, Field(max_length=253, pattern=ACCOUNT_NAME)]
Timestamp = Annotated[str, Field(json_schema_extra={"format": "date-time"})]
Duration = Annotated[str, Field(max_length=32, pattern=r"^([0-9]{1,6}[hms])+$")]
Amount = Annotated[
    Annotated[int, Field(ge=0, strict=True)] | Annotated[str, Field(pattern=_PERCENTAGE)],
    WithJsonSchema({"x-kubernetes-int-or-string": True, "minimum": 0, "pattern": _PERCENTAGE}),
]
"""A number, or a percentage such as `25%`."""

_UNIT_SECONDS = {"h": 3600, "m": 60, "s": 1}
_VALUES_BY_OPERATOR = "In and NotIn need values; Exists and DoesNotExist take none"


class Model(BaseModel):
    """Written by machines: a field that we don't know is ignored."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        use_attribute_docstrings=True,
        hide_input_in_errors=True,
    )

    def to_json(self) -> Json:
        return self.model_dump(mode="json", exclude_none=True)


class SpecModel(Model):
    """Written by people: a field that we don't know is a typing mistake."""

    model_config = ConfigDict(extra="forbid")


def rules(*checks: tuple[str, str]) -> ConfigDict:
    """Model configuration that has the API server enforce (CEL rule, message) pairs."""
    validations: list[Any] = [{"rule": rule, "message": message} for rule, message in checks]
    return ConfigDict(json_schema_extra={"x-kubernetes-validations": validations})


def keyed_by(key: str) -> Json:
    """Schema of a list in which `key` is unique."""
    return {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": [key]}


def require(condition: bool, message: str) -> None:
    """The offline twin of an admission rule, for use in validators."""
    if not condition:
        raise ValueError(message)


def seconds_in(duration: str) -> int:
    """Of a Duration, such as `1h30m`."""
    return sum(int(n) * _UNIT_SECONDS[unit] for n, unit in re.findall(r"(\d+)(\w)", duration))


def at_most(amount: int | str, total: int) -> int:
    """Of an Amount that is a limit, so a percentage is rounded down."""
    return amount if isinstance(amount, int) else int(amount[:-1]) * total // 100


def at_least_one(amount: int | str, total: int) -> int:
    """Of an Amount that is a size, so a percentage is rounded up."""
    return max(amount if isinstance(amount, int) else -(-int(amount[:-1]) * total // 100), 1)


def count_set(*values: object) -> int:
    return sum(value is not None for value in values)


def require_unique(names: list[str], what: str) -> None:
    seen: set[str] = set()
    for name in names:
        require(name not in seen, f"{what} {name!r} is listed twice")
        seen.add(name)


class ObjectMeta(Model):
    name: str
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    finalizers: list[str] = []
    deletion_timestamp: str | None = None


class LabelRequirement(SpecModel):
    """One requirement on a label."""

    model_config = rules(
        (
            "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
            _VALUES_BY_OPERATOR,
        )
    )

    key: Annotated[str, Field(max_length=317, pattern=r"^([a-z0-9.-]+/)?[A-Za-z0-9._-]+$")]
    """The label's key."""
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    """How the key relates to the values."""
    values: list[Annotated[str, Field(max_length=63, pattern=r"^[A-Za-z0-9._-]*$")]] = []
    """The values, for In and NotIn."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        require((self.operator in ("In", "NotIn")) == bool(self.values), _VALUES_BY_OPERATOR)
        return self


class LabelSelector(SpecModel):
    """A Kubernetes label selector. An empty one matches everything."""

    match_labels: dict[str, str] = {}
    """Labels that must all be present with these values."""
    match_expressions: list[LabelRequirement] = Field(default=[], max_length=64)
    """Requirements that must all hold."""
