"""Which signals are merged, which go first, and how the slots are shared."""

import asyncio
from collections import Counter
from dataclasses import replace

import pytest

from crds.refs import Subject
from watcher.checkpoint import Checkpoint, Checkpoints
from watcher.queue import URGENT_SLOTS, Lane, QueuedSignal, SignalQueue, Undelivered
from workflows.signals import Cause


def signal(name, cause=Cause.CHANGE, lane=Lane.URGENT, namespace="here", **details):
    subject = Subject(namespace, name, f"{namespace}/{name}")
    return QueuedSignal("TemplateInstance", subject, cause, "a test", lane, **details)


class Workers:
    """Takes signals at once, and finishes the work for one only when told to."""

    def __init__(self):
        self.queue = SignalQueue(self._deliver, bulk_slots=2)
        self.refused = set()
        self.tried = asyncio.Queue()
        self.at_work = {}

    async def next(self):
        sent = await self.tried.get()
        return sent.subject.name, sent.cause

    async def busy_with(self):
        """Counts the unfinished work by namespace, once the queue has sent all that it will."""
        for _ in range(20):
            await asyncio.sleep(0)
        return Counter(subject.namespace for subject in self.at_work)

    def finish(self, namespace):
        self.at_work.pop(next(each for each in self.at_work if each.namespace == namespace)).set()

    def flood(self, namespace, count=100, **details):
        for number in range(count):
            self.queue.post(signal(str(number), namespace=namespace, **details))

    async def _deliver(self, sent):
        self.tried.put_nowait(sent)
        if sent.subject.name in self.refused:
            raise Undelivered
        return self.at_work.setdefault(sent.subject, asyncio.Event()).wait


@pytest.fixture
async def workers(monkeypatch):
    monkeypatch.setattr("watcher.queue._RETRY_SECONDS", 0.01)
    monkeypatch.setattr("watcher.queue._SET_ASIDE_SECONDS", 0.05)
    monkeypatch.setattr("watcher.queue._LINGER_SECONDS", 600)
    monkeypatch.setattr("watcher.queue._HEALTH_DELAY", 0)
    made = Workers()
    running = asyncio.create_task(made.queue.run())
    yield made
    running.cancel()


async def until(condition):
    while not condition():
        await asyncio.sleep(0.01)


async def test_a_burst_becomes_one_signal_with_the_greatest_cause(workers):
    for cause in (Cause.STATUS, Cause.DRIFT, Cause.STATUS):
        workers.queue.post(signal("a", cause))
    workers.queue.post(signal("last"))
    assert [await workers.next() for _ in range(2)] == [("a", Cause.DRIFT), ("last", Cause.CHANGE)]


@pytest.mark.parametrize("lanes", [(Lane.BULK, Lane.URGENT), (Lane.URGENT, Lane.BULK)])
async def test_a_merged_signal_is_urgent_if_either_was(workers, lanes):
    workers.queue.post(signal("a", lane=Lane.BULK))
    for lane in lanes:
        workers.queue.post(signal("b", lane=lane))
    assert (await workers.next())[0] == "b"
    workers.queue.open_bulk()
    assert (await workers.next())[0] == "a"
    assert len(workers.queue) == 0


async def test_a_signal_that_fails_is_sent_again(workers):
    workers.refused.add("a")
    workers.queue.post(signal("a"))
    await workers.next()
    workers.refused.clear()
    assert await workers.next() == ("a", Cause.CHANGE)


async def test_a_flood_goes_as_fast_as_its_work_ends_and_holds_up_nobody(workers):
    workers.flood("busy")
    assert await workers.busy_with() == {"busy": URGENT_SLOTS / 2}

    workers.finish("busy")
    assert await workers.busy_with() == {"busy": URGENT_SLOTS / 2}
    assert len(workers.queue) == 100 - URGENT_SLOTS / 2 - 1

    workers.queue.post(signal("one", namespace="calm"))
    assert (await workers.busy_with())["calm"] == 1


@pytest.mark.parametrize("floods", [2, 5, 12])
async def test_floods_whose_work_hangs_share_alike_and_leave_room(workers, floods):
    for number in range(floods):
        workers.flood(f"busy-{number}")
    shares = (await workers.busy_with()).values()
    assert len(shares) == floods and max(shares) - min(shares) <= 1

    workers.queue.post(signal("one", namespace="calm"))
    assert (await workers.busy_with())["calm"] == 1


async def test_more_bulk_slots_give_a_flood_more_room_too(workers):
    workers.queue._bulk_slots = 10
    workers.flood("busy")
    assert await workers.busy_with() == {"busy": 20}


@pytest.mark.parametrize(("weight", "at_once"), [(1, URGENT_SLOTS), (2, URGENT_SLOTS / 2)])
async def test_a_flood_over_many_namespaces_is_bounded_too(workers, weight, at_once):
    for number in range(1500):
        workers.flood(f"team-{number}", 1, weight=weight)
    assert (await workers.busy_with()).total() == at_once


async def test_namespaces_take_turns_at_bulk_work(workers):
    workers.queue.open_bulk()
    workers.flood("large", lane=Lane.BULK)
    assert await workers.busy_with() == {"large": 2}
    workers.flood("small", 1, lane=Lane.BULK)
    for _ in range(2):
        workers.finish("large")
    assert await workers.busy_with() == {"large": 1, "small": 1}


async def test_health_yields_to_a_backlog_without_starving_and_a_drift_does_not_yield(workers):
    workers.flood("busy", URGENT_SLOTS // 2 + 1)
    workers.flood("healthy", cause=Cause.STATUS, lane=Lane.HEALTH)
    assert (await workers.busy_with())["healthy"] == 1

    workers.finish("busy")
    assert (await workers.busy_with())["healthy"] == 2

    workers.queue.post(signal("99", Cause.DRIFT, namespace="healthy"))
    assert (await workers.busy_with())["healthy"] == 3


async def test_a_slot_that_nobody_wants_is_given_back_without_asking(workers, monkeypatch):
    monkeypatch.setattr("watcher.queue._LINGER_SECONDS", 0)
    for number in range(3 * URGENT_SLOTS):
        workers.queue.post(signal(str(number)))
        assert (await workers.busy_with())["here"] == number + 1


async def test_a_signal_that_alone_is_refused_holds_up_no_checkpoint(workers):
    queue, checkpoints = workers.queue, Checkpoints(workers.queue, "x")
    workers.refused.add("bad")
    queue.post(signal("bad"))
    assert [(await workers.next())[0] for _ in range(3)] == ["bad"] * 3
    assert (queue.delivered, queue.owed) == (0, []), "so far it looks like an outage"

    queue.post(signal("good"))
    await until(lambda: queue.delivered == queue.posted)
    stored = Checkpoint.read(checkpoints.latest({"kind": "7"}, ()), "x")
    assert (stored.positions, stored.owed) == ({"kind": "7"}, ["here/bad"])

    workers.refused.clear()
    await until(lambda: not queue.owed)


async def test_signals_for_two_kinds_with_one_uid_are_not_merged(workers):
    """A record that names only a UID can make the watcher take a set for a lost Template."""
    for kind in ("Template", "TemplateInstanceSet"):
        workers.queue.post(replace(signal("same"), kind=kind))
    await workers.busy_with()

    sent = [workers.tried.get_nowait().kind for _ in range(workers.tried.qsize())]
    assert sent == ["Template", "TemplateInstanceSet"]
