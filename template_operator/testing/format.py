"""The TemplateTest file format. Whatever could let a check be skipped unseen is an error."""

import re
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, StrictBool, StrictInt, model_validator

from crds.base import Json, Name, NamespaceName, SpecModel, require
from crds.conditions import Reason
from template_operator.testing import assertions


def _known_reason(text: str) -> str:
    reasons = ", ".join(_OFFLINE_REASONS)
    require(text in _OFFLINE_REASONS, f"should be one of {reasons}")
    return text


def _kubernetes_object(obj: Json) -> Json:
    name = obj["metadata"].get("name") if isinstance(obj.get("metadata"), dict) else None
    parts = obj.get("apiVersion"), obj.get("kind"), name
    require(
        all(isinstance(p, str) and p for p in parts), "needs apiVersion, kind and metadata.name"
    )
    return obj


_OFFLINE_REASONS = (
    Reason.INVALID_PARAMETER,
    Reason.OVERRIDE_NOT_ALLOWED,
    Reason.UNSAFE_PARAMETER,
    Reason.PARAMETER_RESOLUTION_FAILED,
    Reason.NAMESPACE_SELECTOR_MATCHED_ZERO,
    Reason.NAMESPACE_NOT_PERMITTED,
    Reason.TEMPLATE_EXECUTION_FAILED,
    Reason.INVALID_DELETION_POLICY,
    Reason.VALIDATION_FAILED,
)


class _Part(SpecModel):
    @model_validator(mode="before")
    @classmethod
    def _no_empty_keys(cls, given: Any) -> Any:
        for key, value in given.items() if isinstance(given, dict) else ():
            require(value is not None, f"{key} has no value")
        return given


class Match(_Part):
    api_version: Name | None = None
    kind: Name | None = None
    name: Name | None = None
    namespace: Name | None = None
    labels: dict[str, str] = {}

    def fits(self, obj: Json) -> bool:
        metadata = obj["metadata"]
        pairs = (
            (self.api_version, obj["apiVersion"]),
            (self.kind, obj["kind"]),
            (self.name, metadata["name"]),
            (self.namespace, metadata.get("namespace")),
        )
        has_labels = self.labels.items() <= (metadata.get("labels") or {}).items()
        return has_labels and all(wanted in (None, actual) for wanted, actual in pairs)


class Expectation(_Part):
    match: Match
    assertion: Annotated[str, AfterValidator(assertions.checked)] | None = Field(
        None, alias="assert"
    )
    count: Annotated[StrictInt, Field(ge=0)] | None = None
    """Without it, at least one object must match."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(not (self.assertion and self.count == 0), "with count 0, assert would never run")
        return self


class CaseInstance(_Part):
    template: Name
    """NAME, or NAMESPACE/NAME if the files have several of that name."""
    name: Name = "test"
    namespace: Annotated[NamespaceName, Field(min_length=1)] = "default"
    labels: dict[str, str] = {}
    parameters: dict[str, Any] = {}


class Case(_Part):
    name: Annotated[str, Field(min_length=1, max_length=200)]
    instance: CaseInstance | None = None
    """Without it, the case renders the instances and sets in the files."""
    objects: list[Annotated[Json, AfterValidator(_kubernetes_object)]] = []
    expect: list[Expectation] = []
    snapshot: StrictBool = False
    expect_failure: Annotated[str, AfterValidator(_known_reason)] | None = None
    expect_message: Annotated[str, Field(min_length=1)] | None = None

    @property
    def slug(self) -> str:
        return re.sub(r"\W+", "-", self.name.casefold()).strip("-")[:60] or "case"

    @model_validator(mode="after")
    def _check(self) -> Self:
        has_objects = bool(self.expect or self.snapshot)
        is_failure = self.expect_failure is not None
        require(
            not (is_failure and has_objects), "expectFailure goes with neither expect nor snapshot"
        )
        require(is_failure or not self.expect_message, "expectMessage needs expectFailure")
        return self


class TemplateTest(_Part):
    api_version: str
    kind: str
    files: list[Annotated[str, Field(min_length=1)]] = Field(min_length=1)
    charts: dict[str, str] = {}
    trusted_namespaces: list[str] = []
    kube_version: str = ""
    api_versions: list[str] = []
    cases: list[Case] = Field(min_length=1)
