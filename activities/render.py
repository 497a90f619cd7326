"""The render step: reads the live instance, and says what this pass is to do. Writes no object."""

import asyncio
import secrets
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

import orjson

from activities.contracts import Outcome, PassRequest, Revision, Verdict
from activities.desired import Desired, desired_state, read_template, require_permitted
from activities.failure import Failure, PartlyApplied
from activities.lookup import search_for_strays
from activities.record import Deleting, Gone, InstanceRecord
from activities.report import Report
from activities.runtime import outage_has_lasted
from activities.toolbox import Toolbox
from crds.conditions import ConditionType, Reason
from crds.refs import ObjectRef
from crds.template import Template

_OBJECTS_KEPT = 8000
_SECONDS_KEPT = 10
_STORED_OBJECT_LIMIT = 1536 * 1024  # etcd's default
_ENTRY_OVERHEAD = 150  # Keys, UID and generation.
_OUTPUTS_RESERVE = 300 * 1024
_STATUS_RESERVE = 64 * 1024


@dataclass
class Pass:
    """What is known so far about one pass."""

    record: InstanceRecord
    template: Template | None = None
    desired: Desired | None = None

    def describe(self, report: Report, request: PassRequest) -> None:
        """The parts of the status that every pass sets, however it ends."""
        parameters = self.record.raw["spec"].get("parameters", [])
        has_sources = any("valueFrom" in parameter for parameter in parameters)
        report.source_watches(request.watches.sources if has_sources else None)
        if self.template is None:
            return
        held = self.hold_reason(report.status.first_applied_at)
        report.sync(held or Reason.SYNC_ACTIVE, request.contested)

    @property
    def revision(self) -> Revision | None:
        if self.template is None:
            return None
        metadata = self.template.metadata
        return Revision(metadata.namespace, metadata.name, metadata.generation)

    def describe_parameters(self, report: Report) -> None:
        if self.desired:
            report.status.resolved_parameters = self.desired.recorded_parameters or None
            report.status.matched_namespaces = self.desired.inputs.matched_namespaces or None

    def hold_reason(self, first_applied_at: str | None) -> Reason | None:
        if self.record.raw["spec"].get("suspend"):
            return Reason.SUSPENDED
        if first_applied_at and self.template and self.template.spec.sync.mode == "off":
            return Reason.FROZEN
        return None


class RenderCache:
    """Hands a render to the apply step, if that runs on this worker soon. Keys reveal nothing."""

    def __init__(self) -> None:
        self._passes: OrderedDict[str, tuple[Pass, int]] = OrderedDict()
        self._objects = 0

    def put(self, rendered: Pass, size: int) -> str:
        key = secrets.token_hex(8)
        self._passes[key] = (rendered, size + 1)
        self._objects += size + 1
        while self._objects > _OBJECTS_KEPT:
            self.take(next(iter(self._passes)))
        asyncio.get_running_loop().call_later(_SECONDS_KEPT, self.take, key)
        return key

    def take(self, key: str) -> Pass | None:
        rendered, weight = self._passes.pop(key, (None, 0))
        self._objects -= weight
        return rendered


async def render(tools: Toolbox, cache: RenderCache, request: PassRequest) -> Outcome:
    async def hand_over(current: Pass, desired: Desired) -> Outcome:
        size = len(desired.objects)
        return Outcome(Verdict.RENDERED, render_key=cache.put(current, size), size=size)

    return await run_pass(tools, request, None, hand_over)


async def run_pass(
    tools: Toolbox,
    request: PassRequest,
    rendered: Pass | None,
    then: Callable[[Pass, Desired], Awaitable[Outcome]],
) -> Outcome:
    """Renders, unless that is done, and goes on with `then`. A Failure becomes the status."""
    try:
        current = rendered or Pass(await InstanceRecord.load(tools.kube, request.subject))
        inherited = "workflowID" in current.record.raw.get("status", {})
        try:
            if current.record.deleting:
                raise Deleting
            desired = current.desired or await _render(tools, current, request)
            outcome = await then(current, desired) if desired else Outcome(Verdict.HELD)
        except Failure as failure:
            outcome = await _report_failure(current, request, failure)
        except Deleting:
            outcome = Outcome(Verdict.DELETING)
    except Gone:
        return Outcome(Verdict.GONE)
    template = current.record.template_ref
    return replace(outcome, inherited=inherited, template=f"{template.namespace}/{template.name}")


async def _render(tools: Toolbox, current: Pass, request: PassRequest) -> Desired | None:
    """None if the instance is frozen or suspended."""
    record = current.record
    status = record.status
    if status.rendered_resources:
        await record.add_finalizer()  # Someone took it off, as `kubectl replace` does.
    current.template = await read_template(tools.kube, record.template_ref)
    await require_permitted(tools.kube, current.template, record.subject.namespace)
    if held := current.hold_reason(status.first_applied_at):
        await _report_held(current, request, held)
        return None
    desired = await desired_state(tools, current.template, record.instance)
    _require_room_in_status(record, desired)
    current.desired = desired
    return desired


async def _report_held(current: Pass, request: PassRequest, held: Reason) -> None:
    record = current.record
    lost = record.protected and not record.status.rendered_resources
    found = (await search_for_strays(record)).entries if lost else []

    def change(report: Report) -> None:
        if found:
            report.inventory.include(found)
        report.passed(ConditionType.TARGET_NAMESPACE_ALLOWED)
        current.describe(report, request)
        if held == Reason.FROZEN:
            report.frozen()
        report.conclude()

    await record.report(change, reads_spec=True)


async def _report_failure(current: Pass, request: PassRequest, failure: Failure) -> Outcome:
    if failure.outage and not outage_has_lasted():
        raise failure

    def change(report: Report) -> None:
        current.describe(report, request)
        if not current.hold_reason(report.status.first_applied_at):
            report.used(current.revision)
        # Outputs find their sources by the values that were applied.
        if report.status.first_applied_at is None:
            current.describe_parameters(report)
        if isinstance(failure, PartlyApplied):
            report.inventory.put_first(failure.entries)
        report.failed(failure)

    await current.record.report(change, reads_spec=True)
    return Outcome(
        Verdict.FAILED, reason=failure.reason, message=failure.message, lasting=failure.lasting
    )


def _require_room_in_status(record: InstanceRecord, desired: Desired) -> None:
    refs = {ObjectRef.of_entry(entry) for entry in record.status.rendered_resources or []}
    refs.update(map(ObjectRef.of, desired.objects))
    size = (
        len(
            orjson.dumps(
                record.raw | {"status": [p.to_json() for p in desired.recorded_parameters]}
            )
        )
        + sum(len(f"{ref.api_version}{ref}") + _ENTRY_OVERHEAD for ref in refs)
        + _STATUS_RESERVE
        + (_OUTPUTS_RESERVE if desired.template.spec.outputs else 0)
    )
    if size > _STORED_OBJECT_LIMIT:
        raise Failure(
            Reason.APPLY_FAILED,
            f"with {len(refs)} objects and its exposed parameters the status would need"
            f" {size // 1024} KiB, and etcd stores {_STORED_OBJECT_LIMIT // 1024};"
            " split the Template, or expose fewer values",
        )
