"""Runs our workflows and steps in a Temporal worker."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

from temporalio.client import Client as TemporalClient
from temporalio.worker import PollerBehaviorSimpleMaximum, UnsandboxedWorkflowRunner, Worker

from activities.advance_rollout import advance_rollout
from activities.apply import apply
from activities.ask_for_report import ask_for_report
from activities.check_set import check_set
from activities.check_template import check_template
from activities.finalize import finalize
from activities.finalize_set import finalize_set
from activities.measure import measure
from activities.notify import notify
from activities.observe import observe
from activities.preflight import preflight
from activities.prune import prune
from activities.read.snapshot import new_snapshot_cache
from activities.render import render
from activities.repair import repair
from activities.report.bugs import report_bug
from activities.report_set import report_set
from activities.runtime.activity import as_activity
from activities.runtime.contracts import instances, rollouts, sets
from activities.runtime.contracts.step import Step
from activities.runtime.shares import NamespaceShares
from activities.runtime.toolbox import Toolbox
from activities.survey_set import survey_set
from activities.sync_members import sync_members
from rendering.renderer import Renderer
from rendering.sandbox.memory_budget import container_limit
from template_operator.errors import CommandError
from template_operator.settings import Settings
from template_operator.tools import program
from workflows.instance import InstanceWorkflow
from workflows.instance_set import SetWorkflow
from workflows.notification import NotificationWorkflow
from workflows.rollout import RolloutWorkflow
from workflows.template import TemplateWorkflow

WORKFLOWS = [InstanceWorkflow, TemplateWorkflow, SetWorkflow, RolloutWorkflow, NotificationWorkflow]

_CACHED_WORKFLOWS = 600
# Most of these only wait for their namespace's turn, so one namespace can't use them up.
_QUEUED_ACTIVITIES = 2000


def new_renderer(state_dir: Path, memory_limit: int | None = None) -> Renderer:
    def helm(version: str) -> Path:
        return program(f"helm{version.removeprefix('v')}")

    return Renderer(helm, state_dir, memory_limit=memory_limit or container_limit())


def _activities(tools: Toolbox, concurrency: int) -> list[Callable[..., Any]]:
    snapshots = new_snapshot_cache()
    steps: list[tuple[Step[Any, Any], Callable[..., Any]]] = [
        (instances.RENDER, partial(render, tools, snapshots)),
        (instances.APPLY, partial(apply, tools, snapshots)),
        (instances.REPAIR, partial(repair, tools)),
        (instances.OBSERVE, partial(observe, tools)),
        (instances.PRUNE, partial(prune, tools)),
        (instances.FINALIZE, partial(finalize, tools)),
        (instances.CHECK_TEMPLATE, partial(check_template, tools)),
        (sets.CHECK_SET, partial(check_set, tools)),
        (sets.SURVEY_SET, partial(survey_set, tools)),
        (sets.SYNC_MEMBERS, partial(sync_members, tools)),
        (sets.REPORT_SET, partial(report_set, tools)),
        (sets.FINALIZE_SET, partial(finalize_set, tools)),
        (rollouts.ADVANCE_ROLLOUT, partial(advance_rollout, tools)),
        (rollouts.MEASURE, partial(measure, tools)),
        (rollouts.NOTIFY, partial(notify, tools)),
        (rollouts.PREFLIGHT, partial(preflight, tools)),
        (rollouts.ASK_FOR_REPORT, partial(ask_for_report, tools)),
    ]
    shares = NamespaceShares(per_namespace=2 * concurrency, in_all=8 * concurrency)
    return [as_activity(*step, shares, partial(report_bug, tools.kube)) for step in steps]


async def work(temporal: TemporalClient, tools: Toolbox, settings: Settings) -> None:
    """Until cancelled. Steps in flight then get a moment to end."""
    with ThreadPoolExecutor(2, thread_name_prefix="workflow") as threads:
        worker = Worker(
            temporal,
            task_queue=settings.task_queue,
            workflows=WORKFLOWS,
            activities=_activities(tools, settings.concurrency),
            # The sandbox costs more than a pass. The replay tests run the same code inside it.
            workflow_runner=UnsandboxedWorkflowRunner(),
            workflow_task_executor=threads,
            max_cached_workflows=_CACHED_WORKFLOWS,
            max_concurrent_workflow_tasks=settings.concurrency,
            max_concurrent_local_activities=2 * settings.concurrency,
            max_concurrent_activities=_QUEUED_ACTIVITIES,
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
