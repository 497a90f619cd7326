"""A chart gets new generated values exactly when `helm upgrade` would run."""

import time

import pytest

from tests.charts.support import hook
from tests.cluster.support import widget_definition
from tests.generated.support import pods_with, program
from tests.rollouts.support import Fleet
from tests.support.manifests import GROUP, config_map, job, manifest, secret, stream

LOOKED_UP = """
{{ $found := lookup "v1" "Secret" .Release.Namespace "login" }}
{{ if $found }}{{ $p = b64dec $found.data.password }}
{{ else if .Release.IsUpgrade }}{{ fail "an upgrade needs the password" }}{{ end }}
"""


def test_values_stay_until_the_chart_or_its_values_change(cluster, team, charts, login):
    copy = hook(secret("copy", data={"password": "{{ $p }}"}), "pre-install,pre-upgrade")
    for version in ("1.0.0", "1.0.1"):
        charts.add(program(copy, secret("plain")), version=version)
    charts.publish(hooks="Run")
    cluster.wait_ready(team.bind())
    seen = [login.password()]
    marks = [team.get("Secret", n)["metadata"]["annotations"] for n in ("login", "plain")]
    assert [each[f"{GROUP}/generated"] for each in marks] == ["true", "false"]

    for change in (
        login.reconcile,
        login.label,
        lambda: login.after(lambda: team.bind({"unused": "2"})),
        lambda: (login.lose_record(), login.reconcile()),
    ):
        change()
        assert login.password() == seen[0] == login.secret("copy")["password"]

    for change in (
        lambda: login.after(lambda: team.bind({"tag": "2"})),
        lambda: login.after(lambda: charts.publish("1.0.1", hooks="Run")),
        login.rotate,
    ):
        change()
        assert login.password() == login.secret("copy")["password"] not in seen
        seen.append(login.password())


def test_a_new_api_is_picked_up_and_moves_no_value_name_or_time(cluster, team, charts, login):
    has_api = f'.Capabilities.APIVersions.Has "{team.namespace}.example.com/v1"'
    monitor = config_map("monitor", data={"url": "https://app:{{ $p }}@web"})
    settings = config_map("settings", data={"file": f"p = {{{{ $p }}}}\napi = {{{{ {has_api} }}}}"})
    # Two renders in a row agree on this time, as on one to the minute, and yet it moves soon.
    coarse = "t{{ div (now | unixEpoch) 4 }}"
    migration = job("migrate-{{ randAlpha 6 | lower }}")
    text = program(migration, settings, at=coarse)
    charts.add(f"{text}{{{{ if {has_api} }}}}\n---\n{stream(monitor)}{{{{ end }}}}")
    charts.publish()
    cluster.wait_ready(team.bind())
    first, stamps = login.password(), login.pod_annotations()
    [before] = cluster.list("Job", team.namespace)
    definition = cluster.apply(widget_definition(team.namespace))
    cluster.wait_for(lambda: f"t{int(time.time()) // 4}" != stamps["at"])

    def is_picked_up():
        login.label_namespace(str(time.time_ns()))
        return team.find("ConfigMap", "monitor")

    assert cluster.wait_for(is_picked_up)["data"] == {"url": f"https://app:{first}@web"}
    assert team.data("settings") == {"file": f"p = {first}\napi = true"}
    assert (login.password(), login.pod_annotations()) == (first, stamps)
    [after] = cluster.list("Job", team.namespace)
    assert after["metadata"]["uid"] == before["metadata"]["uid"]
    cluster.delete(definition)


@pytest.mark.parametrize("looks_up", [False, True])
def test_rotate_renews_one_object_with_its_copies(cluster, team, charts, login, looks_up):
    other = secret("other", data={"password": "{{ randAlphaNum 20 }}"})
    copy = config_map("copy", data={"url": "https://app:{{ $p }}@web"})
    charts.add(program(other, copy).replace("\n", LOOKED_UP if looks_up else "\n", 1))
    charts.publish(hooks="Run")
    cluster.wait_ready(team.bind())
    first, others = login.password(), login.secret("other")

    login.rotate("--object", "Secret/login")
    second = login.password()
    login.reconcile()

    assert login.password() == second != first
    assert team.data("copy") == {"url": f"https://app:{second}@web"}
    assert login.secret("other") == others


@pytest.mark.parametrize("source", ["randAlphaNum 20", ".Values.password"])
def test_a_rotation_does_not_decide_whether_other_values_stay(cluster, team, charts, login, source):
    """The other values are renewed if, and only if, the same pass also upgrades the chart."""
    other = secret("other", data={"password": "{{ randAlphaNum 24 }}"})
    for version in ("1.0.0", "1.0.1"):
        charts.add(program(other).replace("randAlphaNum 20", source), version=version)

    def publish(version):
        spec = charts.spec(version)
        spec["helm"]["valuesTemplate"] += "\npassword: {{ randAlphaNum 20 | quote }}"
        team.publish(**spec)

    publish("1.0.0")
    cluster.wait_ready(team.bind())

    for change, is_upgrade in (
        (lambda: team.bind({"unused": "2"}), False),
        (lambda: team.bind({"tag": "2"}), True),
        (lambda: publish("1.0.1"), True),
    ):
        first, others = login.password(), login.secret("other")
        login.rotate_in_one_pass_with(change, "--object", "Secret/login")
        assert login.password() != first
        assert (login.secret("other") != others) == is_upgrade


def test_without_a_record_a_checksum_of_another_draw_stays(cluster, team, charts, login):
    """A chart that includes its Secret for the checksum draws twice, until it can look it up."""
    found = '(lookup "v1" "Secret" .Release.Namespace "login")'
    value = f"{{{{ dig `data` `password` (randAlphaNum 20 | b64enc) {found} }}}}"
    digest = "{{ include (print .Template.BasePath `/login.yaml`) . | sha256sum }}"
    files = {
        "templates/login.yaml": stream(manifest("v1", "Secret", "login", data={"password": value}))
    }
    charts.add(pods_with(checksum=digest), files=files)
    charts.publish()
    cluster.wait_ready(team.bind())
    first = login.secret(), login.pod_annotations()

    login.lose_record()
    login.reconcile()
    assert (login.secret(), login.pod_annotations()) == first


def test_a_value_of_the_values_template_stays_through_an_upgrade(cluster, team, charts, login):
    for version in ("1.0.0", "1.0.1"):
        charts.add(program().replace("randAlphaNum 20", ".Values.password"), version=version)

    def publish(version):
        spec = charts.spec(version)
        spec["helm"]["valuesTemplate"] = "password: {{ randAlphaNum 20 | quote }}"
        team.publish(**spec)

    publish("1.0.0")
    cluster.wait_ready(team.bind())
    first = login.password()
    login.lose_record()
    login.reconcile()
    login.after(lambda: publish("1.0.1"))
    assert login.password() == first

    login.rotate("--object", "Secret/login")
    assert login.password() != first


def test_a_rollback_brings_back_that_revisions_values(cluster, team, charts, login, cli):
    fleet = Fleet(cluster, team.namespace, cli)
    for version, health in (("1.0.0", "v1"), ("2.0.0", "slow")):
        charts.add(program(config_map("a-main", annotations={"version": health})), version=version)
    fleet.edit(None, **charts.spec("1.0.0"))
    fleet.add("app")
    fleet.wait_applied("app", 1)
    first = login.password()
    fleet.edit(None, **charts.spec("2.0.0"))
    cluster.wait_for(lambda: login.secret()["password"] != first)

    fleet.ask("abort")
    fleet.reaches("RolledBack")
    assert login.password() == first
