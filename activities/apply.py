"""The apply step plans a pass from its snapshot, carries the plan out, and names the orphans.

It goes on until a hook is running or a wave has not passed its gate. The next pass starts from
the top again, and finds the earlier work done.
"""

from dataclasses import replace

from activities.act.applying import Applying
from activities.act.attempt import Attempt
from activities.act.disposal import Disposal
from activities.act.marks import let_jobs_go
from activities.plan.orphans import plan_prune, sort_unrendered
from activities.plan.planner import Plan, Planner
from activities.plan.stray_fields import stray_fields_message
from activities.read.findings import examine
from activities.read.health import assess
from activities.read.revision import staging_of
from activities.read.snapshot import Snapshot, SnapshotCache
from activities.read.waits import obstacle_at, wait_for
from activities.render import render
from activities.report.ending import Ending, end_pass, failed_pass, named
from activities.report.outcomes import Outcome
from activities.report.passes import PassApplied, PassSkipped, PassWaits, freezes_at_once
from activities.runtime.contracts.instances import (
    Applied,
    Deleting,
    Gone,
    PassRequest,
    PassResult,
    Rendered,
)
from activities.runtime.failure import Failure, SubjectDeleting, SubjectGone, failing_as, masked
from activities.runtime.toolbox import Toolbox
from activities.store.instance import Instance
from activities.store.inventory import PRUNE, entry_for
from activities.store.revisions import keep_baseline
from activities.store.saved_render import discard_render
from crds.conditions import Reason
from objects.freezing import applied_content_of
from objects.ownership import is_restored


async def apply(tools: Toolbox, cache: SnapshotCache, request: PassRequest) -> PassResult:
    key = request.render_key
    while (
        snapshot := cache.pop(key, None)
    ) is None:  # Another worker rendered, or this is a retry.
        rendered = await render(tools, cache, request)
        if not isinstance(rendered, Rendered):
            return rendered
        key = rendered.render_key
    attempt = Attempt(tools, snapshot.instance, snapshot.applied_as, request.cause)
    try:
        return await _report(attempt, await _plan_and_act(attempt, snapshot))
    except SubjectDeleting:
        return named(Deleting(), snapshot.instance)
    except SubjectGone:
        # The instance went while we wrote, so its finalization may have missed what we created.
        gone = Attempt(
            tools, Instance.gone(request.subject), snapshot.applied_as, "the instance is gone"
        )
        await Disposal(gone, [entry_for(ref, None) for ref in attempt.created]).run()
        await discard_render(tools, request.subject)
        return Gone()


async def _plan_and_act(attempt: Attempt, snapshot: Snapshot) -> Ending:
    work = None
    try:
        planner = await Planner.for_pass(attempt.target, snapshot)
        if restored := await _restored_before_its_turn(attempt, snapshot, planner.plan):
            return restored
        work = Applying(attempt, snapshot, planner)
        return await _act(attempt, snapshot, work)
    except Failure as failure:
        await attempt.announce_writes()
        return await failed_pass(attempt.target, snapshot, failure, work.outcomes if work else None)


async def _restored_before_its_turn(
    attempt: Attempt, snapshot: Snapshot, plan: Plan
) -> PassSkipped | None:
    """Keeps an instance as it is that has been restored with its objects, but without its status.

    The Template may have been restored too, with content that its rollout had refused.
    """
    staging = staging_of(snapshot.template)
    if staging is None or staging.is_granted or applied_content_of(snapshot.instance.raw):
        return None
    lives = (each.live for each in plan.owned if each.live)
    if not (restored := [live for live in lives if is_restored(live, snapshot.instance.subject)]):
        return None
    await attempt.record.add_finalizer()
    found = [*restored, *plan.search.objects]
    return PassSkipped(snapshot, Reason.AWAITING_TURN, found, snapshot.recorded_parameters)


async def _act(attempt: Attempt, snapshot: Snapshot, work: Applying) -> Ending:
    waves = work.plan.waves if _brings_change(snapshot, work.plan) else work.plan.waves[-1:]
    if not (obstacle := await work.run_pre_hooks() or await work.resume_post_hooks()):
        for wave in waves:
            written = await work.write_up_to(wave)
            is_over = wave == waves[-1] and not any(each.awaits_deletion for each in written)
            if not is_over and (waits := await _gate(attempt, snapshot, written)):
                return replace(waits, outcomes=work.outcomes)
        obstacle = await work.run_post_hooks()
    if obstacle:
        wait = wait_for(attempt.instance.status, Reason.WAITING_FOR_HOOK)
        return PassWaits(snapshot, wait, obstacle, work.outcomes)

    tools, instance, plan, outcomes = attempt.tools, attempt.instance, work.plan, work.outcomes
    with failing_as(Reason.APPLY_FAILED, "can't record the Template's content"):
        await keep_baseline(tools, snapshot.template)
    prune = await plan_prune(tools, instance, snapshot, plan)
    values = None if freezes_at_once(snapshot, prune) else snapshot.basis.inputs.parameters
    objects, recorded = [each.as_owned for each in outcomes.owned], snapshot.recorded_parameters
    found = await examine(snapshot.target, snapshot.template, objects, values, recorded)
    stray = stray_fields_message(each.wanted for each in outcomes.objects)
    stray = stray and await masked(stray, snapshot.masker)
    return PassApplied(snapshot, plan.search, outcomes, prune, found, stray)


def _brings_change(snapshot: Snapshot, plan: Plan) -> bool:
    """A pass that only repairs drift of what was applied in full needs no gates."""
    if snapshot.is_as_applied or not snapshot.instance.status.applied_inputs:
        return not snapshot.is_as_applied
    orphans = sort_unrendered(snapshot.instance.inventory, snapshot, plan).orphans
    return any(not entry.held for entry in orphans) or any(d.writes for d in plan.decisions)


async def _gate(attempt: Attempt, snapshot: Snapshot, written: list[Outcome]) -> PassWaits | None:
    """Returns None if all that is written so far has passed its gate."""
    leaving = [each for each in written if each.awaits_deletion]
    awaited = [each.as_owned for each in leaving or written if not each.wanted.is_shared]
    found = await assess(snapshot.target, snapshot.template, awaited)
    reason = Reason.WAITING_FOR_DELETION if leaving else Reason.WAITING_FOR_WAVE
    wave = max(each.wanted.wave for each in written)
    wait = wait_for(attempt.instance.status, reason, wave, snapshot.basis.own_digest)
    obstacle = obstacle_at(found.gate(), wait, snapshot.template)
    return PassWaits(snapshot, wait, obstacle, awaited=list(found.unpassed)) if obstacle else None


async def _report(attempt: Attempt, ending: Ending) -> PassResult:
    before, result = attempt.instance.inventory, await end_pass(attempt.record, ending)
    if not isinstance(ending, PassWaits | PassApplied):
        return result
    await let_jobs_go(attempt.target, (each.live for each in ending.outcomes.objects))
    if not (isinstance(result, Applied) and result.orphans):
        await attempt.announce_writes()
        return result
    going, count = filter(None, map(before.get, result.orphans)), len(result.orphans)
    if not ending.outcomes.owned and any(entry.pending_write != PRUNE for entry in going):
        message = f"The Template renders nothing now, so all objects ({count}) are pruned."
        await attempt.announce("RenderEmpty", message, warning=True)
    return replace(result, unannounced=attempt.summary)  # The prune's Event includes this.
