"""To and from JSON and YAML. The YAML functions are Helm's, since Sprig has none."""

import dataclasses
import re
from collections.abc import Callable
from typing import Any

import orjson

from rendering import yaml
from rendering.engines.go.internals import NilSlice, defaults, unwrap_function_result
from rendering.engines.go.semver import Version
from rendering.engines.go.times import Time

_RAW_BYTE = re.compile("[\udc80-\udcff]")


def _as_data(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _as_data(item) for key, item in value.items()}
    if isinstance(value, list):
        return None if isinstance(value, NilSlice) else [_as_data(item) for item in value]
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Time):
        return value.Format("2006-01-02T15:04:05.999999999Z07:00")
    return str(value) if isinstance(value, Version) else dataclasses.asdict(value)


def _json_writer(write: Callable[[Any], Any]) -> Callable[[Any], str]:
    def to_json(value: Any) -> str:
        return _RAW_BYTE.sub(r"\\ufffd", str(unwrap_function_result(write(_as_data(value)))))

    return to_json


def to_yaml(value: Any) -> str:
    return yaml.dump(_as_data(value)).removesuffix("\n")


def from_yaml(text: str) -> Any:
    """A failure is a map with the key Error, and numbers are floats."""
    try:
        first, *_ = [*yaml.load_documents(text), {}]
    except yaml.YamlError as error:
        return {"Error": str(error)}
    return _with_floats(first) if isinstance(first, dict) else {"Error": "the YAML is not a map"}


def from_yaml_array(text: str) -> list[Any]:
    """A failure is a list of one message."""
    try:
        first, *_ = [*yaml.load_documents(text), []]
    except yaml.YamlError as error:
        return [str(error)]
    return _with_floats(first) if isinstance(first, list) else ["the YAML is not a list"]


def from_json_array(text: str) -> list[Any]:
    """A failure is a list of one message."""
    try:
        value = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        return [str(error)]
    return (
        _with_floats(value or []) if isinstance(value, list | None) else ["the JSON is not a list"]
    )


def _with_floats(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_floats(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_floats(item) for item in value]
    return float(value) if type(value) is int else value


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "toJson": _json_writer(defaults.to_json),
    "toRawJson": _json_writer(defaults.to_raw_json),
    "toPrettyJson": _json_writer(defaults.to_pretty_json),
    "mustToJson": _json_writer(defaults.must_to_json),
    "mustToRawJson": _json_writer(defaults.must_to_raw_json),
    "mustToPrettyJson": _json_writer(defaults.must_to_pretty_json),
    "toYaml": to_yaml,
    "fromYaml": from_yaml,
    "fromYamlArray": from_yaml_array,
    "fromJsonArray": from_json_array,
}
