"""The expressions of health rules. They run in a child process, which bounds their cost."""

import re
from functools import cache, lru_cache
from typing import Any

from cel_expr_python import cel
from cel_expr_python.ext import ext_bindings, ext_lists, ext_math, ext_optional, ext_strings

from rendering.fault import Fault

_VARIABLES = ("apiVersion", "kind", "metadata", "spec", "status")
_OPTIONAL: dict[str, Any] = {"spec": {}, "status": {}}
_ITERATIONS = 10_000  # This is the library's limit for all loops of one expression together.
_ORDER = ("inProgress", "failed", "current")
_MISSING = re.compile(r'(?:Key not found in map :|No value with name) "([^"]*)"')
_CODES = re.compile(r"^[A-Z_]+: (ERROR: <input>:)?")


def extensions() -> list[Any]:
    return [
        ext_bindings.ExtBindings(),
        ext_lists.ExtLists(),
        ext_math.ExtMath(),
        ext_optional.ExtOptional(),
        ext_strings.ExtStrings(),
    ]


def without_code(message: str) -> str:
    return _CODES.sub("", message)


@cache
def _environment() -> cel.Env:
    return cel.NewEnv(variables=dict.fromkeys(_VARIABLES, cel.Type.DYN), extensions=extensions())


@lru_cache(maxsize=256)
def _compile(source: str) -> cel.Expression:
    """Raises ValueError."""
    try:
        expression = _environment().compile(source)
    except RuntimeError as error:
        raise ValueError(without_code(str(error)).partition("\n")[0]) from None
    if expression.return_type() not in (cel.Type.BOOL, cel.Type.DYN):
        raise ValueError("it must give true or false")
    return expression


def check(source: str, field: str) -> None:
    try:
        _compile(source or "true")
    except ValueError as error:
        raise Fault("syntax", str(error), field) from None


def decide(expressions: dict[str, str], obj: dict[str, Any]) -> tuple[str, str]:
    """The name of the first expression that is true or can't be evaluated, and why it can't."""
    for name in _ORDER:
        if name not in expressions:
            continue
        try:
            result = _evaluate(_compile(expressions[name]), obj)
        except (ValueError, RuntimeError) as error:
            is_too_long = "Iteration budget exceeded" in str(error)
            return (
                name,
                f"needs more than {_ITERATIONS:,} iterations" if is_too_long else "is invalid",
            )
        if result.type() == cel.Type.ERROR:
            return name, _problem(result.value(), expressions[name])
        if result.type() != cel.Type.BOOL:
            return name, "gives neither true nor false"
        if result.value():
            return name, ""
    return "", ""


def _evaluate(expression: cel.Expression, obj: dict[str, Any]) -> cel.Value:
    """Lets `has(status.x)` be false while there is no status. A failure still names the status."""
    result = expression.eval(data=obj)
    if result.type() == cel.Type.ERROR and not obj.keys() >= _OPTIONAL.keys():
        lenient = expression.eval(data=_OPTIONAL | obj)
        return result if lenient.type() == cel.Type.ERROR else lenient
    return result


def _problem(error: str, source: str) -> str:
    """Quotes nothing but the expression's own words, since the object may hold a secret."""
    if missing := _MISSING.search(error):
        return f"needs the field {missing[1]}" if missing[1] in source else "needs a missing field"
    return "fails: " + re.split(r"[\"':=]", without_code(error), maxsplit=1)[0].strip()
