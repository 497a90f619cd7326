"""Workers and watchers are killed, or told to stop, with work in flight."""

from temporalio.api.enums.v1 import TimeoutType

from tests.durability.held_apply import PATIENCE, SIZES, begin_apply, hold_services
from tests.support.cluster import inventory
from tests.support.manifests import config_map, instance, template
from tests.support.temporal_view import workflow_id

RESUMES_WITHIN = 15
LEASE = ("Lease", "template-operator", "template-operator")


def begin_both_applies(cluster, proxy, namespace):
    """The local one last, as it would soon give up and become a regular one."""
    hold_services(proxy)
    return [begin_apply(cluster, proxy, namespace, kind) for kind in ("regular", "local")]


def wait_complete(cluster, made):
    live = cluster.wait_ready(made, PATIENCE)
    name, namespace = made["metadata"]["name"], made["metadata"]["namespace"]
    assert len(inventory(live)) == SIZES[name] + 2
    assert cluster.find("Service", name, namespace)


def lease_holder(cluster):
    return cluster.get(*LEASE)["spec"].get("holderIdentity", "")


def leads(cluster, watcher):
    return lease_holder(cluster).endswith(f"-{watcher.pid}")


def test_another_worker_resumes_what_a_killed_one_held(
    cluster, proxy, new_operator, temporal, namespace
):
    """The timeouts that freed the work bound its delay, however slow this machine is."""
    new_operator("watcher")
    doomed = new_operator("worker", kubeconfig=proxy.kubeconfig)
    regular, local = begin_both_applies(cluster, proxy, namespace)

    doomed.kill()
    new_operator("worker")

    wait_complete(cluster, local)
    timeouts = temporal.events(workflow_id(local), "workflow_task_timed_out")
    assert TimeoutType.TIMEOUT_TYPE_START_TO_CLOSE in {each.timeout_type for each in timeouts}
    for task in temporal.events(workflow_id(local), "workflow_task_scheduled"):
        assert 0 < task.start_to_close_timeout.seconds < RESUMES_WITHIN

    wait_complete(cluster, regular)
    scheduled = temporal.events(workflow_id(regular), "activity_task_scheduled")
    apply = next(each for each in scheduled if each.activity_type.name == "apply")
    pause = apply.retry_policy.initial_interval.seconds
    assert 0 < apply.heartbeat_timeout.seconds < RESUMES_WITHIN - pause
    attempts = temporal.events(workflow_id(regular), "activity_task_started")
    causes = {each.last_failure.timeout_failure_info.timeout_type for each in attempts}
    assert TimeoutType.TIMEOUT_TYPE_HEARTBEAT in causes


def test_sigterm_shuts_down_cleanly_with_work_in_flight(
    cluster, proxy, new_operator, temporal, namespace
):
    operator = new_operator("run", kubeconfig=proxy.kubeconfig)
    made = begin_both_applies(cluster, proxy, namespace)
    assert leads(cluster, operator)

    assert operator.stop() == 0

    assert lease_holder(cluster) == ""
    assert "Traceback" not in operator.logs()
    assert '"level": "error"' not in operator.logs()
    proxy.heal()
    operator.start()
    for each in made:
        wait_complete(cluster, each)
    assert [failure for failure in temporal.failures() if f"/{namespace}/" in failure] == []


def test_the_standby_watcher_takes_over(cluster, new_operator, namespace):
    first = new_operator("watcher")
    cluster.wait_for(lambda: leads(cluster, first), PATIENCE)
    second = new_operator("watcher")
    new_operator("worker")
    cluster.apply(template("app", namespace, config_map("first")))
    made = cluster.wait_ready(cluster.apply(instance("app", namespace, "app")), PATIENCE)
    assert leads(cluster, first)

    first.kill()
    cluster.apply(template("app", namespace, config_map("second")))

    cluster.wait_gone("ConfigMap", "first", namespace, PATIENCE)
    assert cluster.find("ConfigMap", "second", namespace)
    assert leads(cluster, second)

    first.start()
    assert second.stop() == 0
    cluster.delete(made)

    cluster.wait_gone(made, timeout=PATIENCE)
    assert cluster.list("ConfigMap", namespace) == []
    assert leads(cluster, first)
