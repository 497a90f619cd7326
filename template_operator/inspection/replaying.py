"""Runs this build's workflow code over histories that an earlier build wrote."""

import logging
import re
from collections.abc import AsyncIterator, Callable
from datetime import timedelta

from temporalio.client import Client, WorkflowHistory
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.service import RPCError, RPCStatusCode
from temporalio.worker import Replayer, UnsandboxedWorkflowRunner

from rendering.masking import plain_text
from template_operator.connections import require_temporal_config
from template_operator.errors import CommandError
from template_operator.inspection.progress import connect_promptly
from template_operator.worker import WORKFLOWS
from watcher.temporal import running_workflows_query
from workflows.payloads import DATA_CONVERTER
from workflows.rollout import REPLACED_WORKFLOWS

_TIMEOUT = timedelta(seconds=30)
# The SDK's core wraps its one useful sentence in a dump of its own structures.
_CORE_MESSAGE = re.compile(r'message: "((?:[^"\\]|\\.)+)"')


async def replay_running(task_queue: str) -> tuple[dict[str, str | None], list[str]]:
    """Returns for each workflow ID why it does not replay, or None, and those to be replaced."""
    logging.getLogger("temporalio").setLevel(logging.CRITICAL)  # The results say it all.
    temporal = await connect_promptly(require_temporal_config())
    replayer = Replayer(
        workflows=WORKFLOWS,
        data_converter=DATA_CONVERTER,
        namespace=temporal.namespace,
        workflow_runner=UnsandboxedWorkflowRunner(),  # As in the worker.
        runtime=Runtime(telemetry=TelemetryConfig(logging=None)),
    )
    replaced: list[str] = []
    histories = _histories(temporal, task_queue, replaced.append)
    try:
        async with replayer.workflow_replay_iterator(histories) as results:
            problems = {r.history.workflow_id: _problem(r.replay_failure) async for r in results}
        return problems, replaced
    except RPCError as error:
        raise CommandError(f"can't read the workflows from Temporal: {error.message}") from None


async def _histories(
    temporal: Client, task_queue: str, on_replaced: Callable[[str], None]
) -> AsyncIterator[WorkflowHistory]:
    query = running_workflows_query(task_queue)
    async for listed in temporal.list_workflows(query, rpc_timeout=_TIMEOUT):
        if listed.workflow_type in REPLACED_WORKFLOWS:
            on_replaced(listed.id)
            continue
        try:
            # No run ID: if it has continued as new since, it is the new run that matters.
            history = await temporal.get_workflow_handle(listed.id).fetch_history(
                rpc_timeout=_TIMEOUT
            )
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise
        else:
            yield history


def _problem(failure: Exception | None) -> str | None:
    if failure is None:
        return None
    wrapped = _CORE_MESSAGE.search(str(failure))
    return plain_text(wrapped[1] if wrapped else str(failure))
