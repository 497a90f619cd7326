"""Works out a member's instance, and the patch that makes a live instance so."""

from pydantic import ValidationError

from crds import names
from crds.base import Json
from crds.conditions import Reason
from crds.instance import TemplateInstanceSpec
from crds.instance_set import SetContent
from crds.keys import misspelt_key
from crds.raw import at
from crds.refs import Subject
from objects.fields import patch_between
from objects.ownership import annotations_of, labels_of
from objects.set_marks import SetStamp, set_labels
from rendering.selectors import matches
from sets.members import MemberError, SetMember


def instance_for(
    the_set: Subject, content: SetContent, member: SetMember, stamp: SetStamp | None = None
) -> Json:
    """Raises MemberError."""
    if member.error:
        raise member.error
    spec = content.template.spec.model_dump(mode="json", exclude_unset=True, exclude_none=True)
    spec["templateRef"]["namespace"] = spec["templateRef"].get("namespace") or the_set.namespace
    if parameters := _parameters(content, member):
        spec["parameters"] = parameters
    own, element = content.template.metadata, member.element
    marks = {names.SET_REF_ANNOTATION: str(the_set)}
    marks |= {names.SET_STAMP_ANNOTATION: stamp.text} if stamp else {}
    metadata = {
        "namespace": member.namespace,
        "name": member.name,
        "labels": own.labels | (element.labels if element else {}) | set_labels(the_set),
        "annotations": own.annotations | marks,
    }
    kind = {"apiVersion": names.API_VERSION, "kind": names.INSTANCE_KIND}
    return _checked(kind | {"metadata": metadata, "spec": spec})


def _parameters(content: SetContent, member: SetMember) -> list[Json]:
    """The last of a name wins."""
    labels = member.labels
    from_labels = content.parameters_from_labels.items()
    overrides = (each for each in content.overrides if matches(each.selector, labels))
    given = [
        *(each.to_json() for each in content.template.spec.parameters),
        *({"name": name, "value": labels[key]} for name, key in from_labels if key in labels),
        *(each.to_json() for override in overrides for each in override.parameters),
        *(each.to_json() for each in (member.element.parameters if member.element else ())),
    ]
    return list({each["name"]: each for each in given}.values())


def _checked(instance: Json) -> Json:
    try:
        TemplateInstanceSpec.model_validate(instance["spec"])
    except ValidationError as error:
        first = error.errors()[0]
        problem = f"spec.{'.'.join(map(str, first['loc']))}: {first['msg']}"
        raise MemberError(Reason.INVALID_MEMBER, problem) from None
    if problem := misspelt_key(instance):
        raise MemberError(Reason.INVALID_MEMBER, problem)
    return instance


def patch_for(live: Json, wanted: Json) -> Json:
    """Returns a merge patch, which is empty if nothing is to change.

    The whole spec is the set's, but for a suspension or a pin by someone else. Others' labels and
    annotations stay.
    """
    ours, spec = _fields_of_the_set(live), wanted["spec"]
    if live["spec"].get("suspend") and not any("f:suspend" in f.get("f:spec", ()) for f in ours):
        spec = spec | {"suspend": True}
    pin = live["spec"]["templateRef"].get("revision")
    if pin and not any(at(f, "f:spec", "f:templateRef", "f:revision") is not None for f in ours):
        spec = spec | {"templateRef": spec["templateRef"] | {"revision": pin}}
    metadata = {}
    for part, present in (("labels", labels_of(live)), ("annotations", annotations_of(live))):
        written = {key for fields in ours for key in at(fields, "f:metadata", f"f:{part}") or ()}
        kept = {key: value for key, value in present.items() if f"f:{key}" not in written}
        if changes := patch_between(present, kept | wanted["metadata"][part]):
            metadata[part] = changes
    patch = {"metadata": metadata, "spec": _changes(live["spec"], spec)}
    return {key: value for key, value in patch.items() if value}


def as_patched(live: Json, wanted: Json) -> Json:
    """Returns the instance as the API server would after that patch."""
    patch = patch_for(live, wanted)
    generation = live["metadata"].get("generation", 0) + ("spec" in patch)
    patched = _merged(live, patch)
    return patched | {"metadata": patched["metadata"] | {"generation": generation}}


def _changes(old: Json, new: Json) -> Json:
    if old == new:
        return {}
    return {key: value for key, value in patch_between(old, new).items() if value != {}}


def _merged(obj: Json, patch: Json) -> Json:
    merged = obj | {
        key: _merged(obj.get(key) or {}, value) if isinstance(value, dict) else value
        for key, value in patch.items()
    }
    return {key: value for key, value in merged.items() if value is not None}


def _fields_of_the_set(live: Json) -> list[Json]:
    entries = live["metadata"].get("managedFields") or ()
    return [e.get("fieldsV1", {}) for e in entries if e.get("manager") == names.SET_MANAGER]
