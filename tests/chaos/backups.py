"""A backup at each quiet point, from which a lost instance comes back with new UIDs."""

from dataclasses import replace
from typing import NamedTuple

from tests.chaos.model import RESTORABLE, Instance, Ref, Values

_SET_BY_THE_SERVER = ("uid", "resourceVersion", "creationTimestamp", "generation")


class Backup(NamedTuple):
    original: Instance
    model: Instance
    """The original as it then was."""
    live: dict
    objects: dict


class Backups:
    def __init__(self, cluster, world, users, fleet):
        self._cluster = cluster
        self._world = world
        self._users = users
        self._fleet = fleet
        self._taken = []

    @property
    def usable(self):
        return [
            each for each in self._taken if not (each.original.deleted or each.original.reserved)
        ]

    def take(self, snapshot):
        """Of the instances that are in sync or frozen, and have no child and no custom kind."""
        self._taken = []
        for each in self._world.living:
            objects = snapshot.owned_by(each)
            at_rest = each.frozen or not (each.suspended or each.template.version.flaw)
            if at_rest and not each.defines_widgets and all(r.kind in RESTORABLE for r in objects):
                model = replace(each, frozen=each.frozen and dict(each.frozen))
                self._taken.append(Backup(each, model, snapshot.instances[each.uid], objects))

    def restore(self, backup, *, with_inventory):
        """The objects first, and then the instance with its status. The original must be gone."""
        old = backup.model
        self._delete_keepsakes(old)
        for obj in backup.objects.values():
            metadata = {k: v for k, v in obj["metadata"].items() if k not in _SET_BY_THE_SERVER}
            made = self._cluster.create(obj | {"apiVersion": "v1", "metadata": metadata})
            self._world.restored.add(made["metadata"]["uid"])
        frozen = old.frozen if old.template.mode == "off" else None
        new = Instance(
            *(old.namespace, old.name, old.serial, old.template, old.inputs, old.has_source),
            former_uids=old.uids,
            frozen=frozen,
            timeline=[(0, set(frozen))] if frozen else [],
            versions=old.versions,
            seen=old.seen,
            held=old.held,
            inventory_wiped=not with_inventory,
            values=Values(record_lost=True),
        )
        status = backup.live["status"] | ({} if with_inventory else {"renderedResources": None})
        with self._fleet.hiding(f"/namespaces/{old.namespace}/templateinstances/{old.name}"):
            self._users.create_instance(new)
            finalizers = backup.live["metadata"]["finalizers"]
            self._cluster.patch(new.live, {"metadata": {"finalizers": finalizers}})
            self._world.note(self._cluster.patch_status(new.live, status))
        return new

    def _delete_keepsakes(self, old):
        """Those released since the backup are lost too. They would be in the new one's way."""
        for obj in self._cluster.list("ConfigMap", old.namespace):
            ref = Ref("ConfigMap", old.namespace, obj["metadata"]["name"])
            is_its_own = ref.is_keepsake and ref.name.endswith(f"-{old.serial}")
            if is_its_own and ref not in self._world.bystanders:
                self._users.delete_object(ref)
