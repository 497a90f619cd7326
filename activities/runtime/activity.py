"""Runs a step as an activity: deadline, heartbeats, metrics, and failures fit for history."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, nullcontext
from datetime import timedelta
from typing import Any, cast

import structlog
from prometheus_client import Histogram
from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from activities.runtime.contracts.step import PATIENT_SECONDS, RequestT, ResultT, Step
from activities.runtime.failure import Failure, Superseded
from activities.runtime.shares import NamespaceShares
from crds.conditions import Reason
from crds.refs import Subject
from kube.errors import KubeError
from kube.internal_errors import log_internal_error
from rendering.masking import plain_text

_HEARTBEAT_SECONDS = 1

STEP_SECONDS = Histogram(
    "template_operator_step_duration_seconds",
    "Time of one attempt of a step. The result is done, retry or error.",
    ["step", "result"],
    buckets=(0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300),
)

log = structlog.get_logger()


def expected_failure(kind: str, message: str, retry_in: float | None = None) -> ApplicationError:
    """Makes Temporal retry the activity, and show the message without a stack trace."""
    return ApplicationError(
        plain_text(message),
        type=kind,
        category=ApplicationErrorCategory.BENIGN,
        next_retry_delay=None if retry_in is None else timedelta(seconds=retry_in),
    )


def new_step_id() -> str:
    """The ID goes into the status, so that a successor's first write changes the status too."""
    return secrets.token_hex(3)


def as_activity(
    step: Step[RequestT, ResultT],
    body: Callable[[RequestT], Awaitable[ResultT]],
    shares: NamespaceShares,
    report_bug: Callable[[Subject, str, str, str], Awaitable[None]],
) -> Callable[..., Any]:
    """`report_bug` gets the subject, its kind if known, the step's name and the error's type."""

    async def run(request: RequestT) -> ResultT:
        subject = cast(Subject, getattr(request, "subject", request))
        started_at, result = time.monotonic(), "retry"
        context = {"step": step.name, "workflow": activity.info().workflow_id}
        with structlog.contextvars.bound_contextvars(**context):
            try:
                async with _alive(step, shares, subject.namespace):
                    answer = await body(request)
                result = "done"
                return answer
            except ApplicationError:
                raise
            except asyncio.CancelledError:
                details = activity.cancellation_details()
                if details is None or details.cancel_requested:
                    raise
                # Its workflow was terminated or lost, which the SDK would log as a crash.
                raise expected_failure("Abandoned", "the step was called off") from None
            except (Failure, KubeError, Superseded, TimeoutError) as error:
                message = str(error) or "it ran out of time"
                log.info("step will be retried", error=message)
                raise expected_failure("Outage", message) from None
            except Exception as error:
                result = "error"
                log_internal_error(error)
                if not activity.info().is_local:
                    kind = getattr(request, "kind", "")
                    await report_bug(subject, kind, step.name, type(error).__name__)
                message = f"internal error ({type(error).__name__}); see the worker's log"
                raise ApplicationError(message, type=Reason.INTERNAL_ERROR.value) from None
            finally:
                STEP_SECONDS.labels(step.name, result).observe(time.monotonic() - started_at)

    run.__annotations__ = {"request": step.request, "return": step.result}
    return activity.defn(name=step.name)(run)


@asynccontextmanager
async def _alive(
    step: Step[Any, Any], shares: NamespaceShares, namespace: str
) -> AsyncIterator[None]:
    """Ends the work before Temporal would give it to someone else."""
    if activity.info().is_local:
        if shares.is_slow(namespace):
            raise expected_failure("Slow", "this namespace's steps run as regular activities")
        try:
            async with asyncio.timeout(step.quick_seconds):
                yield
        except TimeoutError:
            shares.timed_out(namespace)
            raise
        return
    beating = asyncio.create_task(_beat())
    try:
        slot = nullcontext() if step.calls_out else shares.slot(namespace)
        async with asyncio.timeout(PATIENT_SECONDS), slot:
            yield
    finally:
        beating.cancel()


async def _beat() -> None:
    while True:
        await asyncio.sleep(_HEARTBEAT_SECONDS)
        activity.heartbeat()
