"""This step writes a set's status."""

from contextlib import suppress

from activities.report.instance_set import SetRecord
from activities.runtime.contracts.sets import SetReport
from activities.runtime.failure import SubjectGone
from activities.runtime.toolbox import Toolbox
from activities.store.roster import RosterStore
from kube.errors import Rejected
from objects.ownership import is_terminating


async def report_set(tools: Toolbox, report: SetReport) -> bool:
    """Returns False if a survey is due: the set is gone, being deleted or without a roster."""
    with suppress(SubjectGone):
        record, roster = await SetRecord.load(tools.kube, report.subject), None
        if is_terminating(record.raw):
            return False
        with suppress(Rejected):  # Then the survey has failed too, and the report says why.
            roster = await RosterStore(tools, report.subject).load()
        await record.write_report(roster, report)
        # After trouble, a timer brings the survey.
        return record.is_surveyed_by(roster) or bool(report.trouble)
    return False
