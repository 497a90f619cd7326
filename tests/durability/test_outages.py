"""The operator, the API server or Temporal is away for a while, and users carry on."""

import pytest

from tests.support.cluster import inventory
from tests.support.manifests import config_map, instance, template
from tests.support.temporal_view import workflow_id

PATIENCE = 120


class Estate:
    """Instances that each meet another change, and a frozen one that must meet none."""

    def __init__(self, cluster, namespace):
        self._cluster = cluster
        self._namespace = namespace
        self.instances = {}
        for name in ("edited", "removed", "shrunk", "deleted", "frozen"):
            self._write_template(name, "main", "extra")
            self.instances[name] = cluster.apply(instance(name, namespace, name))
        for made in self.instances.values():
            cluster.wait_ready(made, PATIENCE)
        self._diverge_from_the_frozen_render()
        self._before = self._objects()

    def change(self):
        cluster, namespace = self._cluster, self._namespace
        cluster.patch(config_map("edited-main", namespace), {"data": {"key": "by hand"}})
        cluster.delete(config_map("removed-main", namespace))
        self._write_template("shrunk", "main")
        cluster.delete(self.instances["deleted"])
        self.instances["added"] = cluster.apply(instance("added", namespace, "edited"))
        # A new generation, so that its status shows when a pass has looked at it.
        cluster.patch(self.instances["frozen"], {"spec": {"serviceAccountRef": {"name": "any"}}})

    def wait_caught_up(self):
        cluster = self._cluster
        cluster.wait_gone(self.instances.pop("deleted"), timeout=PATIENCE)
        whole = [
            f"{n}-{part}" for n in ("edited", "removed", "added") for part in ("main", "extra")
        ]
        expected = dict.fromkeys([*whole, "shrunk-main"], "value") | {"frozen-main": "by hand"}
        cluster.wait_for(lambda: self._data() == expected, PATIENCE)
        for made in self.instances.values():
            cluster.wait_ready(made, PATIENCE)
        cluster.wait_until(self.instances["shrunk"], lambda live: len(inventory(live)) == 1)
        after = self._objects()
        assert after.keys() == expected.keys()
        for name in ("frozen-main", "shrunk-main", "edited-extra", "removed-extra"):
            assert after[name] == self._before[name]
        assert after["edited-main"]["metadata"]["uid"] == self._uid_before("edited-main")

    def _diverge_from_the_frozen_render(self):
        cluster, namespace = self._cluster, self._namespace
        cluster.wait_reason(self.instances["frozen"], "Frozen", "Synced")
        cluster.patch(config_map("frozen-main", namespace), {"data": {"key": "by hand"}})
        cluster.delete(config_map("frozen-extra", namespace))
        self._write_template("frozen", "extra", "new")

    def _write_template(self, name, *parts):
        objects = [config_map(f"{{{{ .instance.name }}}}-{part}") for part in parts]
        mode = "off" if name == "frozen" else "revert"
        self._cluster.apply(template(name, self._namespace, *objects, mode=mode))

    def _objects(self):
        found = self._cluster.list("ConfigMap", self._namespace)
        return {obj["metadata"]["name"]: obj for obj in found}

    def _data(self):
        return {name: obj["data"]["key"] for name, obj in self._objects().items()}

    def _uid_before(self, name):
        return self._before[name]["metadata"]["uid"]


@pytest.fixture
def estate(cluster, operator, namespace):
    return Estate(cluster, namespace)


def wait_for_workflows(cluster, temporal, estate):
    for made in estate.instances.values():
        cluster.wait_for(lambda made=made: temporal.is_running(workflow_id(made)), PATIENCE)


def test_the_operator_catches_up_on_start(operator, estate):
    operator.stop()
    estate.change()
    operator.start()

    estate.wait_caught_up()


def test_the_api_server_restarts(stack, estate):
    stack.restart_api_server()
    estate.change()

    estate.wait_caught_up()


def test_changes_wait_for_temporal_to_return(stack, temporal, estate):
    frozen = workflow_id(estate.instances["frozen"])
    run = temporal.describe(frozen).run_id

    stack.temporal.stop(grace=0)
    try:
        estate.change()
    finally:
        stack.temporal.start()

    estate.wait_caught_up()
    assert temporal.describe(frozen).run_id == run


def test_terminated_workflows_are_started_again(cluster, temporal, estate):
    for made in estate.instances.values():
        assert temporal.terminate(workflow_id(made))

    wait_for_workflows(cluster, temporal, estate)
    estate.change()
    estate.wait_caught_up()


def test_temporal_loses_its_database(stack, cluster, temporal, estate):
    frozen = workflow_id(estate.instances["frozen"])
    run = temporal.describe(frozen).run_id

    stack.restart_temporal(wipe=True)

    wait_for_workflows(cluster, temporal, estate)
    assert temporal.describe(frozen).run_id != run
    estate.change()
    estate.wait_caught_up()
