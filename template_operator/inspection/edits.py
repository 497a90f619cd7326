"""Patches instances for `reconcile`, `suspend`, `resume` and `approve-prune`."""

from collections.abc import AsyncIterator

from activities.runtime.concurrency import each
from crds.base import Json
from crds.conditions import ConditionType, Reason, find_condition
from crds.instance import TemplateInstanceStatus
from crds.names import INSTANCE_REF_ANNOTATION, TEMPLATE_UID_LABEL
from crds.refs import ObjectRef, Subject
from kube.client import Client
from kube.errors import Forbidden, KubeError, NotFound
from objects.ownership import annotations_of, labels_of
from objects.policies import policy_refs
from template_operator import terminal
from template_operator.errors import CommandError
from template_operator.inspection.fleet import Choice, Picked
from template_operator.inspection.instances import Scope, not_found, refusal

# Not the operator's own manager, whose fields mean "rendered by a parent".
CLI_MANAGER = "template-operator-cli"
_BATCH = 8


async def edit_chosen(scope: Scope, choice: Choice, patch: Json, done: str) -> None:
    errors = []
    async with scope.connect() as (kube, namespace):
        picked = await choice.pick(kube, namespace)
        if not picked.refs:
            terminal.tell(f"note: {nothing_found(picked)}")
        async for ref, edited in edit_each(kube, picked.refs, patch):
            if isinstance(edited, CommandError):
                errors.append(f"{picked.label_of(ref)}: " * bool(picked.listing) + str(edited))
            else:
                terminal.show([f"{picked.label_of(ref)} {done}"])
                warn_if_not_synced(edited, picked.name_of(ref))
    if errors:
        raise CommandError("\nerror: ".join(errors))


async def edit_each(
    kube: Client, refs: list[ObjectRef], patch: Json
) -> AsyncIterator[tuple[ObjectRef, Json | CommandError]]:
    """As in kubectl, one that fails stops none of the others."""

    async def attempt(ref: ObjectRef) -> tuple[ObjectRef, Json | CommandError]:
        try:
            return ref, await edit_one(kube, ref, patch)
        except (CommandError, KubeError) as error:
            return ref, CommandError(refusal(error))

    # In small batches, so that an interrupted run has printed nearly all that it has changed.
    for start in range(0, len(refs), _BATCH):
        for result in await each(refs[start : start + _BATCH], attempt):
            yield result


def nothing_found(picked: Picked) -> str:
    namespace = picked.listing and picked.listing.namespace
    return "no instance matches" + f" in namespace {namespace}; -A looks in all" * bool(namespace)


def is_locked_by_strict_policy(live: Json, error: Forbidden) -> bool:
    """Tells whether the refusal came from the policy of the Template that rendered the object."""
    uid = labels_of(live).get(TEMPLATE_UID_LABEL)
    return uid is not None and policy_refs(Subject("", "", uid))[0].name in str(error)


async def edit_one(kube: Client, ref: ObjectRef, patch: Json) -> Json:
    try:
        return await kube.merge(ref, patch, manager=CLI_MANAGER)
    except NotFound:
        raise not_found(ref) from None
    except Forbidden as error:
        live = await kube.get_if_exists(ref)
        if live and is_locked_by_strict_policy(live, error):
            raise CommandError(_locked(live, patch)) from None
        raise CommandError(refusal(error)) from None


def _locked(live: Json, patch: Json) -> str:
    parent = annotations_of(live).get(INSTANCE_REF_ANNOTATION)
    return (
        f'templateinstance "{live["metadata"]["name"]}" is rendered by instance {parent}, whose'
        " Template has sync.mode strict and refuses this edit. To allow it, add"
        f" '{_field_path(patch)}' to that Template's sync.ignoreFields."
    )


def _field_path(patch: Json) -> str:
    [(key, value)] = patch.items()
    step = key.replace(".", r"\.")
    return f"{step}.{_field_path(value)}" if isinstance(value, dict) else step


def warn_if_not_synced(instance: Json, name: str) -> None:
    status = TemplateInstanceStatus.model_validate(instance.get("status", {}))
    synced = find_condition(status.conditions, ConditionType.SYNCED)
    if synced and synced.reason == Reason.FROZEN:
        terminal.tell(f"note: {name} is frozen, so nothing is applied while sync.mode is off")
    elif synced and synced.reason == Reason.SUSPENDED and instance["spec"].get("suspend"):
        terminal.tell(f"note: {name} is suspended, so nothing is applied until it is resumed")
