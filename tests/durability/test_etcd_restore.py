"""After etcd has gone back in time, no watch waits for a version in the future."""

import shutil

import pytest

from template_operator.stack.local import LocalStack
from tests.cluster.support import Tenant
from tests.support.cluster import Cluster
from tests.support.manifests import config_map, manifest
from tests.support.operator import Operator


@pytest.mark.cluster
@pytest.mark.early
def test_edits_after_a_restore_are_noticed(tmp_path):
    def with_etcd_stopped(change):
        plane = stack.control_plane
        plane.stop_api_server()
        plane.etcd.stop()
        change()
        plane.start_etcd()
        plane.start_api_server()

    def restore():
        shutil.rmtree(data)
        snapshot.rename(data)

    data, snapshot = tmp_path / "stack" / "etcd", tmp_path / "snapshot"
    with LocalStack(tmp_path / "stack") as stack:
        cluster, team = Cluster(stack), Tenant(Cluster(stack), "team")
        for name in ("platform", "team"):
            cluster.apply(manifest("v1", "Namespace", name))
        team.publish(config_map("settings", data={"key": "{{ .instance.name }}"}))
        app = team.bind()
        with_etcd_stopped(lambda: shutil.copytree(data, snapshot))
        for number in range(300):
            cluster.apply(config_map("filler", "team", {"count": str(number)}))
        operator = Operator(stack, "operator").start()
        try:
            cluster.wait_ready(app)
            team.publish(config_map("settings", data={"key": "lost"}))
            team.wait_data("settings", {"key": "lost"})

            with_etcd_stopped(restore)
            team.publish(config_map("settings", data={"key": "after"}))
            cluster.wait_for(lambda: team.data("settings") == {"key": "after"}, timeout=90)
            cluster.patch(team.get("ConfigMap", "settings"), {"data": {"key": "by hand"}})
            team.wait_data("settings", {"key": "after"})
        finally:
            operator.stop()
