"""What users of this API rely on most, played through plain kubectl.

Each scenario takes `(cluster, tmp_path)`, works in fixed namespaces and clears up after itself,
so that it can be played against any way of running the operator.
"""

import json
from contextlib import contextmanager

import yaml

from tests.support.cluster import TIMEOUT, condition, inventory
from tests.support.manifests import (
    EVERYWHERE,
    config_map,
    deployment,
    instance,
    manifest,
    service,
    template,
)
from tests.support.webhook import MESSAGE, Webhook

_FOREIGN_FINALIZER = "backup.example.com/snapshot"
_SERVICE = """
    apiVersion: v1
    kind: Service
    metadata:
      name: {{ .parameters.name }}
    spec:
      selector: {app: {{ .parameters.name }} }
      ports: [{port: 80}]
      type: LoadBalancer
"""


def load_balancer_address_appears(cluster, _tmp_path):
    fields = {"ip": "{.status.loadBalancer.ingress[*].ip}", "clusterIP": "{.spec.clusterIP}"}
    endpoint = {
        "name": "endpoint",
        "from": {"apiVersion": "v1", "kind": "Service", "name": "{.parameters.name}"},
        "fields": [{"name": name, "jsonPath": path} for name, path in fields.items()],
    }
    edge = template(
        *("edge-service", "provider", _SERVICE),
        mode=None,
        parameters=[{"name": "name", "required": True, "exposeInStatus": True}],
        targetNamespaces={"explicit": {"allow": {"literal": ["consumer-a"]}}},
        outputs=[endpoint],
    )
    with _bound(cluster, edge, "edge-service", "consumer-a", {"name": "edge"}) as user:
        cluster_ip = {"edge": user.get("service", "edge")["spec"]["clusterIP"]}
        user.wait_output("", {"clusterIP": cluster_ip, "ip": {"edge": "[]"}})
        assert user.status()["phase"] == "Ready"
        assert user.status()["resolvedParameters"] == [{"name": "name", "value": "edge"}]

        user.set_status("service", "edge", {"loadBalancer": {"ingress": [{"ip": "203.0.113.7"}]}})
        user.wait_output("", {"clusterIP": cluster_ip, "ip": {"edge": '["203.0.113.7"]'}})


def health_of_many_rolls_up(cluster, _tmp_path):
    roll_up = {
        "name": "deployments",
        "fromAll": {"apiVersion": "apps/v1", "kind": "Deployment"},
        "keyTemplate": "{.metadata.name}",
        "fields": [{"name": "available", "jsonPath": "{.status.availableReplicas}"}],
    }
    workloads = deployment("web", replicas=3), deployment("worker", replicas=1)
    with _bound(cluster, _app(*workloads, mode=None, outputs=[roll_up])) as user:
        # There may be no kubelet. The real controllers count the Pods that we mark as ready.
        cluster.wait_for(lambda: len(user.names("pods")) == 4)
        running = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
        for pod in user.names("pods"):
            user.set_status(*pod.split("/"), running)
        user.wait_output(".available", {"web": "3", "worker": "1"})


def shrinking_prunes_the_orphan(cluster, _tmp_path, mode="revert"):
    with _bound(cluster, _app(*_SURVIVORS, config_map("settings"), mode=mode)) as user:
        before = user.objects("uid")
        user.update(_app(*_SURVIVORS, mode=mode))
        user.wait_inventory({("Deployment", "web"), ("Service", "web")})
        del before["ConfigMap/settings"]
        assert user.objects("uid") == before


def shrinking_prunes_under_strict(cluster, tmp_path):
    shrinking_prunes_the_orphan(cluster, tmp_path, mode="strict")


def frozen_orphan_stays_until_the_mode_changes(cluster, _tmp_path):
    with _bound(cluster, _app(*_SURVIVORS, config_map("settings"), mode=None)) as user:
        # Outputs stay live, so a new one proves that the operator has seen this update.
        seen = {
            "name": "seen",
            "from": {"apiVersion": "v1", "kind": "Service", "name": "web"},
            "fields": [{"name": "type", "jsonPath": "{.spec.type}"}],
        }
        user.update(_app(*_SURVIVORS, mode=None, outputs=[seen]))
        user.wait_output(".type", {"web": "ClusterIP"})
        assert "ConfigMap/settings" in user.objects("uid")
        assert condition(user.instance(), "Synced")["reason"] == "Frozen"

        user.update(_app(*_SURVIVORS, mode="revert"))
        user.wait_inventory({("Deployment", "web"), ("Service", "web")})
        assert "ConfigMap/settings" not in user.objects("uid")


def bad_updates_change_nothing(cluster, _tmp_path):
    edited = config_map("current-config", data={"key": "edited"})
    faults = {
        "line": "kind: [unclosed",
        "Gadget": manifest("example.com/v1", "Gadget", "unknown-kind"),
        "colour": service("schema-error", colour="red"),
    }
    with _bound(cluster, _app(*_CONFIGS)) as user:
        objects, entries = user.objects("resourceVersion"), inventory(user.instance())
        for clue, fault in faults.items():
            user.update(_app(edited, fault))
            user.wait_failure(clue)
            assert user.objects("resourceVersion") == objects
            assert inventory(user.instance()) == entries

        user.update(_app(edited))
        user.wait_inventory({("ConfigMap", "current-config")})
        assert list(user.objects("uid")) == ["ConfigMap/current-config"]
        assert user.get("configmap", "current-config")["data"] == {"key": "edited"}


def webhook_blocks_a_cleanup(cluster, tmp_path):
    with _bound(cluster, _app(*_CONFIGS)) as user, Webhook(cluster, "team-a", tmp_path) as webhook:
        webhook.reject_deletes("leftover-config")
        _cleanup_fails_and_clears(user, MESSAGE, webhook.allow)


def finalizer_blocks_a_cleanup(cluster, _tmp_path):
    with _bound(cluster, _app(*_CONFIGS)) as user:

        def set_finalizers(*finalizers):
            changes = json.dumps({"metadata": {"finalizers": finalizers}})
            user.kubectl("patch", "configmap", "leftover-config", "--type=merge", "-p", changes)

        set_finalizers(_FOREIGN_FINALIZER)
        _cleanup_fails_and_clears(user, _FOREIGN_FINALIZER, set_finalizers)


def deletion_removes_every_object(cluster, _tmp_path):
    with _bound(cluster, _app(*_SURVIVORS, config_map("settings"), mode=None)) as user:
        assert len(user.objects("uid")) == 3
        cluster.kubectl("delete", "templateinstance", "app", "-n", "team-a")
        assert user.objects("uid") == {}
        assert user.names("templateinstances") == []


SCENARIOS = [
    load_balancer_address_appears,
    health_of_many_rolls_up,
    shrinking_prunes_the_orphan,
    shrinking_prunes_under_strict,
    frozen_orphan_stays_until_the_mode_changes,
    bad_updates_change_nothing,
    webhook_blocks_a_cleanup,
    finalizer_blocks_a_cleanup,
    deletion_removes_every_object,
]

_SURVIVORS = deployment("web"), service("web")
_CONFIGS = config_map("current-config"), config_map("leftover-config")


def _app(*documents, **options):
    return template("app", "provider", *documents, targetNamespaces=EVERYWHERE, **options)


def _cleanup_fails_and_clears(user, obstacle, remove_obstacle):
    user.update(_app(config_map("current-config")))
    failed = user.wait_failure(obstacle)
    assert (condition(failed)["status"], condition(failed)["reason"]) == ("False", "DisposalFailed")
    fields = ("apiVersion", "kind", "name", "namespace", "status")
    assert {tuple(map(entry.get, fields)) for entry in inventory(failed).values()} == {
        ("v1", "ConfigMap", "leftover-config", "team-a", "Failed"),
        ("v1", "ConfigMap", "current-config", "team-a", None),
    }
    assert "ConfigMap/leftover-config" in user.objects("uid")

    remove_obstacle()
    user.wait_inventory({("ConfigMap", "current-config")})
    assert list(user.objects("uid")) == ["ConfigMap/current-config"]


@contextmanager
def _bound(cluster, the_template, name="app", namespace="team-a", values=None):
    """Applies the Template and an instance of it, waits for Ready, and deletes both afterwards."""
    user = _User(cluster, name, namespace)
    objects = [the_template, instance(name, namespace, the_template, values)]
    user.update(manifest("v1", "Namespace", namespace), *objects)
    try:
        user.kubectl(
            "wait", "--for=condition=Ready", f"templateinstance/{name}", f"--timeout={TIMEOUT}s"
        )
        yield user
    finally:
        delete = ("delete", "--ignore-not-found", f"--timeout={TIMEOUT}s", "-f", "-")
        cluster.kubectl(*delete, stdin=yaml.safe_dump_all(objects))


class _User:
    """Someone with kubectl and one instance to look after."""

    def __init__(self, cluster, name, namespace):
        self._cluster = cluster
        self._name = name
        self._namespace = namespace

    def kubectl(self, *arguments):
        return self._cluster.kubectl(*arguments, "-n", self._namespace)

    def update(self, *objects):
        self._cluster.kubectl("apply", "-f", "-", stdin=yaml.safe_dump_all(objects))

    def get(self, *what):
        return json.loads(self.kubectl("get", *what, "-o", "json"))

    def names(self, kind):
        return self.kubectl("get", kind, "-o", "name").split()

    def objects(self, field):
        # A whole cluster puts its certificate authority into every namespace.
        others = "--field-selector=metadata.name!=kube-root-ca.crt"
        found = self.get("deployments,services,configmaps", others)["items"]
        return {f"{obj['kind']}/{obj['metadata']['name']}": obj["metadata"][field] for obj in found}

    def instance(self):
        return self.get("templateinstance", self._name)

    def status(self):
        return self.instance()["status"]

    def set_status(self, kind, name, status):
        changes = json.dumps({"status": status})
        self.kubectl("patch", kind, name, "--subresource=status", "--type=merge", "-p", changes)

    def wait_output(self, path, expected):
        query = ("get", "templateinstance", self._name, "-o", f"jsonpath={{.status.outputs{path}}}")
        self._wait(lambda live: _at(live, path) == expected)
        assert json.loads(self.kubectl(*query)) == expected

    def wait_inventory(self, expected):
        self._wait(
            lambda live: live["status"]["phase"] == "Ready" and set(inventory(live)) == expected
        )

    def wait_failure(self, clue):
        self._wait(
            lambda live: live["status"]["phase"] == "Failed" and clue in condition(live)["message"]
        )
        return self.instance()

    def _wait(self, check):
        """Polls over HTTP, since a kubectl process for each look would starve the operator."""
        me = instance(self._name, self._namespace, "any")
        self._cluster.wait_until(me, check)


def _at(live, path):
    outputs = live["status"]["outputs"]
    return outputs[path.removeprefix(".")] if path else outputs
