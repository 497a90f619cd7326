"""Hooks, fixes and deletions, with containers that take their time."""

import pytest

from tests.charts.support import Charts, hook
from tests.e2e.support import PATIENCE, container, task, workload
from tests.support.cluster import condition
from tests.support.helm_repositories import HttpRepository
from tests.support.manifests import annotated, claim, service

WITH_DATA = {"volumeMounts": [{"name": "data", "mountPath": "/data"}]}
DATA = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}


@pytest.mark.short
def test_a_charts_hooks_run_in_order_on_its_claim_and_go_with_it(team, cluster, tmp_path):
    def step(name, event, script):
        return hook(task(name, container(script, **WITH_DATA), **DATA), event)

    with HttpRepository() as repository:
        charts = Charts(team, repository, tmp_path)
        charts.add(
            claim("data"),
            step("seed", "post-install", "sleep 2; echo seeded > /data/log"),
            step(
                "migrate",
                "pre-upgrade",
                "grep seeded /data/log && echo {{ .Values.tag }} > /data/log",
            ),
            step("backup", "pre-delete", "grep 2 /data/log"),
            hook(task("farewell", container("true")), "post-delete"),
        )
        charts.publish(hooks="Run")
        team.passes(team.bind())
        app = team.passes(team.bind({"tag": "2"}))

        cluster.delete(app)
        cluster.wait_gone(app, timeout=PATIENCE)

    completed = {event["involvedObject"]["name"] for event in team.events("Completed")}
    assert completed == {"seed", "migrate", "backup", "farewell"}
    assert cluster.list("Job", team.namespace) == []
    assert team.find("PersistentVolumeClaim", "data") is None


def test_a_stateful_set_that_never_ran_is_fixed_forward_and_keeps_its_claim(team, cluster):
    def store(main):
        claims = [{"metadata": {"name": "data"}, "spec": claim("data")["spec"]}]
        return workload("StatefulSet", main | WITH_DATA, volumeClaimTemplates=claims)

    app = team.run(store(container("exit 1")))
    cluster.wait_reason(app, "Degraded", "Healthy", PATIENCE)
    volume = team.get("PersistentVolumeClaim", "data-app-0")["metadata"]["uid"]

    team.publish(store(container()))

    team.passes(app)
    assert team.get("PersistentVolumeClaim", "data-app-0")["metadata"]["uid"] == volume


def test_a_wave_stays_until_the_pods_of_the_next_have_drained(team, cluster):
    draining = container("trap 'sleep 15; exit' TERM; sleep 999999 & wait")
    app = team.passes(
        team.run(service("database"), annotated(workload("Deployment", draining), wave=1))
    )

    cluster.delete(app)

    assert "its Pods have yet to end" in condition(team.waits(app, "WaitingForDeletion"))["message"]
    cluster.wait_gone("Service", "database", team.namespace)
    assert team.pods("app") == []
    assert team.events("DeletionBlocked") == []
