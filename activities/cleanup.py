"""The prune and finalize steps.

Each returns when its leftovers change. While they don't, it fails with the obstacles as its
message, so that a stuck cleanup is one pending activity and the history does not grow.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

from temporalio import activity

from activities.contracts import CleanupRequest, CleanupResult, Leftover, Revision
from activities.dispose import Disposal
from activities.failure import is_outage
from activities.inventory import MESSAGES_KEPT, by_identity, entry_for
from activities.lookup import search_by_label, search_for_strays
from activities.record import Departed, Gone, InstanceRecord, generation_of_last_pass
from activities.report import Report
from activities.runtime import expected_failure, outage_has_lasted
from activities.toolbox import Toolbox
from crds.conditions import Reason
from crds.names import split_tracked_gvk
from crds.refs import ObjectRef
from kube.errors import KubeError
from rendering.masking import plain_text

_OBSTACLE_LIMIT = 600
_LONGEST_WAIT = 60


async def prune(tools: Toolbox, request: CleanupRequest) -> CleanupResult:
    try:
        record = await InstanceRecord.load(tools.kube, request.subject)
        if await _is_outdated(record, request.applied):
            return CleanupResult(outdated=True)
        disposal = Disposal(record, request.orphans, outage_has_lasted=outage_has_lasted())
        leftovers = await disposal.run()
        search = await search_for_strays(record)

        def change(report: Report) -> None:
            report.inventory.include(search.entries)
            _settle(report, request.orphans, leftovers)
            report.inventory.untrack(search.searched)
            report.used(request.applied)
            report.conclude() if leftovers else report.clean_pass()

        await record.report(change)
    except Gone:
        return CleanupResult()
    return _result(request, leftovers, disposal)


async def _is_outdated(record: InstanceRecord, applied: Revision | None) -> bool:
    """The signal that would call the prune off may be queued, or no watcher may be running."""
    template = await record.kube.find(record.template_ref)
    if template is None or applied is None:
        return True
    generations = (record.generation, template["metadata"]["generation"])
    return generations != (generation_of_last_pass(record.status), applied.generation)


async def finalize(tools: Toolbox, request: CleanupRequest) -> CleanupResult:
    """Needs neither the Template nor any source."""
    try:
        record = await InstanceRecord.load(tools.kube, request.subject)
        if not record.protected:
            return CleanupResult()
        refs, unsearched = await _everything_owned(record)
        disposal = Disposal(record, refs, outage_has_lasted=outage_has_lasted())
        leftovers = await disposal.run()

        def change(report: Report) -> None:
            tracked = report.status.tracked_gvks
            _settle(report, refs, leftovers)
            report.status.tracked_gvks = tracked  # If it was lost, the next try must know.
            _report_obstacles(report, unsearched)

        if leftovers or unsearched or len(record.finalizers) > 1:
            await record.report(change, reads_spec=True)
        if not leftovers and not unsearched:
            await record.remove_finalizer()
    except Gone:
        departed = Departed(tools.kube, request.subject, request.abandoned)
        refs, unsearched = await _everything_owned(departed)
        disposal = Disposal(departed, refs, outage_has_lasted=outage_has_lasted())
        leftovers = await disposal.run()
    return _result(request, leftovers + unsearched, disposal)


async def _everything_owned(record: InstanceRecord) -> tuple[list[ObjectRef], list[Leftover]]:
    """The objects, and a leftover named `*` for each kind that could not be searched."""
    status = record.status
    refs = {key: ObjectRef.of_entry(entry) for key, entry in by_identity(status).items()}
    try:
        search = await search_by_label(record.kube, record.subject, status)
    except KubeError as error:
        return list(refs.values()), [_unsearched("/v1/Object", error)]
    for ref in map(ObjectRef.of, search.objects):
        refs.setdefault(ref.identity, ref)
    return list(refs.values()), [_unsearched(*failed) for failed in sorted(search.errors.items())]


def _unsearched(gvk: str, error: KubeError) -> Leftover:
    blocked = not is_outage(error) or not activity.info().is_local
    return Leftover(ObjectRef(*split_tracked_gvk(gvk), "", "*"), str(error), blocked)


def _settle(report: Report, refs: Sequence[ObjectRef], leftovers: list[Leftover]) -> None:
    obstacles = {each.ref.identity: each.obstacle if each.blocked else None for each in leftovers}
    report.inventory.include(entry_for(each.ref, None) for each in leftovers)
    report.inventory.settle({ref.identity for ref in refs} - obstacles.keys(), obstacles)


def _report_obstacles(report: Report, unsearched: list[Leftover]) -> None:
    if report.inventory.failed():
        report.not_ready(Reason.DELETION_BLOCKED, report.inventory.obstacles())
    elif blind := next((each for each in unsearched if each.blocked), None):
        message = f"can't search for {blind.ref.kind} objects to delete: {blind.obstacle}"
        report.not_ready(Reason.DELETION_BLOCKED, message)


def _result(
    request: CleanupRequest, leftovers: list[Leftover], disposal: Disposal
) -> CleanupResult:
    if not leftovers:
        return CleanupResult()
    leftovers = sorted(leftovers, key=lambda each: (not each.blocked, each.ref.identity))
    state = repr([(each.ref.identity, each.blocked) for each in leftovers])
    digest = hashlib.sha256(state.encode()).hexdigest()[:16]
    if digest == request.known:
        raise _still_there(leftovers, disposal.patience_ends_in)
    shortened = [
        replace(
            each, obstacle=plain_text(each.obstacle, _OBSTACLE_LIMIT) if i < MESSAGES_KEPT else ""
        )
        for i, each in enumerate(leftovers)
    ]
    return CleanupResult(tuple(shortened), digest)


def _still_there(leftovers: list[Leftover], patience_ends_in: float | None) -> Exception:
    message = "; ".join(f"{each.ref}: {each.obstacle}" for each in leftovers[:MESSAGES_KEPT])
    backoff = min(2 ** min(activity.info().attempt - 1, 6), _LONGEST_WAIT)
    retry_in = min(backoff, max(patience_ends_in or backoff, 0.5))
    return expected_failure("Blocked" if leftovers[0].blocked else "Terminating", message, retry_in)
