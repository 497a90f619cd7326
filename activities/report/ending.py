"""Ends a pass: publishes how it has ended, and gives the workflow the result that says the same."""

from contextlib import suppress
from dataclasses import replace

from activities.read.snapshot import PartialSnapshot
from activities.read.sources import short_digest
from activities.read.template import freezes, why_not_synced
from activities.report.outcomes import Outcomes
from activities.report.passes import PassApplied, PassFailed, PassSkipped, PassWaits
from activities.report.publish import publish
from activities.runtime.contracts.instances import (
    Applied,
    Failed,
    FrozenOrSuspended,
    PassResult,
    Waiting,
)
from activities.runtime.failure import Failure, raise_new_outage
from activities.store.instance import Instance
from activities.store.record import InstanceRecord
from activities.target.search import Search, search_owned
from activities.target.target import Target
from crds.instance import WHOLE_OBJECT

Ending = PassSkipped | PassWaits | PassFailed | PassApplied


async def end_pass(record: InstanceRecord, ending: Ending) -> PassResult:
    await publish(record, ending)
    return named(_result_of(ending, record.instance), ending.snapshot.instance)


async def failed_pass(
    target: Target, snapshot: PartialSnapshot, failure: Failure, outcomes: Outcomes | None = None
) -> PassFailed:
    """Raises a new outage instead, so that Temporal retries the step before the status shows it."""
    raise_new_outage(failure)
    search = Search()
    if not failure.outage:  # It may be long until a pass gets far enough to search.
        with suppress(Failure):
            search = await search_owned(target, snapshot.request.late_kinds)
    return PassFailed(snapshot, failure, search, outcomes or Outcomes())


def named(result: PassResult, first_read: Instance) -> PassResult:
    """Adds the fields that all results of a pass have."""
    template = f"{first_read.template_ref.namespace}/{first_read.template_ref.name}"
    return replace(result, template=template, has_predecessor=first_read.has_been_written)


def _result_of(ending: Ending, latest: Instance) -> PassResult:
    basis = ending.snapshot.basis
    sources = basis.inputs.digest if basis else ""
    repairable = len(latest.inventory.entries) if latest.status.saved_render else 0
    match ending:
        case PassSkipped():
            return FrozenOrSuspended()
        case PassWaits(obstacle=obstacle, outcomes=outcomes):
            # The objects that the pass has not reached may need a repair meanwhile.
            has_reached_all = all(entry.awaited for entry in latest.inventory.entries)
            return Waiting(
                obstacle=obstacle,
                written=outcomes.first_written,
                sources_digest=sources,
                repair_size=0 if has_reached_all else repairable,
            )
        case PassFailed(snapshot=snapshot, failure=failure):
            # The observe step works this out alike, so only a real change brings the retry forward.
            if not basis and snapshot.has_sources and not failure.outage:
                sources = short_digest(failure.message)
            return Failed(
                reason=failure.reason,
                message=failure.message,
                terminal=failure.terminal,
                sources_digest=sources,
                repair_size=0 if why_not_synced(latest, snapshot.template) else repairable,
                refusal=failure.refusal,
            )
        case PassApplied(snapshot=snapshot, outcomes=outcomes, prune=prune):
            is_lacking = any(not (o.live or o.wanted.has_run(None)) for o in outcomes.owned)
            is_refused = any(WHOLE_OBJECT in o.wanted.kept_fields for o in outcomes.owned)
            return Applied(
                size=len(outcomes.objects),
                revision=snapshot.revision,
                orphans=tuple(prune.going),
                written=Outcomes(outcomes.owned).first_written,
                sources_digest=sources,
                recheck=snapshot.basis.inputs.access_denied or is_lacking or is_refused,
                outputs_pending=ending.findings.outputs_pending,
                freezes=freezes(snapshot.template) and not prune.awaits_consent,
                inputs_digest=snapshot.basis.digest,
                next_look_in=ending.findings.assessment.next_look_in,
                unsettled_kinds=ending.findings.assessment.unsettled_kinds,
            )
