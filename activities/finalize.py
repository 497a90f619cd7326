"""The finalize step disposes of every owned object, and then lets the instance go.

It needs neither the Template nor any source. Dependents and a chart's delete hooks go first.
"""

from datetime import UTC, datetime

from temporalio import activity

from activities.act.attempt import Attempt
from activities.act.delete_hooks import run_delete_hooks
from activities.act.disposal import Disposal, instance_at_work
from activities.act.pending import cleanup_result
from activities.plan.leftovers import find_leftovers
from activities.plan.own_rights import own_rights
from activities.read.dependencies import dependents_of
from activities.read.principal import current_record, recorded
from activities.read.waits import current_entry
from activities.report.cleanup import DeletionWaits, Disposed, IdentityChanged
from activities.runtime.contracts.instances import CleanupRequest, CleanupResult, PendingDelete
from activities.runtime.failure import SubjectGone, is_new_outage, is_outage
from activities.runtime.toolbox import Toolbox
from activities.store.instance import Instance
from activities.store.saved_render import discard_render
from activities.target.search import search_by_label
from activities.target.target import Target
from crds.conditions import ConditionType, Reason, find_condition
from crds.instance import RenderedResource
from crds.names import split_tracked_gvk
from crds.refs import JOB, POD, SECRET, ObjectRef
from kube.errors import KubeError
from objects.data import DELETION_PROTECTED, has_deletion_protection
from objects.ownership import finalizers_of, is_terminating

# `kubectl delete -f` deletes a dependency a moment before its dependents.
_GRACE_SECONDS = 3
_CAUSE = "the instance was deleted"

_Waits = tuple[list[PendingDelete], float | None]
"""These objects are still there, and after so many seconds the first of them counts as blocked."""


async def finalize(tools: Toolbox, request: CleanupRequest) -> CleanupResult:
    try:
        attempt = await Attempt.begin(tools, request.subject, _CAUSE)
        if not attempt.instance.protected:
            return CleanupResult()
        if has_deletion_protection(attempt.instance.raw):
            return await _refuse(attempt, request)
        attempt = await _with_current_identity(attempt)
        return await _wait_for_dependents(attempt, request) or await _finalize(attempt, request)
    except SubjectGone:
        gone = Instance.gone(request.subject, request.unfinalized_kinds, request.applied_as)
        return await _finalize(Attempt(tools, gone, await recorded(tools, gone), _CAUSE), request)


async def _refuse(attempt: Attempt, request: CleanupRequest) -> CleanupResult:
    """Keeps the objects where the admission policy was not there to refuse the delete."""
    message = f"Nothing is deleted, since {DELETION_PROTECTED}."
    await attempt.publish(DeletionWaits(Reason.DELETION_BLOCKED, message, True))
    pending = PendingDelete(ObjectRef.of(attempt.instance.raw), DELETION_PROTECTED, blocked=True)
    return cleanup_result(request, [pending], None)


async def _with_current_identity(attempt: Attempt) -> Attempt:
    """A deletion that is blocked takes on the identity that its Template calls for by now."""
    ready = find_condition(attempt.instance.status.conditions, ConditionType.READY)
    if ready and ready.reason == Reason.DELETION_BLOCKED:
        ref = ObjectRef.template(*attempt.applied_as.template.split("/"))
        if current := await current_record(attempt.tools, attempt.instance, ref):
            await attempt.publish(IdentityChanged(current))
            return attempt.acting_as(current)
    return attempt


async def _wait_for_dependents(attempt: Attempt, request: CleanupRequest) -> CleanupResult | None:
    """Returns None once no dependent is being deleted, or may be about to."""
    dependents = await dependents_of(attempt.tools, attempt.instance, request.dependent_namespaces)
    leaving = [each for each in dependents if is_terminating(each) and Instance(each).protected]
    if not leaving:
        deleted_at = datetime.fromisoformat(attempt.instance.raw["metadata"]["deletionTimestamp"])
        left = _GRACE_SECONDS - (datetime.now(UTC) - deleted_at).total_seconds()
        staying = [ObjectRef.of(each) for each in dependents if not is_terminating(each)]
        if not staying or not 0 < left <= _GRACE_SECONDS:
            return None
        return cleanup_result(request, [PendingDelete(staying[0], "it may be deleted too")], left)
    pending = [instance_at_work(ObjectRef.of(each), each) for each in leaving]
    first = max(pending, key=lambda each: each.blocked)
    reason = Reason.DELETION_BLOCKED if first.blocked else Reason.WAITING_FOR_DEPENDENT
    message = f"{first.ref} depends on this instance, and goes first: {first.obstacle}"
    await attempt.publish(DeletionWaits(reason, message, first.blocked))
    return cleanup_result(request, pending, None)


async def _finalize(attempt: Attempt, request: CleanupRequest) -> CleanupResult:
    """Goes on until one of its parts returns something to wait for."""
    waits = await _run_hooks(attempt, "pre")
    # The hooks' own objects go last, since the post-delete hooks may need them.
    if not waits and (release := attempt.instance.status.release) and release.has_delete_hooks:
        waits = await _dispose(attempt, with_hooks=False) or await _run_hooks(attempt, "post")
    waits = waits or await _dispose(attempt, with_hooks=True)
    await attempt.announce_writes()
    if waits:
        return cleanup_result(request, *waits)
    await discard_render(attempt.tools, request.subject)
    await attempt.record.remove_finalizer()
    return CleanupResult()


async def _run_hooks(attempt: Attempt, phase: str) -> _Waits | None:
    if (obstacle := await run_delete_hooks(attempt, phase)) is None:
        return None
    await attempt.publish(DeletionWaits(obstacle.reason, obstacle.message, obstacle.has_failed))
    entry = current_entry(attempt.instance.status)
    ref = entry.ref if entry else ObjectRef.of(attempt.instance.raw)
    return [PendingDelete(ref, obstacle.message, obstacle.has_failed)], obstacle.fails_in


async def _dispose(attempt: Attempt, *, with_hooks: bool) -> _Waits | None:
    entries, unsearched = await _everything_owned(attempt.target)
    # An earlier hook's Pod may mount a claim, which can't go before it. No later hook needs it.
    release = attempt.instance.status.release
    is_post_delete = release and release.run and release.pending == ["post-delete"]
    spent = () if is_post_delete else (JOB, POD)
    doomed = [e for e in entries if with_hooks or not e.hook or e.ref.group_kind in spent]
    rights = await own_rights(attempt.target, entries)
    last = {ObjectRef.of(live).identity for live in rights}
    doomed = [entry for entry in doomed if entry.ref.identity not in last]
    disposal = Disposal(attempt, doomed)
    if pending := await _release_leftovers(attempt, entries, disposal):
        doomed = []
    else:
        pending = await disposal.run()
    if rights and with_hooks and not (pending or unsearched):
        doomed = entries
        pending = await (disposal := Disposal(attempt, doomed)).give_up(rights)
    remaining = [*pending, *unsearched]
    # The status is worth writing only if the instance stays.
    stays = remaining or len(finalizers_of(attempt.instance.raw)) > 1 or not with_hooks
    if stays and attempt.instance.protected:
        await attempt.publish(Disposed([entry.ref for entry in doomed], pending, unsearched))
    return (remaining, disposal.patience_ends_in) if remaining else None


async def _release_leftovers(
    attempt: Attempt, entries: list[RenderedResource], disposal: Disposal
) -> list[PendingDelete]:
    """Releases what must stay, and returns the obstacles to that.

    Nothing may be deleted while there is one: once a StatefulSet is gone, a later attempt could
    not tell that its claims need the Secrets.
    """
    try:
        leftovers = await find_leftovers(attempt.target, entries)
    except KubeError as error:
        obstacle = f"can't tell whether it must stay with data: {error}"
        in_doubt = (entry for entry in entries if entry.hook or entry.ref.group_kind == SECRET)
        return [PendingDelete(entry.ref, obstacle, not is_new_outage(error)) for entry in in_doubt]
    pending = await disposal.release(leftovers.to_release)
    if leftovers.to_release and not pending:
        names = ", ".join(dict.fromkeys([*map(str, leftovers.to_release), *leftovers.claims]))
        message = f"These stay, for a new instance of this name or for you to delete: {names}."
        await attempt.announce("DataKept", message)
    return pending


async def _everything_owned(target: Target) -> tuple[list[RenderedResource], list[PendingDelete]]:
    """Returns the objects, and a pending delete named `*` for each kind that can't be searched."""
    inventory = target.owner.inventory
    try:
        search = await search_by_label(target, thorough=True)
    except KubeError as error:
        return inventory.entries, [_unsearched("/v1/Object", error)]
    unsearched = [_unsearched(*failed) for failed in sorted(search.errors.items())]
    return inventory.together_with(search.entries), unsearched


def _unsearched(gvk: str, error: KubeError) -> PendingDelete:
    blocked = not is_outage(error) or not activity.info().is_local
    return PendingDelete(ObjectRef(*split_tracked_gvk(gvk), "", "*"), str(error), blocked)
