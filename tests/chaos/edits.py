"""What users do. Each edit is made on the cluster and in the model."""

import itertools
from collections import Counter
from contextlib import contextmanager
from dataclasses import replace

from tests.chaos.manifests import instance_manifest, template_manifest
from tests.chaos.model import EDITED, FLAWS, PARTS, Instance, Ref, Template, Version
from tests.support.cluster import ApiError
from tests.support.manifests import GROUP, config_map

NAMESPACES = ("team-a", "team-b")

_FIRST_MODES = ("off", "revert", "strict", "revert")
_FEWEST_INSTANCES, _MOST_INSTANCES = 8, 14
# The largest is applied by a regular activity, the others by local ones.
_COUNTS = (0, 0, 0, 0, 1, 1, 1, 2, 2, 2, 3, 3, 5, 5, 52)


class Edits:
    def __init__(self, cluster, world, chance, say):
        self.made = Counter()
        self._cluster = cluster
        self._world = world
        self._chance = chance
        self._say = say
        self._serial = itertools.count(1)
        self._weights = {
            self.update_template: 8,
            self.break_template: 1.5,
            self.change_mode: 1,
            self.replace_template: 0.5,
            self.create_instance: 4,
            self.update_instance: 4,
            self.delete_instance: 3,
            self.wipe_inventory: 1,
            self.edit_object: 2,
            self.delete_object: 2,
        }

    def populate(self):
        for mode in _FIRST_MODES:
            self._create_template(mode)
        for template in self._world.templates * 3:
            self._create_instance(template)

    def delete_everything(self):
        while self._world.templates:
            self._cluster.delete(self._world.templates.pop().live)
        for instance in self._world.living:
            self._delete_instance(instance)

    def make_one(self):
        (edit,) = self._chance.choices(list(self._weights), list(self._weights.values()))
        if subject := edit():
            self.made[edit.__name__] += 1
            self._say(f"{edit.__name__}: {subject}, at {self._world.moment}")

    def update_template(self):
        """Mends it, if it was broken."""
        template = self._chance.choice(self._world.templates)
        template.version = template.last_good = self._next_version(template.last_good.keepsake)
        return self._write_template(template)

    def break_template(self):
        """The broken text lacks every part, so acting on it would delete them."""
        template = self._chance.choice(self._world.templates)
        flaw = self._chance.choice(list(FLAWS))
        template.version = Version(next(self._serial), (), flaw=flaw)
        return self._write_template(template)

    def change_mode(self):
        template = self._chance.choice(self._world.templates)
        template.mode = "strict" if template.mode == "revert" else "revert"
        return self._write_template(template)

    def freeze_template(self):
        """Only for a quiet point: a freeze in mid-pass leaves a state that no model can name."""
        sound = [each for each in self._world.templates if not each.version.flaw]
        if not sound or any(each.mode == "off" for each in self._world.templates):
            return None
        template = self._chance.choice(sound)
        template.mode = "off"
        self.made["freeze_template"] += 1
        return self._write_template(template)

    def replace_template(self):
        template = self._chance.choice(self._world.templates)
        self._cluster.delete(template.live)
        self._world.templates.remove(template)
        users = self._world.users_of(template)
        for instance in users:
            self._delete_instance(instance)
        successor = self._create_template(template.mode)
        for _ in users:
            self._create_instance(successor)
        return f"{template.name} by {successor.name}"

    def create_instance(self):
        if len(self._world.living) >= _MOST_INSTANCES:
            return None
        return self._create_instance(self._chance.choice(self._world.templates))

    def update_instance(self):
        instance = self._chance.choice(self._world.living)
        instance.count = self._chance.choice(_COUNTS)
        instance.live = self._apply(instance_manifest(instance))
        instance.inputs_changed(self._world.moment)
        return f"{instance}, count {instance.count}"

    def delete_instance(self):
        if len(self._world.living) <= _FEWEST_INSTANCES:
            return None
        return self._delete_instance(self._chance.choice(self._world.living))

    def wipe_inventory(self):
        instance = self._chance.choice(self._world.living)
        if instance.template.mode == "off":
            return None
        instance.inventory_wiped = True
        self._note(self._cluster.patch_status(instance.live, {"renderedResources": None}))
        return instance

    def edit_object(self):
        instance, ref = self._pick_object()
        with _unless_missing_or_locked():
            if ref:
                live = self._cluster.get(ref.kind, ref.name, ref.namespace)
                edit = {"metadata": {"annotations": {"revision": EDITED}}}
                self._note(self._cluster.patch(live, edit))
                if instance.frozen:
                    instance.frozen[ref] = instance.frozen[ref]._replace(revision=EDITED)
                return ref
        return None

    def delete_object(self):
        instance, ref = self._pick_object()
        with _unless_missing_or_locked():
            if ref:
                path = f"/api/v1/namespaces/{ref.namespace}/{ref.kind.lower()}s/{ref.name}"
                answer = self._cluster.request("DELETE", path)
                uid = (answer.get("details") or answer["metadata"])["uid"]
                self._world.deleted_by_hand.add(uid)
                if instance.frozen:
                    instance.frozen[ref] = None
                return ref
        return None

    def _pick_object(self):
        """None of an instance that may freeze at any moment, with or without the edit."""
        instance = self._chance.choice(self._world.living)
        ref = self._chance.choice([ref for ref in instance.wanted if not ref.is_keepsake])
        is_freezing = instance.template.mode == "off" and instance.frozen is None
        return instance, None if is_freezing else ref

    def _next_version(self, keepsake=None):
        """A released object is never rendered again, since it would then be someone else's."""
        parts = tuple(part for part in PARTS if self._chance.random() < 0.65)
        version = Version(next(self._serial), parts)
        choices = [keepsake, keepsake, None, version.revision]
        return replace(version, keepsake=self._chance.choice(choices))

    def _create_template(self, mode):
        version = self._next_version()
        template = Template(f"template-{version.revision}", mode, version, version)
        self._world.templates.append(template)
        self._write_template(template)
        return template

    def _write_template(self, template):
        template.live = self._apply(template_manifest(template))
        for instance in self._world.users_of(template):
            instance.inputs_changed(self._world.moment)
        return f"{template.name}, {template.mode}, {template.version}"

    def _create_instance(self, template):
        """Takes the first free name, which is often that of a deleted instance."""
        taken = {instance.name for instance in self._world.instances}
        name = next(name for n in itertools.count(1) if (name := f"app{n}") not in taken)
        namespace, count = self._chance.choice(NAMESPACES), self._chance.choice(_COUNTS)
        instance = Instance(namespace, name, next(self._serial), template, count)
        instance.live = self._apply(instance_manifest(instance))
        instance.inputs_changed(self._world.moment)
        self._world.instances.append(instance)
        self._create_lookalike(instance)
        return instance

    def _create_lookalike(self, instance):
        """As a controller does that copies its parent's labels to a child."""
        labels = {
            f"{GROUP}/instance": instance.name,
            f"{GROUP}/instance-name": instance.name,
            f"{GROUP}/instance-namespace": instance.namespace,
            f"{GROUP}/instance-uid": instance.uid,
            f"{GROUP}/template-uid": instance.template.live["metadata"]["uid"],
        }
        ref = Ref("ConfigMap", instance.namespace, f"{instance.name}-child-{instance.serial}")
        made = self._apply(config_map(ref.name, ref.namespace, labels=labels))
        self._world.bystanders[ref] = made["metadata"]["resourceVersion"]

    def _delete_instance(self, instance):
        instance.delete(self._world.moment)
        self._cluster.delete(instance.live)
        return instance

    def _apply(self, manifest):
        return self._note(self._cluster.apply(manifest))

    def _note(self, written):
        self._world.moment = max(self._world.moment, int(written["metadata"]["resourceVersion"]))
        return written


@contextmanager
def _unless_missing_or_locked():
    try:
        yield
    except ApiError as error:
        if error.status not in (403, 404):
            raise
