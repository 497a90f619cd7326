"""This step asks the watcher for a report on a rollout's members, through its subject's status.

So an answer also shows that the watcher and the API server are at work.
"""

from contextlib import suppress

from activities.report.subjects import load_rolled
from activities.runtime.contracts.rollouts import RolloutRequest
from activities.runtime.failure import SubjectGone
from activities.runtime.toolbox import Toolbox


async def ask_for_report(tools: Toolbox, request: RolloutRequest) -> bool:
    """Returns False if there is no rollout any more."""
    with suppress(SubjectGone):
        record = await load_rolled(tools.kube, request.subject, request.kind)
        if "rollout" in record.raw["spec"]:
            await record.ask_for_report()
            return True
    return False
