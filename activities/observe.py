"""The observe step: outputs and health from the live objects, without a render."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from activities.concurrency import each
from activities.conditions import timestamp
from activities.contracts import Observation, ObserveRequest, Watches
from activities.desired import read_template, require_permitted
from activities.failure import Failure, is_outage
from activities.health import overall_health
from activities.inventory import Inventory, by_identity, entry_for
from activities.lookup import list_in_bulk
from activities.ownership import claimant, drop_upstream_finalizer, is_owned
from activities.record import Gone, InstanceRecord
from activities.report import Report
from activities.runtime import outage_has_lasted
from activities.sources import Inputs, read_inputs
from activities.toolbox import Toolbox
from crds.base import Json
from crds.conditions import ConditionType, Reason, find_condition
from crds.instance import TemplateInstance, TemplateInstanceStatus
from crds.names import group_of, split_tracked_gvk
from crds.refs import Identity, ObjectRef
from crds.template import OutputKind, Template
from kube.errors import KubeError, NotFound, Rejected
from rendering.masking import Masker
from rendering.outputs import OutputValues, evaluate_outputs, wanted_sources
from rendering.parameters import Parameters, recorded_values, render_context

_PROBLEMS_NAMED = 5

Objects = Mapping[ObjectRef, Json | None]
"""None for an object that is gone, or is no longer the instance's."""


@dataclass(frozen=True)
class Findings:
    health: tuple[Reason, str]
    template: Template | None
    outputs: OutputValues | None
    problems: str = ""

    @property
    def outputs_pending(self) -> bool:
        return self.outputs is not None and self.outputs.pending

    def describe(self, report: Report, watches: Watches, *, partial: bool = False) -> None:
        """With `partial`, some objects could not be read, so no known output is dropped."""
        reason, message = self.health
        report.conditions.set(ConditionType.HEALTHY, reason == Reason.ALL_HEALTHY, reason, message)
        if self.template is None:  # The last outputs are the best that we have.
            return
        known = report.status.outputs or {}
        values = self.outputs.values if self.outputs else {}
        if partial:
            values = {name: known.get(name, {}) | values.get(name, {}) for name in known | values}
        if values != known:
            report.status.outputs, report.status.outputs_observed_at = values or None, timestamp()
        if self.outputs is None:
            report.conditions.drop(ConditionType.OUTPUTS_RESOLVED)
            return
        reason, message = self._resolution(self.template, watches)
        holds = reason == Reason.OUTPUTS_RESOLVED
        report.conditions.set(ConditionType.OUTPUTS_RESOLVED, holds, reason, message)

    def _resolution(self, template: Template, watches: Watches) -> tuple[Reason, str]:
        if self.problems:
            return Reason.OUTPUT_RESOLUTION_FAILED, self.problems
        read = {(group_of(source.api_version), source.kind) for source in _sources(template)}
        for api_version, kind in map(split_tracked_gvk, watches.unwatched):
            if (group_of(api_version), kind) in read:
                return Reason.OUTPUTS_WATCH_FAILED, (
                    f"The operator can't watch {kind} in {api_version}, so outputs are polled"
                    " every 30 s; let it list and watch that kind in all namespaces."
                )
        return Reason.OUTPUTS_RESOLVED, ""


def examine(
    template: Template | None,
    instance: TemplateInstance,
    status: TemplateInstanceStatus,
    parameters: Parameters | None,
    objects: Objects,
) -> Findings:
    """Recorded values go before live ones, since they are what the objects were named by."""
    health = overall_health(objects)
    if template is None or not template.spec.outputs:
        return Findings(health, template, None)
    values = parameters.values if parameters else {}
    values = values | recorded_values(template.spec, status.resolved_parameters or [])
    live = [obj for obj in objects.values() if obj]
    context = render_context(values, instance)
    outputs = evaluate_outputs(template.spec.outputs, context, live)
    missing = [entry_for(ref, None) for ref, obj in objects.items() if obj is None]
    of_whole_kinds = [output for output in template.spec.outputs if output.from_all]
    for entry in wanted_sources(of_whole_kinds, context, missing):
        outputs.problems.append(f"{ObjectRef.of_entry(entry)} does not exist")
        outputs.pending = True
    problems = outputs.problems[:_PROBLEMS_NAMED]
    if len(outputs.problems) > len(problems):
        problems.append(f"and {len(outputs.problems) - len(problems)} more")
    masker = Masker(parameters.secrets if parameters else [])
    return Findings(health, template, outputs, masker.mask("; ".join(problems)))


async def observe(tools: Toolbox, request: ObserveRequest) -> Observation:
    try:
        record = await InstanceRecord.load(tools.kube, request.subject)
        return (
            Observation(pass_needed=True)
            if record.deleting
            else await _observe(tools, record, request)
        )
    except Gone:
        return Observation(pass_needed=True)


async def _observe(tools: Toolbox, record: InstanceRecord, request: ObserveRequest) -> Observation:
    status = record.status
    if status.rendered_resources is None:
        return Observation()
    template = await _usable_template(record)
    frozen = bool(template and template.spec.sync.mode == "off" and status.first_applied_at)
    inputs = None
    if template and not frozen and (request.sourced or _outputs_read_parameters(template)):
        inputs = await _current_inputs(tools, record, template)
    if request.sourced and not (inputs and inputs.digest == request.sourced):
        return Observation(sources_changed=True)

    found, unreadable = await _read_owned(record, status)
    orphans = {orphan.identity for orphan in request.orphans} | _blocked_orphans(status)
    current = {ref: obj for ref, obj in found.items() if ref.identity not in orphans}
    gone = {ref.identity for ref, obj in found.items() if obj is None} & orphans
    findings = examine(
        template, record.instance, status, inputs.parameters if inputs else None, current
    )
    if unseen := [ref for ref in unreadable if ref.identity not in orphans]:
        message = f"{unseen[0]} can't be read: {unreadable[unseen[0]]}"
        findings = replace(findings, health=(Reason.MISSING, message))

    def change(report: Report) -> None:
        report.inventory.record_uids(filter(None, current.values()))
        report.fight(request.contested)
        findings.describe(report, request.watches, partial=bool(unseen))
        if gone and not request.orphans:  # No cleanup runs, as while suspended.
            report.inventory.settle(gone, {})
            report.conclude()

    await record.report(change)
    lost = any(obj is None or claimant(obj) != record.subject.uid for obj in current.values())
    return Observation(
        outputs_pending=findings.outputs_pending or bool(unseen),
        pass_needed=lost and not frozen and not record.instance.spec.suspend,
        orphan_gone=bool(gone and request.orphans),
    )


def _blocked_orphans(status: TemplateInstanceStatus) -> set[Identity]:
    """After a failed apply, a failed entry may be a wanted object instead."""
    applied = find_condition(status.conditions, ConditionType.APPLIED)
    if applied is None or applied.status != "True":
        return set()
    return {ObjectRef.of_entry(entry).identity for entry in Inventory(status).failed()}


async def _usable_template(record: InstanceRecord) -> Template | None:
    with suppress(Failure):
        template = await read_template(record.kube, record.template_ref)
        await require_permitted(record.kube, template, record.subject.namespace)
        return template
    return None


def _outputs_read_parameters(template: Template) -> bool:
    return any("parameters" in str(source.to_json()) for source in _sources(template))


async def _current_inputs(
    tools: Toolbox, record: InstanceRecord, template: Template
) -> Inputs | None:
    try:
        return await read_inputs(tools, template, record.instance)
    except Failure as failure:
        if failure.outage:
            raise
        return None


async def _read_owned(
    record: InstanceRecord, status: TemplateInstanceStatus
) -> tuple[Objects, dict[ObjectRef, KubeError]]:
    kube, entries = record.kube, by_identity(status)
    refs = [ObjectRef.of_entry(entry) for entry in entries.values()]
    listed = await list_in_bulk(kube, record.subject, refs)
    unreadable: dict[ObjectRef, KubeError] = {}

    async def read(ref: ObjectRef) -> Json | None:
        try:
            live = listed.get(ref.identity) or await kube.find(ref)
        except KubeError as error:
            if is_outage(error) and not outage_has_lasted():
                raise
            unreadable[ref] = error
            return None
        if live is None or not is_owned(live, record.subject, entries[ref.identity].uid):
            return None
        # If that is refused, the cleanup tries again and says why.
        with suppress(Rejected, NotFound):
            live = await drop_upstream_finalizer(kube, live)
        return live

    objects = await each(refs, read)
    found = {ref: obj for ref, obj in zip(refs, objects, strict=True) if ref not in unreadable}
    return found, {ref: unreadable[ref] for ref in refs if ref in unreadable}


def _sources(template: Template) -> list[OutputKind]:
    return [source for out in template.spec.outputs if (source := out.from_ or out.from_all)]
