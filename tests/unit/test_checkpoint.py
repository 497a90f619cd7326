"""What a watcher leaves for the next, and how the resync is spread."""

import asyncio
from collections import Counter
from uuid import NAMESPACE_URL, uuid5

import pytest

from crds.refs import Subject
from kube.watch import is_newer
from watcher.checkpoint import Checkpoint, Checkpoints
from watcher.queue import Lane, QueuedSignal, SignalQueue
from watcher.sweep import is_resync_due
from workflows.signals import Cause

UIDS = [str(uuid5(NAMESPACE_URL, str(number))) for number in range(1000)]


def signal(name):
    return QueuedSignal("TemplateInstance", Subject("a", name, name), Cause.DRIFT, "", Lane.URGENT)


async def test_a_position_is_held_back_until_its_signals_have_arrived():
    sent, arrivals = asyncio.Queue(), {name: asyncio.Event() for name in ("a", "b", "c")}

    async def deliver(queued):
        sent.put_nowait(queued.subject.name)
        await arrivals[queued.subject.name].wait()

    async def arrive(name):
        arrivals[name].set()
        await asyncio.sleep(0)

    def reached(position):
        return Checkpoint.read(checkpoints.latest({"kind": position}, ()), "x").positions["kind"]

    queue = SignalQueue(deliver, bulk_slots=1)
    checkpoints, running = Checkpoints(queue, "x"), asyncio.create_task(queue.run())
    assert reached("1") == "1"
    for position, name in enumerate(arrivals, start=2):
        queue.post(signal(name))
        assert reached(str(position)) == "1"
        assert await sent.get() == name

    await arrive("b")
    assert reached("4") == "1"
    await arrive("a")
    assert reached("4") == "3"
    running.cancel()
    await asyncio.wait([running])
    assert reached("4") == "3"


@pytest.mark.parametrize(
    "text",
    [
        "",
        "{",
        "[]",
        '{"settings": "x", "positions": 3}',
        '{"settings": "y", "positions": {"a": "1"}}',
    ],
)
def test_a_checkpoint_that_is_damaged_or_of_other_settings_covers_nothing(text):
    assert Checkpoint.read(text, "x") == Checkpoint(settings="x")


@pytest.mark.parametrize(("unexamined", "doubted"), [(0, 0), (3, 3), (201, 1000)])
def test_workflows_that_no_sweep_has_examined_are_handed_on(unexamined, doubted):
    text = Checkpoints(SignalQueue(None, 1), "x").latest({}, UIDS[:unexamined])
    assert sum(map(Checkpoint.read(text, "x").is_unexamined, UIDS)) == doubted


def test_versions_are_compared_as_numbers_and_others_count_as_newer():
    assert is_newer("10", "9") and not is_newer("9", "10") and not is_newer("9", "9")
    assert is_newer("abc", "abc") and is_newer("", "5") and is_newer("5", "")


def test_the_resync_reaches_each_instance_once_and_evenly():
    start, sweeps = 1_800_000_123.4, range(10)
    due = [
        (uid, sweep)
        for sweep in sweeps
        for uid in UIDS
        if is_resync_due(uid, start + 60 * sweep, start + 60 * (sweep + 1), 600)
    ]
    assert sorted(uid for uid, _ in due) == sorted(UIDS)
    assert max(Counter(sweep for _, sweep in due).values()) < 140
