"""Decides as whom a step acts: by the Template in a pass, and by the instance's record after it."""

import re

from activities.read.template import is_permitted, read_template
from activities.runtime.failure import Failure, UnlessItFails, failing_as
from activities.runtime.toolbox import Toolbox
from activities.store.applied_as import sealed, sealed_record_of
from activities.store.instance import Instance
from activities.store.saved_render import SavedRender, load_render
from activities.target.target import Target
from crds.base import ACCOUNT_NAME
from crds.conditions import Reason
from crds.instance import AppliedAs
from crds.principals import OPERATOR, TENANT, Principal, named_account
from crds.raw import at
from crds.refs import ObjectRef
from crds.template import Template


def principal_for(tools: Toolbox, instance: Instance, template: Template) -> Principal:
    """Raises Failure."""
    apply_as, home = template.spec.apply_as, template.metadata.namespace
    own_choice = at(instance.raw, "spec", "serviceAccountRef", "name")
    named = named_account(
        apply_as.to_json() if apply_as else None, home, instance.subject.namespace, own_choice
    )
    if named and named.account and not re.fullmatch(ACCOUNT_NAME, named.account.name):
        message = f"no ServiceAccount can be named {own_choice!r}; change spec.serviceAccountRef"
        raise Failure(Reason.SERVICE_ACCOUNT_NOT_FOUND, message)
    return named or _by_trust(tools, home)


def target_for(tools: Toolbox, instance: Instance, template: Template) -> Target:
    """Raises Failure."""
    return Target.of(tools, instance, principal_for(tools, instance, template))


async def require_account(target: Target, known_to_exist: str = "") -> None:
    """The API server lets us act as an account that is gone, for as long as its bindings last."""
    account = target.principal.account
    if account and target.principal.user != known_to_exist:
        with failing_as(Reason.APPLY_FAILED, f"can't read {account}"):
            live = await target.home.find(account)
        if live is None:
            message = f"{account} is to write the objects, but does not exist; create it"
            raise Failure(Reason.SERVICE_ACCOUNT_NOT_FOUND, message)


async def record_for(tools: Toolbox, instance: Instance, template: Template) -> AppliedAs:
    """Returns the record that a pass with this Template leaves. Raises Failure."""
    place = f"{template.metadata.namespace}/{template.metadata.name}"
    record = AppliedAs(user=principal_for(tools, instance, template).user, template=place)
    with failing_as(Reason.APPLY_FAILED, "can't seal the instance's identity"):
        return await sealed(tools.seals, instance, record)


async def current_record(tools: Toolbox, instance: Instance, ref: ObjectRef) -> AppliedAs | None:
    """Returns the record for this Template as it is now, if the instance may use it."""
    with UnlessItFails():
        template = await read_template(tools.kube, ref)
        if await is_permitted(tools.kube, template, instance.subject.namespace):
            return await record_for(tools, instance, template)
    return None


async def recorded(tools: Toolbox, instance: Instance) -> AppliedAs:
    """Returns as whom the objects were written, by the best evidence that no editor can forge.

    An instance has no sealed record if it is from a backup or from a version before 0.3.0, or if
    the key was lost. Raises only an outage.
    """
    ref, seals = instance.template_ref, tools.seals
    if record := await sealed_record_of(seals, instance):
        return record
    if record := await current_record(tools, instance, ref):
        return record
    if saved := (await load_render(tools, instance.subject)).render:
        return record_in(tools, saved)
    used = instance.status.resolved_template_ref or ref
    is_old = await seals.predates_key(instance.raw)
    principal = _by_trust(tools, used.namespace) if is_old else TENANT
    return AppliedAs(user=principal.user, template=f"{used.namespace}/{used.name}")


async def recorded_target(tools: Toolbox, instance: Instance) -> Target:
    return Target.of(tools, instance, Principal((await recorded(tools, instance)).user))


def record_in(tools: Toolbox, saved: SavedRender) -> AppliedAs:
    user = saved.applied_as or _by_trust(tools, saved.template_namespace).user
    return AppliedAs(user=user, template=f"{saved.template_namespace}/{saved.template_name}")


def _by_trust(tools: Toolbox, template_namespace: str) -> Principal:
    return OPERATOR if tools.trusts(template_namespace) else TENANT
