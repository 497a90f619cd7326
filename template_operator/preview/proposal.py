"""Gives the Templates and instances as they would be once the files are applied."""

import json
from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass, field

from activities.store.instance import Instance
from crds.base import Json
from crds.instance import TemplateInstance
from crds.instance_set import TemplateInstanceSet
from crds.names import API_VERSION, INSTANCE_KIND, SET_KIND, TEMPLATE_KIND
from crds.raw import at
from crds.refs import ObjectRef, Subject, template_ref_of
from crds.template import Template
from kube.client import Client, Selection
from objects.ownership import annotations_of, labels_of
from rendering.errors import RenderError
from rendering.manifests import checked_object
from rendering.objects import fold_string_data, is_secret
from template_operator import terminal
from template_operator.errors import CommandError
from template_operator.manifest_files import Manifest
from template_operator.preview.client import PreviewClient
from template_operator.preview.readers import readers_of

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
UID_TO_COME = "00000000-0000-0000-0000-000000000000"


@dataclass(frozen=True)
class Affected:
    proposed: Instance
    live: Instance | None
    via: Subject | None = None
    """The change reaches this instance through the render of that one."""
    upcoming: dict[ObjectRef, Json] = field(default_factory=dict, repr=False)
    """Its parents would write these objects first."""
    secrets: tuple[str, ...] = field(default=(), repr=False)
    """Its parents may have passed these values down from Secrets."""
    is_removed: bool = False


@dataclass(frozen=True)
class Proposal:
    templates: dict[ObjectRef, Template]
    instances: list[Affected]
    sets: list[TemplateInstanceSet] = field(default_factory=list)
    namespaces: dict[ObjectRef, Json] = field(default_factory=dict)
    """The sets choose their members with these in place of the live ones."""


async def read_proposal(kube: PreviewClient, manifests: list[Manifest], namespace: str) -> Proposal:
    templates: dict[ObjectRef, Template] = {}
    instances: dict[ObjectRef, Affected] = {}
    sets: dict[ObjectRef, TemplateInstanceSet] = {}
    namespaces: dict[ObjectRef, Json] = {}
    has_sets = any(manifest.is_ours(SET_KIND) for manifest in manifests)
    for manifest in manifests:
        if manifest.is_ours(TEMPLATE_KIND):
            template = await _with_live_uid(kube, manifest.parse(Template, namespace))
            ref = ObjectRef.template(template.metadata.namespace, template.metadata.name)
            _require_new(ref, templates, manifest)
            templates[ref] = template
        elif manifest.is_ours(INSTANCE_KIND):
            affected = await _over_live(kube, manifest.parse(TemplateInstance, namespace))
            ref = ObjectRef.of(affected.proposed.raw)
            _require_new(ref, instances, manifest)
            instances[ref] = affected
        elif manifest.is_ours(SET_KIND):
            the_set = manifest.parse(TemplateInstanceSet, namespace)
            ref = ObjectRef.instance_set(the_set.metadata.namespace, the_set.metadata.name)
            _require_new(ref, sets, manifest)
            sets[ref] = the_set
        elif has_sets and manifest.content["kind"] == "Namespace":
            applied = await _namespace_over_live(kube, manifest)
            namespaces[ObjectRef.of(applied)] = applied
        elif not _is_source(manifest):
            kind = manifest.content["kind"]
            terminal.tell(f"note: {manifest.location()}: this {kind} is ignored")
    if not (templates or instances or sets or kube.sources):
        raise CommandError("the files hold no Template and no TemplateInstance, set or source")
    for raw in (*await users_of(kube, templates), *await readers_of(kube)):
        instance = Instance(raw)
        instances.setdefault(ObjectRef.of(raw), Affected(instance, instance))
    in_order = [instances[ref] for ref in sorted(instances, key=str)]
    return Proposal(templates, in_order, list(sets.values()), namespaces)


def _require_new(ref: ObjectRef, seen: Container[ObjectRef], manifest: Manifest) -> None:
    if ref in seen:
        raise CommandError(f"{manifest.location()}: {ref} is in the files twice")


async def _with_live_uid(kube: Client, template: Template) -> Template:
    """The UID is in a label of every rendered object."""
    metadata = template.metadata
    live = await kube.find(ObjectRef.template(metadata.namespace, metadata.name))
    metadata.uid = live["metadata"]["uid"] if live else UID_TO_COME
    return template


async def _over_live(kube: Client, instance: TemplateInstance) -> Affected:
    """As with `kubectl apply`, labels, a suspension and a pin that others have set stay."""
    name, namespace = instance.metadata.name, instance.metadata.namespace
    spec = instance.spec.model_dump(mode="json", exclude_unset=True)
    live = await kube.find(ObjectRef.instance(namespace, name))
    base = live or {
        "apiVersion": API_VERSION,
        "kind": INSTANCE_KIND,
        "metadata": {"namespace": namespace, "name": name, "uid": UID_TO_COME},
        "spec": {},
    }
    applied_labels, applied_spec = _last_applied(base)
    labels = {key: value for key, value in labels_of(base).items() if key not in applied_labels}
    if base["spec"].get("suspend") and "suspend" not in applied_spec:
        spec.setdefault("suspend", True)
    pin = at(base, "spec", "templateRef", "revision")
    if pin and at(applied_spec, "templateRef", "revision") is None:
        spec["templateRef"].setdefault("revision", pin)
    metadata = base["metadata"] | {"labels": labels | instance.metadata.labels}
    if live and spec.get("parameters") != live["spec"].get("parameters"):
        metadata["generation"] += 1  # The status then no longer speaks for these parameters.
    proposed = Instance(base | {"metadata": metadata, "spec": spec})
    return Affected(proposed, Instance(live) if live else None)


async def _namespace_over_live(kube: Client, manifest: Manifest) -> Json:
    """As with `kubectl apply`, the labels that others have set stay."""
    try:
        name = checked_object(manifest.content)["metadata"]["name"]
    except (ValueError, RenderError) as error:
        raise CommandError(f"{manifest.location()}: {error}") from None
    new: Json = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
    base = await kube.find(ObjectRef.of(new)) or new
    kept = {k: v for k, v in labels_of(base).items() if k not in _last_applied(base)[0]}
    labels = kept | labels_of(manifest.content) | {"kubernetes.io/metadata.name": name}
    return base | {"metadata": base["metadata"] | {"labels": labels}}


def _last_applied(live: Json) -> tuple[Json, Json]:
    """Returns the labels and the spec that the previous file had."""
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        applied = json.loads(annotations_of(live)[LAST_APPLIED])
        return dict(labels_of(applied)), dict(applied.get("spec", {}))
    return {}, {}


async def users_of(kube: Client, templates: dict[ObjectRef, Template]) -> list[Json]:
    """Lists no more namespaces than it must, since the user may have rights to only one."""
    namespaces: set[str | None] = set()
    for ref, template in templates.items():
        live = await kube.find(ref)
        shared = template.spec.target_namespaces or (live and "targetNamespaces" in live["spec"])
        namespaces.add(None if shared else ref.namespace)
    return [
        raw
        for namespace in ({None} if None in namespaces else namespaces)
        for raw in await kube.list(Selection(API_VERSION, INSTANCE_KIND, namespace))
        if template_ref_of(raw) in templates
    ]


def _is_source(manifest: Manifest) -> bool:
    content = manifest.content
    return content["apiVersion"] == "v1" and content["kind"] in ("ConfigMap", "Secret")


def sources_in(manifests: list[Manifest], namespace: str) -> dict[ObjectRef, Json]:
    """Returns the ConfigMaps and Secrets, which parameters will read once the files are applied."""
    stored = [_as_stored(manifest, namespace) for manifest in filter(_is_source, manifests)]
    return {ObjectRef.of(obj): obj for obj in stored}


def _as_stored(manifest: Manifest, namespace: str) -> Json:
    try:
        obj = checked_object(manifest.content)
        if is_secret(obj):
            fold_string_data(obj)
    except (ValueError, RenderError) as error:
        raise CommandError(f"{manifest.location()}: {error}") from None
    for part in ("data", "binaryData"):
        data = obj.get(part) or {}
        if not isinstance(data, dict) or not all(isinstance(v, str | None) for v in data.values()):
            raise CommandError(f"{manifest.location([part])}: {part} must map keys to strings")
    metadata = obj["metadata"]
    return obj | {"metadata": metadata | {"namespace": metadata.get("namespace") or namespace}}
