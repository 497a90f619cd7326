"""Checks objects against the schemas of Kubernetes' own kinds, and of the CRDs at hand."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

from jsonschema import Draft4Validator, Draft202012Validator, ValidationError
from jsonschema.protocols import Validator
from pydantic.json_schema import GenerateJsonSchema

from crds.base import Json
from crds.definitions import definitions
from crds.json_schema import schemas_of
from crds.names import group_of
from crds.refs import CRD
from template_operator.errors import CommandError

# The client's models call a quantity a string, but the API server takes a number too.
_QUANTITY = re.compile(
    r"\.(limits|requests|hard|default|defaultRequest|max|min|maxLimitRequestRatio|capacity"
    r"|overhead|podFixed)\.[^\[]+$|\.(sizeLimit|divisor|averageValue|target\.value)$"
)
_LONGEST_MESSAGE = 200


class Schemas:
    def __init__(self, objects: Iterable[Json]) -> None:
        self._custom = dict(_ours())
        for obj in objects:
            if (group_of(obj["apiVersion"]), obj["kind"]) == CRD:
                self._custom |= _validators_of(obj)

    def objections(self, obj: Json) -> Iterator[str]:
        """A custom kind without its CRD passes, except for its metadata."""
        api_version, kind = obj["apiVersion"], obj["kind"]
        if built_in := _built_in(api_version, kind):
            yield from _objections(built_in, obj, "")
        elif "." not in group_of(api_version):
            yield f"Kubernetes has no kind {kind} in {api_version}"
        else:
            yield from _objections(_model("V1ObjectMeta"), obj["metadata"], ".metadata")
            yield from _objections(self._custom.get((api_version, kind)), obj, "")


def _objections(validator: Validator | None, value: Json, prefix: str) -> Iterator[str]:
    for error in validator.iter_errors(_as_stored(value)) if validator else ():
        steps = (f"[{key}]" if isinstance(key, int) else f".{key}" for key in error.absolute_path)
        path = prefix + "".join(steps)
        is_number = type(error.instance) in (int, float) and error.validator_value == "string"
        if not (
            is_number and isinstance(validator, Draft202012Validator) and _QUANTITY.search(path)
        ):
            yield from _described(error, path)


def _described(error: ValidationError, path: str) -> Iterator[str]:
    if error.validator == "additionalProperties":
        unknown = error.instance.keys() - error.schema.get("properties", {}).keys()
        yield from (f"{f'{path}.{key}'[1:]}: unknown field" for key in sorted(unknown))
    else:
        yield f"{path[1:] or 'the object'}: {error.message[-_LONGEST_MESSAGE:]}"


def _as_stored(value: Any) -> Any:
    """The API server drops the fields that are null."""
    if isinstance(value, dict):
        return {key: _as_stored(item) for key, item in value.items() if item is not None}
    return list(map(_as_stored, value)) if isinstance(value, list) else value


@cache
def _ours() -> dict[tuple[str, str], Validator]:
    return {key: value for each in definitions() for key, value in _validators_of(each).items()}


def _validators_of(definition: Json) -> dict[tuple[str, str], Validator]:
    try:
        # OpenAPI 3.0, which CRDs use, has draft 4's form of `exclusiveMinimum`.
        return {key: Draft4Validator(schema) for key, schema in schemas_of(definition).items()}
    except (KeyError, TypeError, AttributeError):
        name = (definition.get("metadata") or {}).get("name")
        raise CommandError(
            f"{CRD[1]} {name} needs a group, a kind and versions with schemas"
        ) from None


def _built_in(api_version: str, kind: str) -> Validator | None:
    group, version = group_of(api_version), api_version.rpartition("/")[2]
    if "." in group and not group.endswith(".k8s.io"):
        return None
    name = version.capitalize() + kind
    return _model((group.partition(".")[0] or "core").capitalize() + name) or _model(name)


class _WithoutNull(GenerateJsonSchema):
    """With an `anyOf` around each optional field, an error would name only the outermost one."""

    def nullable_schema(self, schema: Any) -> Json:
        return self.generate_inner(schema["schema"])


@cache
def _model(name: str) -> Validator | None:
    from kubernetes.client import models

    if (model := getattr(models, name, None)) is None:
        return None
    schema = model.model_json_schema(mode="serialization", schema_generator=_WithoutNull)
    return Draft202012Validator(schema)
