"""The Templates and instances as they would be once the files are applied."""

import json
from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass, field

from activities.status.record import InstanceRecord
from crds.base import Json
from crds.instance import TemplateInstance
from crds.names import API_VERSION, INSTANCE_KIND, TEMPLATE_KIND
from crds.refs import ObjectRef, Subject, subject_of, template_ref_of
from crds.template import Template
from kube.client import Client, Selection
from objects.ownership import annotations_of, labels_of
from template_operator import terminal
from template_operator.errors import CommandError
from template_operator.manifest_files import Manifest
from template_operator.preview.sources import is_source

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_UID_TO_COME = "00000000-0000-0000-0000-000000000000"


@dataclass(frozen=True)
class Affected:
    proposed: InstanceRecord
    live: InstanceRecord | None
    via: Subject | None = None
    """The instance through whose render the change reaches this one."""
    upcoming: dict[ObjectRef, Json] = field(default_factory=dict, repr=False)
    """What its parents would write first."""
    secrets: tuple[str, ...] = field(default=(), repr=False)
    """What its parents may have passed down from Secrets."""
    is_removed: bool = False


@dataclass(frozen=True)
class Proposal:
    templates: dict[ObjectRef, Template]
    instances: list[Affected]


async def read_proposal(kube: Client, manifests: list[Manifest], namespace: str) -> Proposal:
    templates: dict[ObjectRef, Template] = {}
    instances: dict[ObjectRef, Affected] = {}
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
        elif not is_source(manifest):
            kind = manifest.content["kind"]
            terminal.tell(f"note: {manifest.location()}: this {kind} is ignored")
    if not templates and not instances:
        raise CommandError("the files hold no Template and no TemplateInstance")
    for raw in await users_of(kube, templates):
        record = record_of(kube, raw)
        instances.setdefault(ObjectRef.of(raw), Affected(record, record))
    return Proposal(templates, [instances[ref] for ref in sorted(instances, key=str)])


def _require_new(ref: ObjectRef, seen: Container[ObjectRef], manifest: Manifest) -> None:
    if ref in seen:
        raise CommandError(f"{manifest.location()}: {ref} is in the files twice")


async def _with_live_uid(kube: Client, template: Template) -> Template:
    """The UID is in a label of every rendered object."""
    metadata = template.metadata
    live = await kube.find(ObjectRef.template(metadata.namespace, metadata.name))
    metadata.uid = live["metadata"]["uid"] if live else _UID_TO_COME
    return template


async def _over_live(kube: Client, instance: TemplateInstance) -> Affected:
    """As with `kubectl apply`, labels and a suspension that others have set stay."""
    name, namespace = instance.metadata.name, instance.metadata.namespace
    spec = instance.spec.model_dump(mode="json", exclude_unset=True)
    live = await kube.find(ObjectRef.instance(namespace, name))
    base = live or {
        "apiVersion": API_VERSION,
        "kind": INSTANCE_KIND,
        "metadata": {"namespace": namespace, "name": name, "uid": _UID_TO_COME},
        "spec": {},
    }
    applied_labels, applied_spec = _last_applied(base)
    labels = {key: value for key, value in labels_of(base).items() if key not in applied_labels}
    if base["spec"].get("suspend") and "suspend" not in applied_spec:
        spec.setdefault("suspend", True)
    metadata = base["metadata"] | {"labels": labels | instance.metadata.labels}
    if live and spec.get("parameters") != live["spec"].get("parameters"):
        metadata["generation"] += 1  # The status then no longer speaks for these parameters.
    proposed = record_of(kube, base | {"metadata": metadata, "spec": spec})
    return Affected(proposed, record_of(kube, live) if live else None)


def _last_applied(live: Json) -> tuple[Json, Json]:
    """The labels and the spec that the previous file had."""
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        applied = json.loads(annotations_of(live)[LAST_APPLIED])
        return dict(labels_of(applied)), dict(applied["spec"])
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


def record_of(kube: Client, raw: Json) -> InstanceRecord:
    return InstanceRecord(kube, subject_of(raw), raw)
