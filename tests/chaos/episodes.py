"""The faults that take time. Edits and other faults go on meanwhile.

Each is a generator, which yields whenever it has to wait. One that ends without having yielded
has found nothing to hit. Other edits may spoil its aim, so no wait is without an end.
"""

import time
from contextlib import contextmanager

from tests.chaos import accounts
from tests.chaos.edits import MANY
from tests.chaos.model import HOME, NAMESPACES, RESTORABLE, Confirmation
from tests.chaos.role import VERBS
from tests.cluster.support import touch
from tests.support.cluster import inventory
from tests.support.manifests import GROUP

# Temporal gives a silent worker's task to another after 10 s.
_PAUSE_SECONDS = 13
_HALF_OPEN_PATIENCE = 100


class Episodes:
    def __init__(self, rig, edits, chance):
        self._edits = edits
        self.findings = []
        self._rig = rig
        self._chance = chance

    def pause_worker(self):
        """SIGSTOP in the middle of a step, until another worker has overtaken it."""
        instance = self._pick(self._in_sync())
        scene = self._chance.choice([self._in_prune, self._in_prune, self._in_apply, None])
        try:
            if instance and scene:
                with _reserved(instance):
                    yield from scene(instance)
            elif (yield from self._pause_at(lambda call: True)):
                yield from _rest(_PAUSE_SECONDS)
        finally:
            self._rig.fleet.resume()
        self._rig.say("the paused worker goes on")
        yield from _rest(2)

    def lose_permission(self):
        """The operator may not touch the sources' kind, or one that it renders."""
        world, resource = (
            self._rig.world,
            self._chance.choice(["services"] * 3 + ["serviceaccounts"]),
        )
        world.deny_sources(resource == "services")
        self._rig.role.take(resource, VERBS)
        self._rig.say(f"the operator has lost {resource}, at {world.moment}")
        yield from _rest(5)
        self._rig.role.give_back(resource, VERBS)
        world.deny_sources(False)
        self._rig.say(f"the operator has {resource} again, at {world.moment}")

    def lose_account(self):
        yield from self._without(accounts.account(self._chance.choice([HOME, *NAMESPACES])))

    def lose_binding(self):
        yield from self._without(accounts.rights(self._chance.choice([HOME, *NAMESPACES])))

    def lose_tenant_binding(self):
        """The staged fleet writes as the tenant identity. It gets a pass, but no new revision."""
        rig, fleet = self._rig, self._rig.rollouts.live[1:]
        live = rig.cluster.find("ClusterRoleBinding", "template-operator-default-tenant-edit")
        if not live:
            return

        def phases():
            return {rig.cluster.get(each).get("status", {}).get("phase") for each in fleet}

        with rig.rollouts.left_alone():
            if not (yield from _until(rig.rollouts.comes_to_rest, 60)):
                return
            losing = self._without(live | {"metadata": {"name": live["metadata"]["name"]}})
            next(losing)
            for each in fleet:
                touch(rig.cluster, each)
            yield from losing
            yield from _until(lambda: phases() == {"Ready"}, 90)

    def _without(self, obj):
        said = f"the {obj['kind']} {obj['metadata']}"
        self._rig.cluster.delete(obj)
        self._rig.say(f"{said} is lost, at {self._rig.world.moment}")
        yield from _rest(5)
        self._rig.users.apply(obj)
        self._rig.say(f"{said} is back, at {self._rig.world.moment}")

    def refuse_delete(self):
        """A label or a source drops an object and takes it back unseen, while the delete waits."""
        rig, proxy = self._rig, self._rig.fleet.watchers_proxy
        if not (target := self._pick(list(self._droppable()))):
            return
        instance, ref, want = target
        right = f"{ref.kind.lower()}s", ("delete",)

        def is_refused():
            entries = inventory(rig.cluster.find(instance.live) or {})
            return entries.get((ref.kind, ref.name), {}).get("status") == "Failed"

        with _reserved(instance):
            rig.role.take(*right)
            want(False)
            yield from _until(is_refused, 8)
            proxy.silence_watches()
            if not instance.deleted:
                want(True)
            since = rig.world.moment
            yield from _rest(3)  # A try that began before has been refused by then.
            rig.role.give_back(*right)
            instance.confirmations.append(Confirmation(since, rig.world.moment, ref))
            rig.say(f"{ref} is wanted since {since}, and deletable since {rig.world.moment}")
            yield from _rest(5)
            proxy.cut_watches()

    def half_open_watches(self):
        """Every open watch falls silent, and neither end is told."""
        proxy = self._rig.fleet.watchers_proxy
        proxy.silence_watches()
        if not proxy.silenced:
            return
        if not (yield from _until(lambda: not proxy.silenced, _HALF_OPEN_PATIENCE)):
            self.findings.append(f"a half-open watch went unnoticed for {_HALF_OPEN_PATIENCE} s")
            proxy.cut_watches()
        self._rig.say("no watch is half-open any more")

    def restore_instance(self):
        """An instance is lost with its objects, and comes back from the last backup."""
        usable = self._rig.backups.usable
        if backup := self._pick(usable + 3 * [each for each in usable if each.model.frozen]):
            yield from self._restore(backup, with_inventory=True)

    def restore_without_inventory(self):
        """Its Template has dropped objects meanwhile, so only their labels lead to them."""
        usable = [each for each in self._rig.backups.usable if each.model.template.mode != "off"]
        if backup := self._pick(usable):
            yield from self._restore(backup, with_inventory=False)

    def _restore(self, backup, *, with_inventory):
        rig, lost = self._rig, backup.original
        rig.users.delete_instance(lost)

        def is_gone():
            labels = f"{GROUP}/instance-uid={lost.uid},{GROUP}/instance-name"
            return not rig.cluster.find(lost.live) and not any(
                "annotations" in obj["metadata"]  # A lookalike has none.
                for kind in RESTORABLE
                for obj in rig.cluster.list(kind, lost.namespace, labels)
            )

        if (yield from _until(is_gone, 40)) and lost.template in rig.world.templates:
            if not with_inventory:
                rig.say(f"drop_parts: {self._edits.drop_parts(lost.template)}")
            restored = rig.backups.restore(backup, with_inventory=with_inventory)
            state = "frozen" if restored.frozen else "in sync"
            rig.tally[
                f"instances restored, {state if with_inventory else 'without inventory'}"
            ] += 1
            rig.say(f"restored {restored} as {restored.uid}, at {rig.world.moment}")

    def chart_outage(self):
        self._rig.repository.down = True
        yield from _rest(4)
        self._rig.repository.down = False

    def _in_prune(self, instance):
        """The objects that it is deleting are wanted again."""
        yield from self._resize(instance, MANY)
        yield from self._overtake(instance, "DELETE", 0, MANY)

    def _in_apply(self, instance):
        """The objects that it is creating are unwanted again."""
        yield from self._resize(instance, 0)
        yield from self._overtake(instance, "PATCH", MANY, 0)

    def _overtake(self, instance, method, count, next_count):
        items = f"/namespaces/{instance.namespace}/configmaps/{instance.name}-item-"
        pausing = self._pause_at(lambda call: call.method == method and items in call.path)
        self._set_count(instance, count)
        if (yield from pausing):
            paused_at = time.monotonic()
            yield from self._resize(instance, next_count, patience=25)
            yield from _rest(paused_at + _PAUSE_SECONDS - time.monotonic())

    def _pause_at(self, matches):
        """Not a generator itself, so that the trap is set before the caller's next edit."""
        fleet = self._rig.fleet
        fleet.pause_at(matches)

        def wait():
            if paused := (yield from _until(lambda: fleet.paused, 10)):
                self._rig.tally["workers paused in mid-step"] += 1
                self._rig.say(f"{paused.process.name} is paused")
            return paused

        return wait()

    def _resize(self, instance, count, patience=10):
        def is_applied():
            live = self._rig.cluster.find(instance.live)
            status = live.get("status", {}) if live else {}
            seen = status.get("phase"), status.get("observedGeneration")
            return instance.deleted or seen == ("Ready", instance.live["metadata"]["generation"])

        self._set_count(instance, count)
        yield from _until(is_applied, patience)

    def _set_count(self, instance, count):
        if not instance.deleted:
            self._rig.users.change_instance(instance, count=count)
            self._rig.say(f"{instance} has {instance.inputs}, at {self._rig.world.moment}")

    def _droppable(self):
        """Objects that a label or a source adds: the instance, the Ref, and a switch for it."""
        users = self._rig.users
        for each in (one for one in self._in_sync() if one.template.identity == "operator"):

            def want_premium(wanted, each=each):
                users.change_instance(each, tier="premium" if wanted else "plain")

            def want_peer(wanted, each=each, peers=each.inputs.peers):
                users.set_peer(each.namespace, peers[0], wanted)

            if each.inputs.tier == "premium":
                yield each, each.ref("ServiceAccount", "premium"), want_premium
            if each.inputs.peers:
                yield each, each.ref("Secret", f"peer-{each.inputs.peers[0]}"), want_peer

    def _in_sync(self):
        return [
            each
            for each in self._rig.world.living
            if each.template.mode != "off" and not (each.suspended or each.template.version.flaw)
        ]

    def _pick(self, choices):
        return self._chance.choice(choices) if choices else None


@contextmanager
def _reserved(instance):
    instance.reserved = True
    yield
    instance.reserved = False


def _rest(seconds):
    yield from _until(lambda: False, seconds)


def _until(check, seconds):
    """Returns the check's first truthy result, or a falsy one after `seconds`."""
    deadline = time.monotonic() + seconds
    while True:
        yield
        if (outcome := check()) or time.monotonic() > deadline:
            return outcome
