"""Each pass that writes leaves one Event, and a log line for each object."""

from tests.cluster.support import KEEP
from tests.support.manifests import config_map
from tests.support.temporal_view import workflow_id


def test_writes_leave_a_trace_with_verb_and_cause(cluster, team, operator, workflows):
    def messages(count):
        found = cluster.wait_for(lambda: len(e := team.events("ObjectsWritten")) >= count and e)
        in_order = sorted(found, key=lambda event: int(event["metadata"]["resourceVersion"]))
        return [event["message"].replace(f"{team.namespace}/", "") for event in in_order]

    team.publish(config_map("a"), config_map("old"), config_map("kept", annotations=KEEP))
    app = workflows.settle(cluster.wait_ready(team.bind()))  # A pass that writes nothing.
    team.publish(config_map("a", data={"key": "new"}))
    cluster.wait_ready(app)
    workflows.wait_idle(app)
    cluster.delete(team.get("ConfigMap", "a"))

    first, *later = messages(3)
    assert first.endswith(": created ConfigMap a, ConfigMap kept, ConfigMap old.")
    assert later[0].startswith("Because the Template changed: updated ConfigMap a; ")
    assert {"deleted ConfigMap old", "released ConfigMap kept"} <= set(later[0][:-1].split("; "))
    assert later[1:] == ["Because an object was edited or deleted: created ConfigMap a."]
    lines = [
        each for each in operator.records("object written") if each["workflow"] == workflow_id(app)
    ]
    assert sorted(
        (each["verb"], each["object"].partition("/")[2], each["cause"]) for each in lines[3:]
    ) == [
        ("created", "a", "an object was edited or deleted"),
        ("deleted", "old", "the Template changed"),
        ("released", "kept", "the Template changed"),
        ("updated", "a", "the Template changed"),
    ]


def test_a_render_that_becomes_empty_is_a_warning(cluster, team, cli):
    app = team.run(config_map("a"), config_map("b"))
    team.publish("{{ if false }}typo{{ end }}")
    team.fails(app, "PruneHeld")
    cli("approve-prune", "app", "-n", team.namespace)
    cluster.wait_ready(app)

    [event] = cluster.wait_for(lambda: team.events("RenderEmpty"))
    assert (event["type"], "all objects (2)" in event["message"]) == ("Warning", True)
