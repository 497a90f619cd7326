"""The life of an instance in four stages, for many instances side by side in one namespace."""

import re
from collections import Counter, defaultdict

from tests.support.manifests import GROUP, instance, template

PATIENCE = 150
STAGES = ("create", "update", "prune", "delete")
KINDS = ("ConfigMap", "Secret", "ServiceAccount")
# What each stage leaves. `keepsake` is released by the prune, and `heirloom` by the deletion.
NAMES_AFTER = {
    "create": {"settings", "token", "keepsake", "heirloom"},
    "update": {"settings", "token", "keepsake", "heirloom", "runner"},
    "prune": {"settings", "keepsake", "heirloom", "runner"},
    "delete": {"keepsake", "heirloom"},
}

_CASE = re.compile(r"case\d+")
_TEXT = """
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .instance.name }}-settings
data:
  stage: {{ .parameters.stage }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .instance.name }}-heirloom
  annotations: {helm.sh/resource-policy: keep}
{{- if ne .parameters.stage "create" }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .instance.name }}-runner
{{- end }}
{{- if ne .parameters.stage "prune" }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ .instance.name }}-token
stringData: {token: not-a-real-one}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .instance.name }}-keepsake
  annotations: {templates.v2.stakater.com/deletion-policy: Orphan}
{{- end }}
"""


def life_template(namespace, text=_TEXT):
    return template("life", namespace, text, parameters=[{"name": "stage", "value": "create"}])


def begin_stage(cluster, namespace, case, stage):
    manifest = instance(case, namespace, "life", {"stage": stage})
    cluster.delete(manifest) if stage == "delete" else cluster.apply(manifest)


class Writes:
    """Names a write by its target and how often that was written, which no race reorders."""

    def __init__(self, proxy, namespace):
        self._proxy = proxy
        self._namespace = namespace

    def case_of(self, call):
        if not call.is_write or f"/namespaces/{self._namespace}/" not in call.path:
            return None
        found = _CASE.search(call.body.decode() if call.path.endswith("/events") else call.path)
        return found and found[0]

    def name(self, call):
        """The name that the call gets if it succeeds."""
        case, target = self.case_of(call), _target(call)
        return target, 1 + sum(done == target for done, _ in self.made_by(case))

    def made_by(self, case):
        counts = Counter()
        for call in list(self._proxy.writes):
            if self.case_of(call) == case:
                counts[_target(call)] += 1
                yield _target(call), counts[_target(call)]


def states(cluster, namespace):
    """By case: its objects and its instance, without what must differ from case to case."""
    found = defaultdict(lambda: {"objects": {}, "instance": None})
    instances = {o["metadata"]["name"]: o for o in cluster.list("TemplateInstance", namespace)}
    objects = objects_by_case(cluster, namespace)
    for case, owned in objects.items():
        found[case]["objects"] = {name: _object_state(obj) for name, obj in owned.items()}
    for case, live in instances.items():
        found[case]["instance"] = _instance_state(live, objects[case])
    return found


def objects_by_case(cluster, namespace):
    found = defaultdict(dict)
    for obj in (obj for kind in KINDS for obj in cluster.list(kind, namespace)):
        case, _, name = obj["metadata"]["name"].partition("-")
        if _CASE.fullmatch(case):
            found[case][name] = obj
    return found


def has_finished(state, stage):
    live = state["instance"]
    if stage == "delete":
        return live is None
    released = {"keepsake"} if stage == "prune" else set()
    is_ready = live is not None and live["phase"] == "Ready" and live["current"]
    return is_ready and live["inventory"].keys() == NAMES_AFTER[stage] - released


def _target(call):
    below_namespace = call.path.partition("/namespaces/")[2].partition("/")[2]
    return f"{call.method} {_CASE.sub('CASE', below_namespace)}"


def _object_state(obj):
    metadata = obj["metadata"]
    return {
        "data": obj.get("data"),
        "labels": sorted(metadata.get("labels", {})),
        "annotations": sorted(metadata.get("annotations", {})),
        "managers": sorted(entry["manager"] for entry in metadata.get("managedFields", [])),
        "owned": f"{GROUP}/instance-uid" in metadata.get("labels", {}),
    }


def _instance_state(live, objects):
    status = live.get("status", {})
    uids = {obj["metadata"]["uid"] for obj in objects.values()}
    return {
        "finalizers": live["metadata"].get("finalizers"),
        "phase": status.get("phase"),
        "current": status.get("observedGeneration") == live["metadata"]["generation"],
        "conditions": {each["type"]: each["reason"] for each in status.get("conditions", [])},
        "kinds": status.get("trackedGVKs"),
        "inventory": {
            entry["name"].partition("-")[2]: (entry.get("uid") in uids, entry.get("status"))
            for entry in status.get("renderedResources", [])
        },
    }
