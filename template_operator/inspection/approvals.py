"""`approve-prune`: shows what an instance or a set holds back, and lets exactly that go."""

from activities.store.inventory import AWAITING_APPROVAL, Inventory
from crds.base import Json
from crds.instance import TemplateInstanceStatus
from crds.names import APPROVE_PRUNE_ANNOTATION
from crds.refs import ObjectRef, subject_of
from kube.client import Client
from kube.errors import KubeError
from template_operator import terminal
from template_operator.errors import CommandError
from template_operator.inspection.edits import (
    CLI_MANAGER,
    edit_one,
    nothing_found,
    warn_if_not_synced,
)
from template_operator.inspection.fleet import Choice, Picked
from template_operator.inspection.instances import Scope, not_found, refusal
from template_operator.inspection.set_report import departure_lines
from template_operator.inspection.sets import read_set, set_ref, status_of


async def approve_held(scope: Scope, choice: Choice) -> None:
    """A named instance must have held orphans. A selector passes over those that have none."""
    errors, approved = [], 0
    async with scope.connect() as (kube, namespace):
        picked = await choice.pick(kube, namespace)
        for ref in picked.refs:
            try:
                approved += await _approve_held(kube, picked, ref)
            except (CommandError, KubeError) as error:
                errors.append(f"{picked.label_of(ref)}: " * bool(picked.listing) + refusal(error))
    if errors:
        raise CommandError("\nerror: ".join(errors))
    if not approved:
        why = "no orphans are waiting for approve-prune" if picked.refs else nothing_found(picked)
        terminal.tell(f"note: {why}")


async def approve_removals(scope: Scope, argument: str) -> None:
    async with scope.connect() as (kube, namespace):
        status = status_of(await read_set(kube, ref := set_ref(namespace, argument)))
        if status.held_removals is None:
            raise CommandError(f"no removal from {ref} is waiting for approve-prune")
        terminal.show(departure_lines(status))
        await kube.merge(ref, _approval(status.held_removals), manager=CLI_MANAGER)
    terminal.show([f"set/{ref.name} may remove these, each after its grace period"])


async def _approve_held(kube: Client, picked: Picked, ref: ObjectRef) -> bool:
    live = picked.listed.get(ref) or await kube.get_if_exists(ref)
    if live is None:
        raise not_found(ref)
    status = TemplateInstanceStatus.model_validate(live.get("status", {}))
    if Inventory(status).approval_request is None:
        if picked.listing:
            return False
        raise CommandError(f"no orphans of {subject_of(live)} are waiting for approve-prune")
    terminal.show(map(str, Inventory(status).held(*AWAITING_APPROVAL)))
    edited = await edit_one(kube, ref, _approval(status.held_orphans))
    terminal.show([f"{picked.label_of(ref)} may prune these"])
    warn_if_not_synced(edited, picked.name_of(ref))
    return True


def _approval(request: str | None) -> Json:
    return {"metadata": {"annotations": {APPROVE_PRUNE_ANNOTATION: request}}}
