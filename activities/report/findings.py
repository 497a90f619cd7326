"""Tells what the steps between two passes have seen of the live objects, or have put back."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from activities.read.findings import Findings, output_sources
from activities.report.draft import Draft
from activities.report.outcomes import Outcomes
from activities.runtime.contracts.instances import ObserveRequest, Obstacle, Watches
from activities.target.target import Owned
from crds.conditions import ConditionType as Type
from crds.conditions import Reason
from crds.names import group_of, split_tracked_gvk
from crds.refs import Identity, ObjectRef
from crds.template import Template


@dataclass(frozen=True)
class Observed:
    request: ObserveRequest
    objects: Sequence[Owned]
    findings: Findings
    obstacle: Obstacle | None
    gone: Collection[Identity]
    """These orphans are gone, and no prune or pass is going to record that."""

    def tell(self, draft: Draft) -> None:
        had_bug = draft.bug_in(Type.HEALTHY)
        if draft.status.rendered_resources is not None:
            draft.inventory.record_live(self.objects)
            tell_findings(draft, self.findings, self.request.watches)
        draft.fight(self.request.fight_over)
        if draft.status.wait and self.obstacle:
            draft.waiting(draft.status.wait, self.obstacle)
        if self.gone:
            draft.inventory.drop(self.gone)
        if self.gone or had_bug:
            draft.conclude()


@dataclass(frozen=True)
class DriftRepaired:
    outcomes: Outcomes
    cleared: Sequence[ObjectRef]
    """Someone has deleted these objects to make way for their next version."""

    def tell(self, draft: Draft) -> None:
        inventory, done = draft.inventory, [each for each in self.outcomes.owned if each.is_done]
        entries = ((inventory.get(each.wanted.ref), each.live) for each in done)
        inventory.record_live(Owned(entry, live) for entry, live in entries if entry)
        inventory.mark_pending([*(each.wanted.ref for each in done), *self.cleared], None)
        for entry in filter(None, map(inventory.get, self.cleared)):
            entry.uid = None


def tell_findings(draft: Draft, findings: Findings, watches: Watches) -> None:
    status, (reason, message) = draft.status, findings.assessment.health
    status.gate = findings.assessment.gate()
    draft.conditions.set(Type.HEALTHY, reason == Reason.ALL_HEALTHY, reason, message)
    if findings.template is None:  # Without the Template, the last outputs stay.
        return
    known, values = status.outputs or {}, findings.outputs.values if findings.outputs else {}
    if findings.is_partial:
        values = {name: known.get(name, {}) | values.get(name, {}) for name in known | values}
    if values != known:
        status.outputs, status.outputs_observed_at = values or None, draft.now
    if findings.outputs is None:
        draft.conditions.drop(Type.OUTPUTS_RESOLVED)
    else:
        reason, message = _resolution(findings.problems, findings.template, watches)
        holds = reason == Reason.OUTPUTS_RESOLVED
        draft.conditions.set(Type.OUTPUTS_RESOLVED, holds, reason, message)


def _resolution(problems: str, template: Template, watches: Watches) -> tuple[Reason, str]:
    if problems:
        return Reason.OUTPUT_RESOLUTION_FAILED, problems
    read = {(group_of(source.api_version), source.kind) for source in output_sources(template)}
    for api_version, kind in map(split_tracked_gvk, watches.unwatched):
        if (group_of(api_version), kind) in read:
            return Reason.OUTPUTS_WATCH_FAILED, (
                f"The operator can't watch {kind} in {api_version}, so outputs are polled"
                " every 30 s; let it list and watch that kind in all namespaces."
            )
    return Reason.OUTPUTS_RESOLVED, ""
