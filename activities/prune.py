"""The prune step deletes or releases the orphans that an apply has named. It never renders."""

from contextlib import suppress

from activities.act.attempt import Attempt
from activities.act.disposal import Disposal
from activities.act.fence import Outdated, PruneFence
from activities.act.pending import cleanup_result
from activities.report.cleanup import Pruned
from activities.runtime.contracts.instances import CleanupRequest, CleanupResult
from activities.runtime.failure import Failure, SubjectGone, raise_new_outage
from activities.runtime.toolbox import Toolbox
from activities.store.inventory import entry_for
from activities.target.search import search_owned


async def prune(tools: Toolbox, request: CleanupRequest) -> CleanupResult:
    with suppress(SubjectGone):
        return await _prune(await Attempt.begin(tools, request.subject, request.cause), request)
    return CleanupResult()


async def _prune(attempt: Attempt, request: CleanupRequest) -> CleanupResult:
    attempt.fence = PruneFence(attempt.target, attempt.record, request.inputs_digest)
    inventory = attempt.instance.inventory
    orphans = [inventory.get(ref) or entry_for(ref, None) for ref in request.orphans]
    disposal, pending = Disposal(attempt, orphans, is_prune=True), None
    try:
        with suppress(Outdated):
            pending = await disposal.run()
    except Failure as failure:
        raise_new_outage(failure)
    # The next pass reports an input that can't be read, or holds what has come to hold data.
    if pending is None or disposal.lacks_consent:
        await attempt.announce_writes(request.unannounced)
        return CleanupResult(outdated=True)
    await attempt.publish(Pruned(request, pending, await search_owned(attempt.target)))
    await attempt.announce_writes(request.unannounced)
    return cleanup_result(request, pending, disposal.patience_ends_in)
