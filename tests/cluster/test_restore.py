"""A restore from a backup gives every object a new UID."""

import pytest

from tests.cluster.support import UID_LABEL, uid
from tests.support.cluster import condition
from tests.support.manifests import config_map

SERVER_SET = ("uid", "resourceVersion", "creationTimestamp", "generation")


def backup_of(obj, *dropped):
    metadata = {k: v for k, v in obj["metadata"].items() if k not in (*SERVER_SET, *dropped)}
    return obj | {"metadata": metadata}


@pytest.mark.parametrize("dropped", [(), ("managedFields",)], ids=["whole", "without-managers"])
@pytest.mark.parametrize("objects_first", [True, False])
def test_a_frozen_instance_takes_its_objects_back_unchanged(cluster, team, dropped, objects_first):
    app = team.run(config_map("settings"), mode="off")
    edited = cluster.patch(team.get("ConfigMap", "settings"), {"data": {"key": "by hand"}})
    team.remove(app)

    if objects_first:
        cluster.create(backup_of(edited, *dropped))
    # Suspended until its status is back, as if the operator were started last.
    restored = cluster.create(backup_of(app) | {"spec": app["spec"] | {"suspend": True}})
    cluster.wait_reason(restored, "Suspended", "Synced")
    cluster.patch_status(restored, app["status"])
    cluster.patch(restored, {"spec": {"suspend": False}})
    if not objects_first:
        cluster.wait_reason(restored, "Missing", "Healthy")
        cluster.create(backup_of(edited, *dropped))

    taken = cluster.wait_until(
        edited, lambda live: live["metadata"]["labels"][UID_LABEL] == uid(restored)
    )
    assert taken["data"] == {"key": "by hand"}
    assert (
        condition(cluster.wait_reason(restored, "AllHealthy", "Healthy"), "Synced")["reason"]
        == "Frozen"
    )
    team.remove(restored)
    assert team.find("ConfigMap", "settings") is None


def test_a_frozen_instance_stays_so_when_it_is_restored_without_its_status(cluster, team):
    app = team.run(config_map("{{ .instance.name }}"), mode="off")
    edited = cluster.patch(team.get("ConfigMap", "app"), {"data": {"key": "by hand"}})
    team.remove(app)
    team.publish(config_map("{{ .instance.name }}", data={"key": "newer"}), mode="off")

    cluster.create(backup_of(edited))
    restored = cluster.wait_reason(cluster.create(backup_of(app)), "AllHealthy", "Healthy")
    copy = backup_of(app)
    copy["metadata"]["name"] = "copy"
    cluster.wait_ready(cluster.create(copy))

    assert (restored["status"]["phase"], condition(restored, "Synced")["reason"]) == (
        "Ready",
        "Frozen",
    )
    assert (team.data("app"), team.data("copy")) == ({"key": "by hand"}, {"key": "newer"})
    team.remove(restored)
    assert team.find("ConfigMap", "app") is None
