"""Signals and starts workflows, and asks Temporal which are running."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import partial
from itertools import starmap

import structlog
from temporalio.api.workflowservice.v1 import ListWorkflowExecutionsRequest
from temporalio.client import Client
from temporalio.common import SearchAttributePair, TypedSearchAttributes
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

from activities.runtime.contracts.instances import APPLY, Watches
from activities.runtime.contracts.workflow_ids import (
    LONGEST_WORKFLOW_ID,
    instance_workflow_id,
    rollout_workflow_id,
    set_workflow_id,
    template_workflow_id,
)
from crds.names import INSTANCE_KIND, SET_KIND, TEMPLATE_KIND
from crds.refs import Subject
from sets.tally import Tally
from watcher.diagnosis import Diagnosis, diagnose
from watcher.queue import ROLLOUT, QueuedSignal, Undelivered
from watcher.search_attributes import SearchAttributes
from workflows import display
from workflows.instance import INSTANCE_WORKFLOW
from workflows.instance_set import SET_WORKFLOW, SetState
from workflows.rollout import REPLACED_WORKFLOWS, ROLLOUT_WORKFLOW
from workflows.signals import LOOK_AGAIN, REPORT, PackedReport, SetSignal, Signal
from workflows.state import VERSION, InstanceState
from workflows.steps import WORKFLOW_TASK_TIMEOUT
from workflows.template import TEMPLATE_WORKFLOW

_RPC_TIMEOUT = timedelta(seconds=10)
_LONGEST_TASK_AWAITED, _LONGEST_APPLY_AWAITED = 5, 30
_FIRST_LOOK, _SLOWEST_LOOK = 0.03, 0.25
_KIND_OF_PREFIX = {
    "templateinstance": INSTANCE_KIND,
    "template": TEMPLATE_KIND,
    "templateinstanceset": SET_KIND,
    "rollout": ROLLOUT,
}
_WORKFLOWS = {
    INSTANCE_KIND: (INSTANCE_WORKFLOW, instance_workflow_id),
    TEMPLATE_KIND: (TEMPLATE_WORKFLOW, template_workflow_id),
    SET_KIND: (SET_WORKFLOW, set_workflow_id),
    ROLLOUT: (ROLLOUT_WORKFLOW, rollout_workflow_id),
}

log = structlog.get_logger()


def running_workflows_query(task_queue: str) -> str:
    quoted = task_queue.replace("\\", "\\\\").replace("'", "\\'")
    return f"TaskQueue = '{quoted}' AND ExecutionStatus = 'Running'"


class Workflows:
    def __init__(self, temporal: Client, task_queue: str) -> None:
        self.attributes = SearchAttributes(temporal)
        self.task_queue = task_queue
        self.problem: str | None = None
        """This says why the last signal failed. Temporal may answer reads while writes fail."""
        self._temporal = temporal

    async def deliver(
        self,
        queued: QueuedSignal,
        watches: Watches,
        template: str,
        *,
        start: bool,
        is_new: bool = False,
    ) -> None:
        """Starts the workflow too, if `start` is set and none is running.

        `is_new` says that there is most likely none.
        """
        await self.attributes.settled()
        handle = self._temporal.get_workflow_handle(_workflow_id(queued.kind, queued.subject))
        signal = Signal(
            queued.cause,
            queued.reason,
            watches,
            self.attributes.usable,
            queued.unfinalized_kinds,
            queued.feedback,
            queued.late_kinds,
            queued.dependent_namespaces,
            queued.applied_as,
            queued.progress_in,
        )
        with self._delivering(handle.id, start=start):
            if start:
                await self._signal_with_start(handle.id, queued, signal, template, is_new)
            else:
                await handle.signal(LOOK_AGAIN, signal, rpc_timeout=_RPC_TIMEOUT)

    async def deliver_report(self, subject: Subject, kind: str, report: PackedReport) -> None:
        await self._start_with(ROLLOUT, subject, [subject, False, kind], REPORT, report)

    async def deliver_to_set(self, queued: QueuedSignal, tally: Tally | None) -> None:
        signal, state = SetSignal(queued.cause, queued.namespaces, tally), SetState(queued.subject)
        await self._start_with(SET_KIND, queued.subject, [state], LOOK_AGAIN, signal)

    async def _start_with(
        self, kind: str, subject: Subject, arguments: list[object], name: str, signal: object
    ) -> None:
        """Sends the signal, and starts the workflow too if none is running."""
        workflow_id = _workflow_id(kind, subject)
        with self._delivering(workflow_id, start=True):
            await self._temporal.start_workflow(
                _WORKFLOWS[kind][0],
                args=arguments,
                id=workflow_id,
                task_queue=self.task_queue,
                task_timeout=WORKFLOW_TASK_TIMEOUT,
                static_summary=f"{kind} {subject}",
                start_signal=name,
                start_signal_args=[signal],
                rpc_timeout=_RPC_TIMEOUT,
            )

    @contextmanager
    def _delivering(self, workflow_id: str, *, start: bool) -> Iterator[None]:
        """Turns an error into Undelivered, and keeps `problem` up to date."""
        try:
            yield
        except RPCError as error:
            if error.status == RPCStatusCode.NOT_FOUND and not start:
                self.problem = None
                return
            if error.status == RPCStatusCode.INVALID_ARGUMENT:
                self.attributes.register_again()  # They go with Temporal's database.
            else:
                self.problem = f"Temporal fails: it takes no signals: {error.message}"
            log.warning("can't signal", workflow=workflow_id, error=error.message)
            raise Undelivered from None
        self.problem = None

    async def wait_until_done(self, queued: QueuedSignal) -> None:
        """Waits for the workflow's task, which includes its local activities, and for an apply.

        A slow render is not waited for, or one hanging repository would hold up the lane.

        This must not be a query. One that crosses a signal can hand that signal to the worker
        ahead of its task, and the history then fails to replay.
        """
        handle = self._temporal.get_workflow_handle(_workflow_id(queued.kind, queued.subject))
        began = time.monotonic()
        with suppress(RPCError):
            while (waited := time.monotonic() - began) < _LONGEST_APPLY_AWAITED:
                await asyncio.sleep(min(_FIRST_LOOK + waited / 2, _SLOWEST_LOOK))
                found = (await handle.describe(rpc_timeout=_RPC_TIMEOUT)).raw_description
                steps = {each.activity_type.name for each in found.pending_activities}
                has_task = found.HasField("pending_workflow_task")
                if not (APPLY.name in steps or (has_task and waited < _LONGEST_TASK_AWAITED)):
                    return

    async def diagnose(self, kind: str, subject: Subject) -> Diagnosis | None:
        return await diagnose(self._temporal, _workflow_id(kind, subject))

    async def terminate(self, kind: str, subject: Subject, run_id: str, cause: str) -> None:
        await self._terminate(_workflow_id(kind, subject), run_id, cause)

    async def _terminate(self, workflow_id: str, run_id: str, cause: str) -> None:
        handle = self._temporal.get_workflow_handle(workflow_id, run_id=run_id)
        log.warning("replacing a stranded workflow", workflow=handle.id, cause=cause)
        try:
            await handle.terminate(reason=f"Stranded, since {cause}", rpc_timeout=_RPC_TIMEOUT)
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise

    async def running(self) -> set[tuple[Subject, str]]:
        """Returns the subject and the kind of each workflow. It can lag by a moment.

        A subject's name is as its workflow's ID has it, which may be cut short. A workflow with an
        ID that is too long would be a second writer beside its successor, so it is ended.
        """
        request = ListWorkflowExecutionsRequest(
            namespace=self._temporal.namespace,
            page_size=1000,
            query=running_workflows_query(self.task_queue),
        )
        found: set[tuple[Subject, str]] = set()
        while True:
            page = await self._temporal.workflow_service.list_workflow_executions(
                request, retry=True, timeout=_RPC_TIMEOUT
            )
            for info in page.executions:
                prefix, *place = info.execution.workflow_id.split("/")
                if len(workflow_id := info.execution.workflow_id) > LONGEST_WORKFLOW_ID:
                    await self._terminate(workflow_id, info.execution.run_id, "its ID is too long")
                elif prefix in _KIND_OF_PREFIX and len(place) == 3:
                    found.add((Subject(*place), _KIND_OF_PREFIX[prefix]))
            if not page.next_page_token:
                return found
            request.next_page_token = page.next_page_token

    async def end_replaced_runs(self) -> None:
        """Ends the runs of earlier versions whose code no worker has any more.

        If this fails, the sweep finds them stranded.
        """
        types = " OR ".join(f"WorkflowType = '{name}'" for name in REPLACED_WORKFLOWS)
        query = f"{running_workflows_query(self.task_queue)} AND ({types})"
        with suppress(RPCError):
            async for run in self._temporal.list_workflows(query, rpc_timeout=_RPC_TIMEOUT):
                await self._terminate(run.id, run.run_id, "it is of an earlier version")

    async def _signal_with_start(
        self, workflow_id: str, queued: QueuedSignal, signal: Signal, template: str, is_new: bool
    ) -> None:
        is_instance, subject = queued.kind == INSTANCE_KIND, queued.subject
        indexed = is_instance and signal.indexed
        attributes = display.attributes(subject, template, display.Stage.ACTIVE) if indexed else {}
        named = {key.name: value for key, value in attributes.items()}
        state = InstanceState(subject, version=VERSION, attributes=named)
        start = partial(
            self._temporal.start_workflow,
            _WORKFLOWS[queued.kind][0],
            id=workflow_id,
            task_queue=self.task_queue,
            task_timeout=WORKFLOW_TASK_TIMEOUT,
            search_attributes=TypedSearchAttributes(
                list(starmap(SearchAttributePair, attributes.items()))
            ),
            static_summary=f"{queued.kind} {subject}",
            rpc_timeout=_RPC_TIMEOUT,
        )
        if is_new:
            # Only a plain start can hand the first task straight to a worker in this process.
            with suppress(WorkflowAlreadyStartedError):
                await start(state.begun_by(signal), request_eager_start=True)
                return
        await start(
            state if is_instance else subject, start_signal=LOOK_AGAIN, start_signal_args=[signal]
        )


def _workflow_id(kind: str, subject: Subject) -> str:
    return _WORKFLOWS[kind][1](subject)
