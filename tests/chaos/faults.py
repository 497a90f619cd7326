"""Deals the faults, and strikes those that take no time."""

import itertools
import time
from collections import Counter

from template_operator.stack.local import OPERATOR_NAMESPACE
from tests.chaos.episodes import Episodes
from tests.chaos.objects import moment_of
from tests.support.manifests import GROUP
from tests.support.temporal_view import workflow_id

# Dealt like cards. The first hand has one of each, so that even a short campaign meets them all.
DECK = {
    "kill_worker": 27,
    "kill_watcher": 12,
    "terminate_workflow": 27,
    "restart_api_server": 4,
    "restart_temporal": 7,
    "wipe_temporal": 4,
    "change_task_queue": 1,
    "pause_worker": 4,
    "lose_permission": 5,
    "lose_account": 4,
    "lose_binding": 4,
    "lose_tenant_binding": 2,
    "refuse_delete": 2,
    "half_open_watches": 1,
    "restore_instance": 3,
    "restore_without_inventory": 3,
    "lose_saved_render": 5,
    "chart_outage": 2,
}
_LONG = {"pause_worker", "refuse_delete", "half_open_watches"}
# What would end an episode before it has shown anything.
_SPOILERS = {
    "pause_worker": {*_LONG, "kill_worker", "change_task_queue"},
    "refuse_delete": {*_LONG, "kill_watcher", "change_task_queue"},
    "half_open_watches": {*_LONG, "kill_watcher", "change_task_queue"},
}
_LOOK_EVERY = 0.25


class Faults:
    def __init__(self, rig, edits, chance, without=()):
        self.struck = Counter()
        self.episodes = Episodes(rig, edits, chance)
        self._rig = rig
        self._chance = chance
        self._cards = {name: cards for name, cards in DECK.items() if name not in without}
        self._deck = chance.sample(list(self._cards), len(self._cards))
        self._running = {}
        self._queues = (f"queue-{number}" for number in itertools.count(1))
        self._next = None
        self._victim = None

    def prepare(self, early_in_round):
        """Does all that takes time, so that `strike` can fall in the middle of a pass."""
        self._next = self._draw(early_in_round)
        fleet = self._rig.fleet
        group = fleet.watchers if self._next == "kill_watcher" else fleet.workers
        self._victim = self._chance.choice(group)
        if self._next.startswith("kill"):
            self._victim.wait_ready()
        if self._next == "wipe_temporal":
            self._rig.histories.collect()

    def strike(self):
        """Its name, or None if it found nothing to hit."""
        name = self._next
        if hasattr(self.episodes, name):
            self._running[name] = getattr(self.episodes, name)()
            hit = self._step(name)
        else:
            hit = getattr(self, f"_{name}")() is not False
        if not hit:
            self._deck.append(name)  # As just after a wipe, when no workflow runs.
            return None
        self.struck[name] += 1
        return name

    def advance(self):
        for name in list(self._running):
            self._step(name)

    def finish(self):
        while self._running:
            time.sleep(_LOOK_EVERY)
            self.advance()

    def _step(self, name):
        """Whether the episode goes on."""
        try:
            next(self._running[name])
        except StopIteration:
            del self._running[name]
        return name in self._running

    def _draw(self, early_in_round):
        """A long fault waits for the start of a round, as its end would hold up the quiet point."""
        if not self._deck:
            self._deck = list(Counter(self._cards).elements())
            self._chance.shuffle(self._deck)
        while True:
            self.advance()
            barred = {*self._running}.union(*(_SPOILERS.get(name, ()) for name in self._running))
            if playable := [name for name in self._deck if name not in barred]:
                break
            time.sleep(_LOOK_EVERY)
        name = next((each for each in playable if (each in _LONG) == early_in_round), playable[0])
        self._deck.remove(name)
        return name

    def _kill_worker(self):
        self._victim.kill()
        self._victim.start(wait=False)

    _kill_watcher = _kill_worker

    def _terminate_workflow(self):
        """That of something just edited, since it is likely at work."""

        def last_edit(subject):
            return max(map(moment_of, [subject.live, getattr(subject, "template", subject).live]))

        world, rollouts = self._rig.world, self._rig.rollouts
        if (
            rollouts.live
            and self._chance.random() < 0.2
            and self._rig.temporal.terminate(rollouts.workflow_id)
        ):
            return True
        subjects = sorted([*world.instances, *world.templates], key=last_edit)
        skipped = self._chance.randrange(4)
        candidates = subjects[::-1][skipped:]
        return any(self._rig.temporal.terminate(workflow_id(each.live)) for each in candidates)

    def _lose_saved_render(self):
        cluster, instance = self._rig.cluster, self._chance.choice(self._rig.world.living)
        saved = cluster.list("Secret", OPERATOR_NAMESPACE, f"{GROUP}/saved-render={instance.uid}")
        for secret in saved:
            cluster.delete(secret, missing_ok=True)
        if saved:
            instance.was_applied = False
            instance.values.lose_record()
            self._rig.say(f"{instance} has lost its saved render, at {self._rig.world.moment}")
        return bool(saved)

    def _restart_api_server(self):
        self._rig.stack.restart_api_server()

    def _restart_temporal(self):
        self._rig.stack.restart_temporal()

    def _wipe_temporal(self):
        self._rig.stack.restart_temporal(wipe=True)

    def _change_task_queue(self):
        """No worker polls the old queue again, which strands every workflow."""
        queue = next(self._queues)
        for each in self._rig.fleet.all:
            each.kill()
            each.env["TEMPLATE_OPERATOR_TASK_QUEUE"] = queue
            each.start(wait=False)
