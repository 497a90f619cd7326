"""A rollout that waits makes no requests and no Temporal events."""

import pytest

from template_operator.stack.local import LocalStack
from tests.cluster.support import Workflows, uid
from tests.rollouts.support import CANARY, HELD, Fleet, main
from tests.support.cluster import Cluster
from tests.support.manifests import config_map, manifest, template
from tests.support.temporal_view import TemporalView, workflow_id


@pytest.fixture
def stack(tmp_path):
    """An empty cluster, since what other tests leave behind causes requests too."""
    with LocalStack(tmp_path / "stack") as running:
        yield running


@pytest.fixture
def cluster(stack):
    admin = Cluster(stack)
    admin.apply(manifest("v1", "Namespace", "platform"))
    return admin


def test_a_wait_for_approval_costs_nothing(stack, cluster, proxy, new_operator, namespace, cli):
    """Several sweeps pass, and an instance that has had no turn falls ill."""
    operator = new_operator("run", "--sweep-interval", "1", kubeconfig=proxy.kubeconfig)
    fleet, temporal = Fleet(cluster, namespace, cli), TemporalView(stack)
    fleet.start("a", "canary", stages=[CANARY, HELD])
    fleet.edit(None, main("v2"))
    fleet.reaches("WaitingForApproval")
    rollout = fleet.template | {"kind": "Rollout"}
    for each in (fleet.template, rollout, fleet.instance("a"), fleet.instance("canary")):
        Workflows(stack, cluster).wait_idle(each)

    def wait_for_sweeps():
        """Only a sweep brings back a workflow that was ended, and so shows that one has run."""
        for _ in range(2):
            assert temporal.terminate(workflow_id(bystander))
            cluster.wait_for(lambda: temporal.is_running(workflow_id(bystander)))

    bystander = cluster.apply(template("bystander", namespace, config_map("unused")))
    cluster.wait_reason(bystander, "ValidationSucceeded", "Valid")
    wait_for_sweeps()
    before, calls = temporal.describe(workflow_id(rollout)), []
    proxy.rule = calls.append

    wait_for_sweeps()
    paths = [call.path for call in calls if not call.is_watch]
    fleet.mark("a", "sick")
    cluster.wait_reason(fleet.instance("a"), "Degraded", "Healthy")
    wait_for_sweeps()

    instances = (f"/{namespace}/templateinstances", "/v2alpha1/templateinstances")
    own = (f"/templates/{namespace}", uid(fleet.template), *instances)
    assert [path for path in paths if any(each in path for each in own)] == []
    after = temporal.describe(workflow_id(rollout))
    assert (after.run_id, after.history_length) == (before.run_id, before.history_length)
    assert (list(after.raw_description.pending_activities), operator.running) == ([], True)
