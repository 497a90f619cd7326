"""Finds a Template or a set with a rollout by kubectl's rules for names."""

import asyncio
import time

from crds.base import Json
from crds.names import SET_KIND
from crds.raw import at
from crds.refs import ObjectRef
from crds.rollout import RolloutStatus, is_late_abort_asked, is_retry_asked
from kube.client import Client
from template_operator.errors import CommandError
from template_operator.inspection.names import SET, TEMPLATE
from template_operator.inspection.sets import set_ref

_CATCH_UP_SECONDS = 10


def subject_ref(namespace: str, argument: str) -> ObjectRef:
    if SET.is_named_in(argument):
        return set_ref(namespace, argument)
    return ObjectRef.template(namespace, TEMPLATE.name_in(argument))


def label_of(ref: ObjectRef) -> str:
    return f"{_noun_of(ref)}/{ref.name}"


def _noun_of(ref: ObjectRef) -> str:
    return "set" if ref.kind == SET_KIND else "template"


async def read_subject(kube: Client, ref: ObjectRef) -> Json:
    if (subject := await kube.find(ref)) is None:
        raise CommandError(f'{_noun_of(ref)} "{ref.name}" not found in namespace {ref.namespace}')
    if "rollout" not in subject["spec"]:
        raise CommandError(f"{ref} has no spec.rollout, so its edits reach all instances at once")
    return subject


def rollout_of(template: Json) -> RolloutStatus | None:
    """None until the operator has seen the last edit, or the last retry or abort."""
    status = RolloutStatus.model_validate(at(template, "status", "rollout") or {})
    state = template, status.id, status.phase
    is_current = status.observed_generation == template["metadata"]["generation"]
    has_request = is_retry_asked(*state) or is_late_abort_asked(*state)
    return status if is_current and not has_request else None


async def read_current(kube: Client, ref: ObjectRef) -> tuple[Json, RolloutStatus]:
    """A command that follows an edit at once must not act on the rollout before it."""
    deadline = time.monotonic() + _CATCH_UP_SECONDS
    while (status := rollout_of(template := await read_subject(kube, ref))) is None:
        if time.monotonic() > deadline:
            raise CommandError(
                f"the operator has not seen the last change of {ref}; check that it is running"
            )
        await asyncio.sleep(0.2)
    return template, status
