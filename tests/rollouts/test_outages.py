"""A rollout through a lost Temporal database, and through outages of the operator."""

import time

import pytest
from aiohttp import web

from tests.rollouts.support import CANARY, Fleet

pytestmark = pytest.mark.early


def test_soak_and_approvals_survive_a_lost_database(stack, cluster, new_operator, namespace, cli):
    operator = new_operator("run", "--sweep-interval", "1")
    fleet = Fleet(cluster, namespace, cli)
    fleet.start("a", "canary", stages=[CANARY | {"approval": True, "soak": "1h"}])
    fleet.edit("v2")
    fleet.reaches("WaitingForApproval")
    fleet.ask("approve")
    soaking = fleet.reaches("Soaking")
    cluster.patch(fleet.template, {"metadata": {"annotations": None}})

    stack.restart_temporal(wipe=True)
    fleet.ask("pause")
    fleet.reaches("Paused")
    fleet.ask("resume")

    assert fleet.reaches("Soaking") | {"reportRequest": None} == soaking | {"reportRequest": None}
    operator.kill()
    fleet.ask("abort")
    operator.start()
    fleet.reaches("RolledBack", id=soaking["id"])
    assert fleet.versions() == ["v1", "v1"]


def test_an_outage_of_the_watcher_uses_up_no_deadline(cluster, new_operator, namespace, cli):
    """The instance becomes healthy in time, but nobody is there to tell its workflow."""
    watcher, _ = new_operator("watcher"), new_operator("worker")
    fleet = Fleet(cluster, namespace, cli)
    fleet.start("a", progressDeadline="1h")
    fleet.edit("slow")
    fleet.reaches("Progressing", "is not current")

    watcher.stop()
    fleet.mark("a", "go")
    fleet.rollout["progressDeadline"] = "9s"
    fleet.edit("slow")
    overdue_at = time.monotonic() + 10
    cluster.wait_for(lambda: time.monotonic() > overdue_at)
    watcher.start()

    fleet.reaches("Complete", failed=0)


def test_a_rollout_that_may_not_read_its_ledger_says_so_and_guesses_nothing(
    cluster, proxy, new_operator, namespace, cli
):
    async def refuse(call):
        body = {"kind": "Status", "code": 403, "reason": "Forbidden", "message": "not today"}
        return web.json_response(body, status=403)

    new_operator(kubeconfig=proxy.kubeconfig)
    fleet = Fleet(cluster, namespace, cli)
    fleet.start("a", stages=[{"name": "all", "approval": True}])
    proxy.rule = lambda call: refuse if "template-operator-revisions-" in call.path else None

    fleet.edit("v2")

    fleet.reaches("Preflight", "not today")
    fleet.fails(fleet.add("b"), "RevisionLost")
    assert fleet.versions() == ["v1"]
    proxy.heal()
    fleet.reaches("WaitingForApproval")
    fleet.wait_applied("b", 1)


@pytest.mark.parametrize(("fault", "times"), [("forbid", 1), ("drop", 2)])
def test_a_fault_that_passes_rejects_no_revision(
    cluster, proxy, new_operator, namespace, cli, fault, times
):
    """After a restart of the API server, some connections may be dead while others work."""
    new_operator("run", kubeconfig=proxy.kubeconfig)
    fleet, refused = Fleet(cluster, namespace, cli), []
    fleet.start("a")

    def at_first(call):
        if len(refused) < times and "dryRun" in call.request.query and namespace in call.path:
            refused.append(call)
            return getattr(proxy, fault)
        return None

    proxy.rule = at_first
    fleet.edit("v2")

    def ending():
        status = fleet.template["status"]["rollout"]
        has_ended = status["revision"] == 2 and status["phase"] in ("Complete", "Rejected")
        return has_ended and status["phase"]

    assert (cluster.wait_for(ending), len(refused)) == ("Complete", times)
