"""Deletes or releases the instances of a set. No other code does."""

import time
from contextlib import suppress

import structlog

from activities.members.open_set import OpenSet, place_of
from activities.plan.consent import Consent, objection_to_deleting
from activities.read.principal import recorded_target
from activities.runtime.toolbox import Toolbox
from activities.store.instance import Instance
from activities.store.record import CONFLICT_ATTEMPTS
from crds import names
from crds.base import Json
from crds.refs import ObjectRef
from kube.errors import Conflict, NotFound
from objects.ownership import asks_to_be_kept, is_terminating, without_manager
from objects.set_marks import set_labels, set_of

log = structlog.get_logger()


async def objection_to_removing(tools: Toolbox, live: Json, consent: Consent) -> str:
    """Goes by the rules for an orphaned child instance. One that is only released needs none."""
    if asks_to_be_kept(live):
        return ""
    return await objection_to_deleting(await recorded_target(tools, Instance(live)), live, consent)


async def remove_leaver(the_set: OpenSet, ref: ObjectRef, uid: str, consent: Consent) -> str:
    """Returns the objection, if there is one by now. It leaves a member that has returned alone."""
    for _ in range(CONFLICT_ATTEMPTS):
        live = await the_set.kube.find(ref)
        if not (live and live["metadata"]["uid"] == uid and _is_present(the_set, live)):
            return ""
        if objection := await objection_to_removing(the_set.tools, live, consent):
            return objection
        # These reads come last, so that the delete follows them at once.
        read_at, namespace = time.monotonic(), await the_set.namespace(ref.namespace)
        if place_of(live) in the_set.generators.members_in(ref.namespace, namespace):
            return ""
        await the_set.require_current(read_at)
        with suppress(Conflict, NotFound):
            await _dispose(the_set, live, keeps=False)
            return ""
    raise Conflict(f"{ref} keeps changing")


async def let_go(the_set: OpenSet, live: Json) -> str:
    """Releases or deletes an instance of a deleted set. Returns the objection, if there is one."""
    keeps, ref = the_set.spec.deletion_policy == "Orphan", ObjectRef.of(live)
    for _ in range(CONFLICT_ATTEMPTS):
        if not _is_present(the_set, live):
            return ""
        consent = Consent.INSTANCE_DELETED
        if not keeps and (objection := await objection_to_removing(the_set.tools, live, consent)):
            return objection
        await the_set.require_current()
        with suppress(Conflict, NotFound):
            await _dispose(the_set, live, keeps=keeps)
            return ""
        if (again := await the_set.kube.find(ref)) is None:
            return ""
        live = again
    raise Conflict(f"{ref} keeps changing")


def _is_present(the_set: OpenSet, live: Json) -> bool:
    return set_of(live) == str(the_set.subject) and not is_terminating(live)


async def _dispose(the_set: OpenSet, live: Json, *, keeps: bool) -> None:
    """A released instance keeps the annotation that lets a set of this name take it back."""
    if is_released := keeps or asks_to_be_kept(live):
        annotations = dict.fromkeys((names.SET_STAMP_ANNOTATION, names.SET_TURN_ANNOTATION))
        marks = {"labels": dict.fromkeys(set_labels(the_set.subject)), "annotations": annotations}
        await the_set.kube.merge_metadata(live, marks | without_manager(live, names.SET_MANAGER))
    else:
        await the_set.kube.delete(live)
    verb = "released" if is_released else "deleted"
    log.info("object written", verb=verb, object=str(ObjectRef.of(live)))
