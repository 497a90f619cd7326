"""A refusal may quote a live object, which may hold what a Secret held earlier."""

import json

import pytest

from tests.charts.support import Charts, hook
from tests.cluster.support import key_ref, uid
from tests.rollouts.support import Fleet
from tests.support.cluster import ApiError, condition
from tests.support.helm_repositories import HttpRepository
from tests.support.manifests import GROUP, annotated, config_map, manifest, secret, template

OLD, NEW = "Kq7-marmot-Ledge-40215", "Kq7-marmot-Ledge-77x9z"
# The two share their start, so masking one after the other would leave these ends.
TRACES = ("marmot", "40215", "77x9z")
P = "{{ .parameters.p }}"
DECLARED = [{"name": "p"}]
SOURCED = [key_ref("p", "Secret", "source")]
ADMISSION = "admissionregistration.k8s.io/v1"


def set_source(team, value):
    team.cluster.apply(secret("source", team.namespace, {"key": value}))


def pod(value):
    container = {"name": "main", "image": "app:1", "env": [{"name": "LOGIN", "value": value}]}
    return manifest("v1", "Pod", "task", spec={"containers": [container]})


@pytest.fixture
def assert_hidden(cluster, namespace, operator, workflows):
    """Searches the log, the Events, these subjects' statuses and histories, and the texts."""

    def check(*subjects, texts=()):
        events = [event for each in subjects for event in workflows.events(each)]
        places = {
            "log": operator.logs(),
            "histories": str(b"".join(event.SerializeToString() for event in events)),
            "statuses": json.dumps([cluster.get(each)["status"] for each in subjects]),
            "events": json.dumps([cluster.list("Event", each) for each in (namespace, "platform")]),
            "texts": " ".join(texts),
        }
        assert [(name, t) for name, text in places.items() for t in TRACES if t in text] == []

    return check


@pytest.fixture
def quoting_policy(cluster, namespace):
    """Refuses every update and delete of a ConfigMap `guarded`, and quotes its `key`."""
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"]}
    rule |= {"resourceNames": ["guarded", "probe"], "operations": ["UPDATE", "DELETE"]}
    scope = {"matchLabels": {"kubernetes.io/metadata.name": namespace}}
    said = "'data.key is locked at ' + oldObject.data.key + ' for ' + oldObject.metadata.labels.pin"
    spec = {
        "matchConstraints": {"resourceRules": [rule], "namespaceSelector": scope},
        "validations": [{"expression": "false", "messageExpression": said}],
    }
    bound = {"policyName": namespace, "validationActions": ["Deny"]}
    policy = manifest(ADMISSION, "ValidatingAdmissionPolicy", namespace, spec=spec)
    binding = manifest(ADMISSION, "ValidatingAdmissionPolicyBinding", namespace, spec=bound)

    def is_in_force():
        try:
            cluster.apply(config_map("probe", namespace, labels={"pin": "0"}), dryRun="All")
        except ApiError as error:
            return "is locked" in error.message
        return False

    def enforce():
        for each in (config_map("probe", namespace, labels={"pin": "1"}), policy, binding):
            cluster.apply(each)
        cluster.wait_for(is_in_force)

    yield enforce
    for each in (binding, policy):
        cluster.delete(each, missing_ok=True)


def guarded(value):
    """Its label is a short piece of the value, as a PIN would be."""
    pin = value.replace(" }}", " | trunc -5 }}")
    return config_map("guarded", data={"key": value}, labels={"pin": pin})


def test_the_api_servers_diff_hides_a_rotated_value_even_without_a_saved_render(
    team, cluster, operator, diff, assert_hidden
):
    set_source(team, OLD)
    published = team.publish(pod(P), parameters=DECLARED)
    app = cluster.wait_ready(team.bind(parameters=SOURCED))

    with operator.paused():
        label = f"{GROUP}/saved-render={uid(app)}"
        [saved] = cluster.list("Secret", "template-operator", label)
        cluster.delete(saved)
        set_source(team, NEW)

    message = team.fails(app, "ApplyFailed")
    said = diff(template(team.namespace, "platform", mode=None, **published["spec"]))
    assert_hidden(app, texts=[said.out, said.err])
    for text in (message, said.out):
        assert 'Pod "task" is invalid: spec: Forbidden: pod updates may not change fields' in text
        assert ('"Name": "LOGIN"' in text, '"Value": "***"' in text) == (True, True)


def test_preflight_hides_a_value_that_the_instance_no_longer_reads(
    cluster, namespace, operator, cli, quoting_policy, assert_hidden
):
    fleet = Fleet(cluster, namespace, cli)
    set_source(fleet, OLD)
    once = annotated(guarded(P), apply_policy="CreateOnly")
    fleet.start(more=[once], spec={"parameters": DECLARED})
    cluster.wait_ready(fleet.add("a", parameters=SOURCED))
    app = cluster.wait_ready(fleet.add("a", {"p": "plain"}))
    quoting_policy()

    fleet.edit("v2", guarded(P), parameters=DECLARED)

    [failure] = fleet.reaches("Rejected")["failures"]
    assert_hidden(app, fleet.template, texts=[fleet.ask("status")])
    assert "data.key is locked at *** for ***" in failure["message"]


def test_a_policy_quotes_nothing_in_an_update_a_repair_or_a_release(
    team, cluster, operator, quoting_policy, assert_hidden
):
    set_source(team, OLD)
    team.publish(annotated(guarded(P), deletion_policy="Orphan"), parameters=DECLARED)
    app = cluster.wait_ready(team.bind(parameters=SOURCED))
    with operator.paused():
        by_hand = {"data": {"key": NEW}, "metadata": {"labels": {"pin": NEW[-5:]}}}
        cluster.patch(team.get("ConfigMap", "guarded"), by_hand)
        quoting_policy()
        set_source(team, "another")

    messages = [team.fails(app, "ApplyFailed")]
    cluster.wait_for(lambda: f"{team.namespace}/guarded" in repairs_refused(operator))
    cluster.delete(app)
    messages.append(team.fails(app, "DeletionBlocked"))

    assert_hidden(app)
    for message in messages:
        assert f"ValidatingAdmissionPolicy '{team.namespace}'" in message
        assert "data.key is locked at *** for ***" in message


def repairs_refused(operator):
    return " ".join(line for line in operator.logs().splitlines() if "can't repair" in line)


def test_a_policy_quotes_nothing_when_a_hook_is_deleted(
    team, cluster, tmp_path, quoting_policy, assert_hidden
):
    set_source(team, OLD)
    quoting_policy()
    with HttpRepository() as repository:
        charts = Charts(team, repository, tmp_path)
        charts.add(hook(guarded("{{ .Values.tag }}"), "pre-install", policy="hook-succeeded"))
        charts.publish(hooks="Run")
        app = team.bind(parameters=[key_ref("tag", "Secret", "source")])

        live = cluster.wait_until(app, lambda live: "is locked" in condition(live)["message"])

    assert_hidden(app)
    assert "data.key is locked at *** for ***" in condition(live)["message"]


def test_a_webhook_quotes_nothing_from_another_secret_of_the_instance(
    team, cluster, webhook, assert_hidden
):
    set_source(team, OLD)
    team.publish(secret("login", data={"key": P}), parameters=DECLARED)
    app = cluster.wait_ready(team.bind(parameters=SOURCED))
    webhook.reject_writes("login", "client", message=f"the login {OLD} is in use")

    team.publish(config_map("client"), parameters=DECLARED)
    team.bind({"p": "plain"})

    cluster.wait_until(app, lambda live: live["status"]["observedGeneration"] == 2)
    assert "the login *** is in use" in team.fails(app, "ApplyFailed")
    assert_hidden(app)
