"""Which revision an instance runs, how edits follow each other, and the commands on revisions."""

import json

import pytest
import yaml

from tests.cluster.support import grant, key_ref, output, refusal, rule
from tests.rollouts.support import CANARY, HELD, as_restored, main
from tests.support.manifests import GROUP, config_map, instance, secret, template


def test_adding_a_rollout_with_an_edit_stages_that_edit_and_removing_it_ends_all_staging(
    fleet, cluster
):
    fleet.edit("v1", rollout=None)
    for name in ("a", "canary"):
        cluster.wait_ready(fleet.add(name))

    fleet.rollout = {"stages": [CANARY, HELD]}
    fleet.edit("v2")
    fleet.reaches("WaitingForApproval", revision=2, stableRevision=1)
    fleet.wait_applied("a", 1)
    assert fleet.versions() == ["v1", "v2"]

    fleet.edit("v2", rollout=None)
    assert "appliedRevision" not in cluster.wait_ready(fleet.instance("a"))["status"]
    cluster.wait_until(fleet.template, lambda live: "rollout" not in live["status"])
    assert (fleet.versions(), fleet.holds("RolledOut")) == (["v2", "v2"], None)
    cluster.wait_for(lambda: len(fleet.records()) == 1)
    [ledger] = fleet.records()
    for name in ("a", "canary"):
        fleet.remove(fleet.instance(name))
    fleet.remove(fleet.template)
    assert cluster.find(ledger) is None


def test_until_its_turn_an_instance_is_served_with_its_own_revision(fleet, cluster):
    old, new = {"name": "old", "value": "x"}, {"name": "new", "required": True}
    fleet.rollout = {"stages": [HELD], "preflight": False}
    fleet.edit(None, main("v1", said="{{ .parameters.old }}"), parameters=[old])
    source = cluster.apply(config_map("source", fleet.namespace, {"key": "first"}))
    from_source = [key_ref("old", "ConfigMap", "source", "key")]
    fleet.add("a", parameters=from_source)
    fleet.wait_applied("a", 1)
    fleet.edit(None, main("v2", said="{{ .parameters.new }}"), parameters=[new])
    status = fleet.reaches("WaitingForApproval")

    forged = {"metadata": {"annotations": {f"{GROUP}/turn": status["id"]}}}
    cluster.patch(fleet.add("a", {"new": "given"}, parameters=from_source), forged)
    cluster.patch_status(fleet.instance("a"), {"appliedRevision": 2})
    cluster.patch(source, {"data": {"key": "second"}})
    cluster.wait_for(lambda: fleet.data("a-main")["said"] == "second")
    cluster.delete(fleet.get("ConfigMap", "a-main"))
    cluster.wait_for(lambda: fleet.versions() == ["v1"])
    fleet.wait_applied("a", 1)

    fleet.ask("approve")
    fleet.reaches("Complete")
    assert fleet.data("a-main")["said"] == "given"
    fleet.fails(fleet.add("a", {"new": "given", "neither": "has it"}), "InvalidParameter")


def test_no_instance_can_read_a_revision(fleet, cluster):
    fleet.start()
    name = fleet.records()[0]["metadata"]["name"]
    spy = key_ref("any", "Secret", name, "packed", namespace="template-operator")
    published = cluster.apply(
        template(fleet.namespace, "provider", config_map("spy"), parameters=[{"name": "any"}])
    )
    app = cluster.apply(instance(fleet.namespace, "provider", published, parameters=[spy]))
    assert "no parameter may read" in fleet.fails(app, "ParameterAccessDenied")
    fleet.remove(app)


def test_an_edit_supersedes_a_rollout_and_an_edit_back_returns_all_at_once(fleet):
    fleet.start("a", "canary", stages=[CANARY | {"approval": True}, HELD], historyLimit=2)
    fleet.edit("v2")
    fleet.reaches("WaitingForApproval", stage="canary")
    fleet.ask("approve")
    fleet.reaches("WaitingForApproval", stage="held")

    for number in (3, 4, 5):
        fleet.edit(f"v{number}")
        status = fleet.reaches("WaitingForApproval", stage="canary", revision=number)
    history = {each["revision"]: each["result"] for each in status["history"]}
    assert history == {1: "Complete", 2: "Superseded", 4: "Superseded", 5: "WaitingForApproval"}
    fleet.cluster.delete(fleet.get("ConfigMap", "canary-main"))
    fleet.cluster.wait_for(lambda: fleet.versions() == ["v1", "v2"])
    assert len(fleet.records()) == 1 + len(history)

    fleet.edit("v1")
    fleet.reaches("Complete", revision=1)
    assert fleet.versions() == ["v1", "v1"]


def test_history_and_undo_need_only_rights_in_the_templates_namespace(
    stack, fleet, cluster, tmp_path
):
    fleet.start("a")
    fleet.edit("v2", outputs=[output("main", "v1", "ConfigMap", {"key": "{.data.key}"})])
    fleet.reaches("Complete", revision=2)
    rights = rule(GROUP, "templates", "get patch"), rule("apps", "controllerrevisions", "get")
    grant(cluster, fleet.namespace, "editor", *rights)
    config = yaml.safe_load(stack.kubeconfig.read_text())
    token = cluster.kubectl("create", "token", "editor", "-n", fleet.namespace).strip()
    config["users"][0]["user"] = {"token": token}
    (tmp_path / "kubeconfig").write_text(yaml.safe_dump(config))

    def as_editor(*arguments):
        env = {"KUBECONFIG": tmp_path / "kubeconfig", "TEMPORAL_ADDRESS": None}
        return fleet.command(*arguments, env=env)

    rows = [line.split() for line in as_editor("history").out.splitlines()]
    assert [(row[0], row[2]) for row in rows[1:]] == [("1", "Complete"), ("2", "Complete")]
    changed = as_editor("history", "--revision", "2").out.splitlines()
    assert {"-      version: v1", "+      version: v2", "+outputs:"} <= set(changed)
    assert "those that are kept are 1, 2" in as_editor("undo", "--to-revision", "7").err

    assert as_editor("undo").code == 0
    fleet.reaches("Complete", revision=3)
    assert (fleet.versions(), "outputs" in fleet.template["spec"]) == (["v1"], False)


@pytest.mark.parametrize("forgery", ["plain", "damaged", "another revision"])
def test_undo_refuses_a_copy_that_someone_has_altered(fleet, cluster, forgery):
    fleet.start()
    fleet.edit("v2")
    fleet.reaches("Complete", revision=2)
    first, second = fleet.copies()
    forged = {
        "plain": {"spec": {"gotemplate": "forged"}},
        "damaged": first["data"] | {"encrypted": "AAAA" + first["data"]["encrypted"][4:]},
        "another revision": second["data"],
    }
    fleet.remove(first)
    cluster.create(as_restored(first) | {"data": forged[forgery]})

    assert "has been altered" in fleet.command("undo").err


def test_the_copies_tell_nothing_to_someone_who_may_not_read_the_template(fleet, cluster):
    def login(password):
        return secret("login", data={"password": password})

    fleet.start(more=[login("heron-Quarry-5521")], historyLimit=2)
    fleet.edit("v1", login("a-much-longer-heron-Quarry-5521"))
    history = fleet.reaches("Complete", revision=2)["history"]
    seen = fleet.copies()

    shown = json.dumps([seen, cluster.list("Event", "platform")])
    assert "heron" not in shown
    # With a digest, a viewer could test guesses at the password.
    assert [each["digest"][:8] in shown for each in history] == [False, False]
    assert len({len(json.dumps(each["data"])) for each in seen}) == 1
    assert fleet.template["status"]["revisionKey"] not in shown + fleet.ask("status", "-o", "json")

    # The same content gets another name and other bytes under the next key.
    fleet.edit("v3")
    fleet.reaches("Complete", revision=3)
    cluster.wait_for(lambda: [each["revision"] for each in fleet.copies()] == [2, 3])
    fleet.edit("v1", login("heron-Quarry-5521"), rollout=None)
    cluster.wait_for(lambda: not fleet.copies() and "revisionKey" not in fleet.template["status"])
    fleet.edit("v1", login("heron-Quarry-5521"))
    fleet.reaches("Complete")
    [again] = fleet.copies()
    assert again["metadata"]["name"] != seen[0]["metadata"]["name"]
    assert again["data"] != seen[0]["data"]


def test_a_restored_template_finds_its_stable_revision_in_the_copies(fleet, cluster, operator):
    fleet.start("a", stages=[HELD])
    fleet.edit("v2")
    fleet.reaches("WaitingForApproval")
    saved, saved_copies = fleet.template, fleet.copies()
    fleet.remove(fleet.instance("a"))
    fleet.remove(saved)
    cluster.wait_for(lambda: not fleet.copies())

    # The operator starts afresh, so it has no content in its memory either.
    with operator.paused():
        for each in saved_copies:
            cluster.create(as_restored(each))
        cluster.patch_status(cluster.create(as_restored(saved)), saved["status"])
        fleet.add("a")

    fleet.wait_applied("a", 1)
    fleet.reaches("WaitingForApproval", revision=2, stableRevision=1)
    assert fleet.versions() == ["v1"]
    assert "-      version: v1" in fleet.ask("history", "--revision", "2")


def test_losing_the_records_never_lets_a_refused_revision_through(fleet, cluster, operator):
    fleet.start("a", "canary", stages=[CANARY])
    fleet.edit("bad")
    refused = fleet.reaches("RolledBack")

    with operator.paused():
        for record in fleet.records():
            cluster.delete(record)
        fleet.add("b")

    fleet.wait_applied("b", 1)
    assert fleet.versions() == ["v1"] * 3
    fleet.ask("retry")
    cluster.wait_for(lambda: fleet.reaches("RolledBack")["id"] != refused["id"])
    fleet.reaches("RolledBack", revision=2, stableRevision=1)
    assert fleet.versions() == ["v1"] * 3


def test_the_commands_say_what_is_wrong(team, cli):
    team.publish(config_map("a"))
    said = [
        cli("rollout", "status", name, "-n", "platform").err
        for name in (team.namespace, "absent", "tpli/a")
    ]
    assert "has no spec.rollout" in said[0]
    assert ('"absent" not found' in said[1], "is not a Template" in said[2]) == (True, True)


def test_diff_goes_by_the_instances_revision_and_shows_a_templates_end(fleet, diff):
    fleet.start("a", stages=[HELD])
    published = fleet.edit("v2")
    fleet.reaches("WaitingForApproval")
    proposed = template(fleet.namespace, "platform", mode=None, **published["spec"])

    assert diff(instance("a", fleet.namespace, published)).code == 0
    said = diff(proposed).out
    assert ("+    version: v2" in said, "in its turn of the rollout" in said) == (True, True)


def test_a_strict_policy_allows_what_either_revision_ignores(fleet, cluster):
    def edit():
        return cluster.patch(fleet.get("ConfigMap", "a-main"), {"data": {"key": "x"}}, dryRun="All")

    ignoring = {"mode": "strict", "objectRules": [{"ignoreFields": ["data.key"]}]}
    fleet.start("a", stages=[HELD], spec=ignoring)
    fleet.edit("v2", mode="strict")
    fleet.reaches("WaitingForApproval")
    cluster.wait_reason(fleet.template, "PolicyActive", "EnforcementActive")
    assert edit()["data"] == {"key": "x"}

    fleet.ask("approve")
    fleet.reaches("Complete")
    cluster.wait_for(lambda: refusal(edit))
