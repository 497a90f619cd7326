"""The finalize step: disposes of every owned object, and then lets the instance go.

It needs neither the Template nor any source. Dependents and a chart's delete hooks go first.
"""

from datetime import UTC, datetime

from temporalio import activity

from activities.inputs.dependencies import dependents_of
from activities.runtime.activity import outage_has_lasted
from activities.runtime.contracts import CleanupRequest, CleanupResult, Obstacle, PendingDelete
from activities.runtime.failure import SubjectGone, is_outage
from activities.runtime.toolbox import Toolbox
from activities.status.audit import Audit
from activities.status.events import announce
from activities.status.hooks import current_entry
from activities.status.inventory import Inventory
from activities.status.record import GoneInstance, InstanceRecord
from activities.status.saved_render import RenderStore
from activities.sync.cleanup import cleanup_result, record_disposal
from activities.sync.delete_hooks import run_delete_hooks
from activities.sync.disposal import Disposal, instance_at_work
from activities.sync.leftovers import Leftovers, find_leftovers
from activities.sync.search import search_by_label
from crds.conditions import Reason
from crds.instance import RenderedResource
from crds.names import INSTANCE_FINALIZER, split_tracked_gvk
from crds.refs import SECRET, ObjectRef
from kube.errors import KubeError
from objects.ownership import is_terminating, owner_uid

# `kubectl delete -f` deletes a dependency a moment before its dependents.
_GRACE_SECONDS = 3


async def finalize(tools: Toolbox, request: CleanupRequest) -> CleanupResult:
    try:
        record = await InstanceRecord.load(tools.kube, request.subject)
        if not record.protected:
            return CleanupResult()
        return await _let_dependents_go_first(tools, record, request) or await _finalize(
            tools, record, request
        )
    except SubjectGone:
        gone = GoneInstance(tools.kube, request.subject, request.unfinalized_kinds)
        return await _finalize(tools, gone, request)


async def _let_dependents_go_first(
    tools: Toolbox, record: InstanceRecord, request: CleanupRequest
) -> CleanupResult | None:
    """None once no dependent is being deleted, or may be about to."""
    dependents = await dependents_of(tools, record, request.dependent_namespaces)
    leaving = [
        each
        for each in dependents
        if is_terminating(each) and INSTANCE_FINALIZER in each["metadata"].get("finalizers", ())
    ]
    if not leaving:
        deleted_at = datetime.fromisoformat(record.raw["metadata"]["deletionTimestamp"])
        left = _GRACE_SECONDS - (datetime.now(UTC) - deleted_at).total_seconds()
        staying = [ObjectRef.of(each) for each in dependents if not is_terminating(each)]
        if not staying or not 0 < left <= _GRACE_SECONDS:
            return None
        return cleanup_result(request, [PendingDelete(staying[0], "it may be deleted too")], left)
    pending = [instance_at_work(ObjectRef.of(each), each) for each in leaving]
    first, report = max(pending, key=lambda each: each.blocked), record.new_report(reads_spec=True)
    message = f"{first.ref} depends on this instance, and goes first: {first.obstacle}"
    if first.blocked:
        report.not_ready(Reason.DELETION_BLOCKED, message)
    else:
        report.progressing(Reason.WAITING_FOR_DEPENDENT, message)
    await record.write(report)
    return cleanup_result(request, pending, None)


async def _finalize(
    tools: Toolbox, record: InstanceRecord, request: CleanupRequest
) -> CleanupResult:
    """The hooks' own objects go last, since the post-delete hooks may need them."""
    audit = Audit("the instance was deleted")
    if obstacle := await run_delete_hooks(tools, record, "pre", audit):
        return await _wait_for_hook(record, request, obstacle, audit)
    if record.status.release and record.status.release.has_delete_hooks:
        if stays := await _dispose(record, request, audit, with_hooks=False):
            return stays
        if obstacle := await run_delete_hooks(tools, record, "post", audit):
            return await _wait_for_hook(record, request, obstacle, audit)
    if stays := await _dispose(record, request, audit, with_hooks=True):
        return stays
    if record.protected:
        await audit.announce(record)
    await RenderStore(tools, record.subject).discard()
    await record.remove_finalizer()
    return CleanupResult()


async def _dispose(
    record: InstanceRecord, request: CleanupRequest, audit: Audit, *, with_hooks: bool
) -> CleanupResult | None:
    """None if the objects are gone."""
    entries, unsearched = await _everything_owned(record)
    refs = [ObjectRef.of_entry(entry) for entry in entries if with_hooks or not entry.hook]
    disposal = Disposal(record, refs, audit, found=entries, outage_has_lasted=outage_has_lasted())
    if unreleased := await _release_leftovers(record, entries, disposal):
        pending, refs = unreleased, []
    else:
        pending = await disposal.run()
    remaining = [*pending, *unsearched]
    # The status is worth writing only if the instance stays.
    if record.protected and (remaining or len(record.finalizers) > 1 or not with_hooks):
        await _report(record, refs, pending, unsearched)
    if record.protected and remaining:
        await audit.announce(record)
    return cleanup_result(request, remaining, disposal.patience_ends_in) if remaining else None


async def _release_leftovers(
    record: InstanceRecord, entries: list[RenderedResource], disposal: Disposal
) -> list[PendingDelete]:
    """Releases what must stay, and returns the obstacles to that.

    Nothing may be deleted while there is one: once a StatefulSet is gone, a later attempt could
    not tell that its claims need the Secrets.
    """
    try:
        leftovers = await find_leftovers(record, entries)
    except KubeError as error:
        blocked = not is_outage(error) or outage_has_lasted()
        obstacle = f"can't tell whether it must stay with data: {error}"
        in_doubt = (e for e in entries if e.hook or ObjectRef.of_entry(e).group_kind == SECRET)
        return [PendingDelete(ObjectRef.of_entry(entry), obstacle, blocked) for entry in in_doubt]
    pending = await disposal.release(leftovers.to_release)
    if leftovers.to_release and not pending and record.protected:
        await announce(record.kube, record.raw, "DataKept", _what_stays(leftovers))
    return pending


def _what_stays(leftovers: Leftovers) -> str:
    names = dict.fromkeys([*map(str, leftovers.to_release), *leftovers.claims])
    return f"These stay, for a new instance of this name or for you to delete: {', '.join(names)}."


async def _wait_for_hook(
    record: InstanceRecord, request: CleanupRequest, obstacle: Obstacle, audit: Audit
) -> CleanupResult:
    report = record.new_report(reads_spec=True)
    (report.not_ready if obstacle.has_failed else report.progressing)(
        obstacle.reason, obstacle.message
    )
    await record.write(report)
    await audit.announce(record)
    entry = current_entry(report.status)
    ref = ObjectRef.of_entry(entry) if entry else ObjectRef.of(record.raw)
    return cleanup_result(
        request, [PendingDelete(ref, obstacle.message, obstacle.has_failed)], obstacle.fails_in
    )


async def _everything_owned(
    record: InstanceRecord,
) -> tuple[list[RenderedResource], list[PendingDelete]]:
    """The objects, and a pending delete named `*` for each kind that could not be searched."""
    inventory = Inventory(record.status)
    try:
        search = await search_by_label(record.kube, record.subject, record.status, thorough=True)
    except KubeError as error:
        return inventory.entries, [_unsearched("/v1/Object", error)]
    if not record.protected:  # It is gone, so other objects with its name are a successor's.
        search.objects = [obj for obj in search.objects if owner_uid(obj) == record.subject.uid]
    inventory.include(search.entries)
    return inventory.entries, [_unsearched(*failed) for failed in sorted(search.errors.items())]


def _unsearched(gvk: str, error: KubeError) -> PendingDelete:
    blocked = not is_outage(error) or not activity.info().is_local
    return PendingDelete(ObjectRef(*split_tracked_gvk(gvk), "", "*"), str(error), blocked)


async def _report(
    record: InstanceRecord,
    refs: list[ObjectRef],
    pending: list[PendingDelete],
    unsearched: list[PendingDelete],
) -> None:
    report = record.new_report(reads_spec=True)
    tracked = report.status.tracked_gvks
    record_disposal(report, refs, pending)
    # If the kinds were lost they must stay so, or the next attempt would not search them all.
    report.status.tracked_gvks = tracked
    report.status.observed_generation = record.generation
    if report.inventory.failed():
        report.not_ready(Reason.DELETION_BLOCKED, report.inventory.obstacles())
    elif kind := next((each for each in unsearched if each.blocked), None):
        message = f"can't search for {kind.ref.kind} objects to delete: {kind.obstacle}"
        report.not_ready(Reason.DELETION_BLOCKED, message)
    elif pending and (
        report.status.wait
        or any(entry.wave for entry in report.inventory.entries)
        or report.status.phase == "Progressing"
    ):
        report.progressing(
            Reason.WAITING_FOR_DELETION,
            f"Waiting for {pending[0].ref} to go: {pending[0].obstacle}.",
        )
    await record.write(report)
