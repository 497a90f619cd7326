"""Bulk work stays bulk, however it arrives."""

from collections import Counter
from unittest.mock import AsyncMock, MagicMock

import pytest

from tests.support.manifests import instance, template
from watcher.catch_up import CatchUp
from watcher.directory import Directory
from watcher.queue import Lane
from watcher.sweep import Sweep
from watcher.watcher import Watcher


class Posted(list):
    is_bulk_open = False

    def post(self, signal, paced=False):
        self.append(signal)


def live(obj):
    name = obj["metadata"]["name"]
    known = {
        "uid": f"{obj['kind']}-{name}",
        "generation": 1,
        "creationTimestamp": "2026-01-01T00:00:00Z",
    }
    return obj | {"metadata": obj["metadata"] | known, "status": {"observedGeneration": 1}}


async def test_a_start_without_a_checkpoint_is_bulk_work_whatever_is_listed_first():
    watcher = Watcher(None, None, namespace="", trusts=bool, sweep_seconds=60, bulk_slots=1)
    posted = Posted()
    watcher.queue.post = posted.post
    for number in range(40):
        watcher.instances.changed(live(instance(f"i{number}", "team", f"t{number}")))
    watcher.instances.listed(set(watcher.instances.known))
    for number in range(40):
        watcher.templates.changed(live(template(f"t{number}", "team", "# Nothing.")))
    CatchUp(Directory(watcher.instances.known, {}, posted)).signal(has_checkpoint=False)

    assert Counter((signal.kind, signal.lane) for signal in posted) == {
        ("TemplateInstance", Lane.BULK): 40,
        ("Template", Lane.BULK): 40,
    }


def watcher_of(**spec):
    watcher = Watcher(None, None, namespace="", trusts=bool, sweep_seconds=60, bulk_slots=1)
    published = live(template("app", "platform", **spec))
    watcher.templates.changed(published)
    watcher.instances.listed(set())
    posted = Posted()
    watcher.queue.post = posted.post
    return watcher, published, posted


@pytest.mark.parametrize(("spec", "weight"), [({"helm": {}}, 2), ({"gotemplate": "# Nothing."}, 1)])
def test_a_new_instance_is_urgent_and_one_of_a_chart_takes_more_slots(spec, weight):
    watcher, published, posted = watcher_of(**spec)
    watcher.instances.changed(live(instance("one", "team", published)))

    assert [(signal.lane, signal.weight) for signal in posted] == [(Lane.URGENT, weight)]


async def test_the_sweep_does_not_ask_temporal_about_each_instance_of_a_waiting_flood():
    watcher = Watcher(None, None, namespace="", trusts=bool, sweep_seconds=60, bulk_slots=1)
    watcher.instances.listed(set())
    for number in range(1000):
        watcher.instances.changed(live(instance(f"i{number}", "team", "app")))
    workflows = AsyncMock(**{"running.return_value": {}, "diagnose.return_value": None})
    directory = Directory(watcher.instances.known, {}, watcher.queue)
    await Sweep(MagicMock(), workflows, directory, "", 60, 0).run()

    assert workflows.diagnose.await_count == 50
