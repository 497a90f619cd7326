"""Hands each notice to a workflow of its own, so that no receiver holds a rollout up."""

from contextlib import suppress

from temporalio import activity
from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError

from activities.outbound.chat import message_for
from activities.runtime.contracts.rollouts import NOTIFICATION_WORKFLOW, Notification
from crds.refs import Subject
from objects.digests import digest_of
from rollouts.ledger import Ledger


async def hand_over(kind: str, subject: Subject, ledger: Ledger) -> None:
    """Takes those out of the ledger that Temporal has. Its ID keeps one from being sent twice."""
    with suppress(RPCError):  # The rest goes with the next decision.
        while ledger.notices:
            notice = ledger.notices[0]
            with suppress(WorkflowAlreadyStartedError):
                await activity.client().start_workflow(
                    NOTIFICATION_WORKFLOW,
                    Notification(subject, kind, notice.secret, message_for(kind, subject, notice)),
                    id=f"notification/{subject.uid}/{digest_of(notice.id, notice.secret)[:16]}",
                    task_queue=activity.info().task_queue,
                    id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
                    static_summary=f"{notice.phase} of {kind} {subject}",
                )
            del ledger.notices[0]
