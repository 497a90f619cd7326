"""Manifests that kubectl or Helm accept, and that a plain server-side apply gets wrong."""

import pytest

from tests.cluster.support import (
    INSTANCE_REF,
    KEEP,
    RBAC,
    rule,
    uid,
    version,
    widget,
    widget_definition,
)
from tests.support.manifests import (
    GROUP,
    annotated,
    claim,
    config_map,
    deployment,
    manifest,
    secret,
    service,
    stream,
)

STRING = {"type": "string"}
BUDGET = {"type": "object", "properties": {"min": {"type": "integer"}}}
SPEC = {
    "optional": STRING,
    "nullable": STRING | {"nullable": True},
    "free": {"type": "object", "x-kubernetes-preserve-unknown-fields": True},
    "budget": BUDGET,
    "byName": {"type": "object", "additionalProperties": BUDGET},
    "listed": {
        "type": "array",
        "items": {
            "type": "object",
            "properties": {"name": STRING, "budget": BUDGET},
            "required": ["name"],
        },
        "x-kubernetes-list-type": "map",
        "x-kubernetes-list-map-keys": ["name"],
    },
}
SCHEMA = {"type": "object", "properties": {"spec": {"type": "object", "properties": SPEC}}}


def web(**container):
    made = deployment("web")
    made["spec"]["template"]["spec"]["containers"][0] |= container
    return made


def container_of(team):
    return team.get("Deployment", "web")["spec"]["template"]["spec"]["containers"][0]


def variables(**values):
    return [{"name": name, "value": value} for name, value in values.items()]


def test_a_null_counts_as_absent_unless_the_schema_keeps_it(team, cluster, workflows):
    nulls = {
        "optional": None,
        "nullable": None,
        "free": {"any": None},
        "byName": {"a": None, "b": {"min": None}},
    }
    app = team.run(
        web(resources={"limits": {"cpu": None, "memory": "64Mi"}}, livenessProbe=None),
        widget_definition(team.namespace, schema=SCHEMA),
        widget(team.namespace, spec=nulls),
    )
    assert container_of(team)["resources"] == {"limits": {"memory": "64Mi"}}
    live = cluster.get(widget(team.namespace))
    assert live["spec"] == {"nullable": None, "free": {"any": None}, "byName": {"b": {}}}
    workflows.settle(app)
    assert version(cluster.get(live)) == version(live)
    team.remove(app)


def test_a_custom_resources_map_may_become_empty(team, cluster):
    def publish(budget):
        spec = {
            "budget": budget,
            "byName": {"a.b": budget},
            "listed": [{"name": "a", "budget": budget}],
        }
        team.publish(
            widget_definition(team.namespace, schema=SCHEMA), widget(team.namespace, spec=spec)
        )
        app = cluster.wait_ready(team.bind())
        assert cluster.get(widget(team.namespace))["spec"] == spec
        return app

    publish({"min": 1})
    publish({})
    team.remove(publish({"min": 2}))


def test_repeats(team, cluster):
    repeated = [*variables(LEVEL="info", OTHER="1"), *variables(LEVEL="debug")]
    app = team.run(web(env=repeated), config_map("twice"), config_map("twice"))
    assert container_of(team)["env"] == variables(OTHER="1", LEVEL="debug")

    team.publish(web(ports=[{"containerPort": 80, "name": name} for name in "ab"]))
    message = team.fails(app, "ApplyFailed")
    assert (
        "ports: duplicate entries for key [containerPort=80" in message,
        "remove one of the two" in message,
    ) == (True, True)


@pytest.mark.parametrize("how", ["client-side", "server-side", "no-managers", "earlier"])
def test_a_field_that_we_render_is_ours_alone(team, cluster, operator, how):
    probe = {"httpGet": {"port": 80}}
    ours = {"env": variables(KEEP="a", OLD="b"), "livenessProbe": probe}
    theirs = web(**ours | {"env": variables(KEEP="a", OLD="b", THEIRS="c")})
    theirs["metadata"] |= {
        "namespace": team.namespace,
        "annotations": {INSTANCE_REF: f"{team.namespace}/app"},
    }
    if how == "client-side":
        cluster.kubectl("apply", "-f-", stdin=stream(theirs))
    elif how != "earlier":
        cluster.apply(theirs, "another-tool")
    if how == "no-managers":
        cluster.patch(theirs, {"metadata": {"managedFields": [{}]}})
    app = team.run(web(**ours))

    with operator.paused():
        if how == "earlier":  # As the first release left it, with no pass since.
            cluster.apply(theirs, "another-tool")
        team.publish(web(env=variables(KEEP="a")))
    cluster.wait_ready(app)

    assert (container_of(team)["env"], "livenessProbe" in container_of(team)) == (
        variables(KEEP="a", THEIRS="c"),
        False,
    )


def test_we_claim_nothing_that_the_control_plane_fills_in(team, cluster, workflows):
    name, pods = team.namespace, rule("", "pods", "get")
    aggregated = manifest(
        RBAC,
        "ClusterRole",
        name,
        aggregationRule={"clusterRoleSelectors": [{"matchLabels": {"part": name}}]},
        rules=[],
    )
    part = manifest(RBAC, "ClusterRole", f"{name}-part", labels={"part": name}, rules=[pods])
    app = team.run(aggregated, part, service("web", clusterIP=""), claim("data", volumeName=""))
    filled = [
        cluster.wait_until(aggregated, lambda live: live["rules"] == [pods]),
        team.get("Service", "web"),
        cluster.patch(team.get("PersistentVolumeClaim", "data"), {"spec": {"volumeName": "bound"}}),
    ]

    assert workflows.settle(app)["status"]["phase"] == "Ready"
    assert [cluster.get(each) for each in filled] == filled
    team.remove(app)


def guard(webhook, cluster, namespace, **changes):
    """The fixture's configuration, as a manifest that the instance adopts."""
    live = cluster.get("ValidatingWebhookConfiguration", f"guard-{namespace}")
    cluster.patch(live, {"metadata": {"annotations": {INSTANCE_REF: f"{namespace}/app"}}})
    return manifest(
        live["apiVersion"],
        live["kind"],
        live["metadata"]["name"],
        annotations=KEEP,
        webhooks=[live["webhooks"][0] | changes],
    )


def test_an_unchanged_objects_admission_blocks_nothing(team, cluster, webhook):
    unchanged = web(resources={"limits": {"cpu": "1000m"}}), service("web"), secret("login")
    app = team.run(*unchanged)
    for fail in (webhook.reject_writes, webhook.go_down):
        fail()
        team.publish(*unchanged, manifest("v1", "LimitRange", fail.__name__.replace("_", "-")))
        cluster.wait_ready(app)


def test_the_fix_for_the_renders_own_webhook_goes_first(team, cluster, webhook):
    app = team.run(config_map("a"), guard(webhook, cluster, team.namespace))
    webhook.go_down()
    team.publish(
        config_map("a", data={"key": "new"}),
        guard(webhook, cluster, team.namespace, failurePolicy="Ignore"),
    )
    cluster.wait_ready(app)
    assert team.data("a") == {"key": "new"}


def test_a_dropped_webhook_that_is_in_the_way_is_named(team, cluster, webhook):
    app = team.run(config_map("a"), guard(webhook, cluster, team.namespace))
    webhook.reject_writes()
    team.publish(config_map("a", data={"key": "new"}))
    assert f"guard-{team.namespace} is no longer rendered" in team.fails(app, "ApplyFailed")


def test_a_raised_limit_and_a_namespaces_labels_go_before_what_they_govern(team, cluster):
    home = f"{team.namespace}-inner"

    def publish(size, level, *more):
        limits = {"limits": [{"type": "PersistentVolumeClaim", "max": {"storage": size}}]}
        labels = {"pod-security.kubernetes.io/enforce": level}
        team.publish(
            manifest("v1", "LimitRange", "limits", spec=limits),
            annotated(claim(f"data-{size.lower()}", size), deletion_policy="Delete"),
            manifest("v1", "Namespace", home, labels=labels),
            *more,
        )
        return cluster.wait_ready(team.bind())

    publish("1Gi", "restricted")
    cluster.wait_exists("ServiceAccount", "default", home)
    pod = manifest(
        "v1", "Pod", "plain", home, spec={"containers": [{"name": "main", "image": "any"}]}
    )
    cluster.delete(publish("5Gi", "baseline", pod))


def test_an_instance_of_the_same_name_takes_back_what_it_kept(team, cluster):
    kept = annotated(
        secret("login", data={"password": "{{ randAlphaNum 12 }}"}, annotations=KEEP),
        apply_policy="CreateOnly",
    )
    team.remove(team.run(kept))
    released = team.get("Secret", "login")
    team.fails(team.bind(name="stranger"), "OwnershipConflict")

    cluster.wait_ready(team.bind())

    taken = team.get("Secret", "login")
    assert (uid(taken), taken["data"]) == (uid(released), released["data"])
    assert (
        f"{GROUP}/released-by"
        in released["metadata"]["annotations"].keys() - taken["metadata"]["annotations"]
    )


def test_an_applied_manifest_with_an_empty_status_leaves_the_status_alone(cluster, team):
    before = team.run(config_map("a"))
    exported = {key: before[key] for key in ("apiVersion", "kind", "spec")} | {"status": {}}
    exported["metadata"] = {"name": "app", "namespace": team.namespace}
    path = f"/apis/{before['apiVersion']}/namespaces/{team.namespace}/templateinstances/app"
    headers = {"Content-Type": "application/apply-patch+yaml"}

    after = cluster.request("PATCH", path, exported, headers, fieldManager="gitops")

    assert after["status"]["renderedResources"] == before["status"]["renderedResources"]
