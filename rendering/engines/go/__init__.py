"""Go's text/template with Sprig. It runs on gotpl, corrected where that differs from Go."""

import re
from functools import cache, lru_cache
from typing import Any

import gotpl

from rendering import limits
from rendering.engines.go import functions, generators, semver, times
from rendering.engines.go.compiler import compile_source
from rendering.engines.go.internals import (
    LinkedProgram,
    PreparedFunctionRegistry,
    function_registry,
    link_program,
    render_linked_program,
)
from rendering.engines.go.values import from_json
from rendering.fault import Fault, in_template

_MISSING_KEY = re.compile(r"missing key or attribute '(.*)'")
_NOT_A_MAP = re.compile(r"(?:attribute|method|property) '(.*)' is not allowed")
_FAILED_CALL = re.compile(r"function '(\w+)' failed: (.*)", re.DOTALL)
# Without this policy, `.name.upper` in a template would call the Python method of that name.
_SANDBOX = gotpl.SandboxPolicy(
    allow_attributes=("Cert", "Key", "Major", "Minor", "Patch"),
    allow_methods=(*semver.METHODS, *times.METHODS),
)


def check(source: str, field: str) -> None:
    _compiled(source, field)


def render(source: str, field: str, context: dict[str, Any]) -> str:
    """`field` names the source in errors. The context is copied, as `set` changes maps in place."""
    try:
        return render_linked_program(
            _compiled(source, field),
            from_json(context),
            functions=_registry(),
            missing_key="error",
            budget=gotpl.ExecutionBudget(max_output_chars=limits.TEXT_BYTES),
            sandbox=_SANDBOX,
        )
    except gotpl.BudgetExceededError:
        raise Fault("limit", limits.TOO_MUCH_TEXT) from None
    except gotpl.TemplateExecutionError as error:
        if isinstance(error.__cause__, MemoryError | RecursionError):
            raise error.__cause__ from None
        raise _as_fault(error, field) from None


@lru_cache(maxsize=128)
def _compiled(source: str, field: str) -> LinkedProgram:
    try:
        return link_program(compile_source(source, field, functions.table()), _registry())
    except gotpl.TemplateSyntaxError as error:
        raise in_template("syntax", str(error).partition(": ")[2], field, error.line) from None


@cache
def _registry() -> PreparedFunctionRegistry:
    table = {**functions.table(), generators.SET_SITE: generators.set_site}
    return function_registry("go", table, sandbox=_SANDBOX)


def _as_fault(error: gotpl.TemplateExecutionError, field: str) -> Fault:
    detail = error.message
    if missing := _MISSING_KEY.fullmatch(detail):
        return in_template(
            "undefined", f'map has no entry for key "{missing[1]}"', field, error.line
        )
    if not_a_map := _NOT_A_MAP.fullmatch(detail):
        detail = f"can't evaluate field {not_a_map[1]} of a value that is nil or not a map"
    elif call := _FAILED_CALL.fullmatch(detail):
        detail = f"error calling {call[1]}: {call[2]}"
    return in_template("execution", detail, field, error.line)
