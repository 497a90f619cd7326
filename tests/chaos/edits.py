"""Picks what users do next. Each edit returns what it was made on, or None if it found nothing."""

import itertools
import math
from collections import Counter
from contextlib import contextmanager
from dataclasses import replace

from tests.chaos import accounts
from tests.chaos.accounts import APPLY_AS
from tests.chaos.manifests import base_manifest, fixed_template_manifests
from tests.chaos.model import (
    CHART_FLAWS,
    CREATED_ONCE,
    EDITED,
    FLAWS,
    NAMESPACES,
    PARTS,
    Inputs,
    Instance,
    Ref,
    Template,
    Version,
)
from tests.chaos.objects import moment_of
from tests.support.cluster import ApiError
from tests.support.manifests import GROUP, config_map, secret

WEIGHTS = {
    "update_template": 7,
    "break_template": 1.5,
    "change_mode": 1,
    "change_identity": 1,
    "replace_template": 0.3,
    "create_instance": 2.5,
    "update_instance": 3,
    "label_instance": 2,
    "suspend_instance": 1,
    "delete_instance": 2,
    "wipe_inventory": 1,
    "approve_prune": 4,
    "rotate": 2,
    "reconcile": 1,
    "change_source": 1,
    "label_namespace": 0.5,
    "expel_namespace": 0.3,
    "break_dependency": 0.7,
    "edit_object": 2,
    "overwrite_secret": 1,
    "delete_object": 2,
}
# An instance with so many items is applied and pruned by a regular activity, not a local one.
MANY = 52

_FIRST_MODES = ("off", "revert", "strict", "revert")
_FEWEST_INSTANCES, _MOST_INSTANCES = 8, 14
# Helm takes far longer than the other engines.
_MOST_CHART_USERS = 2
_MOST_SUSPENDED = 2
_COUNTS = (0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 5, 5, MANY)
_TIERS = ("plain", "premium")
_PEERS = ("alpha", "beta", "gamma")
_EDITS_WHILE_EXPELLED = 6


class Edits:
    def __init__(self, cluster, world, users, chance, say, without=()):
        self.made = Counter()
        self._cluster = cluster
        self._world = world
        self._users = users
        self._chance = chance
        self._say = say
        self._serial = itertools.count(1)
        self._weights = {name: weight for name, weight in WEIGHTS.items() if name not in without}
        self._identities = itertools.cycle(APPLY_AS)
        self._expelled = None
        self._readmit_at = 0
        self._mend_at = None
        self._ordered = 0.5 if "break_dependency" in self._weights else 0
        """The share of versions that have waves, and of instances that have a dependency."""

    def populate(self):
        for each in accounts.all_objects():
            self._users.apply(each)
        self._world.fixed_templates = list(map(self._users.apply, fixed_template_manifests()))
        for namespace in NAMESPACES:
            self._world.bases[namespace] = self._users.apply(base_manifest(namespace))
            self._users.serve_namespace(namespace, True)
            for peer in _PEERS[:2]:
                self._users.set_peer(namespace, peer, True)
        for index, mode in enumerate(_FIRST_MODES, start=1):
            self._create_template(mode, is_chart=index == len(_FIRST_MODES))
        for template in self._world.templates * 3:
            self._create_instance(template)

    def delete_everything(self):
        while self._world.templates:
            self._cluster.delete(self._world.templates.pop().live)
        for each in (*self._world.fixed_templates, *self._world.bases.values()):
            self._cluster.delete(each)
        self._world.fixed_templates, self._world.bases = [], {}
        for instance in self._world.living:
            self._users.delete_instance(instance)

    def make_one(self):
        if self.made.total() >= self._readmit_at:
            self.readmit_namespace()
        if self._mend_at and self.made.total() >= self._mend_at:
            self.mend_dependency()
        (name,) = self._chance.choices(list(self._weights), list(self._weights.values()))
        if subject := getattr(self, name)():
            self.made[name] += 1
            self._say(f"{name}: {subject}, at {self._world.moment}")

    def update_template(self):
        """Mends it, if it was broken."""
        template = self._chance.choice(self._world.templates)
        template.version = template.last_good = self._next_version(template.last_good.keepsake)
        return self._write_template(template)

    def drop_parts(self, template):
        """Only the anchor, and what the instances' inputs add, is still rendered."""
        template.version = template.last_good = Version(next(self._serial), ())
        return self._write_template(template)

    def break_template(self):
        """The broken text lacks every part, so acting on it would delete them."""
        template = self._chance.choice(self._world.templates)
        flaw = self._chance.choice(list(CHART_FLAWS if template.is_chart else FLAWS))
        template.version = Version(next(self._serial), (), flaw=flaw)
        return self._write_template(template)

    def change_mode(self):
        template = self._chance.choice(self._world.templates)
        template.mode = "strict" if template.mode == "revert" else "revert"
        return self._write_template(template)

    def change_identity(self):
        template = self._chance.choice(self._world.templates)
        template.identity = self._chance.choice(sorted(APPLY_AS.keys() - {template.identity}))
        return self._write_template(template)

    def freeze_template(self):
        """Only for a quiet point: a freeze in mid-pass leaves a state that no model can name."""
        halted = [each.template for each in self._world.living if each.suspended]
        sound = [t for t in self._world.templates if not t.version.flaw and t not in halted]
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
            self._users.delete_instance(instance)
        successor = self._create_template(template.mode, template.is_chart)
        for _ in users:
            self._create_instance(successor)
        return f"{template.name} by {successor.name}"

    def create_instance(self):
        if len(self._world.living) >= _MOST_INSTANCES:
            return None
        return self._create_instance(self._chance.choice(self._world.templates))

    def update_instance(self):
        instance = self._pick_instance()
        self._users.change_instance(instance, count=self._chance.choice(_COUNTS))
        return f"{instance}, {instance.inputs}"

    def label_instance(self):
        instance = self._pick_instance()
        (other,) = set(_TIERS) - {instance.inputs.tier}
        self._users.change_instance(instance, tier=other)
        return f"{instance}, {instance.inputs}"

    def suspend_instance(self):
        """Or resumes one."""
        suspended = [each for each in self._world.living if each.suspended]
        enough = len(suspended) >= _MOST_SUSPENDED
        instance = self._chance.choice(suspended) if enough else self._pick_instance()
        if instance.template.mode == "off":
            return None
        self._users.suspend(instance, not instance.suspended)
        return f"{instance}, {instance.suspended}"

    def delete_instance(self):
        if len(self._world.living) <= _FEWEST_INSTANCES:
            return None
        self._users.delete_instance(instance := self._pick_instance())
        return instance

    def wipe_inventory(self):
        instance = self._pick_instance()
        if instance.template.mode == "off":
            return None
        instance.inventory_wiped = True
        self._world.note(self._cluster.patch_status(instance.live, {"renderedResources": None}))
        return instance

    def approve_prune(self):
        """Of one instance that asks for it. Others go on waiting, often across a quiet point."""
        living = {each.uid: each for each in self._world.living}
        asking = [
            live
            for live in self._cluster.list("TemplateInstance")
            if live["metadata"]["uid"] in living and live.get("status", {}).get("heldOrphans")
        ]
        # Drawn in any case, so that later choices don't depend on the operator's pace.
        position = self._chance.random()
        if not asking:
            return None
        live = asking[int(position * len(asking))]
        instance = living[live["metadata"]["uid"]]
        self._users.approve_prune(instance, live["status"])
        return f"{instance}, {', '.join(map(str, sorted(instance.approvals[-1].refs)))}"

    def rotate(self):
        """A rotation of only the anchor, which has no generated value, must change nothing."""
        instance = self._pick_instance()
        only = self._chance.choice([None, None, instance.token, instance.anchor])
        if instance.template.mode == "off":
            return None
        if refusal := self._users.rotate(instance, only):
            self._say(f"rotate was refused for {instance}: {refusal}")
            return None
        return f"{instance}, {only or 'all objects'}"

    def reconcile(self):
        """It starts a pass, and changes no input."""
        instance = self._pick_instance()
        annotations = {"reconcile.stakater.com/timestamp": str(next(self._serial))}
        patch = {"metadata": {"annotations": annotations}}
        self._world.note(self._cluster.patch(instance.live, patch))
        return instance

    def change_source(self):
        namespace, peer = self._chance.choice(NAMESPACES), self._chance.choice(_PEERS)
        self._users.set_peer(namespace, peer, peer not in self._world.peers[namespace])
        return f"{namespace}, {self._world.peers[namespace]}"

    def label_namespace(self):
        """It starts a pass for each instance there, and changes no input."""
        namespace = self._chance.choice(NAMESPACES)
        self._users.label_namespace(namespace, {"audit": str(next(self._serial))})
        return namespace

    def expel_namespace(self):
        """For a few edits, and never across a quiet point."""
        if self._expelled:
            return None
        self._expelled = self._chance.choice(NAMESPACES)
        self._readmit_at = self.made.total() + _EDITS_WHILE_EXPELLED
        self._users.serve_namespace(self._expelled, False)
        return self._expelled

    def readmit_namespace(self):
        if namespace := self._expelled:
            self._expelled = None
            self._users.serve_namespace(namespace, True)
            self._say(f"readmit_namespace: {namespace}, at {self._world.moment}")

    def break_dependency(self):
        """For a few edits, and never across a quiet point."""
        if self._mend_at:
            return None
        namespace = self._chance.choice(NAMESPACES)
        self._mend_at = self.made.total() + 2 * _EDITS_WHILE_EXPELLED
        self._users.apply(base_manifest(namespace, works=False))
        self._world.base_outages.append([namespace, self._world.moment, math.inf])
        return namespace

    def mend_dependency(self):
        if self._mend_at:
            self._mend_at, outage = None, self._world.base_outages[-1]
            outage[2] = moment_of(self._users.apply(base_manifest(outage[0])))
            self._say(f"mend_dependency: {outage[0]}, at {outage[2]}")

    def edit_object(self):
        instance, ref = self._pick_object(lambda ref, content: content != CREATED_ONCE)
        edit = {"metadata": {"annotations": {"revision": EDITED}}}
        return self._change(instance, ref, lambda live: self._cluster.patch(live, edit))

    def overwrite_secret(self):
        """An apply of `stringData` changes `data`, and takes no field from the operator."""
        instance, ref = self._pick_object(lambda ref, _: ref.name.endswith("-token"))

        def overwrite(live):
            edit = secret(ref.name, ref.namespace, {"key": EDITED})
            edit["metadata"]["uid"] = live["metadata"]["uid"]  # So that it creates nothing.
            return self._cluster.apply(edit, manager="kubectl")

        return self._change(instance, ref, overwrite)

    def delete_object(self):
        instance, ref = self._pick_object(lambda *_: True)
        with _unless_missing_or_locked():
            if ref:
                self._users.delete_object(ref)
                if ref in (instance.frozen or ()):
                    instance.frozen[ref] = None
                return ref
        return None

    def _change(self, instance, ref, write):
        with _unless_missing_or_locked():
            if ref:
                self._world.note(write(self._cluster.get(ref.kind, ref.name, ref.namespace)))
                if ref in (instance.frozen or ()):
                    instance.frozen[ref] = instance.frozen[ref]._replace(revision=EDITED)
                return ref
        return None

    def _pick_instance(self):
        return self._chance.choice([each for each in self._world.living if not each.reserved])

    def _pick_object(self, suits):
        """None of an instance that may freeze or halt at any moment, with or without the edit."""
        broken = [each for each in self._world.living if each.template.version.flaw]
        instance = self._chance.choice(self._world.living + 2 * broken)
        refs = [
            ref
            for ref, content in instance.wanted.items()
            if ref.is_plain and not ref.is_keepsake and suits(ref, content)
        ]
        is_freezing = instance.template.mode == "off" and instance.frozen is None
        if is_freezing or instance.suspended or not refs:
            return instance, None
        return instance, self._chance.choice(refs)

    def _next_version(self, keepsake=None):
        """A released object is never rendered again, since it would then be someone else's."""
        parts = tuple(part for part, (_, share) in PARTS.items() if self._chance.random() < share)
        version = Version(
            next(self._serial), parts, has_waves=self._chance.random() < self._ordered
        )
        choices = [keepsake, keepsake, None, version.revision]
        return replace(version, keepsake=self._chance.choice(choices))

    def _create_template(self, mode, is_chart):
        version = self._next_version()
        template = Template(f"template-{version.revision}", mode, version, version, is_chart)
        template.identity = next(self._identities)
        self._world.templates.append(template)
        self._write_template(template)
        return template

    def _write_template(self, template):
        self._users.write_template(template)
        engine = "chart" if template.is_chart else "go"
        settings = f"{template.mode}, as {template.identity}"
        return f"{template.name}, {engine}, {settings}, {template.version}"

    def _create_instance(self, template):
        """Takes the first free name, which is often that of a deleted instance."""
        chance, others = self._chance, self._world.instances
        if template.is_chart and len(self._world.users_of(template)) >= _MOST_CHART_USERS:
            return None
        taken = {instance.name for instance in others}
        name = next(name for n in itertools.count(1) if (name := f"app{n}") not in taken)
        instance = Instance(
            *(chance.choice(NAMESPACES), name, next(self._serial), template),
            Inputs(chance.choice(_COUNTS), chance.choice(_TIERS), ()),
            depends_on_base=chance.random() < self._ordered,
            has_source=chance.random() < 0.5,
            defines_widgets=template.mode != "off" and not any(o.defines_widgets for o in others),
        )
        self._users.create_instance(instance)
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
        ref = Ref("ConfigMap", instance.namespace, f"{instance.name}-copy-{instance.serial}")
        made = self._users.apply(config_map(ref.name, ref.namespace, labels=labels))
        self._world.bystanders[ref] = made["metadata"]["resourceVersion"]


@contextmanager
def _unless_missing_or_locked():
    try:
        yield
    except ApiError as error:
        if error.status not in (403, 404, 409):
            raise
