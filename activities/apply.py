"""The apply step: validates all objects, records the intent, writes, and names the orphans.

It goes on until a hook is running or a wave has not passed its gate. The next pass starts from
the top again, and finds the earlier work done.
"""

from collections.abc import Iterable
from dataclasses import replace

from activities.inputs.template import freezes
from activities.render import render
from activities.runtime.contracts import (
    Applied,
    Deleting,
    Gone,
    Obstacle,
    PassRequest,
    PassResult,
    Rendered,
    Waiting,
)
from activities.runtime.failure import Failure, SubjectDeleting, SubjectGone
from activities.runtime.toolbox import Toolbox
from activities.status.audit import Audit
from activities.status.events import announce
from activities.status.findings import examine
from activities.status.health import assess
from activities.status.inventory import PRUNE
from activities.status.record import GoneInstance
from activities.status.report import Report
from activities.status.revisions import keep_baseline
from activities.status.waits import obstacle_at, wait_for
from activities.sync.applying import Applying
from activities.sync.change import Change
from activities.sync.disposal import Disposal
from activities.sync.ownership import let_jobs_go
from activities.sync.passes import PassCache
from activities.sync.search import search_owned
from crds.conditions import ConditionType, Reason
from crds.instance import Wait
from objects.claims import remembered_prefixes
from objects.ownership import is_restored


async def apply(tools: Toolbox, cache: PassCache, request: PassRequest) -> PassResult:
    key = request.render_key
    while (current := cache.take(key)) is None:  # Another worker rendered, or this is a retry.
        rendered = await render(tools, cache, request)
        if not isinstance(rendered, Rendered):
            return rendered
        key = rendered.render_key
    work = Applying(tools, current)
    try:
        try:
            return current.result(await _apply(tools, work))
        except Failure as failure:
            await work.audit.announce(current.record)
            return current.result(await current.fail(failure, work.plan))
        except SubjectDeleting:
            return current.result(Deleting())
    except SubjectGone:
        # The instance went while we wrote, so its finalization may have missed these.
        created = [change.ref for change in work.plan.changes if change.created]
        gone = GoneInstance(tools.kube, request.subject)
        await Disposal(gone, created, Audit("the instance is gone")).run()
        await current.store.discard()
        return Gone()


async def _apply(tools: Toolbox, work: Applying) -> Applied | Waiting:
    await keep_baseline(tools, work.desired.template)
    await work.validate()
    await _search_after_restore(work)
    if obstacle := await work.run_pre_hooks():
        return await _wait_for_hook(work, obstacle)
    waves = work.plan.waves if work.is_new else work.plan.waves[-1:]
    for wave in waves:
        written = await work.write_up_to(wave)
        is_over = wave == waves[-1] and not any(change.awaits_deletion for change in written)
        if not is_over and (waiting := await _wait_at_gate(tools, work, written)):
            return waiting
    if obstacle := await work.run_post_hooks():
        return await _wait_for_hook(work, obstacle)
    return await _report_applied(tools, work)


async def _search_after_restore(work: Applying) -> None:
    """A new instance has nothing to search for, unless it finds an earlier namesake's objects.

    Then there may be more of them, in kinds that it does not render.
    """
    record, lives = work.record, filter(None, (change.live for change in work.plan.changes))
    if not record.protected and any(is_restored(live, record.subject) for live in lives):
        await record.add_finalizer()
        work.search = await search_owned(record)


async def _wait_for_hook(work: Applying, obstacle: Obstacle) -> Waiting:
    report = work.new_report()
    report.inventory.mark_awaited(())
    return await _report_waiting(
        work, report, wait_for(report.status, Reason.WAITING_FOR_HOOK), obstacle
    )


async def _wait_at_gate(tools: Toolbox, work: Applying, written: list[Change]) -> Waiting | None:
    """None if all that is written so far has passed its gate."""
    template, report = work.desired.template, work.new_report()
    leaving = [change for change in written if change.awaits_deletion]
    awaited = {change.ref: change.live for change in leaving or written if not change.is_shared}
    found = await assess(tools, template, work.record.subject.namespace, report.status, awaited)
    reason = Reason.WAITING_FOR_DELETION if leaving else Reason.WAITING_FOR_WAVE
    wave = max(change.wave for change in written)
    wait = wait_for(report.status, reason, wave, work.desired.basis.own_digest)
    if (obstacle := obstacle_at(found.gate(), wait, template)) is None:
        return None
    report.inventory.mark_awaited(awaited)
    return await _report_waiting(work, report, wait, obstacle)


async def _report_waiting(
    work: Applying, report: Report, wait: Wait, obstacle: Obstacle
) -> Waiting:
    report.passed(ConditionType.RENDERED)
    report.status.applied_inputs = None
    result = work.current.waiting(report, wait, obstacle)
    await work.record.write(report)
    await let_jobs_go(
        work.record.kube, (change.live for change in work.plan.changes if change.done)
    )
    await work.audit.announce(work.record)
    return replace(result, written=_first_written(work.plan.changes))


async def _report_applied(tools: Toolbox, work: Applying) -> Applied:
    """Outputs and health go into the same write as Ready, so that whoever waits finds them."""
    current, record, desired, report = work.current, work.record, work.desired, work.new_report()
    template, changes = desired.template, [c for c in work.plan.changes if not c.is_shared]
    report.status.applied_inputs, report.status.release = (
        desired.basis.digest,
        work.finished_release,
    )
    prefixes = report.status.claim_prefixes
    report.status.claim_prefixes = remembered_prefixes(prefixes, desired.objects)
    report.inventory.drop_aliases(change.ref for change in changes)
    report.inventory.untrack(work.search.searched)
    report.passed(ConditionType.APPLIED)
    report.hooks(ran=bool(desired.render.hooks), skipped=desired.render.skipped_hooks)
    report.inventory.mark_hooks(work.plan.new_hooks(report.inventory))
    orphans = work.plan.orphans(report.inventory, desired.looked_up)
    orphans = await work.holds.sort_out(report.status, orphans, work.plan.owned)
    is_newly_empty = (
        orphans
        and not changes
        and any(e.pending_write != PRUNE for e in report.inventory.entries if not e.hook)
    )
    report.inventory.mark_pending(orphans, PRUNE)
    will_freeze = freezes(template) and not report.inventory.is_prune_held
    is_now_frozen = will_freeze and not orphans
    if not orphans:
        report.applied(current.revision)
    if is_now_frozen:
        report.sync(Reason.FROZEN, "")
    current.describe_parameters(report)
    parameters = None if is_now_frozen else desired.inputs.parameters
    objects = {change.ref: change.live for change in changes}
    findings = await examine(tools, template, record.instance, report.status, parameters, objects)
    findings.describe(report, current.request.watches)
    if not orphans:
        report.clean_pass()
    await record.write(report)
    await let_jobs_go(tools.kube, objects.values())
    if is_newly_empty:
        message = f"The Template renders nothing now, so all objects ({len(orphans)}) are pruned."
        await announce(record.kube, record.raw, "RenderEmpty", message, warning=True)
    if not orphans:
        await work.audit.announce(record)
    return Applied(
        size=len(work.plan.changes),
        revision=current.revision,
        orphans=tuple(orphans),
        written=_first_written(changes),
        sources_digest=desired.inputs.digest,
        recheck=desired.inputs.access_denied or any(not (c.live or c.has_run) for c in changes),
        outputs_pending=findings.outputs_pending,
        freezes=will_freeze,
        inputs_digest=desired.basis.digest,
        unannounced=work.audit.summary if orphans else "",
    )


def _first_written(changes: Iterable[Change]) -> str:
    return next((str(change.ref) for change in changes if change.written), "")
