"""`status` and `stuck`."""

import re
from urllib.parse import quote

import pytest
import yaml

from template_operator.stack.loopback import HOST, free_port
from tests.support.manifests import config_map, instance, template
from tests.support.temporal_view import workflow_id

pytestmark = pytest.mark.usefixtures("operator")

NO_TEMPORAL = {"TEMPORAL_ADDRESS": None}
OUTPUT = {
    "name": "settings",
    "from": {"apiVersion": "v1", "kind": "ConfigMap", "name": "settings"},
    "fields": [{"name": "motto", "jsonPath": "{.data.motto}"}],
}


def has_row(text, *cells):
    return re.search(" +".join(map(re.escape, cells)), text)


@pytest.fixture
def blocked(cluster, namespace, webhook):
    cluster.apply(template("app", namespace, config_map("kept"), config_map("orphan")))
    made = cluster.wait_ready(cluster.apply(instance("app", namespace, "app")))
    webhook.reject_deletes("orphan", message="on \x1b[31mhold")
    cluster.apply(template("app", namespace, config_map("kept")))
    return cluster.wait_reason(made, "DisposalFailed")


def test_status_explains_an_instance_and_spells_out_escapes(cli, cluster, namespace):
    settings = config_map("settings", data={"motto": "\x1b]0;title\x07\x9b2J\nnext"})
    parameters = [{"name": "size", "value": "small", "exposeInStatus": True}, {"name": "hidden"}]
    cluster.apply(template("app", namespace, settings, outputs=[OUTPUT], parameters=parameters))
    made = cluster.wait_ready(cluster.apply(instance("app", namespace, "app")))

    text = cli("status", "tpli/app", "-n", namespace).out
    as_json = cli("status", "app", "-n", namespace, "-o", "json")

    assert has_row(text, "Phase:", "Ready (Reconciled)")
    assert has_row(text, "Workflow:", f"{workflow_id(made)} (Running)")
    assert has_row(text, f"ConfigMap {namespace}/settings", "Applied")
    assert has_row(text, "size", "small")
    assert has_row(text, "hidden", "<not exposed>")
    assert has_row(text, "motto", "settings", r"\x1b]0;title\x07\x9b2J\nnext")
    assert (text + as_json.out).replace("\n", "").isprintable()
    assert as_json.json["status"]["outputs"] == made["status"]["outputs"]


def test_status_tells_when_a_failed_pass_is_retried(cli, cluster, namespace):
    cluster.wait_reason(cluster.apply(instance("app", namespace, "absent")), "TemplateNotFound")

    def waiting():
        text = cli("status", "app", "-n", namespace).out
        return has_row(text, "Step:", "Waiting to retry after attempt") and text

    text = cluster.wait_for(waiting)
    assert has_row(text, "Problem:", f"Template {namespace}/absent does not exist")
    assert "Next retry:" in text


def test_the_namespace_is_the_contexts(cli, stack, cluster, namespace, tmp_path):
    cluster.apply(instance("mine", namespace, "absent"))
    config = yaml.safe_load(stack.kubeconfig.read_text())
    context = config["contexts"][0]["context"] | {"namespace": namespace}
    config["contexts"].append({"name": "team", "context": context})
    (tmp_path / "config").write_text(yaml.safe_dump(config))
    env = {"KUBECONFIG": tmp_path / "config", "TEMPLATE_OPERATOR_NAMESPACE": "elsewhere"}

    missed = cli("status", "mine", env=env)
    found = cli("status", "mine", "--context", "team", "-o", "json", env=env | NO_TEMPORAL)

    assert missed.code == 1
    assert missed.err == 'error: templateinstance "mine" not found in namespace default\n'
    assert found.json["namespace"] == namespace


def test_stuck_leads_to_the_object_and_its_obstacle(cli, stack, cluster, namespace, blocked):
    def retried():
        [item] = cli("stuck", "-n", namespace, "-o", "json").json["items"]
        return item["workflow"]["nextRetryAt"] and item["workflow"]["attempt"] > 1 and item

    item = cluster.wait_for(retried)
    text = cli("stuck", "-A").out
    assert re.search(r"(?m)^DisposalFailed: \d+ instance", text)  # Other tests may have left some.

    obstacle = 'admission webhook "guard.example.com" denied the request: on hold'
    assert (item["name"], item["reason"]) == ("app", "DisposalFailed")
    assert [(each["name"], each["obstacle"]) for each in item["objects"]] == [("orphan", obstacle)]
    page = f"{stack.temporal.ui_url}/namespaces/default/workflows/{quote(workflow_id(blocked), '')}"
    assert re.fullmatch(rf"{page}/[-0-9a-f]+/pending-activities", item["workflow"]["url"])
    assert has_row(text, "NAMESPACE", "NAME", "AGE", "ATTEMPT", "RETRY", "OBJECT")
    assert has_row(text, f"ConfigMap {namespace}/orphan", obstacle)
    assert page in text
    assert re.search(r"Attempt: +\d", cli("status", "app", "-n", namespace).out)


def test_both_work_without_temporal(cli, namespace, blocked):
    unreachable = {"TEMPORAL_ADDRESS": f"{HOST}:{free_port()}"}
    for command in (["stuck"], ["status", "app"]):
        unset = cli(*command, "-n", namespace, env=NO_TEMPORAL)
        down = cli(*command, "-n", namespace, env=unreachable)

        assert (unset.code, unset.err, down.code) == (0, "", 0)
        assert down.err.startswith("warning: attempts and retries are left out: can't connect")
        for text in (unset.out, down.out):
            assert "denied the request: on hold" in text
            assert "attempt" not in text.lower()


def test_stuck_with_nothing_to_list(cli, namespace):
    text = cli("stuck", "-n", namespace)

    assert (text.code, text.out) == (0, "")
    assert text.err == f"Nothing is stuck in namespace {namespace}.\n"
    assert cli("stuck", "-n", namespace, "-o", "json").json == {"items": []}


def test_a_refusal_is_about_the_users_rights(cli, tenant):
    env = tenant("templateinstances")

    everywhere = cli("stuck", "-A", env=env)

    assert cli("stuck", env=env).code == 0
    assert everywhere.code == 1
    assert 'cannot list resource "templateinstances"' in everywhere.err
    assert "additionalRules" not in everywhere.err
