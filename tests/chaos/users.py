"""The writes that users make, each on the cluster and in the model. Nothing here is random."""

import os
import subprocess

from template_operator.stack.operator import PROGRAM
from tests.chaos.manifests import SERVED, instance_manifest, template_manifest
from tests.chaos.model import Approval, Ref
from tests.chaos.objects import generated_in, moment_of, path_of
from tests.support.manifests import GROUP, manifest

_REFUSALS = ("has no object", "is frozen", "is suspended")


class Users:
    def __init__(self, stack, cluster, world, charts):
        self._env = os.environ | stack.env
        self._cluster = cluster
        self._world = world
        self._charts = charts

    def apply(self, obj):
        return self._world.note(self._cluster.apply(obj))

    def write_template(self, template):
        template.live = live = self.apply(template_manifest(template, self._charts))
        template.generations[live["metadata"]["generation"]] = moment_of(live), template.version
        for instance in self._world.users_of(template):
            instance.inputs_changed(self._world.moment)

    def create_instance(self, instance):
        self._write_instance(instance)
        self._world.instances.append(instance)
        self._world.refresh_source(instance)
        if not instance.timeline:
            instance.inputs_changed(self._world.moment)

    def change_instance(self, instance, **inputs):
        """Takes `count` or `tier`."""
        if (changed := instance.inputs._replace(**inputs)) != instance.inputs:
            instance.inputs = changed
            self._write_instance(instance)
            instance.inputs_changed(self._world.moment)

    def suspend(self, instance, suspended):
        instance.suspended, instance.standing = suspended, None
        self._write_instance(instance)

    def delete_instance(self, instance):
        instance.delete(self._world.moment)
        self._cluster.delete(instance.live)

    def approve_prune(self, instance, status):
        """Lets the orphans go that this status lists."""
        held = [each for each in status.get("renderedResources", []) if each.get("held")]
        refs = (Ref(each["kind"], each.get("namespace", ""), each["name"]) for each in held)
        patch = {"metadata": {"annotations": {f"{GROUP}/approve-prune": status["heldOrphans"]}}}
        moment = moment_of(self._world.note(self._cluster.patch(instance.live, patch)))
        instance.approvals.append(Approval(moment, frozenset(refs)))

    def rotate(self, instance, only=None):
        """Runs the command, for all objects or for one Ref. Returns its error, if it refuses.

        It goes by the status, which may not list the object yet, or still say that it is frozen.
        """
        token, moment = instance.token, self._world.moment
        before = self._cluster.find(token.kind, token.name, token.namespace)
        command = [*PROGRAM, "rotate", instance.name, "-n", instance.namespace]
        command += ["--object", f"{only.kind}/{only.name}"] if only else []
        result = subprocess.run(command, env=self._env, capture_output=True, text=True)
        if result.returncode != 0:
            assert any(each in result.stderr for each in _REFUSALS), result.stderr
            return result.stderr.strip()
        live = self._world.note(self._cluster.get(instance.live))
        instance.rotated(
            *(moment, live["metadata"]["annotations"][f"{GROUP}/rotate"]),
            renews_token=only in (None, token),
            token_value=before and generated_in(before),
        )
        return None

    def set_peer(self, namespace, name, present):
        peers = set(self._world.peers[namespace])
        service = manifest("v1", "Service", name, namespace, spec={"clusterIP": "None"})
        if present:
            self.apply(service)
        else:
            self._cluster.delete(service, missing_ok=True)
        self._world.peers[namespace] = tuple(sorted(peers | {name} if present else peers - {name}))
        for instance in self._world.living:
            self._world.refresh_source(instance)

    def label_namespace(self, name, labels):
        """A None removes the label."""
        namespace = manifest("v1", "Namespace", name)
        self._world.note(self._cluster.patch(namespace, {"metadata": {"labels": labels}}))

    def serve_namespace(self, name, served):
        """Instances in a namespace that their Template does not admit fail, and keep all."""
        self.label_namespace(name, {SERVED: "yes" if served else None})

    def delete_object(self, ref):
        answer = self._cluster.request("DELETE", path_of(ref))
        self._world.deleted_by_hand.add((answer.get("details") or answer["metadata"])["uid"])

    def _write_instance(self, instance):
        instance.live = live = self.apply(instance_manifest(instance))
        known = moment_of(live), instance.inputs.count
        instance.generations.setdefault(live["metadata"]["generation"], known)
