"""Rounds of edits and faults, each followed by a quiet point at which all is checked."""

import random
import time
from collections import Counter

from tests.chaos import checks
from tests.chaos.edits import NAMESPACES, Edits
from tests.chaos.faults import Faults
from tests.chaos.manifests import HOME
from tests.chaos.model import World
from tests.support.manifests import manifest
from tests.support.temporal_view import TemporalView

_EDITS_PER_FAULT = (2, 5)
_WAIT_FOR_WORK = 1.0
_LOOK_EVERY = 1.0


class Violation(Exception):
    def __init__(self, findings):
        super().__init__("\n".join(findings))


class Campaign:
    """`say` is told of every edit and fault. Any method may raise Violation."""

    def __init__(self, stack, cluster, fleet, ledger, seed, patience, say):
        self.tally = Counter()
        self.settling_seconds = []
        self._cluster = cluster
        self._fleet = fleet
        self._ledger = ledger
        self._patience = patience
        self._say = say
        self._world = world = World()
        self._temporal = TemporalView(stack)
        self._chance = random.Random(seed)
        self.edits = Edits(cluster, world, self._chance, say)
        self.faults = Faults(stack, fleet, self._temporal, world, random.Random(f"faults {seed}"))

    def begin(self):
        for name in (HOME, *NAMESPACES):
            self._cluster.apply(manifest("v1", "Namespace", name))
        for name in NAMESPACES:
            self._cluster.wait_exists("ServiceAccount", "default", name)
        self._add_bystanders(checks.Snapshot(self._cluster, self._world).objects)
        self._fleet.wait_ready()
        self.edits.populate()
        self._quiet_point()

    def play_round(self, faults):
        if frozen := self.edits.freeze_template():
            self._say(f"freeze_template: {frozen}")
            self._quiet_point()
        target = self.faults.struck.total() + faults
        while self.faults.struck.total() < target:
            self._edit_and_strike()
        self.settling_seconds.append(self._quiet_point())

    def end(self):
        """With everything deleted, only bystanders and released objects may remain."""
        self.edits.delete_everything()
        self._quiet_point()

    def _edit_and_strike(self):
        self.faults.prepare()
        for _ in range(self._chance.randint(*_EDITS_PER_FAULT)):
            self.edits.make_one()
        at_work = self._ledger.wait_for_write(self._world.moment, _WAIT_FOR_WORK)
        if fault := self.faults.strike():
            self.tally["faults right after a write"] += at_work
            self._say(f"FAULT {fault}")

    def _quiet_point(self):
        """The seconds that it took the cluster to agree with the model, and to stay so."""
        began, agreed_at = time.monotonic(), None
        while True:
            snapshot = checks.Snapshot(self._cluster, self._world)
            _require_none(self._damage(snapshot))
            differences = self._differences(snapshot)
            if agreed_at and not differences:
                break
            agreed_at = None if differences else time.monotonic()
            if time.monotonic() - began > self._patience:
                _require_none(differences)
            time.sleep(_LOOK_EVERY)
        _require_none(self.faults.failures_before_wipes + self._temporal.failures())
        self._take_stock(snapshot)
        return agreed_at - began

    def _damage(self, snapshot):
        """What no amount of waiting can put right."""
        deletions = self._ledger.take_deletions()
        self.tally["deletions judged"] += len(deletions)
        return [
            *checks.wrongful_deletions(self._world, deletions),
            *checks.touched_bystanders(self._world, snapshot),
            *self._fleet.crashes(),
        ]

    def _differences(self, snapshot):
        running = self._temporal.running()
        found = list(checks.differences(self._world, snapshot, self._cluster, running))
        if self._ledger.alive != {obj["metadata"]["uid"] for obj in snapshot.objects.values()}:
            found.append("the ledger is behind the cluster")
        return found

    def _take_stock(self, snapshot):
        world, released = self._world, snapshot.released()
        world.instances = world.living
        for instance in world.instances:
            instance.settled(snapshot.contents(instance), frozen=snapshot.is_frozen(instance))
            broken = instance.template.version.flaw and instance.frozen is None
            self.tally[f"instances checked, {'broken' if broken else instance.template.mode}"] += 1
        self._add_bystanders(released)
        self.tally.update({"objects released": len(released), "quiet points": 1})
        self._say("quiet point")

    def _add_bystanders(self, objects):
        for ref, obj in objects.items():
            self._world.bystanders[ref] = obj["metadata"]["resourceVersion"]


def _require_none(findings):
    if findings:
        raise Violation(findings)
