"""How steps are run, with all their timeouts and retry policies.

A round trip to Temporal costs more than most steps, so a step is first tried as a local
activity. One that is large, slow or meets an outage runs as a regular activity, which has
heartbeats and shows its retries in Temporal's UI.
"""

from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ApplicationError, FailureError, is_cancelled_exception

from activities.runtime.contracts.step import (
    OUTAGE_ATTEMPTS,
    PATIENT_SECONDS,
    RequestT,
    ResultT,
    Step,
)
from crds.conditions import Reason

WORKFLOW_TASK_TIMEOUT = timedelta(seconds=10)
"""With the heartbeat timeout, this bounds how long a killed worker holds work up."""
HEARTBEAT_TIMEOUT = timedelta(seconds=10)

_QUICK_OBJECTS = 50
_MARGIN_SECONDS = 3  # A step ends itself this long before Temporal would.
_LONGEST_HISTORY = 300
_ONCE = RetryPolicy(maximum_attempts=1)
_A_FEW_TIMES = RetryPolicy(maximum_attempts=OUTAGE_ATTEMPTS + 1)
_FOR_EVER = RetryPolicy(maximum_interval=timedelta(seconds=60))


class StepFailed(Exception):
    """An outage or a bug outlasted the retries."""

    def __init__(self, cause: BaseException) -> None:
        super().__init__(str(cause))
        is_bug = isinstance(cause, ApplicationError) and cause.type == Reason.INTERNAL_ERROR
        self.reason = Reason.INTERNAL_ERROR.value if is_bug else "Outage"


async def run(
    step: Step[RequestT, ResultT], request: RequestT, summary: str, size: int = 0
) -> ResultT:
    if (result := await try_quickly(step, request, summary, size)) is not None:
        return result
    return await run_patiently(step, request, summary)


async def try_quickly(
    step: Step[RequestT, ResultT], request: RequestT, summary: str, size: int
) -> ResultT | None:
    if size > _QUICK_OBJECTS:
        return None
    try:
        result: ResultT = await workflow.execute_local_activity(
            step.name,
            request,
            result_type=step.result,
            start_to_close_timeout=timedelta(seconds=step.quick_seconds + _MARGIN_SECONDS),
            retry_policy=_ONCE,
            summary=summary,
        )
    except FailureError as error:
        if is_cancelled_exception(error):
            raise
        return None
    return result


async def run_patiently(step: Step[RequestT, ResultT], request: RequestT, summary: str) -> ResultT:
    return await result_of(start(step, request, summary))


def start(
    step: Step[RequestT, ResultT], request: RequestT, summary: str
) -> workflow.ActivityHandle[ResultT]:
    return _start(step, request, summary, _A_FEW_TIMES)


async def result_of(started: workflow.ActivityHandle[ResultT]) -> ResultT:
    try:
        return await started
    except FailureError as error:
        if is_cancelled_exception(error):
            raise
        raise StepFailed(error.cause or error) from None


def start_until_done(
    step: Step[RequestT, ResultT], request: RequestT, summary: str
) -> workflow.ActivityHandle[ResultT]:
    return _start(step, request, summary, _FOR_EVER)


def history_is_long() -> bool:
    info = workflow.info()
    return (
        info.get_current_history_length() > _LONGEST_HISTORY or info.is_continue_as_new_suggested()
    )


def _start(
    step: Step[RequestT, ResultT], request: RequestT, summary: str, retries: RetryPolicy
) -> workflow.ActivityHandle[ResultT]:
    return workflow.start_activity(
        step.name,
        request,
        result_type=step.result,
        start_to_close_timeout=timedelta(seconds=PATIENT_SECONDS + _MARGIN_SECONDS),
        heartbeat_timeout=HEARTBEAT_TIMEOUT,
        retry_policy=retries,
        cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
        summary=summary,
    )
