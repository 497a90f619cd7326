"""What a webhook is told of a rollout."""

import json
import re

from tests.rollouts.support import CANARY, HELD, Fleet
from tests.support.manifests import secret
from tests.support.temporal_view import TemporalView


def notify(fleet, url, suffix="", **fields):
    name = fleet.namespace + suffix
    fleet.cluster.apply(secret(name, "platform", {"address": f"{url}\n"}))
    return {"secretRef": {"name": name}} | fields


def told(receiver, path="/chat"):
    return [json.loads(body) for at, body, status in receiver.posts if (at, status) == (path, 200)]


def wait_told(fleet, receiver, *phases, path="/chat"):
    fleet.cluster.wait_for(lambda: len(told(receiver, path)) >= len(phases), 60)
    assert [each["phase"] for each in told(receiver, path)] == list(phases)
    return told(receiver, path)[-1]


def wait_posted(fleet, stack):
    running = TemporalView(stack).running
    own = f"notification/{fleet.template['metadata']['uid']}"
    fleet.cluster.wait_for(lambda: not [id_ for id_ in running("template-operator") if own in id_])


def test_each_phase_is_posted_once_and_a_receiver_that_hangs_delays_nothing(fleet, receiver):
    receivers = [
        notify(fleet, f"{receiver.url}/hang", "-hangs"),
        notify(fleet, f"{receiver.url}/chat"),
        notify(fleet, f"{receiver.url}/own", "-own", phases=["RolledBack"]),
    ]
    fleet.start("a", "canary", stages=[CANARY, HELD], notify=receivers)

    fleet.edit("v2")
    notice = wait_told(fleet, receiver, "WaitingForApproval")
    assert notice["command"] in notice["text"] and "Stage held" in notice["text"]
    assert (notice["revision"], notice["approval"], notice["name"]) == (
        2,
        "stage/held",
        fleet.namespace,
    )
    assert fleet.cli(*notice["command"].split()[1:]).code == 0
    wait_told(fleet, receiver, "WaitingForApproval", "Complete")
    fleet.edit("bad")

    wait_told(fleet, receiver, "WaitingForApproval", "Complete", "RolledBack")
    wait_told(fleet, receiver, "RolledBack", path="/own")


def test_it_is_posted_once_across_a_killed_worker_and_a_lost_database(
    stack, cluster, new_operator, namespace, cli, receiver
):
    operator = new_operator("run", "--sweep-interval", "1")
    fleet = Fleet(cluster, namespace, cli)
    fleet.start("a", stages=[HELD], notify=[notify(fleet, f"{receiver.url}/chat?token=private")])
    receiver.answer = 503, {}, b"private"
    fleet.edit("v2")

    def failures():
        events = cluster.list("Event", "platform")
        own = (each for each in events if each["involvedObject"]["name"] == namespace)
        return [each["message"] for each in own if each["reason"] == "NotificationFailed"]

    [said] = cluster.wait_for(failures)
    operator.kill()
    receiver.answer = 200, {}, b""
    operator.start()
    wait_told(fleet, receiver, "WaitingForApproval", path="/chat?token=private")
    wait_posted(fleet, stack)
    stack.restart_temporal(wipe=True)
    fleet.edit("v2")
    fleet.reaches("WaitingForApproval")
    fleet.ask("approve")

    wait_told(fleet, receiver, "WaitingForApproval", "Complete", path="/chat?token=private")
    assert "answers 503" in said and "private" not in said + operator.logs()


def test_a_users_text_mentions_nobody_and_forges_no_link(fleet, receiver):
    fleet.start("a", notify=[notify(fleet, f"{receiver.url}/chat")])
    words = "<!channel> @here ``` [a](https://a.example) <https://b.example|b>"

    fleet.edit("v2", f"{{{{ fail {json.dumps(words)} }}}}")

    notice = wait_told(fleet, receiver, "Rejected")
    before, quoted, after = notice["text"].split("```")
    assert words in notice["message"] and "example" not in before + after
    assert "[a](https://a.example)" in quoted and not re.search("[<>]|@here", quoted)
