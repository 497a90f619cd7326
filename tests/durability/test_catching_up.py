"""After a restart or an expired watch, all that has changed gets a pass, and nothing else does."""

import asyncio

import pytest

from kube.client import Selection, connect
from kube.watch import Watch
from tests.cluster.support import checkpoint, version
from tests.support.cluster import condition
from tests.support.manifests import GROUP, config_map, instance, service, template
from watcher.mirror import Mirror

PATIENCE = 120
CALM = ("calm", "calm-reader", "calm-defaulted")
READERS = ("calm-reader", "calm-defaulted", "source-edited", "source-deleted")
CHANGED = ("edited", "removed", "addressed", "relabelled", "retemplated", "deleted")
ADDRESS = {
    "name": "address",
    "from": {"apiVersion": "v1", "kind": "Service", "name": "addressed"},
    "fields": [{"name": "ip", "jsonPath": "{.status.loadBalancer.ingress[*].ip}"}],
}
OWN = config_map(
    "{{ .instance.name }}",
    data={"key": '{{ index .instance.labels "size" | default .parameters.size }}'},
)


class Fleet:
    """An instance for each thing that can change unseen, and some for which nothing does."""

    def __init__(self, cluster, workflows, new_namespace):
        self.cluster, self.workflows = cluster, workflows
        self.home = home = new_namespace()
        self.abroad = new_namespace(labels={"admitted": "yes"})
        for name in set(READERS) - {"calm-defaulted"}:
            cluster.apply(config_map(f"for-{name}", home, {"key": "small"}))
        for name in ("common", "retemplated"):
            self.publish(name, OWN)
        self.publish("addressed", service("addressed", type="LoadBalancer"), outputs=[ADDRESS])
        self.publish(
            "choosy", OWN, targetNamespaces={"selector": {"matchLabels": {"admitted": "yes"}}}
        )
        self.made = {name: self.bind(name) for name in ("calm", *READERS, *CHANGED)}
        choosy = {"metadata": {"name": "choosy", "namespace": home}}
        self.made["expelled"] = cluster.apply(instance("expelled", self.abroad, choosy))
        for each in self.made.values():
            cluster.wait_ready(each, PATIENCE)
        for name in READERS:
            cluster.wait_reason(self.made[name], "WatchesActive", "ParameterWatchesActive")

    def publish(self, name, *documents, **spec):
        parameters = [{"name": "size", "value": "none"}]
        self.cluster.apply(template(name, self.home, *documents, parameters=parameters, **spec))

    def bind(self, name):
        source = {"configMapKeyRef": {"name": f"for-{name}", "key": "key"}}
        reads = [{"name": "size", "valueFrom": source, "defaultValue": "default"}]
        of = name if name in ("retemplated", "addressed") else "common"
        return self.cluster.apply(
            instance(name, self.home, of, parameters=reads * (name in READERS))
        )

    def wait_until_checkpointed(self):
        """Returns the number of signals that each calm instance has had."""
        cluster = self.cluster
        watches = {"Template": "Template", "TemplateInstance": "TemplateInstance"}
        watches |= {"sources /v1/ConfigMap": "ConfigMap"}

        def is_covered():
            reached = checkpoint(cluster)["positions"]
            rendered = cluster.list("ConfigMap", self.home, f"{GROUP}/instance-uid")
            found = {key: cluster.list(kind, self.home) for key, kind in watches.items()}
            found["objects /v1/ConfigMap"] = rendered
            return all(
                int(version(obj)) <= int(reached.get(key, 0)) for key in found for obj in found[key]
            )

        cluster.wait_for(is_covered, PATIENCE)
        return self.signals()

    def signals(self):
        return {
            name: sum(
                event.HasField("workflow_execution_signaled_event_attributes")
                for event in self.workflows.events(self.made[name])
            )
            for name in CALM
        }

    def change(self):
        cluster, home = self.cluster, self.home
        cluster.patch(config_map("edited", home), {"data": {"key": "by hand"}})
        cluster.delete(config_map("removed", home))
        ingress = {"loadBalancer": {"ingress": [{"ip": "192.0.2.7"}]}}
        cluster.patch_status(service("addressed", home), ingress)
        cluster.patch(self.made["relabelled"], {"metadata": {"labels": {"size": "huge"}}})
        self.publish("retemplated", config_map("renamed"))
        cluster.delete(self.made["deleted"])
        cluster.patch(config_map("for-source-edited", home), {"data": {"key": "large"}})
        cluster.delete(config_map("for-source-deleted", home))
        cluster.patch(cluster.get("Namespace", self.abroad), {"metadata": {"labels": None}})
        self.bind("added")

    def wait_until_caught_up(self):
        cluster = self.cluster

        def data():
            found = cluster.list("ConfigMap", self.home, f"{GROUP}/instance-uid")
            return {each["metadata"]["name"]: each["data"]["key"] for each in found}

        expected = dict.fromkeys(["calm", "edited", "removed", "added"], "none")
        expected |= dict.fromkeys(["calm-defaulted", "source-deleted"], "default")
        expected |= {"calm-reader": "small", "source-edited": "large"}
        expected |= {"renamed": "value", "relabelled": "huge"}
        cluster.wait_for(lambda: data() == expected, PATIENCE)
        cluster.wait_until(self.made["addressed"], lambda live: "192.0.2.7" in str(live["status"]))
        cluster.wait_reason(self.made["expelled"], "NamespaceNotPermitted")
        cluster.wait_gone(self.made["deleted"])


@pytest.fixture
def quiet(proxy, new_operator):
    """Without a sweep, so that only the watches can bring the news."""
    return new_operator("run", "--sweep-interval", "3600", kubeconfig=proxy.kubeconfig)


@pytest.mark.early
def test_a_restart_signals_only_what_has_changed(cluster, quiet, workflows, new_namespace):
    fleet = Fleet(cluster, workflows, new_namespace)
    before = fleet.wait_until_checkpointed()
    quiet.stop()
    fleet.change()
    quiet.start()

    fleet.wait_until_caught_up()
    assert fleet.wait_until_checkpointed() == before

    # Other flags may give any instance another result.
    quiet.arguments.append("--adopt-existing")
    quiet.restart()
    cluster.wait_for(lambda: all(fleet.signals()[name] > before[name] for name in CALM), PATIENCE)


@pytest.mark.early
def test_so_does_an_expired_watch(stack, cluster, proxy, new_operator, workflows, new_namespace):
    stack.restart_api_server()  # It forgets its first events.
    new_operator("run", "--sweep-interval", "3600", kubeconfig=proxy.kubeconfig)
    fleet = Fleet(cluster, workflows, new_namespace)
    before = fleet.wait_until_checkpointed()
    with proxy.watches_expiring():
        fleet.change()

    fleet.wait_until_caught_up()
    plurals = {"templates", "templateinstances", "configmaps"}
    cluster.wait_for(lambda: plurals <= {call.path.rpartition("/")[2] for call in proxy.expired})
    assert fleet.wait_until_checkpointed() == before


async def test_after_a_restore_of_etcd_everything_counts_as_missed(stack, cluster, namespace):
    """The checkpoint is then ahead of the API server, which refuses to list from there."""
    made = cluster.apply(config_map("settings", namespace))
    missed, listed = [], asyncio.Event()
    async with connect(str(stack.kubeconfig)) as kube, asyncio.TaskGroup() as group:
        mirror = Mirror(version, lambda *_: None, on_health=listed.set)
        watch = Watch(
            kube, Selection("v1", "ConfigMap", namespace), mirror, on_missed=missed.append
        )
        watch.position = str(int(version(made)) + 1_000_000)
        watch.start(group)
        await listed.wait()
        watch.stop()

    assert watch.error is None
    assert "settings" in [each["metadata"]["name"] for each in missed]


def test_a_change_whose_signal_was_never_delivered_outlives_the_watcher(
    stack, cluster, new_operator, namespace
):
    operator = new_operator("run", "--sweep-interval", "3600")
    cluster.apply(template("app", namespace, config_map("settings")))
    app = cluster.wait_ready(cluster.apply(instance("app", namespace, "app")), PATIENCE)
    cluster.wait_for(
        lambda: (
            int(checkpoint(cluster)["positions"].get("TemplateInstance", 0)) >= int(version(app))
        )
    )

    stack.temporal.stop(grace=0)
    try:
        edited = cluster.patch(config_map("settings", namespace), {"data": {"key": "by hand"}})
        cluster.wait_for(lambda: operator.records("can't signal"), PATIENCE)
        operator.stop()
    finally:
        stack.temporal.start()
    assert checkpoint(cluster)["positions"]
    operator.start()

    cluster.wait_until(edited, lambda live: live["data"] == {"key": "value"}, PATIENCE)


def test_the_resync_finds_what_no_watch_reports(cluster, new_operator, namespace, workflows):
    new_operator("run", "--sweep-interval", "1", "--resync-interval", "2")
    cluster.apply(template("app", namespace, config_map("settings")))
    app = cluster.wait_ready(cluster.apply(instance("app", namespace, "app")), PATIENCE)
    workflows.settle(app)

    saved = f"template-operator-render-{app['metadata']['uid']}"
    cluster.delete("Secret", saved, "template-operator")

    cluster.wait_exists("Secret", saved, "template-operator", PATIENCE)
    assert condition(cluster.get(app))["status"] == "True"
