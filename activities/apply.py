"""The apply step: validate all, record the intent, write, and name the orphans."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress

from activities.concurrency import each
from activities.contracts import Outcome, PassRequest, Verdict
from activities.desired import Desired
from activities.dispose import Disposal
from activities.failure import Failure, PartlyApplied, failing_as
from activities.inventory import entry_for
from activities.lookup import Search, search_for_strays
from activities.observe import Findings, examine
from activities.ordering import in_tiers
from activities.plan import Change, Plan
from activities.record import Departed, InstanceRecord
from activities.render import Pass, RenderCache, run_pass
from activities.report import Report
from activities.toolbox import Toolbox
from crds.conditions import ConditionType, Reason
from crds.instance import RenderedResource
from crds.refs import ObjectRef

_CATCH_UP_SECONDS = 3.0


async def apply(tools: Toolbox, cache: RenderCache, request: PassRequest) -> Outcome:
    changes: list[Change] = []

    async def apply_rendered(current: Pass, desired: Desired) -> Outcome:
        record = current.record
        plan = Plan(tools, record.subject, record.status, desired)
        changes.extend(plan.changes)
        await plan.validate()
        search = await search_for_strays(record)
        await _write_prerequisites(record, plan, search)
        await _write(record, plan, plan.changes, search)
        return await _report_applied(current, request, plan, search, desired)

    outcome = await run_pass(tools, request, cache.take(request.render_key), apply_rendered)
    if outcome.verdict == Verdict.GONE:
        # It went while we wrote, and its finalization may have missed these.
        created = [change.ref for change in changes if change.created]
        await Disposal(
            Departed(tools.kube, request.subject), created, outage_has_lasted=False
        ).run()
    return outcome


async def _write_prerequisites(record: InstanceRecord, plan: Plan, search: Search) -> None:
    while prerequisites := plan.prerequisites:
        await _write(record, plan, prerequisites, search)
        await _validate_once_caught_up(plan)


async def _validate_once_caught_up(plan: Plan) -> None:
    """The API server's discovery, schemas and RBAC follow a write by a moment."""
    deadline = time.monotonic() + _CATCH_UP_SECONDS
    while time.monotonic() < deadline:
        with suppress(Failure):
            return await plan.validate()
        await asyncio.sleep(0.2)
    return await plan.validate()


async def _write(
    record: InstanceRecord, plan: Plan, changes: Sequence[Change], search: Search
) -> None:
    """One object's refusal stops no other; an outage stops all. Raises the first Failure."""

    def record_intent(report: Report) -> None:
        report.inventory.include(entry_for(change.ref, change.live) for change in changes)
        report.inventory.include(search.entries)

    async def write(change: Change) -> None:
        try:
            await plan.write(change)
        except Failure as failure:
            change.failure = failure
            if failure.outage:
                raise

    with failing_as(Reason.APPLY_FAILED, "can't record the objects in the instance"):
        await record.add_finalizer()
        await record.report(record_intent)
    with suppress(Failure):
        for tier in in_tiers(changes, lambda change: change.ref):
            await each(tier, write)
    if failure := next((change.failure for change in changes if change.failure), None):
        raise PartlyApplied(failure, [_entry(change) for change in changes])


def _entry(change: Change) -> RenderedResource:
    if change.failure is None:
        return entry_for(change.ref, change.live)
    theirs = change.failure.reason == Reason.OWNERSHIP_CONFLICT
    return entry_for(change.ref, None if theirs else change.live, change.failure.message)


async def _report_applied(
    current: Pass, request: PassRequest, plan: Plan, search: Search, desired: Desired
) -> Outcome:
    """Outputs and health go into the same write as Ready, so that whoever waits finds them."""
    record = current.record
    orphans: list[ObjectRef] = []
    findings: list[Findings] = []

    def change(report: Report) -> None:
        report.inventory.put_first(map(_entry, plan.changes))
        report.inventory.include(search.entries)
        report.inventory.untrack(search.searched)
        orphans[:] = report.inventory.orphans(change.ref for change in plan.changes)
        report.passed(ConditionType.APPLIED)
        if not orphans:
            report.used(current.revision)
            report.clean_pass()
        current.describe(report, request)
        current.describe_parameters(report)
        frozen = current.hold_reason(report.status.first_applied_at) == Reason.FROZEN
        findings[:] = [
            examine(
                desired.template,
                record.instance,
                report.status,
                None if frozen else desired.inputs.parameters,
                {each.ref: each.live for each in plan.changes},
            )
        ]
        findings[0].describe(report, request.watches)

    await record.report(change, reads_spec=True)
    denied = any(
        each.fallback_reason == "AccessDenied" for each in desired.inputs.parameters.status
    )
    return Outcome(
        Verdict.APPLIED,
        size=len(plan.changes),
        written=next((str(change.ref) for change in plan.changes if change.written), ""),
        sourced=desired.inputs.digest,
        recheck=denied or any(change.live is None for change in plan.changes),
        outputs_pending=findings[0].outputs_pending,
        freezes=desired.template.spec.sync.mode == "off",
        applied=current.revision,
        orphans=tuple(orphans),
    )
