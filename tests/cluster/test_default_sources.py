"""A Template's defaults that are read from the cluster."""

import base64

from tests.cluster.support import refusal, show
from tests.support.cluster import condition
from tests.support.manifests import EVERYWHERE, config_map, instance, secret, template

PASSWORD = "correct-horse-battery"


def from_key(kind, name, **ref):
    return {f"{kind}KeyRef": {"name": name, "key": "key", **ref}}


def test_a_secret_of_the_platform_reaches_a_tenant_and_follows_its_source(team, cluster, workflows):
    def copied():
        return base64.b64decode(team.get("Secret", "copy")["data"]["key"]).decode()

    default = {"name": "login", "valueFrom": from_key("secret", team.namespace)}
    parameters = [default | {"exposeInStatus": True}]
    team.publish(secret("copy", data={"key": "{{ .parameters.login }}"}), parameters=parameters)
    app = team.bind()
    assert f"Secret platform/{team.namespace} not found" in team.fails(
        app, "ParameterResolutionFailed"
    )

    source = cluster.apply(secret(team.namespace, "platform", {"key": "first"}))
    cluster.wait_ready(app, timeout=25)  # Before the retry that a failure is owed anyway.
    assert copied() == "first"
    cluster.wait_reason(app, "WatchesActive", "ParameterWatchesActive")
    cluster.patch(source, {"stringData": {"key": PASSWORD}})
    cluster.wait_for(lambda: copied() == PASSWORD)

    team.publish("{{ fail .parameters.login }}", parameters=parameters)
    assert "***" in team.fails(app, "TemplateExecutionFailed")
    records = cluster.get(app), cluster.list("Event", team.namespace), workflows.events(app)
    assert PASSWORD not in str(records)

    # The Template's trust is not lent to the instance.
    reaching = {
        "name": "login",
        "valueFrom": from_key("secret", team.namespace, namespace="platform"),
    }
    team.fails(team.bind(parameters=[reaching]), "ParameterAccessDenied")
    assert "defaultSources" not in cluster.get(app)["status"]
    cluster.delete(source)


def test_an_untrusted_template_reads_only_at_home(cluster, operator, namespace, new_namespace):
    tenant = new_namespace()
    cluster.apply(config_map("size", namespace, {"key": "at home"}))
    cluster.apply(config_map("size", tenant, {"key": "away"}))

    def publish(**more):
        parameters = [
            {"name": "home", "valueFrom": from_key("configMap", "size")},
            {"name": "given", "valueFrom": from_key("configMap", "absent")},
            {"name": "away", "valueFrom": from_key("configMap", "size", namespace=tenant), **more},
        ]
        spec = {"parameters": parameters, "targetNamespaces": EVERYWHERE}
        return cluster.apply(template("app", namespace, show("home", "given", "away"), **spec))

    app = cluster.apply(instance("app", tenant, publish(), {"given": "by the instance"}))
    denied = cluster.wait_reason(app, "ParameterAccessDenied")
    assert "a Template outside the trusted namespaces" in condition(denied)["message"]

    publish(defaultValue="none")
    cluster.wait_ready(app)
    assert cluster.get("ConfigMap", "shown", tenant)["data"] == {
        "home": '"at home"',
        "given": '"by the instance"',
        "away": '"none"',
    }


def test_a_default_that_makes_no_sense_is_named(team, cluster):
    source = from_key("configMap", "size")
    both = {"name": "size", "value": "small", "valueFrom": source}
    assert "not both" in refusal(lambda: team.publish("# Nothing.", parameters=[both]))

    unlisted = {"name": "size", "enum": ["small"], "valueFrom": source, "defaultValue": "huge"}
    published = team.publish("# Nothing.", parameters=[unlisted])
    message = team.fails(published, "InvalidParameter", "ParametersValid")
    assert message == "the defaultValue of parameter 'size' must be one of small"
