"""A hook that may hold data is deleted only where its chart says so."""

import pytest

from tests.charts.support import facts, hook
from tests.cluster.support import uid
from tests.support.cluster import inventory
from tests.support.manifests import GROUP, annotated, claim, config_map

CLAIM = "PersistentVolumeClaim"
BOTH = "pre-install,pre-upgrade"


def test_it_is_updated_in_place_and_released_at_the_end(team, cluster, charts):
    hooks = [
        hook(claim("unstated"), BOTH),
        hook(claim("on-failure"), BOTH, policy="hook-failed"),
        hook(annotated(config_map("once"), apply_policy="CreateOnly"), BOTH),
        hook(claim("replaced"), BOTH, policy="before-hook-creation"),
        hook(config_map("plain"), BOTH),
    ]
    charts.add(facts(), *hooks)
    charts.publish(hooks="Run")
    before = inventory(cluster.wait_ready(team.bind()))

    app = cluster.wait_ready(team.bind({"tag": "2"}))

    same = {key for key, entry in inventory(app).items() if entry["uid"] == before[key]["uid"]}
    assert {name for _, name in same} == {"facts", "unstated", "on-failure", "once"}
    team.remove(app)
    released = {
        obj["metadata"]["name"]: obj["metadata"]["annotations"].get(f"{GROUP}/released-by")
        for key in before
        if (obj := team.find(*key))
    }
    stayed = ["unstated", "on-failure", "once", "replaced"]
    assert released == dict.fromkeys(stayed, f"{team.namespace}/app")


def test_a_refused_update_does_not_make_hook_failed_take_the_old_claim(team, cluster, charts):
    charts.add(facts(), hook(claim("data", "{{ .Values.tag }}Gi"), BOTH, policy="hook-failed"))
    charts.publish(hooks="Run")
    cluster.wait_ready(team.bind())
    original = team.get(CLAIM, "data")

    team.fails(team.bind({"tag": "2"}), "HookFailed")

    assert team.get(CLAIM, "data") == original


@pytest.mark.parametrize("hooks", ["Skip", "Run"])
def test_an_object_that_becomes_a_hook_is_no_orphan(team, cluster, charts, hooks):
    objects = claim("data"), config_map("plain")
    charts.add(facts(), *objects)
    charts.add(facts(), *(hook(obj, "pre-install") for obj in objects), version="2.0.0")
    charts.publish(hooks=hooks)
    app = cluster.wait_ready(team.bind())
    before = [team.get(CLAIM, "data"), team.get("ConfigMap", "plain")]

    charts.publish("2.0.0", hooks=hooks)

    assert inventory(cluster.wait_ready(app))[CLAIM, "data"]["hook"] is True
    assert [uid(cluster.get(obj)) for obj in before] == list(map(uid, before))
    team.remove(app)
    assert "deletionTimestamp" not in team.get(CLAIM, "data")["metadata"]
    assert team.find("ConfigMap", "plain") is None
