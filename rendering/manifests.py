"""From rendered text to objects that are sound enough for the rest of the operator to handle."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from crds.names import CHART_ANNOTATION, HOOK_RUN_ANNOTATION
from crds.refs import CRD
from rendering import limits, yaml
from rendering.fault import Fault, in_result

_RENDER = "the rendered YAML"
_VALUES = "the rendered valuesTemplate"
# These values become part of API paths, so they are checked strictly.
_API_VERSION = re.compile(r"([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[a-z0-9][-a-z0-9]*")
_KIND = re.compile(r"[A-Za-z][-A-Za-z0-9]{0,62}")
_NAME = re.compile(r"(?!\.\.?\Z)[^/%\x00-\x1f]{1,1024}")
_NAMESPACE = re.compile(r"([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)?")


def parse_objects(
    text: str, screen: Callable[[Any], Any] = lambda item: item
) -> list[dict[str, Any]]:
    """`screen` sees each object before it is checked. It may replace it, or drop it with None."""
    objects = []
    for document in _documents(text, _RENDER):
        try:
            items = list(unwrap_lists(document.value))
            objects += [
                _without_role(checked_object(kept))
                for item in items
                if (kept := screen(item)) is not None or item is None
            ]
        except ValueError as error:
            raise in_result("manifest", str(error), _RENDER, text, document.line) from None
        if len(objects) > limits.OBJECTS:
            detail = f"the render has more than {limits.OBJECTS:,} objects; split the instance"
            raise Fault("limit", detail)
    return objects


def parse_values(text: str) -> dict[str, Any]:
    documents = _documents(text, _VALUES)
    for document in documents:
        if document is not documents[0] or not isinstance(document.value, dict):
            raise in_result("malformed", "it must be one mapping", _VALUES, text, document.line)
    return dict(documents[0].value) if documents else {}


def unwrap_lists(value: Any) -> Iterator[Any]:
    """The items of a `List` or a `ConfigMapList`, or else the value itself."""
    match value:
        case {"kind": str(kind), "items": list(items)} if kind.endswith("List"):
            # The API server leaves these out of the items of a typed list.
            implied = {"apiVersion": value.get("apiVersion"), "kind": kind.removesuffix("List")}
            for item in items:
                typed = kind != "List" and isinstance(item, dict)
                yield from unwrap_lists(implied | item if typed else item)
        case {"kind": "List"} if value.get("items") is None:
            return
        case _:
            yield value


def checked_object(obj: Any) -> dict[str, Any]:
    """Raises ValueError, naming the field but not its value."""
    if not isinstance(obj, dict):
        raise ValueError("a document must be a mapping with apiVersion, kind and metadata")
    kind = _string(obj, "kind", _KIND, "kind", "a name such as ConfigMap")
    _string(obj, "apiVersion", _API_VERSION, f"{kind}: apiVersion", "like v1 or apps/v1")
    metadata = obj.get("metadata")
    if not isinstance(metadata, dict):
        raise ValueError(f"{kind}: metadata must be a mapping with a name")
    if metadata.get("generateName") and not metadata.get("name"):
        raise ValueError(f"{kind}: generateName can't be applied; set metadata.name")
    name = _string(metadata, "name", _NAME, f"{kind}: metadata.name", "one line without / or %")
    if metadata.get("namespace") is not None:
        subject = f"{kind} {name}: metadata.namespace"
        _string(metadata, "namespace", _NAMESPACE, subject, "a lower-case DNS label")
    for field in ("labels", "annotations"):
        if metadata.get(field) is not None:
            metadata[field] = _string_map(metadata[field], f"{kind} {name}: metadata.{field}")
    return obj


def _without_role(obj: dict[str, Any]) -> dict[str, Any]:
    """Drops the marks of a hook and of a shared object, which a template may have copied.

    With them, the copy would never be applied, or never be deleted. A CRD has no copy by another
    name, so it stays shared.
    """
    if annotations := obj["metadata"].get("annotations"):
        annotations.pop(HOOK_RUN_ANNOTATION, None)
        if obj["kind"] != CRD[1]:
            annotations.pop(CHART_ANNOTATION, None)
    return obj


def _documents(text: str, what: str) -> list[yaml.Document]:
    if len(text.encode(errors="replace")) > limits.TEXT_BYTES:
        raise Fault("limit", limits.TOO_MUCH_TEXT)
    try:
        return yaml.read_documents(text)
    except yaml.YamlError as error:
        raise in_result("malformed", error.problem, what, text, error.line) from None


def _string(
    parent: dict[str, Any], key: str, pattern: re.Pattern[str], subject: str, expected: str
) -> str:
    value = parent.get(key)
    if value is not None and not isinstance(value, str):
        raise ValueError(f"{subject} is {_type_of(value)}, not a string; quote it")
    if value is None or not pattern.fullmatch(value):
        raise ValueError(f"{subject} must be {expected}" if value else f"{subject} is missing")
    return value


def _string_map(mapping: Any, subject: str) -> dict[str, str]:
    if not isinstance(mapping, dict):
        raise ValueError(f"{subject} must be a mapping, not {_type_of(mapping)}")
    for key, value in mapping.items():
        if value is not None and not isinstance(value, str):
            raise ValueError(f"{subject}: {key} is {_type_of(value)}, not a string; quote it")
    return {key: value or "" for key, value in mapping.items()}


def _type_of(value: Any) -> str:
    types = {bool: "a boolean", list: "a list", dict: "a mapping", str: "a string"}
    return types.get(type(value), "a number")
