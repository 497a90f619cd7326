"""The watcher learns that a workflow has done its work, and asks no worker for that."""

import asyncio
from datetime import timedelta

import pytest
from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from activities.runtime.contracts.workflow_ids import instance_workflow_id
from crds.names import INSTANCE_KIND
from crds.refs import Subject
from watcher.queue import Lane, QueuedSignal
from watcher.temporal import Workflows
from workflows.signals import Cause


@workflow.defn
class OneStep:
    @workflow.run
    async def run(self, is_local: bool) -> None:
        execute = workflow.execute_local_activity if is_local else workflow.execute_activity
        await execute("apply", start_to_close_timeout=timedelta(seconds=60))
        await workflow.wait_condition(lambda: False)


@pytest.mark.parametrize("is_local", [True, False])
async def test_a_slot_is_kept_until_the_step_has_ended(stack, namespace, is_local):
    @activity.defn
    async def apply() -> None:
        has_begun.set()
        await may_end.wait()

    async def describe(*arguments, **options):
        looks.put_nowait(found := await described(*arguments, **options))
        return found

    has_begun, may_end, looks = asyncio.Event(), asyncio.Event(), asyncio.Queue()
    client, subject = await Client.connect(stack.temporal.address), Subject(namespace, "a", "b")
    service = client.workflow_service
    described, service.describe_workflow_execution = service.describe_workflow_execution, describe
    service.query_workflow = lambda *_, **__: pytest.fail("A query can spoil the history.")
    signal = QueuedSignal(INSTANCE_KIND, subject, Cause.CHANGE, "a test", Lane.BULK)
    code = {"workflows": [OneStep], "activities": [apply]}
    async with Worker(
        client, task_queue=namespace, workflow_runner=UnsandboxedWorkflowRunner(), **code
    ):
        handle = await client.start_workflow(
            OneStep.run, is_local, id=instance_workflow_id(subject), task_queue=namespace
        )
        await asyncio.wait_for(has_begun.wait(), 30)
        waiting = asyncio.create_task(Workflows(client, namespace).wait_until_done(signal))
        try:
            for _ in range(3):
                await asyncio.wait_for(looks.get(), 30)
            assert not waiting.done()
        finally:
            may_end.set()
            await waiting
            await handle.terminate()
