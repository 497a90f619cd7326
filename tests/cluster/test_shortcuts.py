"""Requests that a pass leaves out, and the cases in which it must not."""

import pytest

from objects.fingerprint import Fingerprints
from tests.cluster.support import Tenant, checkpoint
from tests.support.cluster import inventory
from tests.support.manifests import GROUP, config_map, deployment, instance, secret

FIRST_KINDS = f"{GROUP}/first-kinds"
WATCHED = {"objects /v1/ConfigMap", "objects /v1/Secret", "objects apps/v1/Deployment"}


def version_of(size):
    return config_map("settings", data={"size": size}), secret("login"), deployment("web")


def test_an_update_validates_only_what_has_changed_and_a_reconcile_everything(
    cluster, proxy, new_operator, namespace, workflows
):
    def dry_runs():
        own = (call for call in calls if f"/{namespace}/" in call.path)
        return {call.path.rpartition("/")[2] for call in own if "dryRun" in call.request.query}

    def searches():
        uid = app["metadata"]["uid"]
        return [call for call in calls if uid in call.request.query.get("labelSelector", "")]

    def wait_until_quiet():
        """Each new watch asks for a pass of its own."""
        cluster.wait_for(lambda: checkpoint(cluster)["positions"].keys() >= WATCHED)
        workflows.settle(app)

    new_operator("run", "--sweep-interval", "3600", kubeconfig=proxy.kubeconfig)
    team, calls = Tenant(cluster, namespace), []
    app = team.run(*version_of("small"))
    wait_until_quiet()

    proxy.rule = calls.append
    team.publish(*version_of("large"))
    team.wait_data("settings", {"size": "large"})
    cluster.wait_ready(app)
    assert (dry_runs(), searches()) == ({"settings"}, [])

    workflows.settle(app)
    assert dry_runs() == {"settings", "login", "web"} and len(searches()) >= 3


def test_an_edit_is_undone_by_a_pass_that_is_for_another_object(team, cluster):
    app = team.run(*version_of("small"))
    cluster.wait_reason(team.bind(suspend=True), "Suspended", "Synced")
    cluster.patch(team.get("Secret", "login"), {"stringData": {"key": "by hand"}})
    # Under our own name, it takes no field from us.
    cluster.apply(
        rendered_again(team.get("Deployment", "web"), replicas=3), manager="template-operator"
    )
    team.publish(*version_of("large"))

    cluster.wait_ready(team.bind())

    assert team.get("Secret", "login")["data"] == {"key": "dmFsdWU="}
    assert team.get("Deployment", "web")["spec"]["replicas"] == 0
    assert all(entry["fingerprint"] for entry in inventory(cluster.get(app)).values())


def rendered_again(live, replicas):
    ours = {key: value for key, value in live["metadata"]["annotations"].items() if GROUP in key}
    marks = {"labels": live["metadata"]["labels"], "annotations": ours}
    obj = deployment("web", live["metadata"]["namespace"], replicas)
    return obj | {"metadata": obj["metadata"] | marks}


def test_a_fingerprint_tells_nothing_without_its_key():
    body = secret("login", "team", {"password": "1234"})
    live = body | {"metadata": body["metadata"] | {"uid": "1"}}
    assert Fingerprints("one", True).of(body, live) != Fingerprints("two", True).of(body, live)


@pytest.mark.parametrize("later", [[], [secret("later")]], ids=["same kinds", "another kind"])
def test_the_first_kinds_stand_in_for_a_lost_status_only_while_they_are_all(team, cluster, later):
    app = team.run(config_map("first"))
    assert app["metadata"]["annotations"][FIRST_KINDS] == f"{app['metadata']['uid']} /v1/ConfigMap"
    team.publish(config_map("first"), *later)
    cluster.wait_ready(app)
    held = cluster.wait_reason(team.bind(suspend=True), "Suspended", "Synced")
    assert (FIRST_KINDS in held["metadata"].get("annotations", {})) == (not later)

    cluster.patch_status(app, dict.fromkeys(["renderedResources", "trackedGVKs"]))
    team.remove(app)

    assert not team.find("ConfigMap", "first") and not team.find("Secret", "later")


def test_a_copy_of_an_instance_records_its_own_first_kinds(team, cluster):
    original = team.run(config_map("{{ .instance.name }}"))
    copy = instance("copy", team.namespace, team.publish(secret("{{ .instance.name }}")))
    copy["metadata"]["annotations"] = original["metadata"]["annotations"]

    live = cluster.wait_ready(cluster.create(copy))

    assert live["status"]["trackedGVKs"] == ["/v1/Secret"]
