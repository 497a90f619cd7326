"""After etcd has gone back in time, no watch waits for a version in the future."""

import asyncio
import shutil

import pytest

from kube.client import Selection, connect
from kube.watch import Watch
from template_operator.stack.local import LocalStack
from tests.support.cluster import Cluster
from tests.support.manifests import config_map
from watcher.mirror import Mirror


@pytest.mark.cluster
@pytest.mark.early
async def test_edits_after_a_restore_are_noticed(tmp_path):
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

    async def is_seen(value):
        cluster.apply(config_map("settings", "default", {"key": value}))
        async with asyncio.timeout(90):
            while await seen.get() != {"key": value}:
                pass

    data, snapshot = tmp_path / "stack" / "etcd", tmp_path / "snapshot"
    with LocalStack(tmp_path / "stack") as stack:
        cluster, seen = Cluster(stack), asyncio.Queue()
        with_etcd_stopped(lambda: shutil.copytree(data, snapshot))
        for number in range(300):
            cluster.apply(config_map("filler", "default", {"count": str(number)}))
        async with connect(str(stack.kubeconfig)) as kube, asyncio.TaskGroup() as group:
            mirror = Mirror(lambda obj: obj.get("data"), lambda _, new: seen.put_nowait(new))
            watch = Watch(kube, Selection("v1", "ConfigMap", "default"), mirror)
            watch.start(group)
            await is_seen("listed")
            await is_seen("watched")

            with_etcd_stopped(restore)

            await is_seen("after")
            watch.stop()
