"""The render step takes the snapshot of a pass, or says why the pass ends before it has one.

It writes no object. The snapshot stays in this worker's memory for the apply step.
"""

from contextlib import nullcontext, suppress
from dataclasses import replace
from secrets import token_hex

from activities.read.basis import read_basis, still_holds
from activities.read.dependencies import cycle_message, unmet_dependency
from activities.read.principal import record_for, recorded_target, require_account, target_for
from activities.read.snapshot import PartialSnapshot, Snapshot, SnapshotCache, take_snapshot
from activities.read.template import freezes, require_permitted, template_for, why_not_synced
from activities.read.waits import running_hook, wait_for
from activities.report.ending import Ending, end_pass, failed_pass, named
from activities.report.passes import PassSkipped, PassWaits
from activities.runtime.contracts.instances import Deleting, Gone, PassRequest, PassResult, Rendered
from activities.runtime.failure import (
    Failure,
    SubjectDeleting,
    SubjectGone,
    UnlessItFails,
    raise_new_outage,
)
from activities.runtime.toolbox import Toolbox
from activities.store.instance import Instance
from activities.store.record import InstanceRecord
from activities.store.saved_render import discard_render
from activities.target.search import search_or_fail, search_owned
from activities.target.target import Target
from crds.conditions import Reason
from crds.principals import Principal
from crds.refs import ObjectRef, dependencies_of
from crds.template import Template
from objects.ownership import is_restored


async def render(tools: Toolbox, cache: SnapshotCache, request: PassRequest) -> PassResult:
    try:
        record = await InstanceRecord.load(tools.kube, request.subject)
        found = None if record.instance.deleting else await _read(tools, record, request)
        if isinstance(found, Snapshot):
            cache[key := token_hex(8)] = found  # The key goes into the history, so it is random.
            return named(Rendered(render_key=key, size=len(found.objects)), found.instance)
        return await end_pass(record, found) if found else named(Deleting(), record.instance)
    except SubjectDeleting:
        return named(Deleting(), record.instance)
    except SubjectGone:
        await discard_render(tools, request.subject)
        return Gone()


async def _read(tools: Toolbox, record: InstanceRecord, request: PassRequest) -> Snapshot | Ending:
    if record.instance.status.rendered_resources:
        await record.add_finalizer()  # `kubectl replace` takes it off.
    instance = record.instance
    seen = PartialSnapshot(instance=instance, request=request)
    try:
        seen = replace(seen, template=(template := await template_for(tools, instance)))
        await require_permitted(tools.kube, template, instance.subject.namespace)
        reason = why_not_synced(instance, template)
        # An instance that applies nothing needs no account, but takes on a new one that exists.
        with UnlessItFails() if reason else nullcontext():
            await require_account(target_for(tools, instance, template), request.watches.account)
            seen = replace(seen, applied_as=await record_for(tools, instance, template))
        target = await _target(tools, seen)
        if reason:
            is_in_doubt = request.late_kinds or not instance.inventory.entries
            found = (await search_owned(target, request.late_kinds)).objects if is_in_doubt else ()
            return PassSkipped(seen, reason, found)
        if restored := await _restored_frozen(target, record, seen, template):
            return restored
        if obstacle := await running_hook(target):
            return PassWaits(seen, wait_for(instance.status, Reason.WAITING_FOR_HOOK), obstacle)
        obstacle = await unmet_dependency(tools, instance)
        if obstacle and not await _is_as_applied(tools, instance):
            await _refuse_dependency_on_child(tools, instance, template)
            return PassWaits(seen, wait_for(instance.status, Reason.DEPENDENCY_NOT_READY), obstacle)
        seen = replace(seen, basis=(basis := await read_basis(tools, instance, template)))
        return await take_snapshot(tools, instance, basis, request)
    except Failure as failure:
        raise_new_outage(failure)
        target = replace(await _target(tools, seen), owner=record.instance)
        return await failed_pass(target, seen, failure)


async def _target(tools: Toolbox, seen: PartialSnapshot) -> Target:
    if seen.applied_as:
        return Target.of(tools, seen.instance, Principal(seen.applied_as.user))
    return await recorded_target(tools, seen.instance)


async def _restored_frozen(
    target: Target, record: InstanceRecord, seen: PartialSnapshot, template: Template
) -> PassSkipped | None:
    """Keeps an instance frozen that has been restored with its objects, but without its status.

    A first pass would undo the edits that people have made since, and bring in a newer Template.
    """
    tools, instance = target.tools, seen.instance
    if not (instance.is_copy_of_frozen and freezes(template)):
        return None
    found = (await search_or_fail(target)).objects
    if not any(is_restored(obj, instance.subject) for obj in found):
        return None
    await record.add_finalizer()
    snapshot = await _snapshot_if_possible(tools, instance, template)
    # Only outputs need the parameters, and they say so if one is missing.
    return PassSkipped(seen, Reason.FROZEN, found, snapshot.recorded_parameters if snapshot else [])


async def _is_as_applied(tools: Toolbox, instance: Instance) -> bool:
    """Tells whether a pass would bring nothing new, so that no dependency needs to hold it up."""
    applied = instance.status.applied_inputs
    return bool(applied and await still_holds(tools, instance, applied))


async def _refuse_dependency_on_child(
    tools: Toolbox, instance: Instance, template: Template
) -> None:
    """A child that its parent waits for is never made, so only the render shows the cycle."""
    missing = [ref for ref in dependencies_of(instance.raw) if not await tools.kube.find(ref)]
    snapshot = await _snapshot_if_possible(tools, instance, template) if missing else None
    for ref in map(ObjectRef.of, snapshot.objects if snapshot else ()):
        if ref in missing:
            raise Failure(Reason.DEPENDENCY_CYCLE, cycle_message([ObjectRef.of(instance.raw), ref]))


async def _snapshot_if_possible(
    tools: Toolbox, instance: Instance, template: Template
) -> Snapshot | None:
    with suppress(Failure):
        return await take_snapshot(tools, instance, await read_basis(tools, instance, template))
    return None
