"""The API server's own record of who has touched an instance's objects."""

import json

import pytest

from tests.charts.support import Charts, hook
from tests.cluster.support import rule
from tests.identity.support import ALL, AS_DEPLOYER, PLAIN, TENANT, user_of
from tests.support.helm_repositories import HttpRepository
from tests.support.manifests import config_map, job, secret, template

OPERATOR = "system:serviceaccount:template-operator:template-operator"
KINDS = [{"group": "", "resources": ["configmaps", "secrets", "pods"]}, {"group": "batch"}]
HEALTH = {"match": {"name": "main"}, "health": {"failed": "metadata.labels.tag == 'bad'"}}


@pytest.fixture(scope="module")
def audit_log(stack, tmp_path_factory):
    folder, plane = tmp_path_factory.mktemp("audit"), stack.control_plane
    rules = [{"level": "Metadata", "resources": KINDS, "omitStages": ["RequestReceived"]}]
    policy = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": rules}
    (folder / "policy").write_text(json.dumps(policy))
    plane.stop_api_server()
    plane.start_api_server(f"--audit-policy-file={folder}/policy", f"--audit-log-path={folder}/log")
    yield folder / "log"
    stack.restart_api_server()


@pytest.mark.parametrize("apply_as", [{"applyAs": AS_DEPLOYER}, {}], ids=["account", "tenant"])
def test_a_whole_life_has_one_identity(audit_log, nodes, author, cluster, diff, tmp_path, apply_as):
    def spec(version, tag):
        chart = charts.spec(version)
        chart["parameters"][0]["value"] = tag
        return chart | apply_as | {"rollout": {"minSoak": "0s"}, "objectRules": [HEALTH]}

    def roll_out(version, tag, phase):
        published = author.publish(**spec(version, tag))
        wanted = {"phase": phase, "observedGeneration": published["metadata"]["generation"]}
        cluster.wait_until(
            published, lambda t: wanted.items() <= t["status"]["rollout"].items(), 90
        )

    author.give(PLAIN, rule("batch", "jobs", ALL), rule("", "pods", "list"))
    main = config_map(
        "main", data={"key": "is {{ .Values.tag }}"}, labels={"tag": "{{ .Values.tag }}"}
    )
    common = [
        main,
        '{{ $found := lookup "v1" "Secret" .Release.Namespace "login" }}',
        hook(job("task"), "pre-install,post-upgrade,post-rollback,pre-delete"),
    ]
    with HttpRepository() as repository:
        charts = Charts(author, repository, tmp_path)
        charts.add(*common, secret("login"), config_map("dropped"))
        charts.add(*common, secret("login"), version="2.0.0")
        roll_out("1.0.0", "one", "Complete")
        app = cluster.wait_ready(author.bind())
        cluster.patch(author.get("ConfigMap", "main"), {"data": {"key": "by hand"}})
        author.wait_data("main", {"key": "is one"})
        assert diff(template("own", author.namespace, **spec("2.0.0", "two"))).code == 1
        roll_out("2.0.0", "two", "Complete")
        roll_out("2.0.0", "bad", "RolledBack")

        # While no pass can render, a repair works from the saved render.
        author.fails(author.bind({"unknown": "1"}), "InvalidParameter")
        cluster.delete(author.get("ConfigMap", "main"))
        author.wait_data("main", {"key": "is two"})
        author.remove(app)

    events = [json.loads(line) for line in audit_log.read_text().splitlines()]
    ours = [
        each
        for each in events
        if each["userAgent"] == "template-operator"
        if each.get("objectRef", {}).get("namespace") == author.namespace
        # The simulated node has our client too.
        if (each["user"]["username"], each["objectRef"]["resource"]) != ("admin", "pods")
    ]
    identity = user_of(author.namespace) if apply_as else TENANT
    assert {each.get("impersonatedUser", each["user"])["username"] for each in ours} == {identity}
    writes = [
        e for e in ours if e["verb"] in ("patch", "delete") and "dryRun" not in e["requestURI"]
    ]
    assert {each["user"]["username"] for each in writes} == {OPERATOR}
    done = {(each["verb"], each["objectRef"]["name"]) for each in writes}
    assert done == {
        (v, n) for v in ("patch", "delete") for n in ("main", "login", "dropped", "task")
    }
