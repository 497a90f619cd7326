"""A set in the trusted namespace `platform`, and the namespaces that it selects."""

from tests.cluster.support import Tenant, uid
from tests.support.cluster import condition
from tests.support.manifests import GROUP, config_map, instance_set, manifest

PATIENCE = 40
SET = "TemplateInstanceSet"
SIZED = {"size": "{{ .parameters.size }}"}
SETTINGS = config_map("settings", data=SIZED, annotations=SIZED)
# A size with "bad" in its name is Degraded.
HEALTH = {
    "match": {"name": "settings"},
    "health": {
        "failed": "metadata.annotations['size'].contains('bad')",
    },
}
PARAMETERS = [{"name": "size", "value": "default"}, {"name": "owner", "value": "nobody"}]
AT_ONCE = {"gracePeriod": "0s"}


def size(value):
    return [{"name": "size", "value": value}]


class Tenants(Tenant):
    """The Template and the set have the name of the test's namespace. Members have short names."""

    def __init__(self, cluster, namespace, cli):
        super().__init__(cluster, namespace)
        self.cli = cli
        self.name = namespace
        self.selected = {"namespaces": {"selector": {"matchLabels": {namespace: "true"}}}}
        self.ref = manifest(f"{GROUP}/v2alpha1", SET, namespace, "platform")
        self._spec = {}

    def __enter__(self):
        self.publish(SETTINGS)
        return self

    def __exit__(self, *_):
        if self.cluster.find(self.ref):
            self.cluster.patch(self.ref, {"spec": {"deletionPolicy": "Delete"}})
            self.cluster.delete(self.ref)

    def publish(self, *documents, **spec):
        return super().publish(*documents, parameters=PARAMETERS, objectRules=[HEALTH], **spec)

    def start(self, members, **spec):
        """Each letter is a member. Returns their instances, once the set is Ready."""
        for member in members:
            self.join(member)
        self.edit(**spec)
        self.shows("Reconciled", members=len(members), ready=len(members))
        return [self.instance(member) for member in members]

    def edit(self, **changes):
        self._spec |= changes
        return self.cluster.apply(self.manifest())

    def manifest(self, **changes):
        spec = {"generators": [self.selected]} | self._spec | changes
        return instance_set(self.name, "platform", self.name, **spec)

    def home(self, member):
        return f"{self.name}-{member}"

    def place(self, member):
        return f"{self.home(member)}/{self.name}"

    def join(self, member, **labels):
        self.label(member, labels | {self.name: "true"})

    def leave(self, *members):
        for member in members:
            self.label(member, {})

    def label(self, member, labels):
        self.cluster.apply(manifest("v1", "Namespace", self.home(member), labels=labels))

    def instance(self, member):
        return self.cluster.find("TemplateInstance", self.name, self.home(member))

    def settings(self, member):
        return self.cluster.get("ConfigMap", "settings", self.home(member))

    def sizes(self, members):
        return [self.settings(member)["data"]["size"] for member in members]

    def wait_sizes(self, members, *sizes):
        self.cluster.wait_for(lambda: self.sizes(members) == list(sizes), PATIENCE)

    def shows(self, reason, clue="", **counts):
        """The status, once it is of the current generation and says all that."""

        def is_there(live):
            ready, status = condition(live), live["status"]
            is_current = ready["observedGeneration"] == live["metadata"]["generation"]
            has_counts = all(status.get(key, 0) == count for key, count in counts.items())
            is_said = ready["reason"] == reason and clue in ready["message"]
            return is_current and has_counts and is_said

        return self.cluster.wait_until(self.ref, is_there, PATIENCE)["status"]

    def reaches(self, phase, clue="", of=None, **fields):
        """`status.rollout` of the set, or `of` another object, once it says all that."""

        def is_there(live):
            status = live["status"]["rollout"]
            wanted = fields | {"phase": phase, "observedGeneration": live["metadata"]["generation"]}
            return wanted.items() <= status.items() and clue in status["message"]

        return self.cluster.wait_until(of or self.ref, is_there, PATIENCE)["status"]["rollout"]

    def are_intact(self, instances):
        found = [self.cluster.get(each) for each in instances]
        is_terminating = any("deletionTimestamp" in each["metadata"] for each in found)
        return list(map(uid, found)) == list(map(uid, instances)) and not is_terminating

    def set_events(self, reason):
        listed = self.cluster.list("Event", "platform")
        own = (each for each in listed if each["involvedObject"]["kind"] == SET)
        own = (each for each in own if each["involvedObject"]["name"] == self.name)
        return [each["message"] for each in own if each["reason"] == reason]

    def ask(self, *arguments):
        result = self.cli(*arguments, f"set/{self.name}", "-n", "platform")
        assert result.code == 0, result.err
        return result.out
