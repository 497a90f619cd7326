"""The saved render: where it is kept, and how it lets drift be repaired while changes fail."""

import base64
import json
import zlib

import pytest

from tests.cluster.support import RBAC, Tenant, key_ref, look_again, saved_parts, show
from tests.support.cluster import condition
from tests.support.helm_repositories import HttpRepository
from tests.support.manifests import config_map, instance, manifest, secret, stream, template

HOME = "template-operator"
PASSWORD = secret("login", data={"password": "{{ randAlphaNum 20 }}"})
ROLE_GROUP = "rbac.authorization.k8s.io"


def bound_to(role):
    return manifest(
        RBAC,
        "RoleBinding",
        "team",
        roleRef={"apiGroup": ROLE_GROUP, "kind": "ClusterRole", "name": role},
    )


def password(team):
    return team.get("Secret", "login")["data"]["password"]


@pytest.mark.parametrize(
    ("broken", "reason"),
    [
        (
            {
                "gotemplate": stream(
                    PASSWORD, config_map("a", data={"key": "new"}), bound_to("edit")
                )
            },
            "ApplyFailed",
        ),
        ({"gotemplate": '{{ fail "broken" }}'}, "TemplateExecutionFailed"),
        ({"helm": {"chart": None}}, "TemplateExecutionFailed"),
    ],
    ids=["refused", "render-fails", "repository-down"],
)
def test_drift_is_repaired_while_a_change_fails(cluster, team, broken, reason):
    app = team.run(PASSWORD, config_map("a"), config_map("dropped"), bound_to("view"))
    first = password(team)
    with HttpRepository() as repository:
        repository.down = True
        team.publish(**{"helm": {"chart": repository.chart("app")}} if "helm" in broken else broken)
        team.fails(app, reason)

        cluster.delete(team.get("Secret", "login"))
        cluster.patch(team.get("ConfigMap", "a"), {"data": {"key": "by hand"}})
        team.wait_data("a", {"key": "value"})
        assert cluster.wait_for(lambda: password(team)) == first
        team.fails(app, reason)
    assert team.find("ConfigMap", "dropped")


def test_repair_goes_back_to_each_objects_last_write(cluster, team, webhook):
    app = team.run(config_map("a"), config_map("b"))
    webhook.reject_real_writes("b")
    team.publish(*(config_map(name, data={"key": "new"}) for name in "ab"))
    team.fails(app, "ApplyFailed")
    team.publish('{{ fail "broken" }}')
    team.fails(app, "TemplateExecutionFailed")
    webhook.allow()

    for name in "ab":
        cluster.patch(team.get("ConfigMap", name), {"data": {"key": "by hand"}})
    team.wait_data("a", {"key": "new"})
    team.wait_data("b", {"key": "value"})


def test_repair_ends_when_the_namespace_is_no_longer_admitted(cluster, team, workflows):
    app = team.run(config_map("a"))
    team.publish(config_map("a"), targetNamespaces={"explicit": {"allow": {"literal": ["other"]}}})
    team.fails(app, "NamespaceNotPermitted")
    workflows.wait_idle(app)
    repairs = workflows.steps(app).count("repair")

    cluster.patch(team.get("ConfigMap", "a"), {"data": {"key": "by hand"}})
    cluster.wait_for(lambda: workflows.steps(app).count("repair") > repairs)
    assert team.data("a") == {"key": "by hand"}


def test_a_large_render_is_saved_in_parts_which_go_with_the_instance(cluster, team, workflows):
    noise = [secret(f"noise-{n}", data={"key": "{{ randBytes 500000 }}"}) for n in range(3)]
    app = team.run(*noise)
    original = team.get("Secret", "noise-1")
    assert len(saved_parts(cluster, app)) > 1

    look_again(cluster, workflows, app, lambda: cluster.delete(original))
    assert team.get("Secret", "noise-1")["data"] == original["data"]
    team.remove(app)
    # The parts of a save that ran out of time are left to the garbage collector.
    cluster.wait_for(lambda: saved_parts(cluster, app) == [])


@pytest.mark.parametrize("harm", ["deleted", "damaged", "swapped"])
def test_a_lost_saved_render_costs_a_fresh_one(cluster, team, workflows, harm):
    own = config_map("{{ .instance.name }}", data={"of": "{{ .instance.name }}"})
    app, other = team.run(own), cluster.wait_ready(team.bind(name="other"))
    [saved], [others] = saved_parts(cluster, app), saved_parts(cluster, other)
    if harm == "deleted":
        cluster.delete(saved)
    else:
        junk = {"packed": base64.b64encode(b"junk").decode()}
        cluster.patch(saved, {"data": junk if harm == "damaged" else others["data"]})

    look_again(cluster, workflows, app, lambda: cluster.delete(team.get("ConfigMap", "app")))

    assert team.data("app") == {"of": "app"}
    assert without_key(saved_parts(cluster, app)[0]) == without_key(saved)


def without_key(saved):
    document = json.loads(zlib.decompress(base64.b64decode(saved["data"]["packed"])))
    assert document["content"].pop("fingerprint_key")
    return document


def test_no_render_and_no_parameter_can_touch_a_saved_render(cluster, team, new_namespace):
    [saved] = saved_parts(cluster, team.run(PASSWORD))
    name = saved["metadata"]["name"]

    writer = Tenant(cluster, new_namespace())
    writer.publish(secret(name, HOME))
    assert "kept for the operator's own Secrets" in writer.fails(writer.bind(), "ScopeNotPermitted")

    reader = Tenant(cluster, "provider")  # Trusted, so it may read any other Secret.
    published = cluster.apply(
        template(team.namespace, "provider", show("a"), parameters=[{"name": "a"}])
    )
    source = key_ref("a", "Secret", name, "render", namespace=HOME)
    app = cluster.apply(instance(team.namespace, "provider", published, parameters=[source]))
    assert "the operator's own" in reader.fails(app, "ParameterAccessDenied")
    reader.remove(app)


def test_what_is_deleted_to_make_way_is_not_put_back(cluster, team):
    def bindings(role):
        return [bound_to(role) | {"metadata": {"name": name}} for name in "ab"]

    app = team.run(*bindings("view"))
    team.publish(*bindings("edit"))

    for name in "ab":
        cluster.wait_until(
            app, lambda live, name=name: f'"{name}" is invalid' in condition(live)["message"]
        )
        cluster.delete(team.get("RoleBinding", name))

    cluster.wait_ready(app)
    assert [team.get("RoleBinding", name)["roleRef"]["name"] for name in "ab"] == ["edit"] * 2
