"""The prune step: deletes or releases the orphans that an apply named. It never renders."""

from activities.runtime.activity import outage_has_lasted
from activities.runtime.contracts import CleanupRequest, CleanupResult, PendingDelete
from activities.runtime.failure import Failure, SubjectGone
from activities.runtime.toolbox import Toolbox
from activities.status.audit import Audit
from activities.status.record import InstanceRecord
from activities.sync.cleanup import cleanup_result, record_disposal
from activities.sync.disposal import Disposal
from activities.sync.fence import Outdated, PruneFence
from activities.sync.search import search_owned
from crds.conditions import ConditionType


async def prune(tools: Toolbox, request: CleanupRequest) -> CleanupResult:
    try:
        record = await InstanceRecord.load(tools.kube, request.subject)
        audit = Audit(request.cause, request.unannounced)
        fence = PruneFence(tools, record, request.inputs_digest)
        disposal = Disposal(
            record, request.orphans, audit, fence=fence, outage_has_lasted=outage_has_lasted()
        )
        try:
            pending = await disposal.run()
        except (Outdated, Failure) as stop:
            if isinstance(stop, Failure) and not outage_has_lasted():
                raise
            # If an input can't be read, it is the next pass that says so.
            await audit.announce(record)
            return CleanupResult(outdated=True)
        if disposal.lacks_consent:  # An orphan has come to hold data since the apply looked.
            await audit.announce(record)
            return CleanupResult(outdated=True)
        await _report(record, request, pending)
        await audit.announce(record)
    except SubjectGone:
        return CleanupResult()
    return cleanup_result(request, pending, disposal.patience_ends_in)


async def _report(
    record: InstanceRecord, request: CleanupRequest, pending: list[PendingDelete]
) -> None:
    search = await search_owned(record)
    report = record.new_report()
    report.inventory.include(search.entries)
    record_disposal(report, request.orphans, pending)
    report.inventory.untrack(search.searched)
    report.applied(request.revision)
    if report.bug_in(ConditionType.APPLIED):
        report.passed(ConditionType.APPLIED)
    if pending:
        report.conclude()
    else:
        report.clean_pass()
    await record.write(report)
