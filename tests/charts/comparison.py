"""Installs, upgrades and removes one chart with `helm` and then with the operator, and compares.

Both use the same namespace and release name on one cluster, so the objects should be equal.
"""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field

from template_operator.tools import program
from tests.charts.support import Recorder, is_hook
from tests.cluster.support import Workflows
from tests.support.cluster import ApiError, condition
from tests.support.manifests import EVERYWHERE, GROUP, instance, template

PATIENCE = 240
RELEASE = "release"

_NOT_RENDERED = {
    "Event",
    "Pod",
    "ReplicaSet",
    "ControllerRevision",
    "EndpointSlice",
    "Endpoints",
    "PersistentVolume",
    "Lease",
    "IPAddress",
    "Node",
    "ComponentStatus",
    "Template",
    "TemplateInstance",
    "Namespace",
}
_MARKS = (
    f"{GROUP}/",
    "meta.helm.sh/",
    "app.kubernetes.io/managed-by",
    "batch.kubernetes.io/controller-uid",
    "controller-uid",
    "batch.kubernetes.io/job-name",  # Only a Job without labels gets those of its Pods.
    "job-name",
    "deployment.kubernetes.io/revision",
    "deprecated.daemonset.template.generation",
)
_ALLOCATED = {"clusterIP", "clusterIPs", "nodePort", "healthCheckNodePort", "volumeName"}


@dataclass(frozen=True)
class Step:
    """`chart` is a Template's `helm.chart`, and `archive` the same chart as a file."""

    archive: object
    chart: dict
    values: dict
    meanwhile: object = None
    """This does a hook's work while the step runs. It is told whether the operator runs it."""


@dataclass
class Outcome:
    """After each step, and after the removal. A step that fails is the last."""

    objects: list = field(default_factory=list)
    hooks: list = field(default_factory=list)
    seen: list = field(default_factory=list)
    """What each `meanwhile` has returned."""
    failure: str = ""


class Comparison:
    def __init__(self, stack, cluster, namespace, version, hook_kinds, kinds=None):
        """With `kinds`, only those are compared, and only CRDs that name the namespace."""
        self._stack = stack
        self._cluster = cluster
        self._namespace = namespace
        self._version = version
        self._hook_kinds = hook_kinds
        self._kinds = kinds
        cluster.wait_exists("ServiceAccount", "default", namespace)
        self._before = set(self._objects())

    def both(self, steps, *flags, **helm):
        """Returns Helm's outcome and the operator's. `flags` are Helm's, and `helm` is ours."""
        theirs = self.with_helm(steps, *flags)
        self.clear()
        ours = self.with_operator(steps, **helm)
        self.clear()
        return theirs, ours

    def with_helm(self, steps, *flags):
        def deploy(step):
            upgrade = "upgrade", "--install", RELEASE, step.archive, "--values=-", *flags
            return self.helm(*upgrade, stdin=json.dumps(step.values))

        def remove(has_failed):
            no_hooks = ["--no-hooks"] * (has_failed or "--no-hooks" in flags)
            return self.helm("uninstall", RELEASE, "--ignore-not-found", *no_hooks)

        return self._play(steps, deploy, remove, is_ours=False)

    def with_operator(self, steps, **helm):
        """Each step is followed by one more pass, which must leave all as it is."""
        of = {"metadata": {"name": self._namespace, "namespace": "platform"}}
        app, cluster = instance(RELEASE, self._namespace, of), self._cluster

        def deploy(step):
            values = json.dumps(step.values).replace("{{", '{{ "{{" }}')
            spec = helm | {"chart": step.chart, "version": self._version, "valuesTemplate": values}
            published = cluster.apply(
                template(self._namespace, "platform", helm=spec, targetNamespaces=EVERYWHERE)
            )
            generation = published["metadata"]["generation"]

            def has_ended(live):
                status = live["status"]
                is_current = status["resolvedTemplateRef"]["generation"] == generation
                return is_current and status["phase"] in ("Ready", "Failed")

            ready = condition(cluster.wait_until(cluster.apply(app), has_ended, PATIENCE))
            if ready["status"] != "True":
                return ready["message"]
            Workflows(self._stack, cluster).settle(cluster.wait_ready(app, PATIENCE))
            return ""

        def remove(has_failed):
            if has_failed:
                skip = {f"{GROUP}/skip-delete-hooks": "true"}
                cluster.patch(app, {"metadata": {"annotations": skip}})
            cluster.delete(app)
            cluster.wait_gone(app, timeout=PATIENCE)
            return ""

        return self._play(steps, deploy, remove, is_ours=True)

    def clear(self):
        """Deletes what the last run has left."""
        for obj in self._new_objects().values():
            self._cluster.delete(obj, missing_ok=True)
        self._cluster.wait_for(lambda: not self._objects().keys() - self._before, PATIENCE)

    def _play(self, steps, deploy, remove, is_ours):
        outcome, recorder = Outcome(), Recorder(self._cluster, self._namespace, *self._hook_kinds)

        def record():
            outcome.hooks.append(recorder.take(is_hook))
            found = self._new_objects().items()
            outcome.objects.append(
                {key: _comparable(obj) for key, obj in found if _is_rendered(obj)}
            )

        for step in steps:
            with ThreadPoolExecutor(1) as thread:
                beside = step.meanwhile and thread.submit(step.meanwhile, is_ours)
                outcome.failure = deploy(step)
                outcome.seen += [beside.result()] if beside else []
            record()
            if outcome.failure:
                remove(has_failed=True)
                return outcome
        outcome.failure = remove(has_failed=False)
        record()
        return outcome

    def helm(self, *arguments, stdin=""):
        """Returns the error, if it fails."""
        home = {"HOME": str(self._stack.state_dir), "KUBECACHEDIR": os.devnull}
        command = [
            program(f"helm{self._version[1:]}"),
            f"--namespace={self._namespace}",
            *arguments,
        ]
        result = subprocess.run(
            command,
            env=os.environ | self._stack.env | home,
            input=stdin,
            capture_output=True,
            text=True,
        )
        return result.stderr if result.returncode else ""

    def _new_objects(self):
        return {key: obj for key, obj in self._objects().items() if key not in self._before}

    def _objects(self):
        def read(kind):
            with suppress(ApiError):  # Its CRD has just gone.
                return self._cluster.list(kind, self._namespace)
            return []

        kinds = self._kinds or [
            kind
            for kind in self._cluster.listable_kinds()
            if kind.rpartition("/")[2] not in _NOT_RENDERED
        ]
        with ThreadPoolExecutor(4) as threads:
            return {
                (obj["kind"], obj["metadata"]["name"]): obj
                for found in threads.map(read, kinds)
                for obj in found
                if not self._kinds or f".{self._namespace}." in f".{_place_of(obj)}."
            }


def _place_of(obj):
    return obj["metadata"].get("namespace") or obj["metadata"]["name"]


def _is_rendered(obj):
    metadata = obj["metadata"]
    is_automatic = "kube-aggregator.kubernetes.io/automanaged" in metadata.get("labels", {})
    is_derived = "ownerReferences" in metadata or "deletionTimestamp" in metadata
    return not (is_automatic or is_derived or obj.get("type") == "helm.sh/release.v1")


def _comparable(obj):
    metadata = {key: obj["metadata"].get(key, {}) for key in ("labels", "annotations")}
    return _without_marks(
        {key: value for key, value in obj.items() if key != "status"} | {"metadata": metadata}
    )


def _without_marks(value):
    if isinstance(value, list):
        return list(map(_without_marks, value))
    if not isinstance(value, dict):
        return value
    return {
        key: _without_marks(each)
        for key, each in value.items()
        if not key.startswith(_MARKS) and key not in _ALLOCATED
    }
