"""Changes an object's marks, and never its content."""

from collections.abc import Iterable
from contextlib import suppress

from activities.act.attempt import Attempt
from activities.target.target import Target
from crds.base import Json
from crds.names import (
    EXCLUSIVE_ANNOTATION,
    FIELD_MANAGER,
    INSTANCE_REF_ANNOTATION,
    INSTANCE_UID_LABEL,
    JOB_FINALIZER,
    OWNERSHIP_LABELS,
    RELEASED_BY_ANNOTATION,
    TOUCH_ANNOTATION,
)
from crds.principals import TENANT
from crds.refs import JOB, POD, ObjectRef
from kube.errors import Conflict, NotFound
from objects.jobs import outcome_of
from objects.ownership import annotations_of, finalizers_of, is_terminating, without_manager
from rendering.chart_crds import is_shared


async def release(target: Target, live: Json) -> None:
    """Leaves the object in place, with only a note that lets an instance of that name take it."""
    heir = None if is_shared(live) else str(target.owner.subject)
    marks = {
        "labels": dict.fromkeys(OWNERSHIP_LABELS),
        "annotations": {
            INSTANCE_REF_ANNOTATION: None,
            EXCLUSIVE_ANNOTATION: None,
            RELEASED_BY_ANNOTATION: heir,
        },
    }
    await target.kube.merge_metadata(live, marks | without_manager(live, FIELD_MANAGER))


async def drop_finalizers(target: Target, live: Json, *unwanted: str) -> Json:
    """Returns `live` itself if it has none of them."""
    finalizers = finalizers_of(live)
    others = [finalizer for finalizer in finalizers if finalizer not in unwanted]
    if others == finalizers:
        return live
    return await target.kube.merge_metadata(live, {"finalizers": others})


async def let_jobs_go(target: Target, objects: Iterable[Json | None]) -> None:
    """Call it once the outcomes of these objects are in the status."""
    for live in filter(None, objects):
        if outcome_of(live) or is_terminating(live):
            # After a conflict, the change that caused it brings another observation.
            with suppress(Conflict, NotFound):
                await drop_finalizers(target, live, JOB_FINALIZER)


async def unblock_namespace(target: Target, ref: ObjectRef) -> None:
    """Takes our finalizer off a Job or Pod in a terminating namespace, which it would hold up.

    The account has lost its rights with the namespace, so the tenant identity does it.
    """
    if ref.group_kind in (JOB, POD):
        tenant = Target.of(target.tools, target.owner, TENANT)
        if (live := await tenant.kube.find(ref)) and target.owns(live):
            await drop_finalizers(tenant, live, JOB_FINALIZER)


async def take_back(attempt: Attempt, live: Json) -> Json:
    """Labels a restored object with the instance's new UID."""
    # Had the instance been replaced since we read the object, the object would be the new one's.
    await attempt.record.reload()
    labels = {INSTANCE_UID_LABEL: attempt.record.subject.uid}
    return await attempt.target.kube.merge_metadata(live, {"labels": labels}, manager=FIELD_MANAGER)


async def touch(target: Target, live: Json) -> Json:
    """Gives the object a new resourceVersion, so that a write or delete on its way is refused."""
    if TOUCH_ANNOTATION not in annotations_of(live):
        live = await target.kube.merge_metadata(live, {"annotations": {TOUCH_ANNOTATION: ""}})
    return await target.kube.merge_metadata(live, {"annotations": {TOUCH_ANNOTATION: None}})
