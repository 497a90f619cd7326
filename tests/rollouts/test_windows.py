"""Windows on the real clock. `tests/decisions` has the calendar's corners."""

import time
from datetime import UTC, datetime

import pytest

from tests.cluster.support import Workflows
from tests.rollouts.support import Fleet
from tests.support.cluster import condition


def closed_until(moment):
    """A daily window that denies, began some minutes ago, and ends at that moment."""
    began = datetime.fromtimestamp(int(time.time()) - 600, UTC).replace(second=0)
    seconds = moment - int(began.timestamp())
    return {"kind": "deny", "schedule": f"{began:%M %H} * * *", "duration": f"{seconds}s"}


@pytest.mark.early
def test_a_wait_for_a_window_survives_a_restart_and_a_lost_database(
    stack, cluster, new_operator, namespace, cli
):
    operator = new_operator("run", "--sweep-interval", "1")
    fleet = Fleet(cluster, namespace, cli)
    fleet.start("a", windows=[closed_until(int(time.time()) + 3600)])
    fleet.edit("v2")
    status = fleet.reaches("WaitingForWindow")
    assert status["opensAt"] in fleet.ask("status")
    assert 'phase="WaitingForWindow"' in operator.get("/metrics")[1]
    fleet.wait_applied(fleet.add("new")["metadata"]["name"], 1)
    cluster.delete(fleet.get("ConfigMap", "a-main"))
    cluster.wait_for(lambda: fleet.versions() == ["v1", "v1"])

    fleet.rollout["windows"] = [closed_until(opens_at := int(time.time()) + 20)]
    fleet.edit("v2")
    operator.restart()
    stack.restart_temporal(wipe=True)

    fleet.reaches("Complete", id=status["id"])
    written = fleet.get("ConfigMap", "a-main")["metadata"]["managedFields"][0]["time"]
    assert datetime.fromisoformat(written).timestamp() >= opens_at


def test_approve_now_opens_it_for_one_rollout(fleet, stack, cluster):
    fleet.start("a", windows=[closed_until(int(time.time()) + 3600)])
    fleet.edit("v2")
    fleet.reaches("WaitingForWindow")
    workflow = fleet.template | {"kind": "Rollout"}
    cluster.wait_for(
        lambda: any(
            each.HasField("timer_started_event_attributes")
            and each.timer_started_event_attributes.start_to_fire_timeout.seconds > 3000
            for each in Workflows(stack, cluster).events(workflow)
        )
    )

    assert "nothing to approve" in fleet.command("approve").err
    assert "revision 2 is waiting" in fleet.command("approve", "--now", "--revision", "3").err
    fleet.ask("approve", "--now", "--revision", "2")

    fleet.reaches("Complete", revision=2)
    fleet.edit("v3")
    fleet.reaches("WaitingForWindow")


def test_an_invalid_window_makes_the_template_invalid_and_releases_nobody(fleet, cluster):
    fleet.start("a")
    fleet.rollout["windows"] = [{"kind": "allow", "schedule": "0 9 * * 8", "duration": "1h"}]

    live = cluster.wait_reason(fleet.edit("v2"), "ValidationFailed", "Valid")

    assert "windows[0].schedule" in condition(live, "Valid")["message"]
    fleet.reaches("Preflight", "windows[0].schedule", stalled=True)
    assert fleet.versions() == ["v1"]
