"""Asks the operator for new generated values, by an annotation on the instance."""

from contextlib import suppress
from datetime import UTC, datetime

from activities.read.stable_values import Rotation
from activities.store.instance import Instance
from crds.conditions import ConditionType, Reason
from crds.names import GENERATED_ANNOTATION, ROTATE_ANNOTATION
from crds.refs import SECRET, ObjectRef
from kube.client import Client
from kube.errors import Forbidden
from objects.health import condition_of
from objects.ownership import annotations_of
from rendering.generated.settling import is_create_only
from template_operator import terminal
from template_operator.errors import CommandError
from template_operator.inspection.edits import edit_chosen
from template_operator.inspection.fleet import Choice
from template_operator.inspection.instances import Scope, read_one

_NAMED = 12


async def request_rotation(scope: Scope, argument: str, objects: list[str]) -> None:
    instance = await read_one(scope, argument)
    if condition_of(instance.raw, ConditionType.SYNCED, "reason") == Reason.FROZEN:
        raise CommandError(
            f"{instance.subject} is frozen, so new values would not be applied; first set its"
            " Template's sync.mode to revert or strict"
        )
    refs = [ref for text in objects for ref in _objects_named(instance, text)]
    async with scope.connect() as (kube, _):
        for ref in refs or _secrets_of(instance):
            await _check(kube, ref, is_named=bool(refs))
    names = [f"{ref.kind}/{ref.name}".lower() for ref in refs]
    parts = [instance.subject.uid, datetime.now(UTC).isoformat(), *dict.fromkeys(names)]
    rotation = Rotation.of(instance).followed_by(" ".join(parts), instance)
    patch = {"metadata": {"annotations": {ROTATE_ANNOTATION: rotation.text}}}
    await edit_chosen(scope, Choice.of([argument]), patch, "rotation requested")


def _objects_named(instance: Instance, text: str) -> list[ObjectRef]:
    kind, _, name = text.partition("/")
    refs = [entry.ref for entry in instance.inventory.entries]
    if found := [ref for ref in refs if (ref.kind.lower(), ref.name) == (kind.lower(), name)]:
        return found
    alike = [ref for ref in refs if ref.kind.lower() == kind.lower()] or refs
    known = ", ".join(f"{ref.kind}/{ref.name}" for ref in alike[:_NAMED]) or "none"
    raise CommandError(f"{instance.subject} has no object {text!r}; it has {known}")


def _secrets_of(instance: Instance) -> list[ObjectRef]:
    return [entry.ref for entry in instance.inventory.entries if entry.ref.group_kind == SECRET]


async def _check(kube: Client, ref: ObjectRef, *, is_named: bool) -> None:
    """Tells of an object that would keep its values, if the user may read it."""
    with suppress(Forbidden):
        if (live := await kube.find(ref)) is None:
            return
        is_plain = annotations_of(live).get(GENERATED_ANNOTATION) == "false"
        if is_plain and is_named:
            raise CommandError(f"{ref} has no generated value")
        if is_create_only(live) and not is_plain:
            problem = (
                f"{ref} is CreateOnly, so it keeps its values; to renew them, suspend the instance,"
                " delete the object, rotate and resume"
            )
            if is_named:
                raise CommandError(problem)
            terminal.tell(f"note: {problem}")
