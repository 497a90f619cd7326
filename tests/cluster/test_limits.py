"""Just under each limit works. Past it, that instance alone fails."""

import pytest

from tests.cluster.support import Tenant, output
from tests.support.cluster import inventory
from tests.support.manifests import config_map, stream

SLOW = 240


def many(count, name="c{{ $i }}", data="x"):
    one = stream(config_map(name, data={"key": data}))
    return f"{{{{ range $i := until {count} }}}}\n---\n{one}{{{{ end }}}}"


@pytest.mark.release_check
def test_2000_objects_that_no_temporal_payload_could_hold(team, cluster, workflows):
    team.publish(many(2001))
    app = team.bind()
    assert "2,000" in team.fails(app, "TemplateExecutionFailed").replace("2000", "2,000")

    team.publish(many(2000, data='{{ repeat 1500 "x" }}'))
    entries = inventory(cluster.wait_ready(app, timeout=SLOW))
    assert len({entry["uid"] for entry in entries.values()}) == 2000
    assert sum(event.ByteSize() for event in workflows.events(app)) < 100_000
    cluster.delete(app)
    cluster.wait_gone(app, timeout=SLOW)
    assert cluster.list("ConfigMap", team.namespace, "templates.v2.stakater.com/instance") == []


def test_a_status_that_would_not_fit_fails_before_anything_is_created(team, cluster):
    parameters = [{"name": "big", "exposeInStatus": True}]
    team.publish(many(1000, name="c{{ $i }}-" + "n" * 240), parameters=parameters)
    app = team.bind({"big": "x" * 600_000})
    assert "etcd stores" in team.fails(app, "ApplyFailed")
    assert inventory(cluster.get(app)) == {}
    assert cluster.list("ConfigMap", team.namespace, "templates.v2.stakater.com/instance") == []


def test_outputs_up_to_the_limit(team, cluster):
    every = [output("all", "v1", "ConfigMap", {"key": "{.data.key}"})]
    app = team.run(many(5, data='{{ repeat 50000 "x" }}'), outputs=every)
    assert len(app["status"]["outputs"]["key"]) == 5
    team.publish(many(6, data='{{ repeat 50000 "x" }}'), outputs=every)
    assert "256 KiB" in team.fails(app, "OutputResolutionFailed", "OutputsResolved")
    assert cluster.wait_ready(app)["status"]["phase"] == "Ready"


def test_runaway_templates_fail_alone(team, cluster, new_namespace):
    aliases = "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i},' * 9}*a{i}]\n" for i in range(12))
    runaways = {
        "time limit": "{{ range until 9999 }}" * 3 + "{{ end }}" * 3,
        "512 MiB": '{{ $s := repeat 10000000 "x" }}{{ $s = repeat 60 $s }}',
        "16 MiB": '{{ range until 20 }}# {{ repeat 1000000 "x" }}\n{{ end }}',
        "alias": f"a0: &a0 {'x' * 10_000}\n{aliases}",
    }
    running = {}
    for clue, text in runaways.items():
        other = Tenant(cluster, new_namespace())
        # Without a default there is no trial render to run away as well.
        other.publish(text, parameters=[{"name": "a", "required": True}])
        running[clue] = other.bind({"a": ""})

    team.run(config_map("a"))
    for clue, app in running.items():
        cluster.wait_reason(app, "TemplateExecutionFailed", timeout=SLOW)
        assert clue in team.fails(app, "TemplateExecutionFailed")
        team.remove(app)
