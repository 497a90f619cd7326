"""Workloads that run a line of shell, and a team whose Template is in its own namespace."""

from tests.cluster.support import Tenant
from tests.e2e.node.stand_ins import BUSYBOX, SERVES
from tests.support.manifests import instance, manifest, template

PATIENCE = 240
OWN_NAME = "{{ .instance.name }}"


def container(script=SERVES, **fields):
    return {"name": "main", "image": BUSYBOX, "command": ["sh", "-c", script]} | fields


def workload(kind, main, name=OWN_NAME, **spec):
    labels = {"app": name}
    pod = {"metadata": {"labels": labels}, "spec": {"containers": [main]}}
    spec |= {"selector": {"matchLabels": labels}, "template": pod}
    return manifest("apps/v1", kind, name, spec=spec)


def task(name, main, **pod):
    spec = {"restartPolicy": "Never", "containers": [main]} | pod
    return manifest("batch/v1", "Job", name, spec={"backoffLimit": 0, "template": {"spec": spec}})


class Team(Tenant):
    def publish(self, *documents, **spec):
        return self.cluster.apply(template("app", self.namespace, *documents, **spec))

    def bind(self, values=None, name="app", **spec):
        return self.cluster.apply(instance(name, self.namespace, "app", values, **spec))

    def passes(self, app):
        """Returns once the instance has applied the Template, and passed its gate."""
        self.cluster.wait_ready(app, PATIENCE)
        return self.cluster.wait_until(
            app, lambda live: live["status"]["gate"]["state"] == "Passed", PATIENCE
        )

    def pods(self, app):
        return self.cluster.list("Pod", self.namespace, f"app={app}")
