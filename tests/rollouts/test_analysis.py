"""A stage that is judged by a real Prometheus. `make e2e` has it scrape real Pods."""

import json
from urllib.parse import parse_qs

import pytest

from tests.cluster.support import Workflows
from tests.identity.support import Author
from tests.rollouts.support import CANARY, Fleet
from tests.support.cluster import condition
from tests.support.manifests import config_map, secret
from tests.support.prometheus import LOGIN, Prometheus


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    with Prometheus(tmp_path_factory.mktemp("metrics")) as running:
        yield running


def stages(address, query, login=None, **metric):
    server = {"address": address, "query": query} | (
        {"secretRef": {"name": login}} if login else {}
    )
    metric = {
        "name": "errors",
        "thresholdRange": {"max": 2.5},
        "interval": "1s",
        "count": 2,
    } | metric
    return [CANARY | {"analysis": [metric | {"prometheus": server}]}]


def test_a_good_revision_completes_and_a_bad_one_is_rolled_back(fleet, prometheus):
    fleet.start("a", "canary", stages=stages(prometheus.url, "vector({{ .revision }})"))

    fleet.edit("v2")
    [metric] = fleet.reaches("Complete", revision=2)["analysis"]
    assert (metric["good"], metric["values"]) == (2, ["2.0"])

    fleet.edit("v3")
    fleet.reaches("RolledBack", "errors must be at most 2.5, and was last 3.0")
    assert "errors: 3.0 (0 good, 1 failed)" in fleet.ask("status")
    assert fleet.get("ConfigMap", "a-main")["metadata"]["annotations"]["version"] == "v2"


@pytest.mark.parametrize(
    ("query", "why"),
    [
        ("absent_metric", "no series"),
        ("0 / 0", "NaN"),
        ("sum(", "the server answers 400"),
        ("absent_metric[1m]", "neither a vector nor a scalar"),
    ],
)
def test_without_a_number_it_holds_until_someone_approves(fleet, prometheus, operator, query, why):
    fleet.start("a", "canary", stages=stages(prometheus.url, query))
    fleet.edit("v2")

    fleet.reaches("WaitingForApproval", why, approval="analysis/canary")

    assert fleet.versions() == ["v1", "v2"]
    fleet.cluster.wait_for(lambda: 'approval="analysis"' in operator.get("/metrics")[1])
    fleet.ask("approve")
    fleet.reaches("Complete")


def test_tls_and_a_login_come_from_the_secret(fleet, cluster, tmp_path):
    with Prometheus(tmp_path, guarded=True) as guarded:
        fleet.start("canary", stages=stages(guarded.url, "1", login=fleet.namespace))
        fleet.edit("v2")
        trust = {"ca.crt": guarded.certificate.read_text()}
        for data, clue in (({}, "does not exist"), (LOGIN, "certificate"), (trust, "answers 401")):
            if data:
                cluster.delete("Secret", fleet.namespace, "platform", missing_ok=True)
                cluster.apply(secret(fleet.namespace, "platform", data))
            cluster.wait_until(
                fleet.template, lambda t, c=clue: c in t["status"]["rollout"]["message"]
            )

        cluster.apply(secret(fleet.namespace, "platform", trust | LOGIN))

        fleet.reaches("Complete")


def test_the_names_are_escaped_and_no_reply_is_quoted(fleet, receiver, cluster, workflows):
    query = 'up{namespace=~"{{ .stage.namespaces }}", app=~"{{ .stage.instances }}"}'
    fleet.start("a", "canary.eu", "canary-us", stages=stages(receiver.url, query))
    large = json.dumps({"private": "x" * (2 << 20)}).encode()
    fleet.edit("v2")

    for answer, clue in (
        ((500, {}, b"private"), "answers 500"),
        ((200, {}, b"private"), "neither a vector"),
        ((200, {}, large), "larger than 1 MiB"),
        ((307, {"Location": "/elsewhere"}, b""), "answers 307"),
    ):
        receiver.answer = answer
        cluster.wait_until(fleet.template, lambda t, c=clue: c in t["status"]["rollout"]["message"])

    assert {path for path, _, _ in receiver.posts} == {"/api/v1/query"}
    assert parse_qs(receiver.posts[0][1].decode())["query"] == [
        f'up{{namespace=~"{fleet.namespace}", app=~"canary-us|canary[.]eu"}}'
    ]
    history = workflows.events(fleet.template | {"kind": "Rollout"})
    assert "private" not in str([history, fleet.template])


def test_counts_survive_a_lost_database(stack, cluster, new_operator, namespace, cli, prometheus):
    new_operator("run", "--sweep-interval", "1")
    fleet = Fleet(cluster, namespace, cli)
    fleet.start("canary", stages=stages(prometheus.url, "1", interval="1h"))
    fleet.edit("v2")
    before = fleet.reaches("Analyzing", "1 of 2")["analysis"]

    stack.restart_temporal(wipe=True)
    fleet.ask("pause")
    fleet.reaches("Paused")
    fleet.ask("resume")

    assert fleet.reaches("Analyzing", "1 of 2")["analysis"] == before
    assert "measure" not in Workflows(stack, cluster).steps(fleet.template | {"kind": "Rollout"})


def test_an_untrusted_template_reaches_only_allowed_urls(
    cluster, new_operator, namespace, receiver
):
    new_operator("run", "--chart-repositories", "https://")
    author, staged = Author(cluster, namespace), stages(receiver.url, "1")
    del staged[0]["selector"]
    author.run(config_map("first"), rollout={"stages": staged})

    published = author.publish(config_map("second"), rollout={"stages": staged})

    cluster.wait_until(published, lambda t: "--chart-repo" in t["status"]["rollout"]["message"])
    assert receiver.posts == []


def test_a_query_that_can_not_be_rendered_makes_the_template_invalid(fleet, cluster):
    fleet.rollout = {"stages": stages("https://prometheus.invalid", "{{ .stage.namespace }}")}
    live = cluster.wait_reason(fleet.edit("v1"), "ValidationFailed", "Valid")
    assert 'no entry for key "namespace"' in condition(live, "Valid")["message"]
