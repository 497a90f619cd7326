"""The function table: gotpl's Sprig with our corrections, and without environment or DNS."""

import math
from collections.abc import Callable, Mapping
from datetime import datetime
from functools import cache, wraps
from typing import Any

from gotpl import FunctionResult

from rendering.engines.go import byte_strings, formatting, generators, maps, semver, serializing
from rendering.engines.go.internals import (
    UNTYPED_NIL,
    NilSlice,
    dates,
    lists,
    numeric,
    text_func_map,
)
from rendering.engines.go.times import Time
from rendering.engines.go.values import Int64, StringList, StringMap, to_bytes

_Function = Callable[..., Any]

_EXCLUDED = ("env", "expandenv", "getHostByName")
_RESULT_TYPES: dict[_Function, str] = {
    Int64: "add add1 sub div mod mul max min biggest int64 toDecimal",
    StringList: "splitList toStrings sortAlpha regexSplit mustRegexSplit",
    lambda digest: digest.replace("$2b$", "$2a$"): "bcrypt htpasswd",
    lambda moment: Time.of(moment) if isinstance(moment, datetime) else moment: (
        "now toDate mustToDate dateModify mustDateModify date_modify must_date_modify"
    ),
    lambda found: StringList(found) if found else NilSlice(): "regexFindAll mustRegexFindAll",
    StringMap: "split splitn",
    int: "int",
}


@cache
def table() -> Mapping[str, _Function]:
    # A certificate is valid from the real time, so only the other functions get the tape's.
    with_clock = text_func_map(clock=generators.clock)
    functions: dict[str, _Function] = (
        text_func_map() | {name: with_clock[name] for name in generators.READ_THE_CLOCK}
    ) | _CORRECTIONS
    conversions = {name: to for to, names in _RESULT_TYPES.items() for name in names.split()}
    adapted = {
        name: _adapted(function, conversions.get(name))
        for name, function in functions.items()
        if name not in _EXCLUDED
    }
    return adapted | {name: generators.on_tape(name, adapted[name]) for name in generators.RANDOM}


def _adapted(function: _Function, convert: _Function | None) -> _Function:
    """Wraps a function so that it raises its errors, and its result has the right Go type.

    gotpl passes the literal `nil` as a marker object. It becomes None here, so that the marker
    never ends up in a list or a map.
    """

    @wraps(function)  # gotpl checks the arguments against the signature.
    def call(*arguments: Any) -> Any:
        if UNTYPED_NIL in arguments:
            arguments = tuple(None if each is UNTYPED_NIL else each for each in arguments)
        result = function(*arguments)
        if type(result) is FunctionResult:
            if result.error is not None:
                raise result.error
            result = result.value
        return result if convert is None else convert(result)

    return call


def _index(value: Any, *keys: Any) -> Any:
    """A missing key gives nil, as in Go. gotpl gives "no value", which a pipeline drops."""
    if value is None:
        raise TypeError("index of untyped nil")
    for key in keys:
        if isinstance(value, dict) and isinstance(key, str):
            value = value.get(key, "" if isinstance(value, StringMap) else None)
        elif isinstance(value, list | str) and type(key) in (int, Int64):
            items = to_bytes(value) if isinstance(value, str) else value
            if not 0 <= key < len(items):
                raise IndexError(f"index out of range: {key}")
            value = items[key]
        else:
            container, key_type = formatting.type_of(value), formatting.type_of(key)
            raise TypeError(f"can't index {container} with {key_type}")
    return value


def _eq(first: Any, second: Any, *others: Any) -> bool:
    return any(_equal(first, other) for other in (second, *others))


def _ne(first: Any, second: Any) -> bool:
    return not _equal(first, second)


def _equal(left: Any, right: Any) -> bool:
    if left is None or right is None:
        return left is right
    if type(left) is not type(right) and {type(left), type(right)} != {int, Int64}:
        types = f"{formatting.type_of(left)} and {formatting.type_of(right)}"
        raise TypeError(f"incompatible types for comparison: {types}")
    if isinstance(left, list | dict):
        raise TypeError(f"non-comparable type {formatting.type_of(left)}")
    return bool(left == right)


def _kind_is(kind: str, value: Any) -> bool:
    return kind == formatting.kind_of(value)


def _type_is(name: str, value: Any) -> bool:
    return name == formatting.type_of(value)


def _round(value: Any, places: int, threshold: float = 0.5) -> float:
    scale = math.pow(10, places)
    scaled = numeric.to_float64(value) * scale
    return (math.ceil if math.modf(scaled)[0] >= threshold else math.floor)(scaled) / scale


def _duration(seconds: Any) -> str:
    return dates.duration(str(seconds) if isinstance(seconds, Int64) else seconds)


def _duration_round(value: Any) -> str:
    return dates.duration_round(
        f"{value}ns" if isinstance(value, Int64) else value, clock=generators.clock
    )


def _slice(items: Any, *bounds: Any) -> Any:
    return None if items == [] else lists.slice_list(items, *bounds)


def _required(message: str, value: Any) -> Any:
    if value is None or value == "":
        raise ValueError(message)
    return value


_CORRECTIONS: dict[str, _Function] = {
    **byte_strings.FUNCTIONS,
    **maps.FUNCTIONS,
    **serializing.FUNCTIONS,
    "index": _index,
    "eq": _eq,
    "ne": _ne,
    "print": formatting.sprint,
    "printf": formatting.printf,
    "println": formatting.sprintln,
    "quote": formatting.quote,
    "toString": formatting.to_string,
    "kindOf": formatting.kind_of,
    "kindIs": _kind_is,
    "typeOf": formatting.type_of,
    "typeIs": _type_is,
    "typeIsLike": _type_is,
    "round": _round,
    "duration": _duration,
    "durationRound": _duration_round,
    "slice": _slice,
    "mustSlice": _slice,
    "semver": semver.parse,
    "semverCompare": semver.satisfies,
    "required": _required,
}
