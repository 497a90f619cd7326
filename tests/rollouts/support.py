"""A Template with a rollout, and instances whose health the test decides."""

from tests.cluster.support import Tenant, uid
from tests.support.cluster import condition
from tests.support.manifests import GROUP, config_map, instance

PATIENCE = 90
CANARY = {"name": "canary", "selector": {"matchLabels": {"tier": "canary"}}}
HELD = {"name": "held", "approval": True}
# A version with "bad" in its name is Degraded, and one with "slow" waits for the label `go`.
HEALTH = {
    "match": {"kind": "ConfigMap", "name": "*-main"},
    "health": {
        "failed": "metadata.annotations.version.contains('bad') || 'sick' in metadata.labels",
        "current": "!metadata.annotations.version.contains('slow') || 'go' in metadata.labels",
    },
}


def own(obj):
    """Under a name for each instance."""
    metadata = obj["metadata"]
    return obj | {"metadata": metadata | {"name": f"{{{{ .instance.name }}}}-{metadata['name']}"}}


def as_restored(obj):
    return obj | {"metadata": {key: obj["metadata"][key] for key in ("namespace", "name")}}


def main(version, **data):
    return own(config_map("main", data={"key": "value"} | data, annotations={"version": version}))


class Fleet(Tenant):
    """An instance whose name starts with `canary` has that tier."""

    def __init__(self, cluster, namespace, cli):
        super().__init__(cluster, namespace)
        self.rollout = {}
        self.cli = cli

    def start(self, *names, more=(), spec=None, **rollout):
        """Publishes v1, and returns once those instances have passed their gate."""
        self.rollout = {"maxConcurrent": "100%"} | rollout
        self.edit("v1", *more, **spec or {})
        for name in names:
            self.add(name)
        for name in names:
            self.wait_applied(name, 1)
        return self.reaches("Complete")

    def edit(self, version, *more, **spec):
        spec = {"objectRules": [HEALTH], "rollout": self.rollout} | spec
        if spec["rollout"] is None:
            del spec["rollout"]
        return self.publish(*((main(version), *more) if version else more), **spec)

    def add(self, name, values=None, **spec):
        made = instance(name, self.namespace, self.template, values, **spec)
        if name.startswith("canary"):
            made["metadata"]["labels"] = {"tier": "canary"}
        return self.cluster.apply(made)

    @property
    def template(self):
        return self.cluster.get("Template", self.namespace, "platform")

    def instance(self, name):
        return self.get("TemplateInstance", name)

    def reaches(self, phase, clue="", **fields):
        """`status.rollout`, once it is of the current generation and says all that."""

        def is_there(live):
            status = live["status"]["rollout"]
            wanted = fields | {"phase": phase, "observedGeneration": live["metadata"]["generation"]}
            return wanted.items() <= status.items() and clue in status["message"]

        return self.cluster.wait_until(self.template, is_there, PATIENCE)["status"]["rollout"]

    def wait_applied(self, name, revision):
        def has_passed(live):
            status = live["status"]
            found = status.get("appliedRevision"), status["phase"], status["gate"]["state"]
            return found == (revision, "Ready", "Passed")

        return self.cluster.wait_until(self.instance(name), has_passed, PATIENCE)

    def versions(self):
        """What each instance runs, in the order of their names."""
        found = [each["metadata"] for each in self.cluster.list("ConfigMap", self.namespace)]
        return [each["annotations"]["version"] for each in found if each["name"].endswith("-main")]

    def copies(self):
        """The Template's ControllerRevisions, the oldest first."""
        listed = self.cluster.list("ControllerRevision", "platform")
        found = [
            each for each in listed if each["metadata"]["name"].startswith(f"{self.namespace}-")
        ]
        return sorted(found, key=lambda each: each["revision"])

    def records(self):
        """The Template's Secrets in the operator's namespace."""
        label = f"{GROUP}/revisions={uid(self.template)}"
        return self.cluster.list("Secret", "template-operator", label)

    def mark(self, name, label, value="true"):
        self.cluster.patch(
            self.get("ConfigMap", f"{name}-main"), {"metadata": {"labels": {label: value}}}
        )

    def command(self, *arguments, **options):
        return self.cli("rollout", *arguments, self.namespace, "-n", "platform", **options)

    def ask(self, *arguments):
        result = self.command(*arguments)
        assert result.code == 0, result.err
        return result.out

    def holds(self, type_):
        return condition(self.template, type_).get("status")
