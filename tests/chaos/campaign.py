"""Rounds of edits and faults, each followed by a quiet point at which all is checked."""

import json
import random
import time

from tests.chaos import checks
from tests.chaos.audit import Audit
from tests.chaos.edits import Edits
from tests.chaos.faults import Faults
from tests.chaos.model import HOME, NAMESPACES
from tests.chaos.snapshot import Snapshot
from tests.support.manifests import manifest

_EDITS_PER_FAULT = (2, 4)
_TRIES_PER_FAULT = 3
_WAIT_FOR_WORK = 1.0
_LOOK_EVERY = 1.0


class Violation(Exception):
    """The campaign stops. Its `findings` say why."""


class Campaign:
    """Any method may raise Violation. `options` are those of the command line."""

    def __init__(self, rig, options):
        self.findings = []
        self.settling_seconds = []
        self._rig = rig
        self._world = rig.world
        self._options = options
        self._audit = Audit(rig.world)
        self._chance = chance = random.Random(options.seed)
        self._rollout_chance = random.Random(f"rollouts {options.seed}")
        self._set_chance = random.Random(f"sets {options.seed}")
        self.edits = Edits(rig.cluster, rig.world, rig.users, chance, rig.say, options.without)
        self.faults = Faults(
            rig, self.edits, random.Random(f"faults {options.seed}"), options.without
        )

    def begin(self):
        cluster = self._rig.cluster
        for name in (HOME, *NAMESPACES):
            cluster.apply(manifest("v1", "Namespace", name))
        for name in NAMESPACES:
            cluster.wait_exists("ServiceAccount", "default", name)
        self._add_bystanders(Snapshot(cluster, self._world).objects)
        self._rig.fleet.wait_ready()
        self.edits.populate()
        self._rig.rollouts.begin()
        self._rig.sets.begin()
        self._quiet_point()

    def play_round(self, faults):
        if frozen := self.edits.freeze_template():
            self._rig.say(f"freeze_template: {frozen}")
            self._quiet_point()
        target = self.faults.struck.total() + faults
        for tries in range(_TRIES_PER_FAULT * faults):
            if self.faults.struck.total() < target:
                self._edit_and_strike(early_in_round=tries == 0)
        self.edits.readmit_namespace()
        self.edits.mend_dependency()
        self.faults.finish()
        self.settling_seconds.append(self._quiet_point())

    def end(self):
        """With everything deleted, only bystanders and released objects may remain."""
        self.edits.delete_everything()
        self._rig.rollouts.end()
        self._rig.sets.end()
        self._quiet_point()

    def replay(self):
        """Also after a Violation, which a history that does not replay may explain."""
        self.findings += self._rig.histories.replay()
        self._rig.tally["histories replayed"] = len(self._rig.histories)

    def _edit_and_strike(self, early_in_round):
        self.faults.prepare(early_in_round)
        for _ in range(self._chance.randint(*_EDITS_PER_FAULT)):
            self.edits.make_one()
        if published := self._rig.rollouts.step(self._rollout_chance):
            self._rig.say(f"roll_out: {published}")
        self._rig.say(f"set: {self._rig.sets.step(self._set_chance)}")
        at_work = self._rig.ledger.wait_for_write(self._world.moment, _WAIT_FOR_WORK)
        if fault := self.faults.strike():
            self._rig.tally["faults right after a write"] += at_work
            self._rig.say(f"FAULT {fault}")

    def _quiet_point(self):
        """The seconds that it took the cluster to agree with the model, and to stay so."""
        began, agreed_at = time.monotonic(), None
        while True:
            snapshot = Snapshot(self._rig.cluster, self._world)
            differences = self._differences(snapshot)
            overdue = differences and time.monotonic() - began > self._options.patience
            if overdue or (agreed_at and not differences):
                break
            agreed_at = None if differences else time.monotonic()
            time.sleep(_LOOK_EVERY)
        self.findings += differences + self._damage(snapshot)
        if differences or (self.findings and not self._options.keep_going):
            self._save(snapshot)
            raise Violation
        self._take_stock(snapshot)
        return agreed_at - began

    def _differences(self, snapshot):
        rig = self._rig
        found = list(
            checks.differences(
                self._world, snapshot, rig.cluster, rig.temporal.running(rig.fleet.task_queue)
            )
        )
        found += [*rig.rollouts.differences(), *rig.sets.differences()]
        if snapshot.staged and not rig.rollouts.live:
            found.append("a set, the staged Template or an instance of theirs is still there")
        if rig.ledger.moments != snapshot.moments:
            found.append("the ledger is behind the cluster")
        return found

    def _damage(self, snapshot):
        """What no amount of waiting can put right."""
        rig, entries = self._rig, self._rig.ledger.take_entries()
        rig.tally.update({f"{name} judged": len(each) for name, each in vars(entries).items()})
        with (rig.stack.state_dir / "logs" / "ledger.log").open("a") as log:
            log.writelines(f"{entry}\n" for each in vars(entries).values() for entry in each)
        rig.histories.collect()
        unnoticed, self.faults.episodes.findings = self.faults.episodes.findings, []
        findings = self._audit.findings(entries)
        rig.tally.update(self._audit.take_tally())
        return [
            *unnoticed,
            *rig.rollouts.findings(),
            *rig.sets.findings(),
            *rig.histories.new_failures(),
            *rig.fleet.crashes(),
            *checks.touched_bystanders(self._world, snapshot),
            *findings,
        ]

    def _take_stock(self, snapshot):
        world, tally, released = self._world, self._rig.tally, snapshot.released()
        world.instances = world.living
        for instance in world.instances:
            instance.settled(
                snapshot.contents(instance),
                frozen=snapshot.is_frozen(instance),
                has_saved_render=snapshot.has_saved_render(instance),
            )
            tally[f"instances checked, as the {instance.template.identity}"] += 1
            tally["held orphans checked"] += len(instance.held)
            tally[f"instances checked, {_state_of(instance)}"] += 1
        self._add_bystanders(released)
        self._rig.backups.take(snapshot)
        tally.update({"objects released": len(released), "quiet points": 1})
        self._rig.say("quiet point")

    def _add_bystanders(self, objects):
        for ref, obj in objects.items():
            self._world.bystanders[ref] = obj["metadata"]["resourceVersion"]

    def _save(self, snapshot):
        found = [*snapshot.templates.values(), *snapshot.instances.values()]
        found += snapshot.claimed.values()
        path = self._rig.stack.state_dir / "logs" / "cluster.json"
        path.write_text(json.dumps(found, indent=1))


def _state_of(instance):
    if instance.suspended:
        return "suspended"
    broken = instance.template.version.flaw and instance.frozen is None
    return "broken" if broken else instance.template.mode
