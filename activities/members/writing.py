"""Creates, adopts and updates the instance of one member."""

from contextlib import suppress

import structlog

from activities.members.contents import Contents
from activities.members.open_set import OpenSet
from activities.runtime.failure import is_outage
from activities.store.owners import find_owner
from crds import names
from crds.base import Json
from crds.conditions import Reason
from crds.refs import ObjectRef
from kube.errors import AlreadyExists, KubeError, NamespaceTerminating, NotFound, WebhookDown
from objects.ownership import annotations_of, is_terminating
from objects.set_marks import set_of
from sets.instances import patch_for
from sets.members import MemberError, SetMember

log = structlog.get_logger()


async def write_member(
    the_set: OpenSet, contents: Contents, member: SetMember, live: Json | None, *, has_home: bool
) -> Json | None:
    """Returns the instance if it was written. Raises MemberError, Conflict or an outage."""
    if (live and is_terminating(live)) or (wanted := await contents.wanted(member, live)) is None:
        return None
    try:
        with suppress(NamespaceTerminating):
            if live:
                return await _update(the_set, live, wanted)
            if not has_home:
                await _create_namespace(the_set, member.namespace)
            return await _create_or_adopt(the_set, wanted)
    except KubeError as error:
        if is_outage(error) and not isinstance(error, WebhookDown):
            raise
        # The watcher reports an instance or a namespace that has gone meanwhile.
        if not isinstance(error, NotFound):
            raise MemberError(Reason.APPLY_FAILED, str(error)) from None
    return None


async def _update(the_set: OpenSet, live: Json, wanted: Json) -> Json | None:
    if not (patch := patch_for(live, wanted)):
        return None
    precondition = {"resourceVersion": live["metadata"]["resourceVersion"]}
    patch["metadata"] = patch.get("metadata", {}) | precondition
    await the_set.require_current()
    written = await the_set.kube.merge(ObjectRef.of(live), patch, manager=names.SET_MANAGER)
    log.info("object written", verb="updated", object=str(ObjectRef.of(live)))
    return written


async def _create_or_adopt(the_set: OpenSet, wanted: Json) -> Json | None:
    ref = ObjectRef.of(wanted)
    await the_set.require_current()
    with suppress(AlreadyExists):
        created = await the_set.kube.create(wanted, manager=names.SET_MANAGER)
        log.info("object written", verb="created", object=str(ref))
        return created
    live = await the_set.kube.get(ref)
    if set_of(live) == str(the_set.subject):  # Another step was quicker, and the watcher says so.
        return None
    if objection := await objection_to_adopting(the_set, live):
        raise MemberError(Reason.OWNERSHIP_CONFLICT, objection)
    return await _update(the_set, live, wanted)


async def objection_to_adopting(the_set: OpenSet, live: Json) -> str:
    if is_terminating(live):
        return "an instance of this name is terminating; it is created again once that is gone"
    if other := set_of(live):
        return f"an instance of this name belongs to {names.SET_KIND} {other}"
    if parent := await find_owner(the_set.tools.kube, live):
        return f"an instance of this name belongs to {ObjectRef.of(parent)}"
    is_invited = annotations_of(live).get(names.SET_REF_ANNOTATION) == str(the_set.subject)
    if is_invited or the_set.tools.adopt_existing:
        return ""
    return (
        "an instance of this name exists and is not the set's; to adopt it, annotate it"
        f" {names.SET_REF_ANNOTATION}={the_set.subject}"
    )


async def _create_namespace(the_set: OpenSet, name: str) -> None:
    """It gets no mark, since it is never the set's to delete."""
    the_set.require_creates(name)
    await the_set.require_current()
    with suppress(AlreadyExists):
        await the_set.kube.create(
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
        )
        log.info("object written", verb="created", object=f"Namespace {name}")
