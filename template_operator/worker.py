"""The Temporal worker that runs our workflows and steps."""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

from temporalio.client import Client as TemporalClient
from temporalio.worker import PollerBehaviorSimpleMaximum, UnsandboxedWorkflowRunner, Worker

from activities.registry import all_activities
from activities.toolbox import Toolbox
from rendering.renderer import Renderer
from template_operator.errors import CommandError
from template_operator.settings import Settings
from template_operator.tools import program
from workflows.instance import InstanceWorkflow
from workflows.template import TemplateWorkflow

WORKFLOWS = [InstanceWorkflow, TemplateWorkflow]

_CACHED_WORKFLOWS = 600


def state_dir_of(settings: Settings) -> Path:
    home = Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state")
    return (settings.state_dir or home / "template-operator" / "operator").expanduser()


def new_renderer(state_dir: Path) -> Renderer:
    return Renderer(lambda version: program(f"helm{version.removeprefix('v')}"), state_dir)


async def work(temporal: TemporalClient, tools: Toolbox, settings: Settings) -> None:
    """Until cancelled. Steps in flight then get a moment to end."""
    with ThreadPoolExecutor(2, thread_name_prefix="workflow") as threads:
        worker = Worker(
            temporal,
            task_queue=settings.task_queue,
            workflows=WORKFLOWS,
            activities=all_activities(tools),
            # The sandbox costs more than a pass. The replay tests run the same code inside it.
            workflow_runner=UnsandboxedWorkflowRunner(),
            workflow_task_executor=threads,
            max_cached_workflows=_CACHED_WORKFLOWS,
            max_concurrent_workflow_tasks=settings.concurrency,
            max_concurrent_local_activities=2 * settings.concurrency,
            max_concurrent_activities=4 * settings.concurrency,
            workflow_task_poller_behavior=PollerBehaviorSimpleMaximum(min(8, settings.concurrency)),
            nonsticky_to_sticky_poll_ratio=0.5,
            # How long a workflow waits for the worker that has it cached, which may be dead.
            sticky_queue_schedule_to_start_timeout=timedelta(seconds=3),
            # A cancellation reaches an activity only with a heartbeat.
            max_heartbeat_throttle_interval=timedelta(seconds=2),
            graceful_shutdown_timeout=timedelta(seconds=6),
        )
        running = asyncio.create_task(worker.run())
        try:
            await asyncio.shield(running)
        except RuntimeError as error:
            raise CommandError(f"Temporal stopped the worker: {error.__cause__ or error}") from None
        finally:
            if not running.done():
                await worker.shutdown()
