"""The orders of events in which a late create could slip past the watcher."""

import asyncio

import pytest

from crds.names import FIELD_MANAGER, INSTANCE_UID_LABEL
from tests.support.manifests import config_map, instance
from watcher import late_objects
from watcher.watcher import Watcher

GVK = "/v1/ConfigMap"


def at(second):
    return f"2026-01-01T00:00:{second:02}Z"


def app(*listed, **metadata):
    entries = [{"kind": "ConfigMap", "namespace": "team", "name": name} for name in listed]
    obj = instance("app", "team", "app")
    obj["metadata"] |= {"uid": "app", "generation": 1, "creationTimestamp": at(0), **metadata}
    status = {"observedGeneration": 1, "trackedGVKs": [GVK], "renderedResources": entries}
    return obj | {"status": status}


def ours(name, applied, created):
    obj = config_map(name, "team", labels={INSTANCE_UID_LABEL: "app"})
    fields = {"f:metadata": {"f:labels": {f"f:{INSTANCE_UID_LABEL}": {}}}}
    entry = {"manager": FIELD_MANAGER, "time": at(applied), "fieldsV1": fields}
    obj["metadata"] |= {"uid": name, "creationTimestamp": at(created), "managedFields": [entry]}
    return obj


class Scene:
    def __init__(self, *listed):
        watcher = Watcher(None, None, namespace="", trusts=bool, sweep_seconds=60, bulk_slots=1)
        self.instances, self._signals = watcher.instances, []
        self.instances.changed(app(*listed))
        self.instances.listed({"app"})
        self.objects = watcher._objects._mirrors[GVK]
        self.objects.listed(set())
        watcher.queue.post = lambda signal, paced=False: self._signals.append(signal)

    async def kinds_to_search(self):
        for _ in range(10):  # The checks are due at once, and one may lead to another.
            await asyncio.sleep(0)
        return [kind for s in self._signals for kind in (*s.late_kinds, *s.unfinalized_kinds)]


@pytest.fixture(autouse=True)
def _no_lag(monkeypatch):
    monkeypatch.setattr(late_objects, "_LAG_SECONDS", 0)


@pytest.mark.parametrize(("is_deleted", "kinds"), [(False, [GVK]), (True, [])])
async def test_it_lands_between_the_prunes_look_and_its_report(is_deleted, kinds):
    scene = Scene("wanted", "late")
    scene.objects.changed(ours("wanted", 1, 1))
    scene.objects.changed(late := ours("late", 5, 5))
    assert await scene.kinds_to_search() == []

    scene.instances.changed(app("wanted"))
    if is_deleted:
        scene.objects.removed(late)

    assert await scene.kinds_to_search() == kinds


async def test_a_second_begins_between_its_two_timestamps():
    scene = Scene("wanted")
    scene.objects.changed(ours("late", applied=5, created=6))

    assert await scene.kinds_to_search() == [GVK]


@pytest.mark.parametrize(
    ("deleted", "applied", "kinds"),
    [(3, 5, [GVK]), (3, 2, []), (None, 2, [])],
    ids=["late", "restored", "restored, and no deletion was seen"],
)
async def test_after_the_instance_has_gone_it_is_told_from_a_restored_one(deleted, applied, kinds):
    scene = Scene()
    scene.instances.changed(last := app(**{"deletionTimestamp": at(deleted)} if deleted else {}))
    scene.instances.removed(last)
    scene.objects.changed(ours("object", applied, created=6))

    assert await scene.kinds_to_search() == kinds
