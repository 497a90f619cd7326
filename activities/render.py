"""The render step: reads the instance, its Template and its sources, and renders the objects.

It writes no object. They stay in this worker's memory for the apply step.
"""

from contextlib import suppress

from activities.inputs.basis import read_basis, still_holds
from activities.inputs.dependencies import cycle_message, unmet_dependency
from activities.inputs.desired import desired_state
from activities.inputs.stable_values import is_worth_saving
from activities.inputs.template import freezes, hold_reason, require_permitted, template_for
from activities.runtime.contracts import (
    Deleting,
    Gone,
    Held,
    Obstacle,
    PassRequest,
    PassResult,
    Rendered,
    Waiting,
)
from activities.runtime.failure import Failure, SubjectDeleting, SubjectGone
from activities.runtime.toolbox import Toolbox
from activities.status.conditions import timestamp
from activities.status.hooks import running_hook
from activities.status.inventory import entry_for
from activities.status.record import InstanceRecord
from activities.status.saved_render import RenderStore
from activities.status.waits import wait_for
from activities.sync.passes import Pass, PassCache
from activities.sync.search import search_owned
from crds.base import Json
from crds.conditions import ConditionType, Reason
from crds.refs import ObjectRef, dependencies_of
from crds.template import Template
from objects.ownership import is_restored


async def render(tools: Toolbox, cache: PassCache, request: PassRequest) -> PassResult:
    try:
        current = Pass(tools, await InstanceRecord.load(tools.kube, request.subject), request)
        try:
            return current.result(await _render(tools, cache, current))
        except Failure as failure:
            return current.result(await current.fail(failure))
        except SubjectDeleting:
            return current.result(Deleting())
    except SubjectGone:
        await RenderStore(tools, request.subject).discard()
        return Gone()


async def _render(
    tools: Toolbox, cache: PassCache, current: Pass
) -> Rendered | Held | Waiting | Deleting:
    record = current.record
    if record.deleting:
        return Deleting()
    if record.status.rendered_resources:
        await record.add_finalizer()  # `kubectl replace` takes it off.
    current.use(template := await template_for(tools, record))
    await require_permitted(tools.kube, template, record.subject.namespace)
    if record.is_copy_of_frozen and freezes(template) and not hold_reason(record, template):
        await _freeze_again(tools, record, template)
    if held := hold_reason(record, template):
        await _report_held(current, held)
        return Held()
    if obstacle := await running_hook(record):
        return await _report_waiting(current, Reason.WAITING_FOR_HOOK, obstacle)
    obstacle = await unmet_dependency(tools, record)
    if obstacle and not await _is_applied(tools, record):
        await _refuse_dependency_on_child(tools, record, template)
        return await _report_waiting(current, Reason.DEPENDENCY_NOT_READY, obstacle)
    basis = current.basis = await read_basis(tools, record, template)
    if record.protected and is_worth_saving(template):  # Nothing is saved before the finalizer.
        await current.store.load()
    current.desired = await desired_state(tools, record, basis, current.store.saved)
    size = len(current.desired.objects)
    return Rendered(render_key=cache.put(current, size), size=size)


async def _freeze_again(tools: Toolbox, record: InstanceRecord, template: Template) -> None:
    """Rebuilds the status of a frozen instance that has been restored along with its objects.

    A first pass would undo the edits that people have made since, and bring in a newer Template.
    """
    await record.add_finalizer()
    found = (await search_owned(record)).objects
    if not any(is_restored(obj, record.subject) for obj in found):
        return
    report = record.new_report(reads_spec=True)
    report.inventory.include(entry_for(ObjectRef.of(obj), obj) for obj in found)
    with suppress(Failure):  # Only outputs need these, and they say so if one is missing.
        desired = await desired_state(tools, record, await read_basis(tools, record, template))
        report.status.resolved_parameters = desired.recorded_parameters or None
    report.status.first_applied_at = timestamp()
    await record.write(report)


async def _is_applied(tools: Toolbox, record: InstanceRecord) -> bool:
    """Whether a pass would bring nothing new, so that no dependency needs to hold it up."""
    applied = record.status.applied_inputs
    return bool(applied and await still_holds(tools, record, applied))


async def _report_waiting(current: Pass, reason: Reason, obstacle: Obstacle) -> Waiting:
    report = current.new_report()
    report.passed(ConditionType.TARGET_NAMESPACE_ALLOWED)
    report.inventory.mark_awaited(())
    result = current.waiting(report, wait_for(report.status, reason), obstacle)
    await current.record.write(report)
    return result


async def _refuse_dependency_on_child(
    tools: Toolbox, record: InstanceRecord, template: Template
) -> None:
    """Such a child never comes to exist, so only the render shows the cycle."""
    missing = [ref for ref in dependencies_of(record.raw) if not await tools.kube.find(ref)]
    objects: list[Json] = []
    if missing:
        with suppress(Failure):  # The render may well need what the dependency brings.
            objects = (
                await desired_state(tools, record, await read_basis(tools, record, template))
            ).objects
    if child := next((ref for ref in map(ObjectRef.of, objects) if ref in missing), None):
        raise Failure(Reason.DEPENDENCY_CYCLE, cycle_message([ObjectRef.of(record.raw), child]))


async def _report_held(current: Pass, held: Reason) -> None:
    record, report = current.record, current.new_report()
    late_kinds, inventory_is_lost = current.request.late_kinds, not report.inventory.entries
    if (inventory_is_lost or late_kinds) and (
        found := (await search_owned(record, late_kinds)).objects
    ):
        report.inventory.include(entry_for(ObjectRef.of(obj), obj) for obj in found)
    report.passed(ConditionType.TARGET_NAMESPACE_ALLOWED)
    report.status.observed_turn = current.turn
    report.answered(current.reconcile)
    if held == Reason.FROZEN:
        report.frozen()
    report.conclude()
    await record.write(report)
