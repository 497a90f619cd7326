"""Decides which Template an instance uses, and whether it is to be applied at all.

Every step, and `diff`, takes these decisions from here.
"""

from collections.abc import Mapping

from activities.read.pins import not_found
from activities.read.revision import revision_for, staging_of
from activities.runtime.failure import Failure, failing_as
from activities.runtime.toolbox import Toolbox
from activities.store.instance import Instance
from crds.base import Json
from crds.conditions import Reason
from crds.refs import ObjectRef
from crds.template import Template
from kube.client import Client
from objects import freezing
from objects.ownership import labels_of
from objects.pins import pin_of
from rendering.selectors import namespace_permitted


async def template_for(
    tools: Toolbox, instance: Instance, proposed: Mapping[ObjectRef, Template] | None = None
) -> Template:
    """Returns the content that the instance is rendered from. `proposed` wins, but for a pin."""
    ref = instance.template_ref
    if not (pin := pin_of(instance.raw)) and proposed and ref in proposed:
        return proposed[ref]
    raw = await _find(tools.kube, ref)
    if pin and "rollout" not in raw["spec"]:
        raise not_found(raw, pin, "does not exist, as the Template has no rollout")
    return await revision_for(tools, raw, instance) if "rollout" in raw["spec"] else _parsed(raw)


async def permitted_template(
    tools: Toolbox, instance: Instance, proposed: Mapping[ObjectRef, Template] | None = None
) -> Template:
    template = await template_for(tools, instance, proposed)
    await require_permitted(tools.kube, template, instance.subject.namespace)
    return template


def freezes(template: Template) -> bool:
    return freezing.freezes(template.spec.sync.mode)


def is_frozen(instance: Instance, template: Template | None) -> bool:
    return bool(template and freezes(template)) and freezing.has_finished_applying(instance.raw)


def why_not_synced(instance: Instance, template: Template | None) -> Reason | None:
    """Returns the reason why nothing may be applied or pruned, if there is one."""
    if instance.raw["spec"].get("suspend"):
        return Reason.SUSPENDED
    if is_frozen(instance, template):
        return Reason.FROZEN
    return Reason.AWAITING_TURN if (staging := staging_of(template)) and staging.stays else None


async def is_permitted(kube: Client, template: Template, namespace: str) -> bool:
    targets = template.spec.target_namespaces
    labels: dict[str, str] = {}
    if targets and targets.selector:
        live = await kube.find(ObjectRef("v1", "Namespace", "", namespace))
        labels = labels_of(live) if live else {}
    return namespace_permitted(template, namespace, labels)


async def require_permitted(kube: Client, template: Template, namespace: str) -> None:
    if not await is_permitted(kube, template, namespace):
        ref = ObjectRef.template(template.metadata.namespace, template.metadata.name)
        raise Failure(
            Reason.NAMESPACE_NOT_PERMITTED,
            f"{ref} may not be used in namespace {namespace};"
            " its owner can admit that in spec.targetNamespaces",
        )


async def read_template(kube: Client, ref: ObjectRef) -> Template:
    """Returns the Template with its latest content, whatever revision its instances run."""
    return _parsed(await _find(kube, ref))


async def _find(kube: Client, ref: ObjectRef) -> Json:
    raw = await kube.find(ref)
    if raw is None:
        raise Failure(
            Reason.TEMPLATE_NOT_FOUND,
            f"{ref} does not exist; create it, or change spec.templateRef",
        )
    return raw


def _parsed(raw: Json) -> Template:
    with failing_as(Reason.TEMPLATE_EXECUTION_FAILED, ObjectRef.of(raw)):
        return Template.model_validate(raw)
