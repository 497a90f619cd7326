"""Evaluates the CEL of an `assert` on one object, and finds the values that it looked at."""

import json
import re
from functools import cache

from cel_expr_python import cel
from cel_expr_python.ext import ext_encoders

from crds.base import Json
from rendering.engines.cel import extensions, without_code

_STRING = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
# A string, or a path such as `spec.ports[0].port` without a method that is called on it.
_TOKEN = re.compile(
    rf"{_STRING}|(?<![\w.])([A-Za-z_]\w*)(?:\.\w+\b(?!\s*\()|\[(?:\d+|{_STRING})\])*"
)
_LONGEST_VALUE = 300


@cache
def _environment(fields: frozenset[str] = frozenset()) -> cel.Env:
    return cel.NewEnv(
        variables=dict.fromkeys(fields, cel.Type.DYN),
        extensions=[*extensions(), ext_encoders.ExtEncoders()],
    )


def checked(source: str) -> str:
    """Raises ValueError if it is no expression."""
    try:
        _environment().compile(source, disable_check=True)
    except RuntimeError as error:
        raise ValueError(without_code(str(error)).partition("\n")[0]) from None
    return source


def objection(source: str, obj: Json) -> list[str]:
    """Is empty if the assertion holds. Else its lines say why not, and give the actual values."""
    result = _evaluate(source, obj)
    if result.type() == cel.Type.BOOL:
        verdict = None if result.value() else "is false"
    elif result.type() == cel.Type.ERROR:
        verdict = f"can't be evaluated: {without_code(result.value())}"
    else:
        verdict = "gives neither true nor false"
    if verdict is None:
        return []
    roots = {*obj, "object"}
    paths = dict.fromkeys(token[0] for token in _TOKEN.finditer(source) if token[1] in roots)
    return [f"{' '.join(source.split())} {verdict}", *(_actual(path, obj) for path in paths)]


def _evaluate(source: str, obj: Json) -> cel.Value:
    data = obj | {"object": obj}
    environment = _environment(frozenset(filter(str.isidentifier, data)))
    return environment.compile(source, disable_check=True).eval(data=data)


def _actual(path: str, obj: Json) -> str:
    result = _evaluate(path, obj)
    if result.type() == cel.Type.ERROR:
        return f"{path} is not there"
    text = json.dumps(result.plain_value(), ensure_ascii=False, sort_keys=True)
    return f"{path} is {text[:_LONGEST_VALUE]}{'...' * (len(text) > _LONGEST_VALUE)}"
