"""Asks Temporal whether a workflow can make progress. The sweep and `stuck` both go by this."""

import time
from dataclasses import dataclass
from datetime import timedelta

from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.enums.v1 import WorkflowExecutionStatus, WorkflowTaskFailedCause
from temporalio.api.workflowservice.v1 import (
    DescribeWorkflowExecutionResponse,
    GetWorkflowExecutionHistoryReverseRequest,
)
from temporalio.client import Client
from temporalio.service import RPCError, RPCStatusCode

from activities.runtime.contracts.instances import PRUNE
from rendering.masking.plain import plain_text

_TIMEOUT = timedelta(seconds=5)
_TIMEOUTS_TO_GIVE_UP = 4
_EVENTS_READ = 50
# The server fails a task for these when a signal races the workflow's end, or a worker is gone.
_HARMLESS = (
    WorkflowTaskFailedCause.WORKFLOW_TASK_FAILED_CAUSE_UNHANDLED_COMMAND,
    WorkflowTaskFailedCause.WORKFLOW_TASK_FAILED_CAUSE_FORCE_CLOSE_COMMAND,
    WorkflowTaskFailedCause.WORKFLOW_TASK_FAILED_CAUSE_RESET_STICKY_TASK_QUEUE,
)
_OPEN = (
    WorkflowExecutionStatus.WORKFLOW_EXECUTION_STATUS_RUNNING,
    WorkflowExecutionStatus.WORKFLOW_EXECUTION_STATUS_PAUSED,
)


@dataclass(frozen=True)
class Diagnosis:
    run_id: str
    task_queue: str
    stranded: str
    """Why it will never go on by itself, if so."""
    waiting_since: float | None
    """Since when it has had a task that no worker has finished."""
    is_idle: bool
    """It has no task, and no step under way but the retries of a prune."""

    def waited(self, seconds: float) -> bool:
        return self.waiting_since is not None and time.time() - self.waiting_since >= seconds


async def diagnose(temporal: Client, workflow_id: str) -> Diagnosis | None:
    """None if no such workflow is open. Raises RPCError."""
    try:
        described = await temporal.get_workflow_handle(workflow_id).describe(rpc_timeout=_TIMEOUT)
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND:
            raise
        return None
    raw = described.raw_description
    if raw.workflow_execution_info.status not in _OPEN:
        return None
    task = raw.pending_workflow_task if raw.HasField("pending_workflow_task") else None
    at_work = any(each.activity_type.name != PRUNE.name for each in raw.pending_activities)
    return Diagnosis(
        described.run_id,
        described.task_queue,
        await _why_stranded(temporal, raw),
        task.scheduled_time.ToSeconds() if task else None,
        is_idle=task is None and not at_work,
    )


async def _why_stranded(temporal: Client, raw: DescribeWorkflowExecutionResponse) -> str:
    info = raw.workflow_execution_info
    if info.status == WorkflowExecutionStatus.WORKFLOW_EXECUTION_STATUS_PAUSED:
        return "it was paused"
    if paused := next((each for each in raw.pending_activities if each.paused), None):
        return f"its {paused.activity_type.name} step was paused"
    if not raw.HasField("pending_workflow_task"):
        return ""
    if failure := await _last_task_failure(temporal, info.execution):
        return f"its task fails: {failure}"
    return (
        "its task keeps timing out"
        if raw.pending_workflow_task.attempt > _TIMEOUTS_TO_GIVE_UP
        else ""
    )


async def _last_task_failure(temporal: Client, execution: WorkflowExecution) -> str:
    """From the history, since each new signal sets the count of attempts back."""
    request = GetWorkflowExecutionHistoryReverseRequest(
        namespace=temporal.namespace, execution=execution, maximum_page_size=_EVENTS_READ
    )
    page = await temporal.workflow_service.get_workflow_execution_history_reverse(
        request, retry=True, timeout=_TIMEOUT
    )
    for event in page.history.events:
        if event.HasField("workflow_task_completed_event_attributes"):
            break
        failed = event.workflow_task_failed_event_attributes
        if (
            event.HasField("workflow_task_failed_event_attributes")
            and failed.cause not in _HARMLESS
        ):
            return plain_text(
                failed.failure.message or WorkflowTaskFailedCause.Name(failed.cause), 300
            )
    return ""
