"""Health, soaks and deletions that depend on Pods. `tests/e2e` has more, on a real node."""

import pytest

from tests.charts.support import Charts, hook
from tests.cluster.support import HOLD, set_finalizers, uid
from tests.rollouts.support import Fleet, own
from tests.support.cluster import inventory
from tests.support.helm_repositories import HttpRepository
from tests.support.manifests import (
    GROUP,
    annotated,
    claim,
    deployment,
    job,
    manifest,
    service,
    stateful_set,
)

pytestmark = pytest.mark.usefixtures("nodes")


def pods(team, app):
    return team.cluster.wait_for(lambda: team.cluster.list("Pod", team.namespace, f"app={app}"))


def passes(team, app):
    team.cluster.wait_ready(app)
    return team.cluster.wait_until(app, lambda live: live["status"]["gate"]["state"] == "Passed")


def test_a_crashing_stateful_set_is_named_and_then_fixed_forward(team, cluster):
    app = team.run(stateful_set("db", image="db:broken"))
    assert team.fails(app, "Degraded", "Healthy").endswith(
        "has the Pod db-0, which keeps crashing in container main (exit code 1)"
    )
    data = team.get("PersistentVolumeClaim", "data-db-0")

    team.publish(stateful_set("db", image="db:2"))

    passes(team, app)
    assert pods(team, "db")[0]["spec"]["containers"][0]["image"] == "db:2"
    assert uid(team.get("PersistentVolumeClaim", "data-db-0")) == uid(data)


def test_the_first_and_the_last_pods_soak(cluster, namespace, operator, cli):
    def web(image):
        made = own(deployment("web", replicas=1, image=image))
        labels = {"app": "{{ .instance.name }}"}
        made["spec"]["selector"]["matchLabels"] = made["spec"]["template"]["metadata"]["labels"] = (
            labels
        )
        return made

    def generations():
        return [each["metadata"]["generation"] for each in cluster.list("Deployment", namespace)]

    fleet = Fleet(cluster, namespace, cli)
    fleet.start("a", "b", "c", more=[web("web:1")], maxConcurrent=1, minSoak="1h")
    fleet.edit("v2", web("web:2"))
    fleet.reaches("Soaking", f"The new Pods of {namespace}/a must stay Ready until")
    assert generations() == [2, 1, 1]

    # A Pod that has been Ready for an hour is one whose kubelet says so.
    def age(name):
        [pod] = cluster.wait_for(
            lambda: [p for p in pods(fleet, name) if len(pods(fleet, name)) == 1]
        )
        long_ago, status = "2020-01-01T00:00:00Z", pod["status"]
        status["containerStatuses"][0]["state"]["running"]["startedAt"] = long_ago
        conditions = [each | {"lastTransitionTime": long_ago} for each in status["conditions"]]
        cluster.patch_status(pod, status | {"conditions": conditions})
        fleet.mark(name, "looked-at")

    age("a")
    fleet.reaches("Soaking", f"The new Pods of {namespace}/b, {namespace}/c must", stableRevision=1)
    age("b")
    age("c")
    fleet.reaches("Complete", stableRevision=2)


def test_a_job_is_recreated_and_a_wave_deleted_only_after_their_pods(team, cluster):
    def publish(image):
        migration = annotated(job("migrate", image), apply_policy="Recreate", wave=1)
        return team.publish(service("database"), migration)

    def lingering_pod():
        selector = f"controller-uid={uid(team.get('Job', 'migrate'))}"
        [pod] = cluster.wait_for(lambda: cluster.list("Pod", team.namespace, selector))
        cluster.patch(pod, [{"op": "add", "path": "/metadata/finalizers/-", "value": HOLD}])
        return pod

    publish("slow:1")
    app = cluster.wait_ready(team.bind())
    first, pod = team.get("Job", "migrate"), lingering_pod()
    publish("slow:2")
    team.waits(app, "WaitingForDeletion", "Job")
    assert uid(team.get("Job", "migrate")) == uid(first)
    set_finalizers(cluster, pod)
    cluster.wait_ready(app)

    pod = lingering_pod()
    cluster.delete(app)
    team.waits(app, "WaitingForDeletion", "migrate")
    assert "deletionTimestamp" not in team.get("Service", "database")["metadata"]
    set_finalizers(cluster, pod)
    cluster.wait_gone(app)


@pytest.mark.parametrize("image", ["backup:1", "backup:broken"])
def test_a_delete_hook_that_mounts_the_claim_does_not_hold_it(team, cluster, tmp_path, image):
    backup = job("backup", image)
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    spec = backup["spec"]["template"]["spec"] | {"volumes": volumes}
    with HttpRepository() as repository:
        charts = Charts(team, repository, tmp_path)
        charts.add(claim("data"), hook(manifest("v1", "Pod", "backup", spec=spec), "pre-delete"))
        charts.publish(hooks="Run")
        app = cluster.wait_ready(team.bind())

        cluster.delete(app)
        if "broken" in image:
            team.fails(app, "DeletionBlocked")
            cluster.patch(
                app, {"metadata": {"annotations": {f"{GROUP}/skip-delete-hooks": "true"}}}
            )

        cluster.wait_gone(app)
    assert team.find("PersistentVolumeClaim", "data") is None


def test_the_default_account_is_adopted_only_in_our_own_namespace(team, cluster):
    def account(namespace):
        return manifest(
            "v1", "ServiceAccount", "default", namespace, imagePullSecrets=[{"name": "registry"}]
        )

    home = manifest("v1", "Namespace", f"{team.namespace}-own")
    app = team.run(home)
    cluster.wait_exists("ServiceAccount", "default", f"{team.namespace}-own")
    team.publish(home, account(f"{team.namespace}-own"))
    assert ("ServiceAccount", "default") in inventory(cluster.wait_ready(app))

    cluster.wait_exists("ServiceAccount", "default", team.namespace)
    team.publish(home, account(team.namespace))
    assert "is not this instance's" in team.fails(app, "OwnershipConflict")
