"""Works out a set's status from its roster and the watcher's tally, and writes it."""

from collections.abc import Callable

from activities.report.rolled import RolledRecord
from activities.runtime.contracts.sets import SetReport
from activities.runtime.contracts.workflow_ids import set_workflow_id
from activities.store.conditions import Conditions
from crds.conditions import ConditionType as Type
from crds.conditions import Reason
from crds.instance_set import MOST_MEMBERS, DepartureStatus, Removal, TemplateInstanceSetStatus
from crds.names import SET_FINALIZER, SET_KIND
from crds.rollout import FAILURES_LISTED, InstanceFailure
from crds.times import timestamp
from kube.watch import is_newer
from sets.roster import Roster, ends_at
from sets.tally import Tally

_Verdict = tuple[bool | None, str, str]
"""These are the status, the reason and the message of Ready."""


class SetRecord(RolledRecord[TemplateInstanceSetStatus]):
    kind = SET_KIND
    finalizer = SET_FINALIZER
    status_type = TemplateInstanceSetStatus

    async def write_condition(
        self, type_: Type, holds: bool | None, reason: str, message: str = ""
    ) -> None:
        await self._edit(lambda status: self._conditions(status).set(type_, holds, reason, message))

    def is_surveyed_by(self, roster: Roster | None) -> bool:
        """Tells whether the roster was made for the present spec."""
        return roster is not None and roster.generation == self.generation

    async def write_report(self, roster: Roster | None, report: SetReport) -> None:
        removal = Removal.model_validate(self.raw["spec"].get("removal", {}))
        tally = report.tally if _is_current(report, self.generation) else None

        def edit(status: TemplateInstanceSetStatus) -> None:
            if roster:
                _list_departures(status, roster, removal)
            if roster and tally:
                _count(status, roster, tally)
            current = roster if self.is_surveyed_by(roster) else None
            verdict = _verdict(status, current, tally, report, removal)
            self._conditions(status).set(Type.READY, *verdict)
            status.observed_generation = self.generation

        await self._edit(edit)

    async def _edit(self, edit: Callable[[TemplateInstanceSetStatus], None]) -> None:
        async def write() -> None:
            edit(status := self.status)
            status.workflow_id = set_workflow_id(self.subject)
            await self._write(status)

        await self._retrying(write)

    def _conditions(self, status: TemplateInstanceSetStatus) -> Conditions:
        return Conditions(status.conditions, self.generation, timestamp())


def _is_current(report: SetReport, generation: int) -> bool:
    """A tally from before the set's last write would count an old Ready."""
    if report.tally is None or report.tally.generation != generation:
        return False
    return not (report.version and is_newer(report.version, report.tally.version))


def _list_departures(status: TemplateInstanceSetStatus, roster: Roster, removal: Removal) -> None:
    held = roster.holds(removal)
    in_order = sorted(roster.leaving.items(), key=lambda each: (not each[1].data, each[0]))
    status.leaving, status.held_removals = len(in_order), roster.approval_request
    status.fleet_before_departures = roster.fleet
    status.departures = [
        DepartureStatus(instance=at, until=timestamp(ends_at(each, removal)), held=held.get(at))
        for at, each in in_order[:FAILURES_LISTED]
    ]


def _count(status: TemplateInstanceSetStatus, roster: Roster, tally: Tally) -> None:
    """A member that can't be written has failed, however its instance is doing."""
    failed = {at: InstanceFailure(instance=at, reason=r, message=m) for at, r, m in tally.failures}
    status.members, status.suspended, status.pinned = tally.members, tally.suspended, tally.pinned
    status.failed = tally.failed + len(roster.problems.keys() - failed.keys())
    status.ready = max(min(tally.ready, tally.members - tally.suspended - status.failed), 0)
    failed |= roster.problems
    status.failures = [failed[place] for place in sorted(failed)[:FAILURES_LISTED]]


def _verdict(
    status: TemplateInstanceSetStatus,
    roster: Roster | None,
    tally: Tally | None,
    report: SetReport,
    removal: Removal,
) -> _Verdict:
    if report.trouble:
        return False, Reason.SURVEY_FAILED, f"Nobody is removed meanwhile: {report.trouble}"
    if roster and roster.too_many:
        message = f"It has {roster.too_many} members, and may have {MOST_MEMBERS}. Split the set."
        return False, Reason.TOO_MANY_MEMBERS, message
    if roster and (held := roster.holds(removal)):
        return False, Reason.PRUNE_HELD, _held_message(roster, held)
    if roster and status.failures:
        first = status.failures[0]
        said = f"{status.failed} failed, first {first.instance} ({first.reason}): {first.message}"
        return False, Reason.MEMBERS_FAILED, said
    if roster is None or tally is None or (report.has_work and not tally.awaited):
        return None, Reason.PROGRESSING, "The instances are being written."
    if not tally.members:
        return False, Reason.NO_MEMBERS, "No namespace matches, and no element is listed."
    if tally.awaited:
        return None, Reason.PROGRESSING, f"Waiting for {tally.awaited}."
    return True, Reason.RECONCILED, "All instances are Ready." + _first_departure(status)


def _held_message(roster: Roster, held: dict[str, str]) -> str:
    with_data = sorted(place for place in held if roster.leaving[place].data)
    first = min(with_data or held)
    data = f" {len(with_data)} of them may hold data." if len(with_data) > 1 else ""
    return (
        f"{len(held)} of the instances that are leaving wait for an approval, first {first}, since"
        f" {held[first]}.{data} Make them members again, or run template-operator approve-prune."
    )


def _first_departure(status: TemplateInstanceSetStatus) -> str:
    first = min(status.departures, key=lambda each: each.until, default=None)
    return f" {first.instance} has left, and is kept until {first.until}." if first else ""
