"""What plain kubectl and the log tell: columns, waiting, explanations and Events."""

import json
import re
from datetime import datetime

import pytest

from crds.definitions import definitions
from tests.support.cluster import condition
from tests.support.manifests import config_map, instance, template
from tests.support.temporal_view import workflow_id

pytestmark = pytest.mark.usefixtures("operator")


def events(cluster, obj):
    """Those about its state."""
    found = cluster.list("v1/Event", obj["metadata"]["namespace"])
    about = [each for each in found if each["involvedObject"]["uid"] == obj["metadata"]["uid"]]
    about = [each for each in about if each["reason"] != "ObjectsWritten"]
    return sorted(about, key=lambda each: int(each["metadata"]["resourceVersion"]))


def wait_events(cluster, obj, count):
    """They follow the status by a moment."""
    found = cluster.wait_for(lambda: len(found := events(cluster, obj)) >= count and found)
    return [(each["type"], each["reason"]) for each in found]


def test_wait_and_get(cluster, namespace):
    def get(*arguments):
        lines = cluster.kubectl("get", *arguments, "-n", namespace).splitlines()
        return [re.split(r"\s{2,}", line) for line in lines]

    made = cluster.apply(instance("app", namespace, "web"))
    wait = ("wait", "-n", namespace, "--timeout=45s")
    cluster.kubectl(*wait, "tpli/app", "--for=condition=Ready=False")
    assert get("tpli", "-o=wide")[1][:4] == ["app", "web", "Failed", "TemplateNotFound"]
    assert condition(cluster.get(made))["message"] in get("tpli", "-o=wide")[1]

    cluster.apply(template("web", namespace, config_map("settings")))
    cluster.kubectl(*wait, "tpli/app", "--for=condition=Ready")
    cluster.kubectl(*wait, "tpl/web", "--for=condition=Valid")

    header, row = get("tpli")
    assert header == ["NAME", "TEMPLATE", "PHASE", "HEALTH", "REASON", "AGE"]
    assert row[:-1] == ["app", "web", "Ready", "AllHealthy", "Reconciled"]
    assert get("tpl")[1][:-1] == ["web", "Valid", "revert", "ValidationSucceeded"]


@pytest.mark.parametrize(
    ("field", "words"),
    [
        ("tpli.spec.suspend", "Neither apply nor prune"),
        ("tpli.status.renderedResources", "inventory"),
        ("tpl.spec.sync", "ignoreFields"),
    ],
)
def test_explain(cluster, field, words):
    text = cluster.wait_for(lambda: cluster.kubectl("explain", field))

    assert words in text
    assert "<no description>" not in text


def test_every_field_has_an_explanation():
    def undescribed(schema, path):
        for name, field in schema.get("properties", {}).items():
            if not field.get("description"):
                yield f"{path}.{name}"
            yield from undescribed(field.get("items", field), f"{path}.{name}")

    for crd in definitions():
        root = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]
        assert [
            *undescribed(root["spec"], "spec"),
            *undescribed(root.get("status", {}), "status"),
        ] == []


def test_events_mark_each_change_of_state_once(cluster, temporal, namespace, webhook):
    made = cluster.wait_reason(cluster.apply(instance("app", namespace, "app")), "TemplateNotFound")
    cluster.patch(made, {"metadata": {"annotations": {"again": "please"}}})
    cluster.wait_for(lambda: re.search(r"after attempt [2-9]", temporal.step(made)))
    cluster.apply(template("app", namespace, config_map("kept"), config_map("orphan")))
    cluster.wait_ready(made)
    webhook.reject_deletes("orphan")
    cluster.apply(template("app", namespace, config_map("kept")))
    blocked = cluster.wait_reason(made, "DisposalFailed")
    cluster.wait_for(lambda: temporal.pending(made)[0].attempt > 1)
    webhook.allow()
    cluster.wait_ready(made)
    for suspend, reason in ((True, "Suspended"), (False, "SyncActive")):
        cluster.wait_reason(cluster.patch(made, {"spec": {"suspend": suspend}}), reason, "Synced")

    assert wait_events(cluster, made, 6) == [
        ("Warning", "TemplateNotFound"),
        ("Normal", "Reconciled"),
        ("Warning", "DisposalFailed"),
        ("Normal", "Reconciled"),
        ("Normal", "Suspended"),
        ("Normal", "SyncActive"),
    ]
    assert events(cluster, made)[2]["message"] == condition(blocked)["message"]
    assert "DisposalFailed" in cluster.kubectl("events", "--for=tpli/app", "-n", namespace)


def test_a_template_has_events_too(cluster, namespace):
    made = cluster.apply(template("app", namespace, "{{ oops"))
    cluster.wait_reason(made, "ValidationFailed", "Valid")
    cluster.apply(template("app", namespace, config_map("settings")))

    expected = [("Warning", "ValidationFailed"), ("Normal", "ValidationSucceeded")]
    assert wait_events(cluster, made, 2) == expected


def test_the_log_is_json_that_names_the_workflow(cluster, operator, namespace):
    made = cluster.wait_reason(cluster.apply(instance("app", namespace, "app")), "TemplateNotFound")
    wait_events(cluster, made, 1)

    entries = [json.loads(line) for line in operator.logs().split("\n")[:-1]]

    assert all(each["event"] and datetime.fromisoformat(each["timestamp"]) for each in entries)
    [change] = [each for each in entries if each.get("workflow") == workflow_id(made)]
    assert change | {"timestamp": ""} == {
        "timestamp": "",
        "level": "info",
        "event": "state changed",
        "workflow": workflow_id(made),
        "step": "render",
        "condition": "Ready",
        "reason": "TemplateNotFound",
        "message": condition(made)["message"],
    }
