"""An instance says which revision it runs, since its tenant may not read the Template."""

from tests.rollouts.support import PATIENCE
from tests.support.cluster import condition

STAGES = [
    {"name": "canary", "selector": {"matchLabels": {"tier": "canary"}}},
    {"name": "others", "approval": True},
]


def says(fleet, name, reason, message):
    def is_said(live):
        found = condition(live, "UpToDate")
        return (found.get("reason"), found.get("message")) == (reason, message)

    def is_announced():
        events = fleet.events(reason)
        return any((e["involvedObject"]["name"], e["message"]) == (name, message) for e in events)

    fleet.cluster.wait_until(fleet.instance(name), is_said, PATIENCE)
    fleet.cluster.wait_for(is_announced)


def test_it_tells_of_its_revision_a_waiting_one_and_a_rollback(fleet):
    fleet.start("canary", "other", stages=STAGES, minSoak="0s")

    fleet.edit("v2")
    says(fleet, "canary", "RevisionApplied", "It runs revision 2.")
    says(fleet, "other", "RevisionWaiting", "It runs revision 1. Revision 2 is waiting.")

    fleet.ask("abort")
    says(fleet, "canary", "RolledBack", "It runs revision 1, after a rollback from revision 2.")
    says(fleet, "other", "RevisionApplied", "It runs revision 1.")

    fleet.edit("v3")
    fleet.reaches("WaitingForApproval")
    fleet.ask("approve")
    for name in ("canary", "other"):
        says(fleet, name, "RevisionApplied", "It runs revision 3.")
