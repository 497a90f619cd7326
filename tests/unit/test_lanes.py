"""Bulk work stays bulk, however it arrives."""

from collections import Counter
from unittest.mock import AsyncMock, MagicMock

import pytest

from crds.refs import Subject
from tests.support.manifests import instance, template
from watcher.catch_up import CatchUp
from watcher.directory import Directory
from watcher.queue import Lane
from watcher.sweep import Sweep
from watcher.watcher import Watcher


class Posted(list):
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
    watcher = Watcher(None, None, namespace="", sweep_seconds=60, bulk_senders=1)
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


def test_one_namespaces_flood_of_edits_is_bulk_and_anothers_edit_is_not():
    posted = Posted()
    directory = Directory({}, {}, posted)
    for number in range(300):
        directory.signal_change(Subject("busy", "app", str(number)), "created")
    directory.signal_change(Subject("calm", "app", "uid"), "created")

    assert 64 <= sum(signal.lane == Lane.URGENT for signal in posted) < 150
    assert posted[-1].lane == Lane.URGENT


def watcher_of(**spec):
    watcher = Watcher(None, None, namespace="", sweep_seconds=60, bulk_senders=1)
    published = live(template("app", "platform", **spec))
    watcher.templates.changed(published)
    watcher.instances.listed(set())
    posted = Posted()
    watcher.queue.post = posted.post
    return watcher, published, posted


def test_a_flood_of_chart_instances_is_paced_and_a_calm_namespace_gets_past_it():
    watcher, chart, posted = watcher_of(helm={})
    for number in range(40):
        watcher.instances.changed(live(instance(f"i{number}", "busy", chart)))
    watcher.instances.changed(live(instance("one", "calm", chart)))

    assert 6 <= sum(signal.lane == Lane.URGENT for signal in posted) < 20
    assert posted[-1].lane == Lane.URGENT


@pytest.mark.parametrize(
    ("spec", "least", "most"), [({"helm": {}}, 6, 40), ({"gotemplate": "# Nothing."}, 512, 750)]
)
def test_a_flood_over_many_namespaces_is_paced_too(spec, least, most):
    watcher, published, posted = watcher_of(**spec)
    for number in range(1500):
        watcher.instances.changed(live(instance(f"i{number}", f"team-{number}", published)))

    assert least <= sum(signal.lane == Lane.URGENT for signal in posted) < most
    assert all(signal.first for signal in posted if signal.lane == Lane.BULK)


async def test_the_sweep_does_not_ask_temporal_about_each_instance_of_a_waiting_flood():
    watcher = Watcher(None, None, namespace="", sweep_seconds=60, bulk_senders=1)
    watcher.instances.listed(set())
    for number in range(1000):
        watcher.instances.changed(live(instance(f"i{number}", "team", "app")))
    workflows = AsyncMock(**{"running.return_value": {}, "diagnose.return_value": None})
    directory = Directory(watcher.instances.known, {}, watcher.queue)
    await Sweep(MagicMock(), workflows, directory, watcher.queue, "", 60).run()

    assert workflows.diagnose.await_count == 50
