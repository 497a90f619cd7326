"""A condition says only what the last pass saw."""

from tests.cluster.support import show
from tests.support.manifests import config_map

STEPS = ("TemplateResolved", "TargetNamespaceAllowed", "ParametersValid", "Rendered", "Applied")


def steps(cluster, app, reason):
    conditions = cluster.wait_reason(app, reason)["status"]["conditions"]
    found = {each["type"]: each["status"] for each in conditions}
    return [found.get(step) for step in STEPS]


def test_steps_that_a_pass_does_not_reach_are_not_true(cluster, team):
    app = team.run(show("a"), parameters=[{"name": "a"}])
    assert steps(cluster, app, "Reconciled") == ["True"] * 5

    team.bind({"unknown": "1"})
    assert steps(cluster, app, "InvalidParameter") == ["True", "True", "False", None, None]
    team.bind(dependsOn=[{"name": "app"}], values={"a": "1"})
    assert steps(cluster, app, "DependencyCycle")[2:] == [None, None, "False"]
    team.bind({"a": "1"})
    team.publish(config_map("Not_A_Name"), parameters=[{"name": "a"}])
    assert steps(cluster, app, "ApplyFailed") == ["True"] * 4 + ["False"]
