"""A Template's own status and finalizer, and who may use it."""

import pytest

from tests.cluster.support import output, show
from tests.support.cluster import condition
from tests.support.manifests import GROUP, config_map, instance, template

TWICE = [output(name, "v1", "Service", {"same": "{.a}"}) for name in ("one", "two")]


def reasons(live):
    return {each["type"]: each["reason"] for each in live["status"]["conditions"]}


def checked(cluster, published):
    return cluster.wait_until(
        published,
        lambda live: live["status"]["observedGeneration"] == live["metadata"]["generation"],
    )


def test_a_sound_template_is_valid(team, cluster):
    live = checked(
        cluster, team.publish(config_map("a", data={"t": "{{ .instance.labels.team }}"}))
    )
    assert live["status"]["phase"] == "Valid"
    assert live["metadata"]["finalizers"] == [f"{GROUP}/finalizer"]
    assert reasons(live) == {
        "Valid": "ValidationSucceeded",
        "ParametersValid": "AllParametersResolved",
        "DryRunRendered": "RenderSucceeded",
    }


@pytest.mark.parametrize(
    ("text", "spec", "phase", "type_", "reason", "clue"),
    [
        ("a\n{{ if }}", {}, "Invalid", "Valid", "ValidationFailed", "line 2"),
        ("", {"outputs": TWICE}, "Invalid", "Valid", "ValidationFailed", "same is used twice"),
        (
            "",
            {"outputs": [output("o", "v1", "Service", {"f": "{.a["})]},
            *("Invalid", "Valid", "ValidationFailed", "JSONPath"),
        ),
        ("", {"ignore": ["a[x"]}, "Invalid", "Valid", "ValidationFailed", "ignoreFields"),
        (
            "",
            {"parameters": [{"name": "size", "type": "number", "value": "big"}]},
            *("Invalid", "ParametersValid", "InvalidParameter", "size"),
        ),
        ('{{ fail "no" }}', {}, "Invalid", "DryRunRendered", "RenderFailed", "no"),
        (
            show("a"),
            {"parameters": [{"name": "a", "required": True}]},
            *("Valid", "DryRunRendered", "DryRunSkipped", "no default"),
        ),
    ],
)
def test_each_check_reports(team, cluster, text, spec, phase, type_, reason, clue):
    live = checked(cluster, team.publish(text, **spec))
    found = condition(live, type_)
    assert (live["status"]["phase"], found["status"], found["reason"]) == (phase, "False", reason)
    assert clue in found["message"]
    assert checked(cluster, team.publish(config_map("a")))["status"]["phase"] == "Valid"


def test_only_permitted_instances_hold_a_template(team, cluster, new_namespace):
    allowed = {"explicit": {"allow": {"literal": [team.namespace]}}}
    published = team.publish(config_map("a"), targetNamespaces=allowed)
    app = cluster.wait_ready(team.bind())
    outsider = cluster.apply(instance("app", new_namespace(), published))
    team.fails(outsider, "NamespaceNotPermitted", "TargetNamespaceAllowed")
    checked(cluster, published)

    cluster.delete(published)
    message = team.fails(published, "DeletionBlocked", "Deleting")
    assert f"{team.namespace}/app" in message
    assert outsider["metadata"]["namespace"] not in message

    cluster.delete(app)
    cluster.wait_gone(published)
    team.fails(outsider, "TemplateNotFound", "TemplateResolved")


def test_an_instance_recovers_when_its_template_appears(team, cluster):
    app = team.bind()
    assert f"Template platform/{team.namespace}" in team.fails(app, "TemplateNotFound")
    team.publish(config_map("a"))
    live = cluster.wait_ready(app)
    assert reasons(live) == {
        "TemplateResolved": "Success",
        "TargetNamespaceAllowed": "Success",
        "ParametersValid": "AllParametersResolved",
        "Rendered": "Success",
        "Applied": "Success",
        "Synced": "SyncActive",
        "Healthy": "AllHealthy",
        "Ready": "Reconciled",
    }
    status, uid = live["status"], live["metadata"]["uid"]
    assert (status["phase"], status["observedGeneration"]) == ("Ready", 1)
    assert status["resolvedTemplateRef"] == {
        "name": team.namespace,
        "namespace": "platform",
        "generation": 1,
    }
    assert status["workflowID"] == f"templateinstance/{team.namespace}/app/{uid}"


@pytest.mark.parametrize(
    ("targets", "reason"),
    [
        (None, "NamespaceNotPermitted"),
        ({"explicit": {}}, "Reconciled"),
        ({"explicit": {"allow": {"literal": ["other"]}}}, "NamespaceNotPermitted"),
        (
            {"explicit": {"allow": {"literal": ["*"]}, "deny": {"literal": ["*"]}}},
            "NamespaceNotPermitted",
        ),
    ],
)
def test_target_namespaces(team, cluster, targets, reason):
    spec = {} if targets is None else {"targetNamespaces": targets}
    cluster.apply(template(team.namespace, "platform", config_map("a"), **spec))
    cluster.wait_reason(team.bind(), reason)
    assert (team.find("ConfigMap", "a") is not None) == (reason == "Reconciled")


def test_a_namespace_label_admits_and_its_removal_deletes_nothing(team, cluster):
    team.publish(config_map("a"), targetNamespaces={"selector": {"matchLabels": {"tier": "gold"}}})
    app, home = team.bind(), cluster.get("Namespace", team.namespace)
    team.fails(app, "NamespaceNotPermitted")
    cluster.patch(home, {"metadata": {"labels": {"tier": "gold"}}})
    cluster.wait_ready(app)
    cluster.patch(home, {"metadata": {"labels": {"tier": None}}})
    team.fails(app, "NamespaceNotPermitted")
    assert team.find("ConfigMap", "a")
