"""Temporal on PostgreSQL or MySQL takes a workflow ID of 255 characters at most."""

from tests.support.manifests import config_map
from tests.support.temporal_view import TemporalView


def test_the_longest_name_gets_one_workflow_that_fits(stack, cluster, team, operator):
    temporal, name = TemporalView(stack), ".".join(["x" * 62] * 4)
    team.publish(config_map("settings"))
    app = cluster.wait_ready(team.bind(name=name))
    fitting = app["status"]["workflowID"]
    assert len(fitting) == 255
    assert fitting.endswith(f"/{app['metadata']['uid']}")

    assert temporal.terminate(fitting)
    cluster.wait_for(lambda: temporal.is_running(fitting))
    cluster.delete(team.get("ConfigMap", "settings"))
    team.wait_data("settings", {"key": "value"})
    team.remove(app)
