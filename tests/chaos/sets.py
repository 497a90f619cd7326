"""Two sets whose members come and go while the faults strike. One of them has a rollout.

The campaign knows of each moment who was no member, and so judges each removal.
"""

import itertools
import math
import time
from dataclasses import dataclass, field
from typing import NamedTuple

from tests.chaos.ledger import Ledger
from tests.chaos.manifests import CLAIMS_ARE_HEALTHY
from tests.chaos.objects import moment_of
from tests.support.cluster import condition
from tests.support.manifests import (
    API_VERSION,
    EVERYWHERE,
    GROUP,
    claim,
    config_map,
    instance_set,
    manifest,
    stream,
    template,
)

SETS_HOME = "provider"
GRACE = 4
# If a selector drops the four that always stay, that is more than the limit allows.
STAYING = ("member-canary", "member-1", "member-2", "member-3")
WITH_DATA = "member-data"
MOVING = (WITH_DATA, "member-4", "member-5")
MEMBERS = (*STAYING, *MOVING)

_NAMES = ("plain", "rolled")
_EDITS = ("come or go",) * 4 + ("edit",) * 2 + ("break the selector", "lose the roster")
_HEALTH = {
    "match": {"kind": "ConfigMap"},
    "health": {"failed": "metadata.annotations.inputs != ''"},
}
_CANARY = {"matchLabels": {"kubernetes.io/metadata.name": STAYING[0]}}
_STAGES = [{"name": "canary", "namespaceSelector": _CANARY}, {"name": "held", "approval": True}]


class Absence(NamedTuple):
    moment: int
    began: float
    is_approved: bool = False


@dataclass
class SetModel:
    name: str
    live: dict = field(default_factory=dict)
    version: int = 1
    is_flawed: bool = False
    narrowed_to: list | None = None
    """A selector that is broken takes only these."""
    absent: set = field(default_factory=set)
    absences: dict = field(default_factory=dict)
    """By namespace: its first absence since the last quiet point."""


def judge_removal(model, namespace, moment, seen_at):
    """What is wrong with the removal of that member, which had begun by then."""
    said, absence = (
        f"{namespace}/{model.name} was removed at {moment}",
        model.absences.get(namespace),
    )
    if absence is None or moment < absence.moment:
        yield f"{said}, though it had not left by itself"
    elif seen_at < absence.began + GRACE:
        yield f"{said}, within its grace period"
    elif namespace == WITH_DATA and not absence.is_approved:
        yield f"{said}, with its data and without an approval"


class Sets:
    """A context manager."""

    def __init__(self, stack, cluster, tally):
        self.models = {}
        self._cluster = cluster
        self._tally = tally
        self._ledger = Ledger(stack, MEMBERS, ["ConfigMap"])
        self._versions = itertools.count(2)
        self._times = []
        """Pairs a moment with a time at which it had passed."""
        self._template = None
        self._has_ended = False

    def __enter__(self):
        self._ledger.__enter__()
        return self

    def __exit__(self, *_):
        self._ledger.__exit__()

    def begin(self):
        self.models = {name: SetModel(name) for name in _NAMES}
        self._cluster.apply(manifest("v1", "Namespace", SETS_HOME))
        for namespace in MEMBERS:
            self._label(namespace)
        marks = {"revision": "{{ .parameters.version }}", "inputs": "{{ .parameters.flaw }}"}
        has_data = f'{{{{ if eq .instance.namespace "{WITH_DATA}" }}}}\n'
        documents = (
            config_map("{{ .instance.name }}", annotations=marks),
            has_data + stream(claim("{{ .instance.name }}")) + "{{ end }}",
        )
        parameters = [{"name": "version", "value": "0"}, {"name": "flaw", "value": ""}]
        spec = {
            "parameters": parameters,
            "objectRules": [_HEALTH, CLAIMS_ARE_HEALTHY],
            "targetNamespaces": EVERYWHERE,
        }
        self._template = self._cluster.apply(template("member", SETS_HOME, *documents, **spec))
        for model in self.models.values():
            self._apply(model)

    def step(self, chance=None):
        """Answers what waits for a person. With `chance`, it makes an edit too."""
        listed = self._cluster.request("GET", f"/apis/{API_VERSION}/templateinstancesets")
        self._times.append((moment_of(listed), time.monotonic()))
        for live in listed["items"] if not self._has_ended else ():
            self._answer(self.models[live["metadata"]["name"]], live)
        if chance is None:
            return None
        model = chance.choice(list(self.models.values()))
        how = "mend the selector" if model.narrowed_to is not None else chance.choice(_EDITS)
        self._tally[f"sets met with: {how}"] += 1
        if how == "come or go":
            return self._come_or_go(model, chance.choice(MOVING))
        if how == "lose the roster":
            name = f"template-operator-roster-{model.live['metadata']['uid']}"
            self._cluster.delete("Secret", name, "template-operator", missing_ok=True)
        elif how == "edit":
            model.version = next(self._versions)
            model.is_flawed = model.name == "rolled" and chance.random() < 0.4
        else:
            is_broken = how == "break the selector"
            model.narrowed_to = chance.choice([[], list(MOVING)]) if is_broken else None
        return f"{how}: {model.name} at {moment_of(self._apply(model))}, version {model.version}"

    def differences(self):
        self.step()
        for model in self.models.values() if not self._has_ended else ():
            if model.narrowed_to is not None or model.is_flawed:
                model.version = next(self._versions) if model.is_flawed else model.version
                model.narrowed_to, model.is_flawed = None, False
                self._apply(model)
            yield from (f"the set {model.name} {each}" for each in self._differences(model))
        if self._has_ended:
            yield from (f"the set's {name} is left over" for name in self._objects())

    def findings(self):
        """From all writes and deletions since the last call, which was at a quiet point too."""
        self.step()
        entries, found = self._ledger.take_entries(), []
        for write in entries.writes:
            if write.content.inputs and write.ref.namespace != STAYING[0]:
                found.append(f"{write.ref} got a flawed version at {write.moment}")
        for deletion in entries.deletions if not self._has_ended else ():
            seen_at = next((at for m, at in self._times if m >= deletion.deleted), math.inf)
            model, namespace = self.models[deletion.ref.name], deletion.ref.namespace
            found += judge_removal(model, namespace, deletion.deleted, seen_at)
            self._tally["removals from a set judged"] += 1
        for model in self.models.values():
            model.absences = {name: model.absences[name] for name in model.absent}
        return found

    def end(self):
        self._has_ended = True
        for each in (*(model.live for model in self.models.values()), self._template):
            self._cluster.delete(each)

    def _differences(self, model):
        live, members = self._cluster.get(model.live), sorted(set(MEMBERS) - model.absent)
        status, ready = live.get("status", {}), condition(live)
        shown = ready.get("reason"), *(status.get(key) for key in ("members", "ready", "leaving"))
        is_current = ready.get("observedGeneration") == live["metadata"]["generation"]
        if not is_current or shown != ("Reconciled", len(members), len(members), 0):
            yield f"shows {shown}: {ready.get('message')}"
        if model.name == "rolled" and condition(live, "RolledOut").get("status") != "True":
            yield f"has not rolled out: {status.get('rollout')}"
        found = {n: v for (kind, n, name), v in self._objects().items() if name == model.name}
        if found != dict.fromkeys(members, str(model.version)):
            yield f"has {found}, not version {model.version} in {members}"

    def _objects(self):
        """The version of each ConfigMap. A claim without its ConfigMap has none."""
        found = {}
        for kind in ("PersistentVolumeClaim", "ConfigMap"):
            for metadata in (each["metadata"] for each in self._cluster.list(kind)):
                if metadata["namespace"] in MEMBERS and metadata["name"] in _NAMES:
                    version = metadata["annotations"].get("revision")
                    found[kind, metadata["namespace"], metadata["name"]] = version
        return found

    def _come_or_go(self, model, namespace):
        model.absent ^= {namespace}
        began, moment = time.monotonic(), moment_of(self._label(namespace))
        if is_gone := namespace in model.absent:
            model.absences.setdefault(namespace, Absence(moment, began))
        return f"{namespace} {'leaves' if is_gone else 'joins'} {model.name}, at {moment}"

    def _label(self, namespace):
        labels = {name: "true" for name, m in self.models.items() if namespace not in m.absent}
        return self._cluster.apply(manifest("v1", "Namespace", namespace, labels=labels))

    def _apply(self, model):
        selector = {"matchLabels": {model.name: "true"}}
        if model.narrowed_to is not None:
            only = {"key": "kubernetes.io/metadata.name", "operator": "In"}
            selector["matchExpressions"] = [only | {"values": model.narrowed_to or ["typo"]}]
        values = {"version": str(model.version), "flaw": "broken" * model.is_flawed}
        spec = {"removal": {"gracePeriod": f"{GRACE}s"}, "deletionPolicy": "Delete"}
        if model.name == "rolled":
            spec["rollout"] = {"stages": _STAGES, "minSoak": "0s", "progressDeadline": "2m"}
        model.live = self._cluster.apply(
            instance_set(
                model.name,
                SETS_HOME,
                "member",
                [{"name": name, "value": value} for name, value in values.items()],
                generators=[{"namespaces": {"selector": selector}}],
                **spec,
            )
        )
        return model.live

    def _answer(self, model, live):
        """Approves no flawed version, and no removal of a member that a broken selector drops."""
        status, requests = live.get("status", {}), {}
        held = [each["instance"] for each in status.get("departures", ()) if "held" in each]
        if held == [f"{WITH_DATA}/{model.name}"] and WITH_DATA in model.absent:
            requests["approve-prune"] = status["heldRemovals"]
            model.absences[WITH_DATA] = model.absences[WITH_DATA]._replace(is_approved=True)
        rollout = status.get("rollout", {})
        is_current = rollout.get("observedGeneration") == model.live["metadata"]["generation"]
        is_sound = model.narrowed_to is None and not model.is_flawed
        if is_current and is_sound and "approval" in rollout:
            requests["rollout-approve"] = f"{rollout['id']}/{rollout['approval']}"
        if requests:
            annotations = {f"{GROUP}/{key}": value for key, value in requests.items()}
            self._cluster.patch(live, {"metadata": {"annotations": annotations}})
