"""`outputRef`, and what `diff` does for a fleet and for a changed source."""

import pytest

from tests.support.cluster import ApiError, condition
from tests.support.manifests import config_map, deployment, instance, secret, template

pytestmark = pytest.mark.usefixtures("operator")

HOST = [{"name": "host", "value": "first"}]
SETTINGS = config_map("{{ .instance.name }}", data={"host": "{{ .parameters.host }}"})
FIELDS = [{"name": "host", "jsonPath": "{.data.host}"}, {"name": "all", "jsonPath": "{.data}"}]
OUTPUTS = [{"name": "o", "fromAll": {"apiVersion": "v1", "kind": "ConfigMap"}, "fields": FIELDS}]


def reading(**source):
    return [{"name": "host", "valueFrom": source}]


def test_an_output_is_awaited_read_and_followed(team, cluster, namespace):
    team.publish(SETTINGS, parameters=HOST)
    app = team.bind(parameters=reading(outputRef={"instance": "db", "field": "host"}))
    team.waits(app, "DependencyNotReady", f"{namespace}/db does not exist")

    cluster.apply(template("db", namespace, SETTINGS, parameters=HOST, outputs=OUTPUTS))
    cluster.apply(instance("db", namespace, "db"))
    team.wait_data("app", {"host": "first"})

    cluster.apply(instance("db", namespace, "db", {"host": "second"}))
    team.wait_data("app", {"host": "second"})


def test_an_output_with_several_entries_needs_a_key(team, cluster, namespace, new_namespace):
    copy = config_map("copy", data={"host": "other"})
    cluster.apply(template("db", namespace, SETTINGS, copy, parameters=HOST, outputs=OUTPUTS))
    cluster.wait_ready(cluster.apply(instance("db", namespace, "db")))
    mapped = config_map("app", data={"host": "{{ .parameters.host.host }}"})
    team.publish(mapped, parameters=[{"name": "host", "type": "object"}])

    def bind(**ref):
        return team.bind(parameters=reading(outputRef={"instance": "db", "field": "all"} | ref))

    keys = f"set key to one of {namespace}/copy, {namespace}/db"
    assert keys in team.fails(bind(), "ParameterResolutionFailed")
    assert "no output 'hots' so far; it has all, host" in team.fails(
        bind(field="hots"), "ParameterResolutionFailed"
    )
    cluster.wait_ready(bind(key=f"{namespace}/copy"))
    assert team.data("app") == {"host": "other"}
    assert "reads only in its own" in team.fails(
        bind(namespace=new_namespace()), "ParameterAccessDenied"
    )


def test_a_default_is_no_output(team):
    with pytest.raises(ApiError, match="only an instance can have an outputRef"):
        team.publish(SETTINGS, parameters=reading(outputRef={"instance": "db", "field": "host"}))


def test_a_missing_source_is_named_with_its_namespace(team, cluster, namespace):
    cluster.apply(secret("only-here", namespace, {"host": "mine"}))
    team.publish(SETTINGS, parameters=reading(secretKeyRef={"name": "only-here", "key": "host"}))
    assert "Secret platform/only-here not found" in team.fails(
        team.bind(), "ParameterResolutionFailed"
    )


def test_a_parent_reports_a_child_that_someone_else_suspends(team, cluster, namespace):
    cluster.apply(template("leaf", namespace, SETTINGS, parameters=HOST))
    parent = team.run(
        instance("child", namespace, "leaf"), instance("parked", namespace, "leaf", suspend=False)
    )
    cluster.wait_reason(parent, "AllHealthy", "Healthy")

    cluster.patch(team.get("TemplateInstance", "child"), {"spec": {"suspend": True}})
    assert f"{namespace}/child is suspended" in team.fails(parent, "Suspended", "Healthy")

    team.publish(
        instance("child", namespace, "leaf", suspend=False),
        instance("parked", namespace, "leaf", suspend=True),
    )
    cluster.wait_reason(team.get("TemplateInstance", "parked"), "Suspended", "Synced")
    assert condition(cluster.wait_reason(parent, "AllHealthy", "Healthy"))["status"] == "True"


def test_one_change_over_a_fleet_is_one_hunk(diff, cluster, namespace):
    def app(image):
        return template("app", namespace, deployment("{{ .instance.name }}", image=image))

    cluster.apply(app("web:1"))
    for made in [cluster.apply(instance(f"app-{n}", namespace, "app")) for n in range(8)]:
        cluster.wait_ready(made)

    text, summary = diff(app("web:2")).out, diff(app("web:2"), flags=["--summary"])

    assert (text.count("image: web:2"), text.count("change Deployment")) == (1, 5)
    assert "and 3 more with the same change" in text
    assert (summary.code, summary.out) == (1, "change 8 Deployment\n\n8 instances: 8 to change\n")


def test_a_changed_source_leads_to_its_readers(diff, team, cluster, namespace, new_namespace):
    def source(host):
        return config_map(namespace, "platform", {"host": host})

    cluster.apply(source("old"))
    team.run(SETTINGS, parameters=reading(configMapKeyRef={"name": namespace, "key": "host"}))
    cluster.wait_ready(team.bind({"host": "own"}, name="other"))

    changed, same = diff(source("new")), diff(source("old"))

    assert changed.code == 1 and "-  host: old\n+  host: new" in changed.out
    assert changed.out.endswith("1 instance: 1 to change\n")
    assert (same.code, same.out) == (0, "0 instances: no differences\n")
