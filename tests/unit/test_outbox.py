"""Which signals are merged, and which go first."""

import asyncio
from types import SimpleNamespace

import pytest

from activities.contracts import Subject
from watcher.outbox import Lane, Letter, Outbox, Undelivered
from workflows.signals import Cause


def letter(name, cause=Cause.CHANGE, lane=Lane.URGENT):
    return Letter("TemplateInstance", Subject("here", name, name), cause, "a test", lane)


@pytest.fixture
async def office():
    delivered, refusals = asyncio.Queue(), []

    async def deliver(sent, wait):
        if refusals:
            raise refusals.pop()
        delivered.put_nowait((sent.subject.name, sent.cause))

    outbox = Outbox(deliver, bulk_senders=1)
    running = asyncio.create_task(outbox.run())
    yield SimpleNamespace(outbox=outbox, next=delivered.get, refusals=refusals)
    running.cancel()


async def test_a_burst_becomes_one_signal_with_the_greatest_cause(office):
    for cause in (Cause.STATUS, Cause.DRIFT, Cause.STATUS):
        office.outbox.post(letter("a", cause))
    office.outbox.post(letter("last"))
    assert [await office.next(), await office.next()] == [
        ("a", Cause.DRIFT),
        ("last", Cause.CHANGE),
    ]


async def test_an_urgent_change_leaves_the_bulk_lane(office):
    for name in ("a", "b"):
        office.outbox.post(letter(name, lane=Lane.BULK))
    office.outbox.post(letter("b"))
    assert (await office.next())[0] == "b"
    office.outbox.bulk_open.set()
    assert (await office.next())[0] == "a"
    assert len(office.outbox) == 0


async def test_a_signal_that_fails_is_sent_again(office):
    office.refusals.append(Undelivered())
    office.outbox.post(letter("a"))
    assert await office.next() == ("a", Cause.CHANGE)


async def test_health_waits_for_a_backlog_but_a_drift_does_not(office):
    behind = SimpleNamespace(behind=True, deleting=False)
    for uid in range(20):
        office.outbox.backlog.note(uid, behind)
    for name in ("healthy", "drifted"):
        office.outbox.post(letter(name, Cause.STATUS, Lane.HEALTH))
    office.outbox.post(letter("drifted", Cause.DRIFT))
    assert await office.next() == ("drifted", Cause.DRIFT)
    for uid in range(20):
        office.outbox.backlog.note(uid, None)
    assert await office.next() == ("healthy", Cause.STATUS)
