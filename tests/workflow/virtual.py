"""Runs the real workflow code in the SDK's own event loop, with this module as the server.

Time is virtual and the steps are scripted, so an hour of retries takes milliseconds:

    run = VirtualRun(render=[Failed(...), Rendered(...)])   # the last answer repeats
    run.signal(Cause.CHANGE)
    run.advance(3600)
    run.times("render")
"""

import asyncio
import dataclasses
from datetime import UTC, datetime
from typing import NamedTuple

from temporalio import workflow
from temporalio.bridge.proto.workflow_activation import WorkflowActivation, WorkflowActivationJob
from temporalio.common import Priority, TypedSearchAttributes
from temporalio.exceptions import ActivityError, ApplicationError, CancelledError
from temporalio.worker import UnsandboxedWorkflowRunner, WorkflowInstanceDetails

from activities.runtime.contracts import instances
from activities.runtime.contracts.instances import (
    Applied,
    CleanupResult,
    Observation,
    Rendered,
    Repaired,
)
from activities.runtime.contracts.step import Step
from crds.refs import Subject
from workflows.instance import InstanceWorkflow
from workflows.payloads import DATA_CONVERTER
from workflows.signals import CURRENT_STEP, LOOK_AGAIN, Signal
from workflows.state import VERSION, InstanceState

OUTAGE = object()
"""As an answer: the activity fails, after all its retries."""
PENDING = object()
"""As an answer: the activity stays open until `complete`, or until it is cancelled."""

_START = 1_800_000_000
_EVENTS_PER_TASK = 4
_MOST_TASKS = 20_000
_STEPS = {each.name: each for each in vars(instances).values() if isinstance(each, Step)}
_DEFAULTS = {
    "render": Rendered(render_key="key", size=1),
    "apply": Applied(size=1),
    "repair": Repaired(),
    "observe": Observation(),
    "prune": CleanupResult(),
    "finalize": CleanupResult(),
}
_PAYLOADS = DATA_CONVERTER.payload_converter


class Call(NamedTuple):
    time: float
    step: str
    request: object
    is_local: bool


class VirtualRun:
    """Each keyword scripts a step: an answer, a list of them, or a function of the request."""

    def __init__(self, start_attributes=TypedSearchAttributes.empty, **script):
        self.now = 0.0
        self.calls = []
        self.cancelled = []
        self.stages = []
        self.runs = 0
        self.ended = False
        self.script = _DEFAULTS | script
        self._start_attributes = start_attributes
        self._tasks = 0
        state = InstanceState(Subject("team", "app", "uid"), version=VERSION)
        self._start(_PAYLOADS.to_payloads([state]))

    @property
    def steps(self):
        return [call.step for call in self.calls]

    @property
    def step(self):
        query = {"query_id": "query", "query_type": CURRENT_STEP}
        [command] = self._activate([WorkflowActivationJob(query_workflow=query)])
        return _PAYLOADS.from_payload(command.respond_to_query.succeeded.response)

    def times(self, step):
        return [call.time for call in self.calls if call.step == step]

    def requests(self, step):
        return [call.request for call in self.calls if call.step == step]

    def signal(self, cause, reason="a test", **fields):
        payloads = _PAYLOADS.to_payloads([Signal(cause, reason, **fields)])
        self._work({"signal_workflow": {"signal_name": LOOK_AGAIN, "input": payloads}})

    def advance(self, seconds):
        end = self.now + seconds
        while self._timers and min(self._timers.values()) <= end:
            seq = min(self._timers, key=self._timers.get)
            self.now = self._timers.pop(seq)
            self._work({"fire_timer": {"seq": seq}})
        self.now = end

    def complete(self, answer):
        """Ends the one activity that is pending."""
        [seq] = self._pending
        self._work(self._resolve(seq, self._pending.pop(seq), answer))

    def _start(self, arguments):
        self.runs += 1
        self.history_length, self._timers, self._pending = 0, {}, {}
        started = datetime.fromtimestamp(_START + self.now, UTC)
        info = _with_none_for_the_rest(
            workflow.Info,
            attempt=1,
            headers={},
            namespace="default",
            priority=Priority.default,
            raw_memo={},
            search_attributes={},
            start_time=started,
            task_queue="test",
            typed_search_attributes=self._start_attributes,
            workflow_id="test",
            workflow_start_time=started,
        )
        details = _with_none_for_the_rest(
            WorkflowInstanceDetails,
            payload_converter_factory=DATA_CONVERTER.payload_converter_class,
            failure_converter_class=DATA_CONVERTER.failure_converter_class,
            interceptor_classes=[],
            defn=workflow._Definition.must_from_class(InstanceWorkflow),
            info=info,
            randomness_seed=1,
            disable_eager_activity_execution=False,
            extern_functions={"__temporal_assert_local_activity_valid": _STEPS.get},
            worker_level_failure_exception_types=[],
        )
        self._instance = asyncio.run(_create(details))
        self._work({"initialize_workflow": {"arguments": arguments}})

    def _work(self, job):
        """Runs workflow tasks until the workflow waits."""
        jobs = [job]
        while jobs:
            self._tasks += 1
            assert self._tasks < _MOST_TASKS, "the workflow spins"
            self.history_length += _EVENTS_PER_TASK
            commands = self._activate([WorkflowActivationJob(**each) for each in jobs])
            jobs = list(filter(None, map(self._obey, commands)))

    def _activate(self, jobs):
        activation = WorkflowActivation(jobs=jobs, history_length=self.history_length)
        activation.timestamp.FromMilliseconds(round((_START + self.now) * 1000))
        completion = self._instance.activate(activation)
        assert not completion.HasField("failed"), completion.failed.failure
        return list(completion.successful.commands)

    def _obey(self, command):
        """The job that answers the command at once, if any."""
        kind = command.WhichOneof("variant")
        body = getattr(command, kind)
        match kind:
            case "start_timer":
                self._timers[body.seq] = (
                    self.now + body.start_to_fire_timeout.ToMilliseconds() / 1e3
                )
            case "cancel_timer":
                del self._timers[body.seq]
            case "schedule_activity" | "schedule_local_activity":
                return self._run_step(body, is_local=kind == "schedule_local_activity")
            case "request_cancel_activity":
                self.cancelled.append(self._pending.pop(body.seq))
                return _failed(body.seq, "cancelled", CancelledError())
            case "upsert_workflow_search_attributes":
                if stage := body.search_attributes.indexed_fields.get("InstanceStage"):
                    self.stages.append(_PAYLOADS.from_payload(stage))
            case "continue_as_new_workflow_execution":
                self._start(body.arguments)
            case "complete_workflow_execution":
                self.ended = True
            case _:
                assert kind == "set_patch_marker", command
        return None

    def _run_step(self, command, is_local):
        step = command.activity_type
        request = _PAYLOADS.from_payload(command.arguments[0], _STEPS[step].request)
        self.calls.append(Call(self.now, step, request, is_local))
        answer = self.script[step]
        if isinstance(answer, list):
            answer = answer.pop(0) if len(answer) > 1 else answer[0]
        return self._resolve(command.seq, step, answer(request) if callable(answer) else answer)

    def _resolve(self, seq, step, answer):
        if answer is PENDING:
            self._pending[seq] = step
            return None
        if answer is OUTAGE:
            answer = ApplicationError("it is down", type="Outage")
        if isinstance(answer, Exception):
            return _failed(seq, "failed", answer)
        result = {"completed": {"result": _PAYLOADS.to_payload(answer)}}
        return {"resolve_activity": {"seq": seq, "result": result}}


async def _create(details):
    """The SDK needs a running loop for this."""
    return UnsandboxedWorkflowRunner().create_instance(details)


def _failed(seq, how, cause):
    ids = {"scheduled_event_id": 0, "started_event_id": 0, "identity": "", "retry_state": None}
    error = ActivityError("it failed", activity_type="", activity_id="", **ids)
    error.__cause__ = cause
    job = WorkflowActivationJob(resolve_activity={"seq": seq}).resolve_activity
    DATA_CONVERTER.failure_converter.to_failure(error, _PAYLOADS, getattr(job.result, how).failure)
    return {"resolve_activity": job}


def _with_none_for_the_rest(type_, **given):
    required = [
        field.name
        for field in dataclasses.fields(type_)
        if field.default is field.default_factory is dataclasses.MISSING
    ]
    return type_(**dict.fromkeys(required) | given)
