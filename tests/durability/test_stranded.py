"""Whatever strands a workflow, it is shown and replaced, and the change gets applied."""

import asyncio
from datetime import timedelta

import pytest
from temporalio import workflow
from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.workflowservice.v1 import PauseActivityRequest
from temporalio.client import Client
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from tests.cluster.support import Tenant, uid
from tests.support.manifests import config_map
from tests.support.temporal_view import workflow_id

PATIENCE = 120
QUEUE = "template-operator"
NO_SWEEP = ("--sweep-interval", "3600")


@workflow.defn(name="TemplateInstance")
class OtherBuild:
    """Begins with a timer, so this build can't replay its history."""

    @workflow.run
    async def run(self, state):
        await workflow.sleep(timedelta(hours=1))


async def wedge(address, app, queue):
    client, metadata = await Client.connect(address), app["metadata"]
    state = {"subject": {key: metadata[key] for key in ("namespace", "name", "uid")}}
    options = {"workflow_runner": UnsandboxedWorkflowRunner(), "max_cached_workflows": 0}
    handle = await client.start_workflow(
        OtherBuild.run,
        state,
        id=workflow_id(app),
        task_queue=queue,
        id_conflict_policy=WorkflowIDConflictPolicy.TERMINATE_EXISTING,
    )
    async with Worker(client, task_queue=queue, workflows=[OtherBuild], **options):
        async for event in handle.fetch_history_events(wait_new_event=True):
            if event.HasField("timer_started_event_attributes"):
                return


def sized(size):
    return config_map("settings", data={"size": size})


def stuck_reasons(cli, namespace):
    items = cli("stuck", "-n", namespace, "-o", "json").json["items"]
    return [(item["name"], item["reason"], item["objects"][0]["obstacle"]) for item in items]


@pytest.mark.early
def test_a_workflow_that_cannot_replay_is_shown_and_replaced(
    stack, cluster, new_operator, namespace, cli
):
    team, queue = Tenant(cluster, namespace), ("--task-queue", namespace)
    first = new_operator("run", *queue)
    app = team.run(sized("small"))
    original = team.get("ConfigMap", "settings")
    first.stop()
    asyncio.run(wedge(stack.temporal.address, app, namespace))

    unswept = new_operator("run", *queue, *NO_SWEEP)
    team.publish(sized("large"))
    [(name, reason, _)] = cluster.wait_for(
        lambda: [row for row in stuck_reasons(cli, namespace) if "Nondeterminism" in row[2]]
    )
    assert (name, reason) == ("app", "ChangeUnhandled")
    series = f'unhandled_change_age_seconds{{instance_name="app",instance_namespace="{namespace}"}}'
    cluster.wait_for(lambda: series in unswept.get("/metrics")[1])
    unswept.stop()

    healing = new_operator("run", *queue)
    cluster.wait_ready(app, PATIENCE)
    assert (team.data("settings"), uid(team.get("ConfigMap", "settings"))) == (
        {"size": "large"},
        uid(original),
    )
    replaced = {
        each["workflow"]: each["cause"] for each in healing.records("replacing a stranded workflow")
    }
    assert "Nondeterminism" in replaced[workflow_id(app)]
    cluster.wait_for(lambda: stuck_reasons(cli, namespace) == [])
    cluster.wait_for(lambda: series not in healing.get("/metrics")[1])  # It goes at a sweep.
    team.remove(app)


def test_workflows_follow_a_change_of_task_queue(cluster, new_operator, namespace, temporal):
    team = Tenant(cluster, namespace)
    old = new_operator("run", "--task-queue", namespace)
    app, doomed = (
        team.run(config_map("{{ .instance.name }}")),
        cluster.wait_ready(team.bind(name="doomed")),
    )
    old.stop()
    team.publish(config_map("{{ .instance.name }}", data={"key": "new"}))
    cluster.delete(doomed)

    new_operator()

    cluster.wait_ready(app, PATIENCE)
    cluster.wait_gone(doomed, timeout=PATIENCE)
    assert (team.data("app"), team.find("ConfigMap", "doomed")) == ({"key": "new"}, None)
    assert temporal.describe(workflow_id(app)).task_queue == QUEUE


def test_a_paused_step_is_replaced(stack, cluster, team, webhook, temporal):
    async def pause():
        client = await Client.connect(stack.temporal.address)
        execution = WorkflowExecution(workflow_id=workflow_id(app))
        request = PauseActivityRequest(
            namespace=client.namespace, execution=execution, type="prune"
        )
        await client.workflow_service.pause_activity(request)

    app = team.run(config_map("a"), config_map("old"))
    webhook.reject_deletes("old")
    team.publish(config_map("a"))
    team.fails(app, "DisposalFailed")
    cluster.wait_for(lambda: temporal.describe(workflow_id(app)).raw_description.pending_activities)
    asyncio.run(pause())
    webhook.allow()

    cluster.wait_ready(app, PATIENCE)
    assert team.find("ConfigMap", "old") is None
