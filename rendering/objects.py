"""Turns what a template gave into the objects that are applied."""

import base64
import re
from collections.abc import Callable

from crds import names
from crds.base import Json
from crds.conditions import Reason
from crds.instance import TemplateInstance
from crds.keys import misspelt_key
from rendering.chart_crds import is_shared
from rendering.errors import RenderError
from rendering.hooks import is_hook
from rendering.ignore_fields import SERVER_SET_METADATA
from rendering.masking import decode_base64, plain_text, strings_in
from rendering.normalizing import normalized

_Identity = tuple[str, str, str, str]

_WAVE = re.compile(r"[-+]?[0-9]{1,9}")
_POLICIES = (
    (names.DELETION_POLICY_ANNOTATION, ("Orphan", "Delete"), Reason.INVALID_DELETION_POLICY),
    (names.APPLY_POLICY_ANNOTATION, ("CreateOnly", "Recreate"), Reason.TEMPLATE_EXECUTION_FAILED),
)


def prepare_objects(
    objects: list[Json],
    instance: TemplateInstance,
    template_uid: str,
    is_namespaced: Callable[[str, str], bool],
) -> list[Json]:
    """Copies of the objects, in order, with their namespace and the marks of ownership."""
    owner = instance.metadata
    labels = names.ownership_labels(owner.namespace, owner.name, owner.uid, template_uid)
    annotations = {names.INSTANCE_REF_ANNOTATION: names.instance_ref(owner.namespace, owner.name)}
    own_scopes = scopes_defined_by(objects)
    prepared = []
    for rendered in objects:
        namespaced = own_scopes.get((names.group_of(rendered["apiVersion"]), rendered["kind"]))
        if namespaced is None:
            namespaced = is_namespaced(rendered["apiVersion"], rendered["kind"])
        metadata = _with_namespace(rendered["metadata"], owner.namespace if namespaced else None)
        if not is_shared(rendered):
            metadata["labels"] = (metadata.get("labels") or {}) | labels
            metadata["annotations"] = (metadata.get("annotations") or {}) | annotations
        obj = normalized({**rendered, "metadata": metadata})
        _check_policies(obj)
        if is_secret(obj):
            fold_string_data(obj)
        prepared.append(obj)
    return _each_once(prepared, (names.GROUP, names.INSTANCE_KIND, owner.namespace, owner.name))


def secret_values(objects: list[Json]) -> list[str]:
    """The data of the Secrets among the objects, decoded."""
    values: list[str] = []
    for secret in filter(is_secret, objects):
        values.extend(strings_in(secret.get("stringData")))
        values.extend(decode_base64(value) or value for value in strings_in(secret.get("data")))
    return values


def is_secret(obj: Json) -> bool:
    return obj.get("kind") == "Secret" and not names.group_of(obj.get("apiVersion", ""))


def scopes_defined_by(objects: list[Json]) -> dict[tuple[str, str], bool]:
    """For the (group, kind) of each CRD among the objects, whether it is namespaced."""
    scopes = {}
    for obj in objects:
        match obj:
            case {
                "apiVersion": str(api_version),
                "kind": "CustomResourceDefinition",
                "spec": {"group": str(group), "names": {"kind": str(kind)}, "scope": scope},
            } if names.group_of(api_version) == "apiextensions.k8s.io":
                scopes[group, kind] = scope != "Cluster"
    return scopes


def _with_namespace(metadata: Json, default_namespace: str | None) -> Json:
    kept = {key: value for key, value in metadata.items() if key not in SERVER_SET_METADATA}
    if default_namespace is None:
        kept.pop("namespace", None)
    elif not kept.get("namespace"):
        kept["namespace"] = default_namespace
    return kept


def _check_policies(obj: Json) -> None:
    annotations = obj["metadata"]["annotations"]
    if problem := misspelt_key(obj):
        raise _invalid_object(obj, problem)
    for annotation, allowed, reason in _POLICIES:
        if annotation in annotations and annotations[annotation] not in allowed:
            raise _invalid_object(
                obj, f"set {annotation} to {' or '.join(allowed)}, or remove it", reason
            )
    if not _WAVE.fullmatch(annotations.get(names.WAVE_ANNOTATION, "0")):
        raise _invalid_object(
            obj, f'set {names.WAVE_ANNOTATION} to an integer, such as "-1" or "2"'
        )


def declared_wave(obj: Json) -> int:
    """As annotated. On a live object, that may be anything."""
    text = (obj["metadata"].get("annotations") or {}).get(names.WAVE_ANNOTATION, "")
    return int(text) if _WAVE.fullmatch(text) else 0


def fold_string_data(secret: Json) -> None:
    """Moves stringData into data, in place.

    The API server stores only data, so a key that is dropped from stringData would stay there.
    """
    string_data = secret.pop("stringData", None) or {}
    data = secret.get("data") or {}
    if not isinstance(string_data, dict) or not isinstance(data, dict):
        raise _invalid_object(secret, "data and stringData must be maps")
    for key, value in string_data.items():
        if value is not None and not isinstance(value, str):
            raise _invalid_object(secret, f"stringData.{key} is not a string; quote it")
    if string_data:
        secret["data"] = data | {
            key: base64.b64encode((value or "").encode()).decode()
            for key, value in string_data.items()
        }


def _each_once(objects: list[Json], instance: _Identity) -> list[Json]:
    """Identical objects collapse. A hook may share its name with one of another event."""
    seen: dict[tuple[_Identity, str], Json] = {}
    for obj in objects:
        metadata = obj["metadata"]
        group = names.group_of(obj["apiVersion"])
        identity = (group, obj["kind"], metadata.get("namespace", ""), metadata["name"])
        if identity == instance:
            raise _invalid_object(
                obj, "an instance can't render itself; give the child another name"
            )
        events = (
            metadata["annotations"].get(names.HELM_HOOK_ANNOTATION, "?") if is_hook(obj) else ""
        )
        if seen.setdefault((identity, events), obj) != obj:
            raise _invalid_object(
                obj, "rendered twice, with different content; remove or rename one of the two"
            )
    return list(seen.values())


def _invalid_object(
    obj: Json, problem: str, reason: Reason = Reason.TEMPLATE_EXECUTION_FAILED
) -> RenderError:
    metadata = obj["metadata"]
    name = "/".join(filter(None, [metadata.get("namespace"), metadata["name"]]))
    return RenderError(reason, plain_text(f"{obj['kind']} {name}: {problem}"))
