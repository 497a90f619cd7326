"""A change of an object's status is urgent if something waits for it, and not otherwise."""

from types import SimpleNamespace

import pytest

from tests.support.manifests import instance
from watcher.directory import Directory
from watcher.known import KnownInstance
from watcher.queue import Lane

WAITING = {"wait": {"since": "2026-01-01T00:00:00Z", "reason": "WaitingForWave"}}


def known(name, status=None, **spec):
    raw = instance(name, "team", "app", **spec) | {"status": status or {}}
    raw["metadata"] |= {"uid": name, "generation": 1, "creationTimestamp": "2026-01-01T00:00:00Z"}
    return KnownInstance.of(raw)


def signals(changed, *others):
    posted, instances = [], {each.subject.uid: each for each in (changed, *others)}
    queue = SimpleNamespace(post=lambda signal, paced: posted.append(signal))
    directory = Directory(instances, {}, queue)
    for each in instances.values():
        directory.reindex(None, each)
    directory.signal_progress(changed, "apps/v1/Deployment")
    directory.signal_instance(changed.subject, "an edit")
    return posted


@pytest.mark.parametrize(
    ("instances", "lane"),
    [
        ([known("a")], Lane.HEALTH),
        ([known("a", WAITING)], Lane.URGENT),
        ([known("a"), known("b", dependsOn=[{"name": "a"}])], Lane.HEALTH),
        ([known("a"), known("b", WAITING, dependsOn=[{"name": "a"}])], Lane.URGENT),
    ],
)
def test_the_lane_follows_from_who_waits(instances, lane):
    assert signals(*instances)[0].lane == lane


def test_a_namespaces_waits_share_one_flow_apart_from_its_edits():
    (first, edit), (second, _) = signals(known("a", WAITING)), signals(known("b", WAITING))
    assert first.flow == second.flow != edit.flow
