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
from kube.errors import Rejected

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
    if objection:
        raise DeleteRefused(objection)
    if consent != Consent.INSTANCE_DELETED:  # Nothing of a deleted instance is wanted again.
        await attempt.fence.check_since(read_at)
    return await target.kube.delete(live, keep_children=keep_children)


async def make_way(attempt: Attempt, live: Json, consent: Consent) -> Json | None:
    """Deletes an object that is to be replaced. Returns it if it is still there a moment later."""
    ref, deadline = ObjectRef.of(live), time.monotonic() + _AWAITED_SECONDS
    await delete(attempt, live, consent, recently(), keep_children=keeps_children(live))
    while (left := await attempt.target.kube.get_if_exists(ref)) and time.monotonic() < deadline:
        await asyncio.sleep(0.1)
    return left
