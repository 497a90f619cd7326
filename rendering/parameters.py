"""Decides the value of each parameter: the override, else the default, else the empty value."""

import difflib
import json
from dataclasses import dataclass, field
from typing import Any

from crds.base import Json
from crds.conditions import Reason
from crds.instance import ParameterOverride, ResolvedParameter, TemplateInstance
from crds.template import Parameter, TemplateSpec
from rendering import jsonpath
from rendering import parameter_rules as rules
from rendering.errors import RenderError
from rendering.masking import plain_text
from rendering.masking.plain import some_of
from rendering.offload import in_thread_if, is_large
from rendering.scalars import as_text
from rendering.sources import SourceReader
from rendering.value_from import Reading, Unreadable, ValueReader

_NAMED = 30


@dataclass(frozen=True)
class Parameters:
    values: dict[str, Any] = field(default_factory=dict, repr=False)
    status: list[ResolvedParameter] = field(default_factory=list)
    """Never holds a Secret's value."""
    secrets: list[str] = field(default_factory=list, repr=False)
    """What was read from Secrets, for masking."""
    supplied: frozenset[str] = frozenset()
    """The names whose value came from the instance."""


async def resolve_parameters(
    template: TemplateSpec,
    instance: TemplateInstance,
    reader: SourceReader,
    default_reader: SourceReader | None = None,
) -> Parameters:
    """`default_reader` reads the sources that the Template names, if its rights are others.

    Raises RenderError at the first failure. Whatever else a reader raises passes through.
    """
    overrides = {override.name: override for override in instance.spec.parameters}
    # Looking for a close match to an unknown name can take long.
    unknown = overrides.keys() - {parameter.name for parameter in template.parameters}
    await in_thread_if(bool(unknown), _check_overrides, template, overrides)
    large_specs = is_large(
        [(each.value, each.default_value, each.enum) for each in template.parameters]
        + [(each.value, each.default_value) for each in overrides.values()]
    )
    sources = ValueReader(reader, instance.metadata.namespace)
    template_sources = ValueReader(default_reader or reader, instance.template_namespace)
    defaults = sourced_defaults(template, instance)
    values, status, secrets = {}, [], []
    for parameter in template.parameters:
        entry = ResolvedParameter(name=parameter.name)
        reading = None
        if parameter.name in overrides:
            reading = await _read(parameter, overrides[parameter.name], sources, entry)
        elif parameter.name in defaults:
            reading = await _read(parameter, defaults[parameter.name], template_sources, entry)
        secrets += reading.secrets if reading else []
        # Even a short pattern can compile to a large program.
        heavy = large_specs or bool(parameter.pattern) or is_large(reading and reading.value)
        values[parameter.name] = await in_thread_if(heavy, _value, parameter, reading, entry)
        status.append(entry)
    return Parameters(values, status, secrets, frozenset(overrides))


def sourced_defaults(
    template: TemplateSpec, instance: TemplateInstance
) -> dict[str, ParameterOverride]:
    """The defaults that are read from the cluster for this instance, by name."""
    overridden = {override.name for override in instance.spec.parameters}
    return {
        each.name: ParameterOverride(
            name=each.name,
            value_from=each.value_from.at_home(instance.template_namespace),
            default_value=each.default_value,
        )
        for each in template.parameters
        if each.value_from and not each.required and each.name not in overridden
    }


def check_defaults(template: TemplateSpec) -> None:
    """Raises RenderError. It compiles and runs patterns, so call it off the event loop."""
    for parameter in template.parameters:
        if parameter.pattern and (problem := rules.pattern_objection(parameter.pattern)):
            raise _invalid(f"parameter {parameter.name!r} {problem}")
        _default(parameter)
        if parameter.default_value is not None:
            _checked(parameter, parameter.default_value, "the defaultValue of parameter")
        if field_ref := parameter.value_from and parameter.value_from.object_field_ref:
            try:
                jsonpath.parse_path(field_ref.json_path)
            except jsonpath.JsonPathError as error:
                problem = f"jsonPath {field_ref.json_path}: {error}"
                raise _invalid(f"parameter {parameter.name!r}: {problem}") from None


def trial_values(template: TemplateSpec) -> dict[str, Any] | None:
    """The defaults, or None if a parameter has none that is written out."""
    if any(parameter.required or parameter.value is None for parameter in template.parameters):
        return None
    return {each.name: rules.template_value(each.value) for each in template.parameters}


def recorded_values(template: TemplateSpec, recorded: list[ResolvedParameter]) -> dict[str, Any]:
    """The values that an instance's status exposes, as they were when it was rendered."""
    declared = {parameter.name: parameter for parameter in template.parameters}
    return {
        entry.name: _decoded(declared.get(entry.name), entry.value)
        for entry in recorded
        if entry.value is not None
    }


def render_context(values: dict[str, Any], instance: TemplateInstance) -> Json:
    metadata = instance.metadata
    return {
        "parameters": values,
        "instance": {
            "name": metadata.name,
            "namespace": metadata.namespace,
            "labels": dict(metadata.labels),
        },
    }


def _check_overrides(template: TemplateSpec, overrides: dict[str, ParameterOverride]) -> None:
    """Refuses unknown, forbidden and missing overrides. It runs before any source is read."""
    declared = {parameter.name: parameter for parameter in template.parameters}
    for name in overrides:
        if name not in declared:
            valid = [each.name for each in template.parameters if not each.disable_override]
            close = difflib.get_close_matches(name, valid, n=1)
            advice = f"did you mean {close[0]!r}?" if close else "remove it from the instance."
            listed = some_of(valid, _NAMED) or "none"
            raise _invalid(f"the Template has no parameter {name!r}; {advice} It takes {listed}")
        if declared[name].disable_override:
            message = f"parameter {name!r} has disableOverride; remove it from the instance"
            raise RenderError(Reason.OVERRIDE_NOT_ALLOWED, plain_text(message))
    for name, parameter in declared.items():
        if parameter.required and name not in overrides:
            raise _invalid(f"parameter {name!r} is required; set it in the instance")


async def _read(
    parameter: Parameter,
    override: ParameterOverride,
    sources: ValueReader,
    entry: ResolvedParameter,
) -> Reading:
    """Also notes in `entry` where the value came from."""
    if override.value_from is None:
        return Reading(override.value)
    entry.value_from = override.value_from.to_json()
    try:
        return await sources.read(override.value_from, parameter.type)
    except Unreadable as error:
        if error.fallback_reason is None or override.default_value is None:
            message = plain_text(f"parameter {parameter.name!r}: {error}")
            raise RenderError(error.reason, message) from None
        entry.used_default = True
        entry.fallback_reason = error.fallback_reason
        return Reading(override.default_value)


def _value(parameter: Parameter, reading: Reading | None, entry: ResolvedParameter) -> Any:
    """The checked override, or else the default. Also records it in `entry`, if it is exposed."""
    try:
        value = _checked(parameter, reading.value, "parameter") if reading else _default(parameter)
        if parameter.expose_in_status and not (reading and reading.from_secret):
            entry.value = as_text(value).encode(errors="replace").decode()
    except RecursionError:
        raise _invalid(f"parameter {parameter.name!r} is nested too deeply") from None
    return value


def _default(parameter: Parameter) -> Any:
    if parameter.value is None or parameter.required:
        return rules.empty_value(parameter)
    return _checked(parameter, parameter.value, "the default of parameter")


def _checked(parameter: Parameter, given: Any, subject: str) -> Any:
    value = rules.template_value(given)
    if problem := rules.objection(parameter, value):
        raise _invalid(f"{subject} {parameter.name!r} {problem}")
    return value


def _decoded(parameter: Parameter | None, text: str) -> Any:
    scalar = parameter is not None and parameter.type in ("string", "number", "bool")
    if scalar or not text.startswith(("[", "{")):
        return text
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _invalid(message: str) -> RenderError:
    return RenderError(Reason.INVALID_PARAMETER, plain_text(message))
