"""Outputs and health on live objects."""

from tests.cluster.support import output, widget, widget_definition
from tests.support.cluster import condition
from tests.support.manifests import config_map, deployment, manifest, service

NAMED = config_map("{{ .parameters.name }}-root")
BY_PARAMETER = [output("one", "v1", "ConfigMap", {"key": "{.data.key}"}, "{.parameters.name}-root")]


def outputs(live):
    return live["status"]["outputs"]


def test_all_three_forms_are_there_when_the_instance_is_ready(team, cluster):
    here = team.namespace
    ports = [{"name": "http", "port": 80}, {"name": "https", "port": 443}]
    app = team.run(
        service("web", ports=ports, publishNotReadyAddresses=True),
        config_map("a"),
        config_map("b"),
        manifest("rbac.authorization.k8s.io/v1", "ClusterRole", here),
        outputs=[
            output(
                "one",
                *("v1", "Service"),
                {
                    "flag": "{.spec.publishNotReadyAddresses}",
                    "map": "{.spec.selector}",
                    "filtered": "{.spec.ports[?(@.name=='http')].port}",
                },
                "web",
            ),
            output("all", "v1", "ConfigMap", {"key": "{.data.key}"}),
            output("roles", "rbac.authorization.k8s.io/v1", "ClusterRole", {"role": "{.kind}"}),
            output(
                "each",
                *("v1", "Service", {"port": "{.port}"}, "web"),
                forEach="{.spec.ports}",
                keyTemplate="{.__index}-{.name}",
            ),
        ],
    )
    assert outputs(app) == {
        "flag": {"web": "true"},
        "map": {"web": '{"app":"web"}'},
        "filtered": {"web": "[80]"},
        "key": {f"{here}/a": "value", f"{here}/b": "value"},
        "role": {here: "ClusterRole"},
        "port": {"0-http": "80", "1-https": "443"},
    }
    assert condition(app, "OutputsResolved")["reason"] == "OutputsResolved"
    team.publish(config_map("a"))
    live = cluster.wait_ready(app)
    assert "outputs" not in live["status"] and not condition(live, "OutputsResolved")


def test_an_unresolved_entry_is_left_out_polled_for_and_fails_nothing(team, cluster, workflows):
    cluster.apply(config_map("theirs", team.namespace))
    app = team.run(
        config_map("a"),
        config_map("b"),
        outputs=[
            output("one", "v1", "ConfigMap", {"key": "{.data.key}", "late": "{.data.late}"}, "a"),
            output("foreign", "v1", "ConfigMap", {"stolen": "{.data.key}"}, "theirs"),
            output("clash", "v1", "ConfigMap", {"same": "{.kind}"}, keyTemplate="{.kind}"),
        ],
    )
    assert outputs(app) == {"key": {"a": "value"}}
    message = team.fails(app, "OutputResolutionFailed", "OutputsResolved")
    assert all(clue in message for clue in ("{.data.late}", "theirs", "same key"))

    long_ago = "2020-01-01T00:00:00Z"
    cluster.patch_status(app, {"outputsObservedAt": long_ago})
    cluster.wait_for(
        lambda: sum(e.HasField("timer_fired_event_attributes") for e in workflows.events(app)) >= 2
    )
    assert cluster.get(app)["status"]["outputsObservedAt"] == long_ago

    cluster.patch(team.get("ConfigMap", "a"), {"data": {"late": "here"}})
    live = cluster.wait_until(app, lambda live: outputs(live)["late"] == {"a": "here"})
    assert live["status"]["outputsObservedAt"] > long_ago


def test_a_missing_object_of_a_whole_kind_is_reported(team, cluster):
    every = [output("all", "v1", "ConfigMap", {"key": "{.data.key}"})]
    app = team.run(config_map("a"), config_map("b"), mode="off", outputs=every)
    cluster.delete("ConfigMap", "b", team.namespace)
    assert "/b does not exist" in team.fails(app, "OutputResolutionFailed", "OutputsResolved")
    assert outputs(cluster.get(app)) == {"key": {f"{team.namespace}/a": "value"}}


def test_a_frozen_instance_needs_the_parameter_exposed(team, cluster, workflows):
    spec = {"parameters": [{"name": "name"}], "outputs": BY_PARAMETER}
    app = team.run(NAMED, values={"name": "blue"}, **spec)
    assert outputs(app) == {"key": {"blue-root": "value"}}
    cluster.patch(team.get("ConfigMap", "blue-root"), {"data": {"other": "x"}})
    assert outputs(workflows.settle(app)) == outputs(app)

    team.publish(NAMED, mode="off", **spec)
    message = team.fails(app, "OutputResolutionFailed", "OutputsResolved")
    assert "'name'" in message and "exposeInStatus" in message


def test_a_frozen_instance_goes_by_the_recorded_value(team, cluster, workflows):
    parameters = [{"name": "name", "exposeInStatus": True}]
    app = team.run(
        NAMED, mode="off", values={"name": "blue"}, parameters=parameters, outputs=BY_PARAMETER
    )
    cluster.wait_ready(team.bind({"name": "red"}))
    cluster.patch(team.get("ConfigMap", "blue-root"), {"data": {"key": "live"}})
    cluster.wait_until(app, lambda live: outputs(live) == {"key": {"blue-root": "live"}})


def test_health_follows_the_objects_and_never_decides_the_phase(team, cluster):
    here = team.namespace
    cluster.apply(widget_definition(here))
    app = team.run(deployment("web", replicas=1), widget(here))
    assert f"Deployment {here}/web" in team.fails(app, "Progressing", "Healthy")

    stalled = {"conditions": [{"type": "Stalled", "status": "True"}]}
    cluster.patch(widget(here), {"status": stalled})
    assert "stalled" in team.fails(app, "Degraded", "Healthy")
    assert cluster.get(app)["status"]["phase"] == "Ready"

    cluster.patch(widget(here), {"status": None})
    (pod,) = cluster.wait_for(lambda: cluster.list("Pod", here))
    cluster.patch_status(
        pod, {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    )
    cluster.wait_reason(app, "AllHealthy", "Healthy")
