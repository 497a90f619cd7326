"""Deletes an instance's object once ownership, consent and the fence allow it. No other code does.

The delete names the version of the object that was judged, so the verdict can't be out of date.
"""

import asyncio
import time

from activities.act.attempt import Attempt
from activities.act.fence import recently
from activities.plan.consent import Consent, objection_to_deleting
from activities.plan.recreate import keeps_children
from crds.base import Json
from crds.refs import ObjectRef
from kube.client import Propagation
from kube.errors import Rejected
from objects.data import DELETION_PROTECTED
from objects.workloads import may_run_pods

_AWAITED_SECONDS = 1.5


class DeleteRefused(Rejected):
    """We refuse the delete ourselves. The message says why."""


async def delete(
    attempt: Attempt, live: Json, consent: Consent, read_at: float, *, keep_children: bool = False
) -> Json:
    target = attempt.target
    objection = await target.objection_to_taking(live) or await objection_to_deleting(
        target, live, consent, keep_children=keep_children
    )
    if objection == DELETION_PROTECTED and consent != Consent.NONE:
        raise Rejected(objection)  # More consent would not help, so it is blocked and not held.
    if objection:
        raise DeleteRefused(objection)
    if consent != Consent.INSTANCE_DELETED:  # Nothing of a deleted instance is wanted again.
        await attempt.fence.check_since(read_at)
    if keep_children:
        return await target.kube.delete(live, propagation="Orphan")
    # A workload counts as gone only with its Pods, so it has to stay until they have ended.
    propagation: Propagation = "Foreground" if may_run_pods(live) else "Background"
    return await target.kube.delete(live, propagation=propagation)


async def delete_along_with(attempt: Attempt, live: Json, owner: Json) -> None:
    """Has the garbage collector delete an object of a deleted instance once `owner` has gone."""
    target = attempt.target
    if objection := await target.objection_to_taking(live) or await objection_to_deleting(
        target, live, Consent.INSTANCE_DELETED
    ):
        raise DeleteRefused(objection)
    reference = {key: owner[key] for key in ("apiVersion", "kind")}
    reference |= {key: owner["metadata"][key] for key in ("name", "uid")}
    await target.kube.merge_metadata(live, {"ownerReferences": [reference]})


async def delete_pod(attempt: Attempt, workload: Json, pod: Json) -> None:
    """Deletes a Pod of one of the instance's workloads, unless it has changed since it was read."""
    if objection := await attempt.target.objection_to_taking(workload):
        raise DeleteRefused(objection)
    await attempt.fence.check_since(recently())
    await attempt.target.kube.delete(pod)


async def make_way(attempt: Attempt, live: Json, consent: Consent) -> Json | None:
    """Deletes an object that is to be replaced. Returns it if it is still there a moment later."""
    ref, deadline = ObjectRef.of(live), time.monotonic() + _AWAITED_SECONDS
    await delete(attempt, live, consent, recently(), keep_children=keeps_children(live))
    while (left := await attempt.target.kube.get_if_exists(ref)) and time.monotonic() < deadline:
        await asyncio.sleep(0.1)
    return left
