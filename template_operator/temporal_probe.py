"""Asks whether Temporal answers: for `/readyz`, the metrics and `stuck`."""

import asyncio
from datetime import timedelta

from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.service import RPCError

from crds.times import timestamp
from rendering.masking import plain_text

PROBE_SECONDS = 2
_PROBE_EVERY = 5


async def temporal_problem(temporal: Client) -> str | None:
    try:
        await temporal.workflow_service.describe_namespace(
            DescribeNamespaceRequest(namespace=temporal.namespace),
            timeout=timedelta(seconds=PROBE_SECONDS),
        )
    except RPCError as error:
        return f"Temporal fails: {error.message}"
    return None


class TemporalProbe:
    """An idle watcher sends Temporal nothing, so it would not notice an outage by itself."""

    def __init__(self, temporal: Client) -> None:
        self.report: str | None = None
        """During an outage, this is when it began, a space, and the first error."""
        self._temporal = temporal

    async def run(self) -> None:
        while True:
            # One slow answer is no outage.
            first = await temporal_problem(self._temporal)
            problem = first and await temporal_problem(self._temporal)
            self.report = problem and (self.report or f"{timestamp()} {plain_text(problem, 300)}")
            await asyncio.sleep(_PROBE_EVERY)
