"""Which signals are merged, and which go first."""

import asyncio
from dataclasses import replace
from types import SimpleNamespace

import pytest

from crds.refs import Subject
from watcher.checkpoint import Checkpoint, Checkpoints
from watcher.queue import Lane, QueuedSignal, SignalQueue, Undelivered
from workflows.signals import Cause


def signal(name, cause=Cause.CHANGE, lane=Lane.URGENT):
    return QueuedSignal("TemplateInstance", Subject("here", name, name), cause, "a test", lane)


@pytest.fixture
async def sender():
    delivered, refusals = asyncio.Queue(), []

    async def deliver(sent, wait):
        if refusals:
            raise refusals.pop()
        delivered.put_nowait((sent.subject.name, sent.cause))

    queue = SignalQueue(deliver, bulk_senders=1)
    running = asyncio.create_task(queue.run())
    yield SimpleNamespace(queue=queue, next=delivered.get, refusals=refusals)
    running.cancel()


async def test_a_burst_becomes_one_signal_with_the_greatest_cause(sender):
    for cause in (Cause.STATUS, Cause.DRIFT, Cause.STATUS):
        sender.queue.post(signal("a", cause))
    sender.queue.post(signal("last"))
    assert [await sender.next(), await sender.next()] == [
        ("a", Cause.DRIFT),
        ("last", Cause.CHANGE),
    ]


async def test_an_urgent_change_leaves_the_bulk_lane(sender):
    for name in ("a", "b"):
        sender.queue.post(signal(name, lane=Lane.BULK))
    sender.queue.post(signal("b"))
    assert (await sender.next())[0] == "b"
    sender.queue.bulk_open.set()
    assert (await sender.next())[0] == "a"
    assert len(sender.queue) == 0


async def test_a_signal_that_fails_is_sent_again(sender):
    sender.refusals.append(Undelivered())
    sender.queue.post(signal("a"))
    assert await sender.next() == ("a", Cause.CHANGE)


async def test_health_waits_for_a_backlog_but_a_drift_does_not(sender):
    behind = SimpleNamespace(behind=True, deleting=False)
    for uid in range(20):
        sender.queue.backlog.note(uid, behind)
    for name in ("healthy", "drifted"):
        sender.queue.post(signal(name, Cause.STATUS, Lane.HEALTH))
    sender.queue.post(signal("drifted", Cause.DRIFT))
    assert await sender.next() == ("drifted", Cause.DRIFT)
    for uid in range(20):
        sender.queue.backlog.note(uid, None)
    assert await sender.next() == ("healthy", Cause.STATUS)


async def test_a_merged_signal_goes_first_if_either_would_have():
    delivered = asyncio.Queue()
    queue = SignalQueue(lambda sent, _: delivered.put(sent.subject.name), bulk_senders=1)
    for name in "abc":
        queue.post(signal(name, lane=Lane.BULK))
    queue.post(replace(signal("c", lane=Lane.BULK), first=True))
    queue.bulk_open.set()
    running = asyncio.create_task(queue.run())
    assert [await delivered.get() for _ in "abc"] == ["c", "a", "b"]
    running.cancel()


async def test_a_signal_that_alone_is_refused_holds_up_no_checkpoint(monkeypatch):
    async def deliver(sent, _):
        tried.put_nowait(sent.subject.name)
        if sent.subject.name in refused:
            raise Undelivered

    async def until(condition):
        while not condition():
            await asyncio.sleep(0.01)

    monkeypatch.setattr("watcher.queue._RETRY_SECONDS", 0.01)
    monkeypatch.setattr("watcher.queue._SET_ASIDE_SECONDS", 0.05)
    tried, refused, queue = asyncio.Queue(), {"bad"}, SignalQueue(deliver, bulk_senders=1)
    running, checkpoints = asyncio.create_task(queue.run()), Checkpoints(queue, "x")
    queue.post(signal("bad"))
    assert [await tried.get() for _ in range(3)] == ["bad"] * 3
    assert (queue.delivered, queue.owed) == (0, []), "so far it looks like an outage"

    queue.post(signal("good"))
    await until(lambda: queue.delivered == queue.posted)
    stored = Checkpoint.read(checkpoints.latest({"kind": "7"}, ()), "x")
    assert (stored.positions, stored.owed) == ({"kind": "7"}, ["bad"])

    refused.clear()
    await until(lambda: not queue.owed)
    running.cancel()
