"""Go's text/template with Sprig. The only package that knows gotpl, and mends its faults."""

import re
from functools import cache, lru_cache
from typing import Any

import gotpl

from rendering import limits
from rendering.engines.go import functions, times
from rendering.engines.go.values import from_json
from rendering.fault import Fault, in_template

_MISSING_KEY = re.compile(r"missing key or attribute '(.*)'")
_NOT_A_MAP = re.compile(r"(?:attribute|method|property) '(.*)' is not allowed")
_FAILED_CALL = re.compile(r"function '(\w+)' failed: (.*)", re.DOTALL)


def check(source: str, field: str) -> None:
    _compiled(source, field)


def render(source: str, field: str, context: dict[str, Any]) -> str:
    """`field` names the source in errors. The context is copied, as `set` changes maps in place."""
    try:
        return _compiled(source, field).render(from_json(context))
    except gotpl.BudgetExceededError:
        raise Fault("limit", limits.TOO_MUCH_TEXT) from None
    except gotpl.TemplateExecutionError as error:
        if isinstance(error.__cause__, MemoryError | RecursionError):
            raise error.__cause__ from None
        raise _explained(error, field) from None


@lru_cache(maxsize=128)
def _compiled(source: str, field: str) -> gotpl.Template:
    try:
        return gotpl.Template(
            source, name=field, functions=functions.table(), missing_key="error", sandbox=_sandbox()
        )
    except gotpl.TemplateSyntaxError as error:
        raise in_template("syntax", str(error).partition(": ")[2], field, error.line) from None


@cache
def _sandbox() -> gotpl.SandboxPolicy:
    """Without it, `.name.upper` would call Python. Time and memory are the process's limits."""
    return gotpl.SandboxPolicy(
        allow_functions=functions.table(),
        allow_attributes=("Cert", "Key", "Major", "Minor", "Patch"),
        allow_methods=("Prerelease", "Metadata", "Original", "Compare", *times.METHODS),
        max_template_chars=limits.TEXT_BYTES,
        default_budget=gotpl.ExecutionBudget(max_output_chars=limits.TEXT_BYTES),
    )


def _explained(error: gotpl.TemplateExecutionError, field: str) -> Fault:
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
