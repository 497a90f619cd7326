"""The observe step reads outputs and health from the live objects, without a render."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from activities.act.attempt import Attempt
from activities.act.marks import drop_finalizers, let_jobs_go, take_back
from activities.act.stuck_pods import unblock_updates
from activities.read.dependencies import unmet_dependency
from activities.read.findings import examine, output_sources
from activities.read.health import Assessment
from activities.read.sources import Inputs, are_same_sources, read_inputs, short_digest
from activities.read.template import is_frozen, permitted_template, why_not_synced
from activities.read.waits import obstacle_at, running_hook
from activities.report.draft import failed_step
from activities.report.findings import Observed
from activities.runtime.concurrency import each
from activities.runtime.contracts.instances import Observation, ObserveRequest, Obstacle
from activities.runtime.failure import Failure, SubjectGone, UnlessItFails, raise_new_outage
from activities.runtime.toolbox import Toolbox
from activities.store.instance import Instance
from activities.store.inventory import PRUNE
from activities.target.target import Owned, Target
from crds.conditions import ConditionType, Reason, find_condition
from crds.instance import RenderedResource, Wait
from crds.names import UPSTREAM_OBJECT_FINALIZER
from crds.refs import Identity
from crds.template import Template
from kube.errors import KubeError, NotFound, Rejected
from objects.health import TERMINATING
from objects.ownership import allows_deletion, asks_to_be_kept, is_restored, owner_uid


async def observe(tools: Toolbox, request: ObserveRequest) -> Observation:
    with suppress(SubjectGone):
        attempt = await Attempt.begin(tools, request.subject)
        if not attempt.instance.deleting:
            return await _observe(attempt, request)
    return Observation(pass_needed=True)


async def _observe(attempt: Attempt, request: ObserveRequest) -> Observation:
    tools, instance, target = attempt.tools, attempt.instance, attempt.target
    status = instance.status
    template, inputs, digest = await _read_inputs(tools, instance, request)
    if request.sources_digest and not are_same_sources(digest, request.sources_digest):
        return Observation(sources_changed=True)
    if status.rendered_resources is None and status.wait is None:
        return Observation(is_unfinished=_is_unfinished(instance, request))

    entries = _entries_to_read(instance, template, request)
    found = await each(await target.read(entries), partial(_settle, attempt))
    orphans = _orphans_in_prune(instance, request) | _blocked_orphans(instance)
    others = [owned for owned in found if owned.entry.ref.identity not in orphans]
    wanted = [owned for owned in others if not (owned.entry.hook or owned.entry.held)]
    held = [owned for owned in found if owned.entry.held and not owned.error]
    gone = {e.ref.identity for e, live, error in found if not (live or error)}
    parameters = inputs.parameters if inputs else None
    recorded = status.resolved_parameters or []
    findings = await examine(target, template, wanted, parameters, recorded)
    is_synced = not why_not_synced(instance, template)
    wait = status.wait if is_synced else None
    obstacle = await _obstacle(tools, target, template, wait, findings.assessment) if wait else None
    # What has gone is recorded here, unless a prune is pending or a pass will follow.
    unrecorded = set() if request.orphans else gone & orphans
    unrecorded |= set() if is_synced else gone & {owned.entry.ref.identity for owned in held}
    await attempt.publish(Observed(request, others, findings, obstacle, unrecorded))
    await let_jobs_go(target, (owned.live for owned in found))
    if is_synced:
        await unblock_updates(attempt, wanted, findings.assessment)

    is_lost = any(_is_lost(instance, owned) for owned in wanted if not owned.error)
    return Observation(
        outputs_pending=findings.is_partial or (findings.outputs_pending and not wait),
        pass_needed=is_synced and (is_lost or (not wait and any(map(_is_decided, held)))),
        orphan_gone=bool(gone & orphans and request.orphans),
        obstacle=obstacle,
        wait_is_over=bool(wait) and obstacle is None,
        is_unfinished=is_synced and _is_unfinished(attempt.instance, request),
        next_look_in=findings.assessment.next_look_in,
        unsettled_kinds=findings.assessment.unsettled_kinds,
    )


def _entries_to_read(
    instance: Instance, template: Template | None, request: ObserveRequest
) -> Sequence[RenderedResource]:
    """Leaves out the kinds that can't change the result, if health is all that is asked for."""
    entries, is_ready = instance.inventory.entries, instance.status.phase == "Ready"
    is_plain = template and not (template.spec.outputs or request.orphans)
    if request.only_kinds and is_ready and is_plain and not request.watches.unwatched:
        return [entry for entry in entries if entry.ref.gvk in request.only_kinds]
    return entries


def _is_unfinished(instance: Instance, request: ObserveRequest) -> bool:
    pruning = {orphan.identity for orphan in request.orphans}
    if any(ref.identity not in pruning for ref in instance.inventory.pending()):
        return True
    return not pruning and bool(instance.status.wait or failed_step(instance.status))


def _is_lost(instance: Instance, owned: Owned) -> bool:
    if owned.live:
        return owner_uid(owned.live) != instance.subject.uid
    # One without a UID could not be created, as in a terminating namespace. A timer retries it.
    return bool(owned.entry.uid) and not owned.entry.outcome


def _is_decided(held: Owned) -> bool:
    """Tells whether someone has deleted a held orphan, or has given it a deletion policy since."""
    entry, live, _ = held
    return not live or (entry.held != "Limit" and (allows_deletion(live) or asks_to_be_kept(live)))


async def _obstacle(
    tools: Toolbox, target: Target, template: Template | None, wait: Wait, found: Assessment
) -> Obstacle | None:
    """Returns None if a pass has something new to do or to report."""
    if template is None:
        return None
    if wait.reason == Reason.WAITING_FOR_HOOK:
        return await running_hook(target)
    if wait.reason == Reason.DEPENDENCY_NOT_READY:
        with UnlessItFails():
            return await unmet_dependency(tools, target.owner)
        return None
    awaited = [entry.ref for entry in target.owner.inventory.entries if entry.awaited]
    if wait.reason == Reason.WAITING_FOR_DELETION:
        awaited = [ref for ref in awaited if found.unpassed[ref] == TERMINATING]
    return obstacle_at(found.gate(awaited), wait, template)


def _orphans_in_prune(instance: Instance, request: ObserveRequest) -> set[Identity]:
    """Leaves out what a later pass has rendered again, since a paused worker's request is old."""
    entries = filter(None, map(instance.inventory.get, request.orphans))
    return {
        entry.ref.identity
        for entry in entries
        if entry.pending_write == PRUNE or not (entry.uid or entry.awaited)
    }


def _blocked_orphans(instance: Instance) -> set[Identity]:
    """Picks them from the failed entries, which may be wanted objects if the apply failed."""
    applied = find_condition(instance.status.conditions, ConditionType.APPLIED)
    has_applied = applied is not None and applied.status == "True"
    failed = instance.inventory.failed()
    return {entry.ref.identity for entry in failed if has_applied or entry.pending_write == PRUNE}


async def _read_inputs(
    tools: Toolbox, instance: Instance, request: ObserveRequest
) -> tuple[Template | None, Inputs | None, str]:
    """Returns the Template if it is usable, the inputs if they are needed, and their digest."""
    template = None
    try:
        template = await permitted_template(tools, instance)
        in_outputs = any("parameters" in str(each.to_json()) for each in output_sources(template))
        if not (request.sources_digest or in_outputs) or is_frozen(instance, template):
            return template, None, ""
        inputs = await read_inputs(tools, instance, template)
        return template, inputs, inputs.digest
    except Failure as failure:
        raise_new_outage(failure)
        return template, None, short_digest(failure.message)


async def _settle(attempt: Attempt, owned: Owned) -> Owned:
    """Takes back a restored object, and takes off the finalizer of Stakater's operator."""
    entry, live, error = owned
    if live and is_restored(live, attempt.instance.subject):
        try:
            live = await take_back(attempt, live)
        except KubeError as refusal:
            live, error = None, refusal
    if error:
        raise_new_outage(error)
    if live:
        with suppress(Rejected, NotFound):  # The object's cleanup tries again, and reports why not.
            live = await drop_finalizers(attempt.target, live, UPSTREAM_OBJECT_FINALIZER)
    return Owned(entry, live, error)
