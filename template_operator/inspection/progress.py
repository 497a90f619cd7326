"""Asks what only Temporal knows of an instance. Without Temporal, the commands do without it."""

import asyncio
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from urllib.parse import quote

from temporalio.client import Client, WorkflowQueryFailedError, WorkflowQueryRejectedError
from temporalio.envconfig import ClientConnectConfig
from temporalio.service import RPCError, RPCStatusCode

from activities.runtime.concurrency import each
from activities.runtime.contracts.workflow_ids import instance_workflow_id
from activities.store.instance import Instance
from crds.base import Json
from crds.refs import Subject
from template_operator import terminal
from template_operator.connections import connect_temporal, temporal_config
from template_operator.errors import CommandError
from watcher.diagnosis import Diagnosis, diagnose
from workflows.display import POSITION, Position

_TIMEOUT = timedelta(seconds=5)


@dataclass
class Progress:
    workflow_id: str
    url: str | None = None
    run_id: str | None = None
    state: str | None = None
    step: str | None = None
    attempt: int | None = None
    """Of the pending activity: the one that is running, or else the next."""
    next_retry_at: float | None = None

    @property
    def next_retry(self) -> str | None:
        if self.next_retry_at is None:
            return "now" if self.attempt else None
        wait = self.next_retry_at - time.time()
        return f"in {terminal.duration(wait)}" if wait >= 1 else "now"

    def to_json(self) -> Json:
        at = self.next_retry_at and f"{datetime.fromtimestamp(self.next_retry_at, UTC):%FT%TZ}"
        return {
            "id": self.workflow_id,
            "url": self.url,
            "state": self.state,
            "step": self.step,
            "attempt": self.attempt,
            "nextRetryAt": at,
        }


async def progress_of(
    ids: Sequence[str],
    ui_url: str | None,
    *,
    ask_workers: bool = False,
    offline: bool = False,
) -> list[Progress]:
    """`ask_workers` adds the current step, which takes a query that a worker must answer.

    With `offline`, only the IDs and the links are filled in.
    """
    progresses = [Progress(each_id) for each_id in ids]
    namespace = os.environ.get("TEMPORAL_NAMESPACE") or "default"
    try:
        if progresses and not offline and (config := temporal_config()):
            namespace = config.get("namespace") or namespace
            await _ask_temporal(config, progresses, ask_workers)
    except (CommandError, RPCError) as error:
        terminal.tell(f"warning: attempts and retries are left out: {error}")
    for progress in progresses:
        progress.url = _link(ui_url, namespace, progress) if ui_url else None
    return progresses


async def diagnoses(instances: Sequence[Instance]) -> dict[Subject, Diagnosis | None] | None:
    """Returns None without Temporal. An instance's entry is None if it has no workflow."""
    try:
        if instances and (config := temporal_config()):
            temporal = await connect_promptly(config)
            subjects = [instance.subject for instance in instances]
            found = await each(subjects, lambda one: diagnose(temporal, instance_workflow_id(one)))
            return dict(zip(subjects, found, strict=True))
    except (CommandError, RPCError) as error:
        terminal.tell(f"warning: attempts and retries are left out: {error}")
    return None


def _link(ui_url: str, namespace: str, progress: Progress) -> str:
    """To the tab with the obstacles if there is one. Without a run, the UI goes to the latest."""
    path = ["namespaces", namespace, "workflows", progress.workflow_id]
    if progress.run_id and progress.attempt:
        path += [progress.run_id, "pending-activities"]
    return "/".join([ui_url.rstrip("/"), *(quote(part, safe="") for part in path)])


async def connect_promptly(config: ClientConnectConfig) -> Client:
    try:
        async with asyncio.timeout(_TIMEOUT.total_seconds()):
            return await connect_temporal(config)
    except TimeoutError:
        raise CommandError(f"Temporal at {config.get('target_host')} does not answer") from None


async def _ask_temporal(
    config: ClientConnectConfig, progresses: list[Progress], ask_workers: bool
) -> None:
    temporal = await connect_promptly(config)

    async def fill_in(progress: Progress) -> None:
        await _describe(temporal, progress)
        if ask_workers and progress.state == "Running":
            await _query(temporal, progress)

    await each(progresses, fill_in)


async def _describe(temporal: Client, progress: Progress) -> None:
    try:
        found = await temporal.get_workflow_handle(progress.workflow_id).describe(
            rpc_timeout=_TIMEOUT
        )
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND:
            raise
        progress.state = "NotFound"
        return
    progress.run_id = found.run_id
    progress.state = found.status.name.title().replace("_", "") if found.status else None
    for pending in found.raw_description.pending_activities:
        progress.attempt = pending.attempt
        if pending.HasField("next_attempt_schedule_time"):
            progress.next_retry_at = pending.next_attempt_schedule_time.ToMilliseconds() / 1000


async def _query(temporal: Client, progress: Progress) -> None:
    progress.step = "unknown: no worker answered"
    with suppress(RPCError, WorkflowQueryFailedError, WorkflowQueryRejectedError):
        position = await temporal.get_workflow_handle(progress.workflow_id).query(
            POSITION, result_type=Position, rpc_timeout=_TIMEOUT
        )
        progress.step = position.step
        if progress.attempt is None:
            progress.next_retry_at = position.next_at
