"""The observe step: outputs and health from the live objects, without a render."""

from contextlib import suppress

from activities.inputs.dependencies import unmet_dependency
from activities.inputs.sources import Inputs, are_same_sources, read_inputs, short_digest
from activities.inputs.template import (
    hold_reason,
    is_frozen,
    permitted_template,
)
from activities.runtime.activity import outage_has_lasted
from activities.runtime.concurrency import each
from activities.runtime.contracts import Observation, ObserveRequest, Obstacle
from activities.runtime.failure import Failure, SubjectGone, is_outage
from activities.runtime.toolbox import Toolbox
from activities.status.findings import examine, output_sources
from activities.status.health import Assessment, Objects
from activities.status.hooks import running_hook
from activities.status.inventory import PRUNE, Inventory, by_identity
from activities.status.record import InstanceRecord
from activities.status.report import Report
from activities.status.waits import obstacle_at
from activities.sync.ownership import drop_upstream_finalizer, let_jobs_go, take_back
from activities.sync.search import list_in_bulk
from crds.base import Json
from crds.conditions import ConditionType, Reason, find_condition
from crds.instance import RenderedResource, TemplateInstanceStatus, Wait
from crds.refs import Identity, ObjectRef
from crds.template import Template
from kube.errors import KubeError, NotFound, Rejected
from objects.health import TERMINATING
from objects.ownership import allows_deletion, asks_to_be_kept, is_owned, is_restored, owner_uid


async def observe(tools: Toolbox, request: ObserveRequest) -> Observation:
    try:
        record = await InstanceRecord.load(tools.kube, request.subject)
        if record.deleting:
            return Observation(pass_needed=True)
        return await _observe(tools, record, request)
    except SubjectGone:
        return Observation(pass_needed=True)


async def _observe(tools: Toolbox, record: InstanceRecord, request: ObserveRequest) -> Observation:
    status = record.status
    template, inputs, digest = await _read_inputs(tools, record, request)
    if request.sources_digest and not are_same_sources(digest, request.sources_digest):
        return Observation(sources_changed=True)
    if status.rendered_resources is None and status.wait is None:
        return Observation(is_unfinished=_is_unfinished(record.new_report(), request))

    found, unreadable = await _read_owned(record, status)
    orphans = {orphan.identity for orphan in request.orphans} | _blocked_orphans(status)
    hooks = {key for key, entry in by_identity(status).items() if entry.hook}
    held = Inventory(status).held()
    aside = orphans | hooks | {ref.identity for ref in held}
    current = {ref: obj for ref, obj in found.items() if ref.identity not in aside}
    gone = {ref.identity for ref, obj in found.items() if obj is None} & orphans
    report = record.new_report()
    had_bug = report.bug_in(ConditionType.HEALTHY)
    parameters = inputs.parameters if inputs else None
    unseen = [ref for ref in unreadable if ref.identity not in aside]
    outputs_pending, assessment = bool(unseen), Assessment()
    if status.rendered_resources is not None:
        report.inventory.record_uids(
            obj for ref, obj in found.items() if obj and ref.identity not in orphans
        )
        findings = await examine(
            tools, template, record.instance, report.status, parameters, current
        )
        assessment = findings.assessment
        for ref in unseen:
            assessment.note(ref, (Reason.MISSING, f"can't be read: {unreadable[ref]}"))
        findings.describe(report, request.watches, partial=bool(unseen))
        outputs_pending |= findings.outputs_pending
    report.fight(request.fight_over)
    is_held = bool(hold_reason(record, template))
    wait = None if is_held else status.wait
    obstacle = await _obstacle(tools, record, template, wait, assessment) if wait else None
    if wait and obstacle:
        report.waiting(wait, obstacle)
    # What has gone is recorded here, unless a prune is pending or a pass will follow.
    unrecorded = set() if request.orphans else set(gone)
    if is_held:
        unrecorded.update(ref.identity for ref in held if ref in found and found[ref] is None)
    if unrecorded:
        report.inventory.settle(unrecorded, {})
    if unrecorded or had_bug:
        report.conclude()
    await record.write(report)
    await let_jobs_go(tools.kube, found.values())

    entries = by_identity(status)
    lost = any(_is_lost(record, entries[ref.identity], obj) for ref, obj in current.items())
    lost |= not wait and any(_is_decided(entries[r.identity], found[r]) for r in held if r in found)
    return Observation(
        outputs_pending=outputs_pending and (not wait or bool(unseen)),
        pass_needed=lost and not is_held,
        orphan_gone=bool(gone and request.orphans),
        obstacle=obstacle,
        wait_is_over=bool(wait) and obstacle is None,
        is_unfinished=not is_held and _is_unfinished(report, request),
    )


def _is_unfinished(report: Report, request: ObserveRequest) -> bool:
    pruning = {orphan.identity for orphan in request.orphans}
    if any(ref.identity not in pruning for ref in report.inventory.pending()):
        return True
    return not pruning and bool(report.status.wait or report.failed_step())


def _is_lost(record: InstanceRecord, entry: RenderedResource, live: Json | None) -> bool:
    if live:
        return owner_uid(live) != record.subject.uid
    # One without a UID could not be created, as in a terminating namespace. A timer retries it.
    return bool(entry.uid) and not entry.outcome


def _is_decided(held: RenderedResource, live: Json | None) -> bool:
    """Whether someone has deleted a held orphan, or has given it a deletion policy since."""
    return live is None or (
        held.held != "Limit" and (allows_deletion(live) or asks_to_be_kept(live))
    )


async def _obstacle(
    tools: Toolbox, record: InstanceRecord, template: Template | None, wait: Wait, found: Assessment
) -> Obstacle | None:
    """None if a pass has something new to do or to report."""
    if template is None:
        return None
    if wait.reason == Reason.WAITING_FOR_HOOK:
        return await running_hook(record)
    if wait.reason == Reason.DEPENDENCY_NOT_READY:
        try:
            return await unmet_dependency(tools, record)
        except Failure as failure:
            if failure.outage:
                raise
            return None
    awaited = [ObjectRef.of_entry(e) for e in record.status.rendered_resources or [] if e.awaited]
    if wait.reason == Reason.WAITING_FOR_DELETION:
        awaited = [ref for ref in awaited if found.unpassed[ref] == TERMINATING]
    return obstacle_at(found.gate(awaited), wait, template)


def _blocked_orphans(status: TemplateInstanceStatus) -> set[Identity]:
    """The failed entries. Unless the last apply succeeded, some of them may be wanted objects."""
    applied = find_condition(status.conditions, ConditionType.APPLIED)
    has_applied = applied is not None and applied.status == "True"
    orphans = (e for e in Inventory(status).failed() if has_applied or e.pending_write == PRUNE)
    return {ObjectRef.of_entry(entry).identity for entry in orphans}


async def _read_inputs(
    tools: Toolbox, record: InstanceRecord, request: ObserveRequest
) -> tuple[Template | None, Inputs | None, str]:
    """The Template if it is usable, the inputs if they are needed, and the sources' digest."""
    template = None
    try:
        template = await permitted_template(tools, record)
        is_needed = request.sources_digest or _outputs_read_parameters(template)
        if not is_needed or is_frozen(record, template):
            return template, None, ""
        inputs = await read_inputs(tools, record, template)
        return template, inputs, inputs.digest
    except Failure as failure:
        if failure.outage and not outage_has_lasted():
            raise
        return template, None, short_digest(failure.message)


def _outputs_read_parameters(template: Template) -> bool:
    return any("parameters" in str(source.to_json()) for source in output_sources(template))


async def _read_owned(
    record: InstanceRecord, status: TemplateInstanceStatus
) -> tuple[Objects, dict[ObjectRef, KubeError]]:
    """The inventory's objects, and the error for each one that could not be read."""
    uids = {ObjectRef.of_entry(entry): entry.uid for entry in by_identity(status).values()}
    refs = list(uids)
    listed = await list_in_bulk(record.kube, record.subject, refs)
    results = await each(refs, lambda ref: _read(record, ref, uids[ref], listed.get(ref.identity)))
    pairs = list(zip(refs, results, strict=True))
    return (
        {ref: result for ref, result in pairs if not isinstance(result, KubeError)},
        {ref: result for ref, result in pairs if isinstance(result, KubeError)},
    )


async def _read(
    record: InstanceRecord, ref: ObjectRef, recorded_uid: str | None, listed: Json | None
) -> Json | KubeError | None:
    try:
        live = listed or await record.kube.find(ref)
        if live and is_restored(live, record.subject):
            live = await take_back(record, live)
    except KubeError as error:
        if is_outage(error) and not outage_has_lasted():
            raise
        return error
    if live is None or not is_owned(live, record.subject, recorded_uid):
        return None
    # If this is refused, the object's cleanup tries again and reports the cause.
    with suppress(Rejected, NotFound):
        live = await drop_upstream_finalizer(record.kube, live)
    return live
