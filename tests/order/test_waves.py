"""Waves and their gates, with real controllers writing the workloads' status."""

from pathlib import Path

import pytest

from tests.cluster.support import HOLD, set_finalizers, uid, version, widget, widgets
from tests.histories.temporal import Temporal
from tests.support.cluster import condition, inventory
from tests.support.manifests import (
    annotated,
    claim,
    config_map,
    deployment,
    instance,
    job,
    manifest,
    service,
    stateful_set,
    template,
)

pytestmark = pytest.mark.usefixtures("nodes")

EXAMPLE = Path(__file__).parents[2] / "examples" / "ordered-app"
LATER = annotated(config_map("later"), wave=1)


def database(image):
    return deployment("db", replicas=1, image=image)


def image_of(workload):
    return workload["spec"]["template"]["spec"]["containers"][0]["image"]


def test_the_example_migrates_before_each_version_and_stops_at_a_broken_one(team, cluster):
    def set_version(tag):
        cluster.patch(app, {"spec": {"parameters": [{"name": "version", "value": tag}]}})

    cluster.kubectl("apply", "-n", team.namespace, "-f", EXAMPLE)
    app = cluster.wait_ready(team.get("TemplateInstance", "store"))
    assert condition(team.get("Job", "store-migrate"), "Complete")["status"] == "True"
    assert team.get("StatefulSet", "store-db")["status"]["readyReplicas"] == 1

    set_version("slow")
    team.waits(
        app, "WaitingForWave", f"wave 1: Job {team.namespace}/store-migrate has not completed"
    )
    set_version("broken")
    assert "Wave 1 has failed: Job" in team.fails(app, "WaveFailed")
    assert image_of(team.get("Deployment", "store")).endswith(":1.0")

    set_version("2.0")
    cluster.wait_ready(app)
    assert image_of(team.get("Deployment", "store")).endswith(":2.0")
    cluster.wait_until(app, lambda live: live["status"]["gate"] == {"state": "Passed"})
    team.remove(app)


def test_a_wait_is_shown_everywhere_and_a_newer_input_ends_it(stack, team, cluster, cli):
    team.publish(database("slow"), LATER)
    app = team.waits(team.bind(), "WaitingForWave", "Deployment")
    [pod] = cluster.wait_for(lambda: cluster.list("Pod", team.namespace))
    name = pod["metadata"]["name"]
    cause = f"has availableReplicas 0 of 1, and has the Pod {name}, which has not started"
    said = f"Waiting for wave 0: Deployment {team.namespace}/db {cause}."
    team.waits(app, "WaitingForWave", said)

    def status():
        return cli("status", "app", "-n", team.namespace).out

    # The workflow shows another step while it observes.
    assert said in cluster.wait_for(lambda: "Waiting for wave 0\n" in (text := status()) and text)
    [row] = cli("stuck", "-n", team.namespace, "-o", "json").json["items"]
    assert (row["reason"], row["objects"]) == ("WaitingForWave", [{"obstacle": said}])
    temporal = Temporal(stack.temporal.address)
    cluster.wait_for(lambda: said in temporal.details(app))
    assert (team.find("ConfigMap", "later"), "firstAppliedAt" in app["status"]) == (None, False)

    team.publish(database("db:1"), LATER)
    assert inventory(cluster.wait_ready(app))["ConfigMap", "later"]["wave"] == 1


def test_a_deletion_ends_a_wait(team):
    team.publish(database("slow"), LATER)
    team.remove(team.waits(team.bind(), "WaitingForWave"))
    assert (team.find("Deployment", "db"), team.find("ConfigMap", "later")) == (None, None)


def test_a_wave_that_times_out_fails_and_goes_on_when_it_recovers(team, cluster, workflows):
    mounting = database("db:1")
    mounting["spec"]["template"]["spec"]["volumes"] = [
        {"name": "data", "persistentVolumeClaim": {"claimName": "absent"}}
    ]
    team.publish(mounting, LATER, mode=None, sync={"mode": "off", "waveTimeout": "2s"})
    app = team.bind()
    assert "Wave 0 has not passed its gate in 2s: Deployment" in team.fails(app, "WaveFailed")
    workflows.wait_idle(app)
    assert condition(cluster.get(app), "Synced")["reason"] == "SyncActive"

    cluster.apply(claim("absent") | {"metadata": {"name": "absent", "namespace": team.namespace}})

    live = cluster.wait_ready(app)
    assert (condition(live, "Synced")["reason"], "wait" in live["status"]) == ("Frozen", False)
    assert team.find("ConfigMap", "later")


def test_ready_and_the_prune_follow_the_last_wave_without_its_gate(team, cluster):
    app = team.run(config_map("first"), config_map("old"))
    team.publish(database("slow"), annotated(deployment("web", replicas=1, image="slow"), wave=1))
    team.waits(app, "WaitingForWave")
    assert team.find("ConfigMap", "old")

    team.publish(database("db:1"), annotated(deployment("web", replicas=1, image="slow"), wave=1))
    live = cluster.wait_ready(app)
    assert (team.find("ConfigMap", "old"), live["status"]["gate"]["state"]) == (None, "Waiting")


def test_drift_is_repaired_between_waves_to_each_objects_last_write(team, cluster):
    app = team.run(database("db:1"), config_map("early"), LATER)
    new = {"key": "new"}
    team.publish(
        database("slow"),
        config_map("early", data=new),
        annotated(config_map("later", data=new), wave=1),
    )
    team.waits(app, "WaitingForWave")

    cluster.delete(team.get("ConfigMap", "later"))
    cluster.patch(team.get("ConfigMap", "early"), {"data": {"key": "by hand"}})

    team.wait_data("early", new)
    team.wait_data("later", {"key": "value"})
    team.waits(app, "WaitingForWave")


def test_a_wave_that_falls_ill_later_holds_up_no_repair(team, cluster, workflows):
    rules = [{"match": {"name": "db"}, "ignoreFields": ["spec.template.spec.containers[*].image"]}]
    app = team.run(database("db:1"), LATER, objectRules=rules)
    cluster.patch(team.get("Deployment", "db"), {"spec": database("slow")["spec"]})
    cluster.wait_reason(app, "Progressing", "Healthy")

    cluster.delete(team.get("ConfigMap", "later"))
    cluster.wait_exists("ConfigMap", "later", team.namespace)
    assert workflows.settle(app)["status"]["phase"] == "Ready"


def test_a_mistake_in_a_later_wave_stops_the_first_write(team):
    team.publish(config_map("first"), annotated(config_map("bad", typo=True), wave=3))
    assert "typo" in team.fails(team.bind(), "ApplyFailed")
    assert team.find("ConfigMap", "first") is None


def test_a_wave_must_be_an_integer_and_argo_cds_is_not_ours(team, cluster):
    team.publish(annotated(config_map("a"), wave="first"))
    app = team.bind()
    assert "wave to an integer" in team.fails(app, "TemplateExecutionFailed")

    team.publish(
        database("slow"), config_map("a", annotations={"argocd.argoproj.io/sync-wave": "5"})
    )
    cluster.wait_ready(app)


@pytest.mark.parametrize("scope", ["Namespaced", "Cluster"])
def test_a_kind_that_an_earlier_wave_brings_is_validated_at_its_turn(team, cluster, scope):
    resource = annotated(manifest(f"{team.namespace}.example.com/v1", "Widget", "widget"), wave=1)
    password = config_map("noise", data={"key": "{{ randAlphaNum 8 }}"})
    team.publish(database("slow"), password, resource)
    app = team.waits(team.bind(), "WaitingForWave")
    before = team.data("noise")

    with widgets(cluster, team.namespace, scope):
        [pod] = cluster.wait_for(lambda: cluster.list("Pod", team.namespace))
        cluster.patch(pod, [{"op": "replace", "path": "/spec/containers/0/image", "value": "up"}])
        entry = inventory(cluster.wait_ready(app))["Widget", "widget"]
        assert (entry.get("namespace"), team.data("noise")) == (
            team.namespace if scope == "Namespaced" else None,
            before,
        )
        team.remove(app)


def test_a_prerequisite_moves_to_the_wave_of_its_earliest_user(team, cluster):
    home = f"{team.namespace}-inner"
    app = team.run(
        annotated(manifest("v1", "Namespace", home), wave=5),
        annotated(config_map("a", home), wave=-1),
        config_map("b"),
    )
    waves = {name: entry.get("wave", 0) for (_, name), entry in inventory(app).items()}
    assert waves == {home: -1, "a": -1, "b": 0}
    cluster.delete(app)


def test_cleanup_goes_in_reverse_with_claims_last_and_needs_no_template(team, cluster):
    app = team.run(
        database("db:1"), annotated(config_map("held"), wave=1), annotated(claim("data"), wave=2)
    )
    held = set_finalizers(cluster, team.get("ConfigMap", "held"), HOLD)
    published = cluster.get("Template", team.namespace, "platform")
    cluster.delete(app)
    cluster.delete(published)
    cluster.wait_gone(published)

    cluster.wait_until(app, lambda live: "held" in condition(live)["message"])
    assert "deletionTimestamp" not in team.get("Deployment", "db")["metadata"]
    assert "deletionTimestamp" not in team.get("PersistentVolumeClaim", "data")["metadata"]
    set_finalizers(cluster, held)
    cluster.wait_gone(app)
    assert (team.find("Deployment", "db"), team.find("PersistentVolumeClaim", "data")) == (
        None,
        None,
    )


def test_a_job_that_its_ttl_removes_has_run_for_good(team, cluster, operator, workflows):
    def publish(image):
        return team.publish(job("migrate", image, ttlSecondsAfterFinished=0), LATER)

    def runs():
        return len(
            [e for e in team.events("SuccessfulCreate") if e["involvedObject"]["kind"] == "Job"]
        )

    publish("slow")
    app = team.waits(team.bind(), "WaitingForWave")
    first = team.get("Job", "migrate")
    cluster.delete(first)  # Unfinished, so it comes back.
    cluster.wait_for(lambda: uid(team.get("Job", "migrate")) != uid(first))
    second = uid(team.get("Job", "migrate"))
    [pod] = cluster.wait_for(
        lambda: cluster.list("Pod", team.namespace, f"controller-uid={second}")
    )

    with operator.paused():
        cluster.patch(pod, [{"op": "replace", "path": "/spec/containers/0/image", "value": "fast"}])
        cluster.wait_for(lambda: team.get("Job", "migrate")["metadata"]["deletionTimestamp"])
    cluster.wait_ready(app)
    cluster.wait_gone("Job", "migrate", team.namespace)
    live = workflows.settle(app)
    assert (inventory(live)["Job", "migrate"]["outcome"], condition(live, "Healthy")["reason"]) == (
        "Complete",
        "AllHealthy",
    )
    assert (team.find("Job", "migrate"), runs()) == (None, 2)

    publish("broken")
    team.fails(app, "WaveFailed")
    cluster.wait_gone("Job", "migrate", team.namespace)
    assert (condition(workflows.settle(app))["reason"], runs()) == ("WaveFailed", 3)


def test_a_child_must_pass_its_own_gate(team, cluster):
    inner = cluster.apply(template("inner", team.namespace, job("migrate", "slow")))
    team.publish(instance("child", team.namespace, inner), LATER)
    app = team.waits(team.bind(), "WaitingForWave", "has not passed its gate: Job")
    assert condition(team.get("TemplateInstance", "child"))["status"] == "True"

    cluster.apply(template("inner", team.namespace, job("migrate-2")))
    cluster.wait_ready(app)


def test_a_custom_resource_needs_a_status_that_is_current(team, cluster, workflows):
    with widgets(cluster, team.namespace):
        team.publish(widget(team.namespace, spec={"size": 1}), LATER)
        app = team.waits(team.bind(), "WaitingForWave", "has no status yet")
        ready = {"conditions": [{"type": "Ready", "status": "True", "observedGeneration": 1}]}
        cluster.patch_status(widget(team.namespace), ready)
        cluster.wait_ready(app)
        applied = team.get("ConfigMap", "later")

        team.publish(
            widget(team.namespace, spec={"size": 2}),
            annotated(config_map("later", data={}), wave=1),
        )
        team.waits(app, "WaitingForWave", "has a change that its controller has not seen")
        assert version(team.get("ConfigMap", "later")) == version(applied)
        team.remove(app)


def test_a_claim_that_waits_for_its_first_consumer_passes(team, cluster):
    lazy = manifest(
        "storage.k8s.io/v1",
        "StorageClass",
        team.namespace,
        provisioner="none",
        volumeBindingMode="WaitForFirstConsumer",
    )
    cluster.apply(lazy)
    app = team.run(claim("data", storageClassName=team.namespace), LATER)
    assert team.get("PersistentVolumeClaim", "data")["status"]["phase"] == "Pending"
    assert (condition(app, "Healthy")["reason"], app["status"]["gate"]["state"]) == (
        "Progressing",
        "Passed",
    )
    cluster.delete(lazy)


def test_the_simulated_node_serves_each_kind_of_workload(team, cluster):
    daemons = deployment("agent") | {"kind": "DaemonSet"}
    del daemons["spec"]["replicas"]
    quota = manifest("v1", "ResourceQuota", "pods", spec={"hard": {"pods": "9"}})
    app = team.run(
        quota,
        *(
            annotated(obj, wave=1)
            for obj in (daemons, stateful_set("db"), service("web", type="LoadBalancer"))
        ),
    )
    cluster.wait_until(app, lambda live: live["status"]["gate"]["state"] == "Passed")
    assert team.get("DaemonSet", "agent")["status"]["numberReady"] == 1
    assert team.get("PersistentVolumeClaim", "data-db-0")["status"]["phase"] == "Bound"
    cluster.wait_for(lambda: team.get("Service", "web")["status"]["loadBalancer"]["ingress"])
    cluster.wait_for(lambda: team.get("ResourceQuota", "pods")["status"]["used"] == {"pods": "2"})


def test_a_repair_between_waves_leaves_an_object_in_its_new_api_group(team, cluster):
    def note(api_version, revision):
        about = {"kind": "ConfigMap", "name": "a", "namespace": team.namespace}
        fields = {"type": "Normal", "reason": "Noted", "action": "Note", "reportingInstance": "me"}
        fields["eventTime"] = "2026-01-01T00:00:00.000000Z"
        if api_version == "v1":
            fields |= {"involvedObject": about, "reportingComponent": "a.io/b"}
        else:
            fields |= {"regarding": about, "reportingController": "a.io/b"}
        return manifest(api_version, "Event", "note", labels={"revision": revision}, **fields)

    app = team.run(note("v1", "old"), LATER)
    team.publish(note("events.k8s.io/v1", "new"), database("slow"), LATER)
    team.waits(app, "WaitingForWave")
    moved = team.get("v1/Event", "note")

    cluster.delete(team.get("ConfigMap", "later"))
    cluster.wait_exists("ConfigMap", "later", team.namespace)

    assert (moved["metadata"]["labels"]["revision"], team.get("v1/Event", "note")) == ("new", moved)
