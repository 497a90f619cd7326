"""The operator's four processes, and all that goes wrong around them."""

from collections import Counter

from tests.support.operator import Operator
from tests.support.temporal_view import workflow_id

# Dealt like cards, so that even a short campaign meets every fault.
_DECK = {
    "kill_worker": 7,
    "kill_watcher": 3,
    "terminate_workflow": 6,
    "restart_api_server": 1,
    "restart_temporal": 2,
    "wipe_temporal": 1,
}
_LOGGED_BUGS = ("internal error", "Traceback (most recent call last)")


class Fleet:
    """A context manager: two workers and two watchers."""

    def __init__(self, stack):
        self.workers = [Operator(stack, f"worker-{n}", "worker") for n in (1, 2)]
        self.watchers = [Operator(stack, f"watcher-{n}", "watcher") for n in (1, 2)]
        self.all = self.workers + self.watchers

    def __enter__(self):
        for each in self.all:
            each.start(wait=False)
        return self

    def __exit__(self, *_):
        for each in self.all:
            each.kill()

    def wait_ready(self):
        for each in self.all:
            each.wait_ready()

    def crashes(self):
        for each in self.all:
            if not each.running:
                yield f"{each.process.name} exited by itself: {each.process.log_tail(3)}"
            for line in each.logs().splitlines():
                if any(mark in line for mark in _LOGGED_BUGS):
                    yield f"{each.process.name} logged a bug: {line}"


class Faults:
    def __init__(self, stack, fleet, temporal, world, chance):
        self.struck = Counter()
        self.failures_before_wipes = []
        self._stack = stack
        self._fleet = fleet
        self._temporal = temporal
        self._world = world
        self._chance = chance
        self._deck = []
        self._next = None
        self._victim = None

    def prepare(self):
        """Does all that takes time, so that `strike` can fall in the middle of a pass."""
        self._deck = self._deck or self._shuffled()
        self._next = self._deck.pop()
        group = self._fleet.watchers if self._next == "kill_watcher" else self._fleet.workers
        self._victim = self._chance.choice(group)
        if self._next.startswith("kill"):
            self._victim.wait_ready()
        if self._next == "wipe_temporal":
            self.failures_before_wipes += self._temporal.failures()

    def strike(self):
        """Its name, or None if it found nothing to hit."""
        if getattr(self, f"_{self._next}")() is False:
            self._deck.append(self._next)  # As just after a wipe, when no workflow runs.
            return None
        self.struck[self._next] += 1
        return self._next

    def _shuffled(self):
        """Every kind comes once before any comes again."""
        first = list(_DECK)
        rest = [name for name, cards in _DECK.items() for _ in range(cards - 1)]
        return self._chance.sample(rest, len(rest)) + self._chance.sample(first, len(first))

    def _kill_worker(self):
        self._victim.kill()
        self._victim.start(wait=False)

    _kill_watcher = _kill_worker

    def _terminate_workflow(self):
        """That of something just edited, since it is likely at work."""

        def last_edit(subject):
            edited = [subject.live, getattr(subject, "template", subject).live]
            return max(int(obj["metadata"]["resourceVersion"]) for obj in edited)

        subjects = sorted([*self._world.instances, *self._world.templates], key=last_edit)
        skipped = self._chance.randrange(4)
        candidates = subjects[::-1][skipped:]
        return any(self._temporal.terminate(workflow_id(each.live)) for each in candidates)

    def _restart_api_server(self):
        self._stack.restart_api_server()

    def _restart_temporal(self):
        self._stack.restart_temporal()

    def _wipe_temporal(self):
        self._stack.restart_temporal(wipe=True)
