"""A rollout that version 0.2.0 has left in any phase goes on, with its approvals."""

import os
import subprocess

import pytest

from template_operator.stack.operator import PROGRAM
from tests.rollouts.support import CANARY, Fleet, own
from tests.support.cluster import Cluster
from tests.support.manifests import GROUP, manifest, secret
from tests.support.temporal_view import TemporalView, workflow_id
from tests.support.webhook import Webhook

pytestmark = [pytest.mark.cluster, pytest.mark.release_check, pytest.mark.timeout(900)]

EARLY = {"name": "early", "count": 1, "approval": True}
DATA = own(secret("data", data={"key": "{{ randAlpha 9 }}"}))


def ask(fleet, verb, approval=""):
    value = fleet.template["status"]["rollout"]["id"] + f"/{approval}" * bool(approval)
    annotations = {f"{GROUP}/rollout-{verb}": value}
    fleet.cluster.patch(fleet.template, {"metadata": {"annotations": annotations}})


def approve_the_canary(fleet, version, **canary):
    """The approval is taken off the Template again, so that only the ledger has it."""
    fleet.start("a", "canary", stages=[CANARY | {"approval": True} | canary, EARLY])
    fleet.edit(version)
    fleet.reaches("WaitingForApproval", stage="canary")
    ask(fleet, "approve", "stage/canary")
    fleet.cluster.wait_for(lambda: fleet.versions() == ["v1", version])
    fleet.cluster.patch(fleet.template, {"metadata": {"annotations": None}})


def finish(fleet, version):
    fleet.reaches("WaitingForApproval", stage="early", updated=1)
    assert fleet.versions() == ["v1", version]
    ask(fleet, "approve", "stage/early")
    fleet.cluster.wait_for(lambda: fleet.versions() == [version] * 2)
    fleet.mark("a", "go")
    fleet.reaches("Complete", updated=2, stableRevision=2)


# Each scene runs under the release up to its `yield`, and from there under this build.
def preflight(fleet, folder):
    fleet.start("a", "canary", stages=[CANARY, EARLY])
    with Webhook(fleet.cluster, fleet.namespace, folder, timeout_seconds=30) as webhook:
        webhook.hang("canary-main")
        fleet.edit("v2")
        fleet.reaches("Preflight", revision=2)
        yield
    finish(fleet, "v2")


def progressing(fleet, _):
    approve_the_canary(fleet, "slow")
    fleet.reaches("Progressing")
    yield
    fleet.mark("canary", "go")
    finish(fleet, "slow")


def soaking(fleet, _):
    approve_the_canary(fleet, "v2", soak="1h")
    until = fleet.reaches("Soaking")["message"]
    yield
    fleet.rollout["maxConcurrent"] = 1
    fleet.edit("v2")
    assert fleet.reaches("Soaking")["message"] == until
    fleet.rollout["stages"][0]["soak"] = "1s"
    fleet.edit("v2")
    finish(fleet, "v2")


def waiting(fleet, _):
    approve_the_canary(fleet, "v2")
    fleet.reaches("WaitingForApproval", stage="early")
    yield
    finish(fleet, "v2")


def paused(fleet, _):
    approve_the_canary(fleet, "v2")
    fleet.reaches("WaitingForApproval", stage="early")
    ask(fleet, "pause")
    ask(fleet, "approve", "stage/early")
    fleet.reaches("Paused")
    yield
    fleet.rollout["maxConcurrent"] = 1
    fleet.edit("v2")
    assert fleet.reaches("Paused") and fleet.versions() == ["v1", "v2"]
    fleet.cluster.patch(fleet.template, {"metadata": {"annotations": None}})
    fleet.reaches("Complete", updated=2)


def deleting(fleet, _):
    fleet.start("a", more=[DATA])
    fleet.edit("v2")
    approval = fleet.reaches("WaitingForApproval", "may hold data")["approval"]
    yield
    ask(fleet, "approve", approval)
    fleet.reaches("Complete")
    fleet.cluster.wait_gone("Secret", "a-data", fleet.namespace)


def rolling_back(fleet, _):
    approve_the_canary(fleet, "v2", soak="1h")
    fleet.reaches("Soaking")
    fleet.mark("canary", "sick")
    fleet.reaches("RollingBack")
    yield
    fleet.mark("canary", "sick", None)
    assert fleet.reaches("RolledBack") and fleet.versions() == ["v1", "v1"]


def halted(fleet, _):
    fleet.start("a", "canary", stages=[CANARY], onFailure="Halt")
    fleet.edit("bad")
    fleet.reaches("Halted")
    yield
    assert fleet.versions() == ["v1", "bad"]
    ask(fleet, "abort")
    assert fleet.reaches("RolledBack") and fleet.versions() == ["v1", "v1"]


def refused(phase, *edit):
    def scene(fleet, _):
        fleet.start("a", "canary", stages=[CANARY])
        fleet.edit(*edit)
        fleet.reaches(phase)
        yield
        fleet.rollout["maxConcurrent"] = 1
        fleet.edit(*edit)
        fleet.add("b")
        fleet.wait_applied("b", 1)
        assert fleet.reaches(phase) and fleet.versions() == ["v1"] * 3

    return scene


def complete(fleet, _):
    fleet.start("a")
    yield
    fleet.rollout["maxConcurrent"] = 1
    fleet.edit("v1")
    assert fleet.reaches("Complete", stableRevision=1) and fleet.versions() == ["v1"]


SCENES = {
    "rolled-back": refused("RolledBack", "bad"),
    "rejected": refused("Rejected", "v2", '{{ fail "no" }}'),
    **{
        scene.__name__.replace("_", "-"): scene
        for scene in (
            complete,
            halted,
            deleting,
            paused,
            waiting,
            soaking,
            progressing,
            rolling_back,
            preflight,
        )
    },
}


@pytest.fixture(scope="module")
def released_version():
    """The first release had no rollouts."""
    return "0.2.0"


@pytest.fixture(scope="module")
def before(dev, tmp_path_factory):
    cluster, begun = Cluster(dev), {}
    cluster.apply(manifest("v1", "Namespace", "platform"))
    for name, scene in SCENES.items():
        cluster.apply(manifest("v1", "Namespace", name))
        fleet = Fleet(cluster, name, None)
        next(rest := scene(fleet, tmp_path_factory.mktemp(name)))
        begun[name] = fleet, rest, fleet.template["status"]["rollout"]["id"]
    env = os.environ | {"TEMPORAL_ADDRESS": dev.temporal.address}
    replayed = subprocess.run([*PROGRAM, "replay"], env=env, capture_output=True, text=True)
    waiting_id = workflow_id(begun["waiting"][0].template | {"kind": "Rollout"})
    assert (replayed.returncode, f"{waiting_id}: will be replaced" in replayed.stdout) == (0, True)
    dev.upgrade()
    return begun


@pytest.mark.parametrize("name", list(SCENES)[::-1])
def test_it_goes_on_as_the_same_try(dev, before, name):
    fleet, rest, rollout_id = before[name]

    assert next(rest, None) is None

    assert fleet.template["status"]["rollout"]["id"] == rollout_id
    running = workflow_id(fleet.template | {"kind": "Rollout"})
    fleet.cluster.wait_for(lambda: not TemporalView(dev).is_running(running))
    assert "Traceback" not in dev.operator_log()
