"""This step asks the watcher for a report on a rollout's members, through the Template's status.

So an answer also shows that the watcher and the API server are at work.
"""

from contextlib import suppress

from activities.report.template import TemplateRecord
from activities.runtime.failure import SubjectGone
from activities.runtime.toolbox import Toolbox
from crds.refs import Subject


async def ask_for_report(tools: Toolbox, template: Subject) -> bool:
    """Returns False if there is no rollout any more."""
    with suppress(SubjectGone):
        record = await TemplateRecord.load(tools.kube, template)
        if "rollout" in record.raw["spec"]:
            await record.ask_for_report()
            return True
    return False
