"""This step releases or deletes the instances of a deleted set, and then lets the set go."""

from contextlib import suppress
from functools import partial

from activities.act.disposal import instance_at_work
from activities.members.open_set import OpenSet
from activities.members.removal import let_go
from activities.runtime.concurrency import each
from activities.runtime.contracts.instances import PendingDelete
from activities.runtime.failure import SubjectGone
from activities.runtime.toolbox import Toolbox
from activities.store.revisions import discard_all
from activities.strict.enforce import lift
from crds.base import Json
from crds.conditions import ConditionType, Reason, find_condition
from crds.refs import ObjectRef, Subject
from kube.errors import Rejected
from objects.ownership import asks_to_be_kept


async def finalize_set(tools: Toolbox, subject: Subject) -> bool:
    """Returns whether the set is gone."""
    with suppress(SubjectGone):
        the_set = await OpenSet.load(tools, subject)
        record = the_set.record
        try:
            instances = list((await the_set.instances()).values())
            if pending := list(filter(None, await each(instances, partial(_let_go, the_set)))):
                await record.write_condition(ConditionType.READY, *_verdict(pending))
                return False
            guard = find_condition(record.status.conditions, ConditionType.ENFORCEMENT_ACTIVE)
            await lift(tools.kube, subject, was_strict=bool(guard and guard.status == "True"))
        except Rejected as error:
            said = str(error)
            await record.write_condition(ConditionType.READY, False, Reason.DELETION_BLOCKED, said)
            return False
        await discard_all(tools, subject)
        await record.remove_finalizer()
    return True


async def _let_go(the_set: OpenSet, live: Json) -> PendingDelete | None:
    ref = ObjectRef.of(live)
    try:
        objection = await let_go(the_set, live)
    except Rejected as error:
        objection = str(error)
    if objection:
        return PendingDelete(ref, objection, blocked=True)
    is_awaited = the_set.spec.deletion_policy == "Delete" and not asks_to_be_kept(live)
    return instance_at_work(ref, live) if is_awaited else None


def _verdict(pending: list[PendingDelete]) -> tuple[bool | None, Reason, str]:
    first = max(pending, key=lambda each: each.blocked)
    message = f"{len(pending)} of the instances have yet to go, first {first.ref}: {first.obstacle}"
    if first.blocked:
        return False, Reason.DELETION_BLOCKED, message
    return None, Reason.WAITING_FOR_DELETION, message
