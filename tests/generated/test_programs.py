"""Generated values of Go and Jinja2 templates stay, until someone rotates them."""

import pytest

from tests.cluster.support import KEEP, saved_parts
from tests.generated.support import DECLARATION, program
from tests.rollouts.support import Fleet, own
from tests.support.manifests import (
    EVERYWHERE,
    GROUP,
    annotated,
    config_map,
    manifest,
    secret,
    stream,
    template,
)

OTHER = secret("other", data={"password": "{{ randAlphaNum 20 }}"})
PARAMETERS = [{"name": "a", "value": "1"}]


@pytest.mark.parametrize("engine", ["gotemplate", "jinja2"])
def test_a_password_changes_only_by_rotate(cluster, team, login, engine):
    def publish(*more):
        return team.publish(parameters=PARAMETERS, **{engine: program(*more, engine=engine)})

    publish()
    cluster.wait_ready(team.bind())
    first = login.password()
    added = (
        secret("added", data={"a": "x{{ range(99999) | random }}"}) if engine == "jinja2" else OTHER
    )

    for change in (
        login.reconcile,
        login.label,
        lambda: login.after(lambda: team.bind({"a": "2"})),
        lambda: login.after(lambda: publish(added)),
        lambda: login.after(lambda: cluster.delete(team.get("Secret", "login"))),
        lambda: (login.lose_record(), login.reconcile()),
    ):
        change()
        assert login.password() == first

    login.rotate()
    second = login.password()
    assert second != first
    login.lose_record()
    login.reconcile()
    assert login.password() == second


def test_a_restart_and_a_lost_database_change_nothing(stack, cluster, team, operator, login):
    app = team.run(program())
    first = login.password()
    operator.stop()
    stack.restart_temporal(wipe=True)
    cluster.delete(team.get("Secret", "login"))
    operator.start()

    assert cluster.wait_for(login.password) == first
    cluster.wait_ready(app)


def test_the_time_moves_only_with_the_template_or_a_parameter(team, login):
    team.run(program(at="{{ now }}"), parameters=PARAMETERS)
    first = login.pod_annotations()["at"]
    login.label()
    login.lose_record()
    login.reconcile()
    assert login.pod_annotations()["at"] == first

    login.after(lambda: team.bind({"a": "2"}))
    assert login.pod_annotations()["at"] > first


def test_rotate_takes_one_object_and_refuses_what_it_cannot_renew(cluster, team, login):
    once = annotated(secret("once", data={"a": "{{ $p }}"}), apply_policy="CreateOnly")
    team.run(program(OTHER, secret("plain"), once))
    first, other = login.password(), login.secret("other")
    marks = {n: team.get("Secret", n)["metadata"]["annotations"] for n in ("other", "plain")}
    assert [each[f"{GROUP}/generated"] for each in marks.values()] == ["true", "false"]

    for name, cause in [
        ("Secret/logn", "it has Secret/other"),
        ("Secret/plain", "has no generated value"),
        ("Secret/once", "is CreateOnly"),
    ]:
        refused = login.try_rotate("--object", name)
        assert (refused.code, cause in refused.err) == (1, True), refused.err

    login.rotate("--object", "secret/other")
    assert login.secret("other") != other
    # The password has a copy that is never updated, so it must not be renewed either.
    assert "Secret test" in login.rotate().err
    assert login.password() == first == login.secret("once")["a"]

    team.publish(program(), mode="off")
    cluster.wait_reason(login.app, "Frozen", "Synced")
    assert "is frozen" in login.try_rotate().err


def test_a_password_in_an_ignored_field_is_not_rotated_away_from_its_copies(team, login):
    team.run(program(OTHER), objectRules=[{"match": {"name": "login"}, "ignoreFields": ["data"]}])
    first, other = login.password(), login.secret("other")
    login.rotate()
    assert login.password() == first
    assert login.secret("other") != other


def test_diff_shows_only_the_values_that_would_change(team, login, diff):
    def changed(text):
        result = diff(template(team.namespace, "platform", text, targetNamespaces=EVERYWHERE))
        return {name for name in ("login", "web", "other") if f"/{name}" in result.out}

    team.run(program())
    assert changed(program(OTHER)) == {"other"}
    assert changed(program().replace("randAlphaNum 20", "randAlphaNum 32")) == {"login", "web"}


def test_a_new_instance_takes_the_values_of_a_released_secret(cluster, team, login):
    kept = secret("kept", data={"url": "db://app:{{ $p }}@host"}, annotations=KEEP)
    team.remove(team.run(program(kept)))
    assert team.find("Secret", "login") is None
    url = login.secret("kept")["url"]

    cluster.wait_ready(team.bind())
    assert login.secret("kept")["url"] == url == f"db://app:{login.password()}@host"


def test_a_value_that_cannot_be_read_back_fails_the_pass_that_needs_it(team, login):
    def source(**data):
        hashed = secret("login", data={"hash": "{{ sha256sum $p }}"} | data)
        return f"{DECLARATION}\n{stream(hashed)}"

    app = team.run(source())
    first = login.secret()
    login.lose_record()
    team.publish(source(plain="{{ $p }}"))

    assert "template-operator rotate" in team.fails(app, "GeneratedValueLost")
    assert login.secret() == first
    login.rotate()
    assert login.secret()["hash"] != first["hash"]


def test_a_rollback_brings_back_the_value_that_the_revision_replaced(cluster, team, login, cli):
    def password(length):
        return own(secret("login", data={"password": f"{{{{ randAlphaNum {length} }}}}"}))

    fleet = Fleet(cluster, team.namespace, cli)
    fleet.start("a", more=[password(16)])
    first = login.secret("a-login")
    fleet.edit("slow", password(32))
    cluster.wait_for(lambda: len(login.secret("a-login")["password"]) == 32)

    fleet.ask("abort")
    fleet.reaches("RolledBack")
    assert login.secret("a-login") == first


def test_nothing_generated_is_applied_before_it_is_saved(cluster, team, login):
    """No controller counts Secrets here, so the test reports the quota as used up."""
    hard = {"secrets": "1"}
    home = "template-operator"
    quota = cluster.apply(
        manifest("v1", "ResourceQuota", team.namespace, home, spec={"hard": hard})
    )
    try:
        cluster.kubectl(
            *("patch", "quota", team.namespace, "-n", home, "--subresource=status", "--type=merge"),
            '--patch={"status": {"hard": {"secrets": "1"}, "used": {"secrets": "1"}}}',
        )
        probe = "create", "secret", "generic", "probe", "-n", home, "--dry-run=server"
        cluster.wait_for(lambda: "exceeded quota" in cluster.kubectl(*probe, check=False).stderr)
        team.publish(program(config_map("settings")))
        app = team.bind()

        assert "exceeded quota" in team.fails(app, "ApplyFailed")
        assert [team.find("Secret", "login"), team.find("ConfigMap", "settings")] == [None, None]
    finally:
        cluster.delete(quota)
    cluster.wait_ready(app)
    assert login.password()
    assert saved_parts(cluster, app)


def test_a_rotation_that_the_status_has_missed_is_not_done_again(cluster, team, login):
    team.run(program(OTHER))
    login.rotate()
    first, other = login.password(), login.secret("other")
    cluster.patch(login.app, {"spec": {"suspend": True}})
    cluster.wait_reason(login.app, "Suspended", "Synced")
    # So it is when a worker dies between the writes of the objects and that of the status.
    cluster.patch_status(login.app, {"observedRotation": None})

    assert login.try_rotate("--object", "secret/other").code == 0
    cluster.patch(login.app, {"spec": {"suspend": False}})

    cluster.wait_for(lambda: login.secret("other") != other)
    assert login.password() == first


def test_rotations_that_wait_add_up(cluster, team, login):
    team.run(program(OTHER, secret("third", data={"a": "{{ randAlpha 20 }}"})))
    before = {name: login.secret(name) for name in ("login", "other", "third")}
    cluster.patch(login.app, {"spec": {"suspend": True}})
    cluster.wait_reason(login.app, "Suspended", "Synced")

    for name in ("login", "other"):
        assert login.try_rotate("--object", f"secret/{name}").code == 0
    cluster.wait_ready(cluster.patch(login.app, {"spec": {"suspend": False}}))

    assert [name for name, data in before.items() if login.secret(name) == data] == ["third"]
