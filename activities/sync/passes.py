"""One pass over an instance, as render hands it to apply, and what the status says of it."""

import asyncio
import secrets
from collections import OrderedDict
from contextlib import suppress
from dataclasses import replace

from activities.inputs.basis import Basis
from activities.inputs.desired import Desired
from activities.inputs.lookups import out_of_bounds
from activities.inputs.revision import staging_of
from activities.inputs.sources import short_digest
from activities.inputs.template import content_mark, hold_reason
from activities.runtime.activity import outage_has_lasted
from activities.runtime.contracts import (
    Failed,
    Obstacle,
    PassRequest,
    PassResult,
    Revision,
    Waiting,
)
from activities.runtime.failure import Failure
from activities.runtime.toolbox import Toolbox
from activities.status.record import InstanceRecord
from activities.status.report import Report
from activities.status.saved_render import RenderStore
from activities.sync.plan import Plan
from activities.sync.search import search_owned
from crds.conditions import ConditionType, Reason
from crds.instance import ResolvedParameter, Wait
from crds.names import TURN_ANNOTATION, awaited_reconcile
from crds.refs import ObjectRef
from crds.template import Template
from objects.ownership import annotations_of
from rendering.parameters import sourced_defaults

_OBJECTS_KEPT = 8000
_SECONDS_KEPT = 10


class Pass:
    """Holds what has been read so far, so that a failure at any point can be reported."""

    def __init__(self, tools: Toolbox, record: InstanceRecord, request: PassRequest) -> None:
        self.record = record
        self.request = request
        self.template: Template | None = None
        self.revision: Revision | None = None
        self.basis: Basis | None = None
        self.desired: Desired | None = None
        self.store = RenderStore(tools, record.subject)
        self.is_saved: bool | None = None
        """Whether this pass could save its render. None if it has not tried."""
        self.turn = annotations_of(record.raw).get(TURN_ANNOTATION)
        """Read before the ledger, so the pass runs the revision that it stands for."""
        self.reconcile = awaited_reconcile(annotations_of(record.raw))
        self._has_predecessor = record.has_been_written
        self._default_sources: list[ResolvedParameter] = []

    def use(self, template: Template) -> None:
        metadata, staging = template.metadata, staging_of(template)
        number = staging.number if staging else None
        self.template = template
        self._default_sources = _default_sources(template, self.record)
        self.revision = Revision(
            metadata.namespace,
            metadata.name,
            metadata.generation,
            number,
            self.turn,
            content_mark(template),
            self.reconcile,
        )

    def result(self, result: PassResult) -> PassResult:
        """Adds the fields that all results of a pass have."""
        ref = self.record.template_ref
        template = f"{ref.namespace}/{ref.name}"
        return replace(result, template=template, has_predecessor=self._has_predecessor)

    def new_report(self, *, is_interim: bool = False) -> Report:
        """With the conditions that every pass sets, however it ends.

        An interim one leaves Synced alone, or a frozen instance's Ready would pass for current.
        """
        report = self.record.new_report(reads_spec=True)
        if self.template:
            report.status.default_sources = self._default_sources or None
        report.source_watches(self.request.watches.sources if self.has_sources else None)
        if self.template and not is_interim:
            held = hold_reason(self.record, self.template)
            report.sync(held or Reason.SYNC_ACTIVE, self.request.fight_over)
            if held == Reason.FROZEN and (revision := self.revision):
                report.note_newer_template(revision)
        if self.basis and self.is_saved is not None:
            report.status.saved_render = self.basis.own_digest if self.is_saved else None
            report.status.observed_rotation = (self.desired and self.desired.rotation) or None
        return report

    def describe_lookups(self, report: Report) -> None:
        if desired := self.desired:
            own = {ObjectRef.of(obj).identity for obj in desired.objects} | desired.looked_up
            report.lookups(desired.lookups, out_of_bounds(desired.lookups, own))

    def describe_parameters(self, report: Report) -> None:
        if self.desired:
            report.status.resolved_parameters = self.desired.recorded_parameters or None
            report.status.matched_namespaces = self.desired.inputs.matched_namespaces or None

    async def fail(self, failure: Failure, plan: Plan | None = None) -> Failed:
        """Writes the failure to the status, with whatever the `plan` had written by then.

        A new outage is raised instead, so that Temporal retries the step first.
        """
        if failure.outage and not outage_has_lasted():
            raise failure
        report = self.new_report()
        if not hold_reason(self.record, self.template):
            report.used(self.revision)
        # Once applied, the recorded values must stay: outputs find their objects by them.
        if not self.record.first_applied:
            self.describe_parameters(report)
        if plan:
            plan.record_attempt(report)
            self.describe_lookups(report)
        if not failure.outage:  # It may be long until a pass gets far enough to search.
            with suppress(Failure):
                search = await search_owned(self.record, self.request.late_kinds)
                if search.objects:
                    report.inventory.include(search.entries)
        if failure.reason == Reason.NAMESPACE_NOT_PERMITTED:  # It is to learn nothing of those.
            report.status.default_sources = None
        report.status.observed_turn = self.turn
        report.answered(self.reconcile)
        report.failed(failure, self._reached(failure))
        await self.record.write(report)
        repairable = report.status.saved_render and not hold_reason(self.record, self.template)
        return Failed(
            reason=failure.reason,
            message=failure.message,
            terminal=failure.terminal,
            sources_digest=self._sources_digest(failure),
            repair_size=len(report.inventory.entries) if repairable else 0,
            refusal=failure.refusal,
        )

    def waiting(self, report: Report, wait: Wait, obstacle: Obstacle) -> Waiting:
        """Puts the wait into the report. Objects that the pass has not reached need a repair."""
        report.used(self.revision)
        report.waiting(wait, obstacle)
        entries = report.inventory.entries
        repairable = report.status.saved_render and not all(entry.awaited for entry in entries)
        return Waiting(
            obstacle=obstacle,
            sources_digest=self.basis.inputs.digest if self.basis else "",
            repair_size=len(entries) if repairable else 0,
        )

    @property
    def has_sources(self) -> bool:
        own = self.record.raw["spec"].get("parameters", [])
        return any("valueFrom" in each for each in own) or bool(self._default_sources)

    def _reached(self, failure: Failure) -> ConditionType | None:
        """The last step that the pass got to. A failure may belong to a later one all the same."""
        if self.desired or (self.basis and not failure.outage):
            return ConditionType.RENDERED
        if self.basis or (self.template and failure.reason == Reason.TEMPLATE_EXECUTION_FAILED):
            return ConditionType.PARAMETERS_VALID
        return ConditionType.TARGET_NAMESPACE_ALLOWED if self.template else None

    def _sources_digest(self, failure: Failure) -> str:
        """As the observe step works it out, so that only a real change brings the retry forward."""
        if self.basis:
            return self.basis.inputs.digest
        return short_digest(failure.message) if self.has_sources and not failure.outage else ""


def _default_sources(template: Template, record: InstanceRecord) -> list[ResolvedParameter]:
    if any(each.value_from for each in template.spec.parameters):
        with suppress(Failure):  # An instance that can't be parsed reads nothing.
            return [
                ResolvedParameter(name=name, value_from=it.value_from and it.value_from.to_json())
                for name, it in sourced_defaults(template.spec, record.instance).items()
            ]
    return []


class PassCache:
    """Hands a rendered pass to the apply step, if that runs on this worker soon."""

    def __init__(self) -> None:
        self._passes: OrderedDict[str, tuple[Pass, int]] = OrderedDict()
        self._objects = 0

    def put(self, rendered: Pass, size: int) -> str:
        """The key goes into Temporal's history, so it is random."""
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
