"""`diff` must foretell what the operator then does."""

import pytest

from tests.charts.support import Charts, hook
from tests.cluster.support import widget, widget_definition
from tests.support.cluster import condition
from tests.support.helm_repositories import HttpRepository
from tests.support.manifests import (
    EVERYWHERE,
    GROUP,
    annotated,
    config_map,
    deployment,
    instance,
    manifest,
    service,
    stream,
    template,
)

pytestmark = pytest.mark.usefixtures("operator")

KEEP = {f"{GROUP}/deletion-policy": "Orphan"}
SIZED = config_map("settings", data={"size": "{{ .parameters.size }}"})
SIZE = [{"name": "size", "value": "small"}]
OPERATOR = "system:serviceaccount:template-operator:template-operator"


def actions(result):
    items = result.json["items"]
    return [(each["action"], each["name"]) for item in items for each in item["objects"]]


def versions(cluster, namespace):
    return {
        obj["metadata"]["name"]: obj["metadata"]["resourceVersion"]
        for obj in cluster.list("ConfigMap", namespace)
    }


def test_an_unchanged_template_has_no_differences(diff, cluster, namespace):
    app = template("app", namespace, deployment("web"), service("web"), config_map("settings"))
    cluster.apply(app)
    cluster.wait_ready(cluster.apply(instance("app", namespace, app)))

    result = diff(app, service("bystander"))

    assert (result.code, result.out) == (0, "1 instance: no differences\n")
    assert "this Service is ignored" in result.err


def test_a_template_shows_all_its_instances_deletions_first(
    diff, cluster, namespace, new_namespace
):
    def app(*documents):
        return template("app", namespace, *documents, targetNamespaces=EVERYWHERE)

    kept = config_map("kept", annotations=KEEP)
    old = cluster.apply(app(config_map("settings"), config_map("dropped"), kept))
    homes = sorted([namespace, new_namespace()])
    made = [cluster.wait_ready(cluster.apply(instance("app", home, old))) for home in homes]
    before = [versions(cluster, home) for home in homes]
    new = app(config_map("added"), config_map("settings", data={"key": "\x1b[2Jnew"}))

    result = diff(new)

    headings = [line for line in result.out.splitlines() if "(instance " in line]
    assert [heading.split()[:3] for heading in headings] == [
        [action, "ConfigMap", f"{home}/{name}"]
        for action, name in [
            ("delete", "dropped"),
            ("release", "kept"),
            ("create", "added"),
            ("change", "settings"),
        ]
        for home in homes
    ]
    assert '-  key: value\n+  key: "\\e[2Jnew"\n' in result.out
    assert result.out.endswith("2 instances: 2 to delete, 2 to release, 2 to create, 2 to change\n")
    assert result.code == 1
    assert [versions(cluster, home) for home in homes] == before
    assert cluster.get(old)["metadata"]["generation"] == 1

    cluster.apply(new)
    for each, home in zip(made, homes, strict=True):
        cluster.wait_ready(each)
        cluster.wait_gone("ConfigMap", "dropped", home)
        assert set(versions(cluster, home)) == {"added", "kept", "settings"}
    assert diff(new).code == 0


def test_a_changed_instance_and_a_new_one(diff, cluster, namespace):
    cluster.apply(template("app", namespace, SIZED, parameters=SIZE))
    cluster.wait_ready(cluster.apply(instance("app", namespace, "app")))
    fresh = template("fresh", namespace, config_map("other"))

    result = diff(
        instance("app", namespace, "app", {"size": "large"}),
        fresh,
        instance("fresh", namespace, fresh),
        flags=["-o", "json"],
    )

    assert actions(result) == [("change", "settings"), ("create", "other")]
    assert "-  size: small\n+  size: large" in result.json["items"][0]["objects"][0]["diff"]
    assert cluster.find("ConfigMap", "other", namespace) is None


def test_frozen_suspended_and_failing_instances_are_named(diff, cluster, namespace):
    def app(mode, **data):
        named = config_map("{{ .instance.name }}", data=data)
        return template("app", namespace, named, mode=mode, parameters=SIZE)

    cluster.apply(app("off", key="old"))
    for name, values in (("plain", None), ("paused", None), ("sized", {"size": "large"})):
        cluster.wait_ready(cluster.apply(instance(name, namespace, "app", values)))
    cluster.patch(instance("paused", namespace, "app"), {"spec": {"suspend": True}})
    thawed = app("revert", key="new")
    del thawed["spec"]["parameters"]

    frozen = diff(app("off", key="new"), instance("paused", namespace, "app"))
    result = diff(thawed)

    assert frozen.code == 0
    assert f"instance {namespace}/plain is frozen" in frozen.out
    assert f"instance {namespace}/paused is suspended" in frozen.out
    assert result.code == 2
    assert f"change ConfigMap {namespace}/plain" in result.out
    assert f"instance {namespace}/sized would fail with InvalidParameter" in result.out
    assert result.out.endswith("3 instances: 1 to change, 1 would fail\n")


def test_a_render_that_would_be_refused_deletes_nothing(diff, cluster, namespace):
    cluster.apply(template("app", namespace, config_map("settings")))
    cluster.wait_ready(cluster.apply(instance("app", namespace, "app")))

    invalid = diff(template("app", namespace, service("web", type="Wormhole")), flags=["-o=json"])
    unparsable = diff(template("unused", namespace, "{{ oops"))

    assert (invalid.code, actions(invalid)) == (2, [])
    assert invalid.json["items"][0]["reason"] == "ApplyFailed"
    assert unparsable.code == 2
    assert f"Template {namespace}/unused is invalid" in unparsable.err


def test_adoption_follows_the_operators_flag(diff, cluster, namespace):
    cluster.apply(config_map("settings", namespace))
    files = template("app", namespace, config_map("settings")), instance("app", namespace, "app")

    adopted = diff(*files, env={"TEMPLATE_OPERATOR_ADOPT_EXISTING": "true"})

    assert "would fail with OwnershipConflict" in diff(*files).out
    assert f"+    {GROUP}/instance-name: app" in adopted.out


def test_a_new_namespace_needs_trust_and_defers_its_content(diff, namespace):
    inner = f"{namespace}-inner"
    app = template("app", namespace, manifest("v1", "Namespace", inner), config_map("one", inner))
    files = app, instance("app", namespace, app)

    assumed = diff(*files)
    distrusted = diff(*files, flags=["--trusted-namespaces=platform"])

    assert assumed.code == 1
    assert f"create ConfigMap {inner}/one (instance {namespace}/app; validated only" in assumed.out
    assert "needs a trusted namespace, which is assumed" in assumed.out
    assert "would fail with ScopeNotPermitted" in distrusted.out


def test_a_namespace_that_holds_current_objects_is_released(diff, cluster, namespace):
    def app(*documents):
        return template(namespace, "platform", *documents, targetNamespaces=EVERYWHERE)

    full, empty, unasked = (manifest("v1", "Namespace", f"{namespace}-{name}") for name in "abc")
    old = cluster.apply(app(full, annotated(empty, deletion_policy="Delete"), unasked))
    cluster.wait_ready(cluster.apply(instance("app", namespace, old)))

    result = diff(app(config_map("new", f"{namespace}-a")), flags=["-o=json"])

    assert actions(result) == [
        ("delete", f"{namespace}-b"),
        ("hold", f"{namespace}-c"),
        ("release", f"{namespace}-a"),
        ("create", "new"),
    ]


def test_under_strict_the_estimate_equals_the_operators_dry_run(diff, cluster, namespace):
    def app(image, env, labels, port):
        web = deployment("web", image=image)
        web["spec"]["template"]["spec"]["containers"][0]["env"] = [
            {"name": name, "value": "1"} for name in env
        ]
        endpoint = service("web", ports=[{"port": 80, "targetPort": port}])
        settings = config_map("settings", data=labels, labels=labels)
        return template(
            "app", namespace, web, endpoint, settings, config_map("same"), mode="strict"
        )

    old = cluster.apply(app("web:1", ["A", "B"], {"old": "x", "both": "x"}, 8080))
    cluster.wait_ready(cluster.apply(instance("app", namespace, old)))
    cluster.wait_reason(old, "PolicyActive", "EnforcementActive")
    new = app("web:2", ["B", "C"], {"new": "x", "both": "z"}, 9090)

    [estimated] = diff(new, flags=["-o=json"]).json["items"]
    [exact] = diff(new, flags=["-o=json", "--as", OPERATOR]).json["items"]

    assert [each["kind"] for each in exact["objects"]] == ["Service", "ConfigMap", "Deployment"]
    for guess, truth in zip(estimated["objects"], exact["objects"], strict=True):
        assert guess["note"].startswith("estimated")
        assert guess | {"note": None} == truth


def test_a_user_of_one_namespace_is_told_what_they_lack(diff, cluster, namespace, tenant):
    cluster.apply(template("app", namespace, config_map("settings")))
    cluster.wait_ready(cluster.apply(instance("app", namespace, "app")))
    env = tenant("configmaps", "templates", "templateinstances")
    source = {"name": "size", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}}

    allowed = diff(template("app", namespace, config_map("renamed")), flags=["-o=json"], env=env)
    denied = diff(
        template("app", namespace, SIZED, parameters=SIZE),
        instance("app", namespace, "app", parameters=[source | {"defaultValue": "tiny"}]),
        env=env,
    )

    assert actions(allowed) == [("delete", "settings"), ("create", "renamed")]
    assert (denied.code, denied.out) == (2, "")
    assert 'cannot get resource "secrets"' in denied.err
    assert "with your own rights" in denied.err


def test_an_object_that_moves_to_another_instance_is_made_anew(diff, cluster, namespace):
    made = []
    for name, objects in (("from", ["stays", "moves"]), ("to", ["other"])):
        cluster.apply(template(name, namespace, *map(config_map, objects)))
        made.append(cluster.wait_ready(cluster.apply(instance(name, namespace, name))))
    original = cluster.get("ConfigMap", "moves", namespace)
    proposed = [
        template("from", namespace, config_map("stays")),
        template("to", namespace, config_map("other"), config_map("moves")),
    ]

    result = diff(*proposed, flags=["-o", "json"])

    assert actions(result) == [("delete", "moves"), ("create", "moves")]
    assert "made anew, without its data" in result.out
    for each in proposed:
        cluster.apply(each)
    cluster.wait_ready(made[1])
    assert cluster.get(original)["metadata"]["uid"] != original["metadata"]["uid"]


@pytest.mark.parametrize("fault", ["deletion policy", "status size"])
def test_diff_makes_the_operators_own_checks(diff, cluster, namespace, fault):
    cluster.apply(template("app", namespace, config_map("a"), config_map("b")))
    app = cluster.wait_ready(cluster.apply(instance("app", namespace, "app")))
    if fault == "deletion policy":
        cluster.patch(
            config_map("b", namespace),
            {"metadata": {"annotations": {f"{GROUP}/deletion-policy": "Keep"}}},
        )
        proposed = template("app", namespace, config_map("a"))
    else:
        many = stream(config_map('{{ repeat 240 "a" }}-{{ . }}'))
        large = [{"name": "large", "value": "x" * 700_000, "exposeInStatus": True}]
        proposed = template(
            "app",
            namespace,
            f"{{{{ range until 2000 }}}}\n---\n{many}{{{{ end }}}}",
            parameters=large,
        )

    [foretold] = diff(proposed, flags=["-o", "json"]).json["items"]

    assert foretold["fails"]
    cluster.apply(proposed)
    assert (
        foretold["message"][:40]
        in condition(cluster.wait_reason(app, foretold["reason"]))["message"]
    )


def test_waves_are_shown_and_so_is_what_cannot_be_validated_yet(diff, namespace):
    later = annotated(manifest("absent.example.com/v1", "Widget", "later"), wave=2)
    result = diff(
        template("app", namespace, config_map("first"), later),
        instance("app", namespace, "app", dependsOn=[{"name": "db"}]),
    )
    assert f"ConfigMap {namespace}/first (instance {namespace}/app; wave 0)" in result.out
    assert "; wave 2; validated only once the earlier waves are running)" in result.out
    assert (
        f"would wait first. Waiting for a dependency: TemplateInstance {namespace}/db" in result.out
    )


def test_an_object_whose_kind_a_hook_brings_is_no_failure(team, diff, tmp_path):
    definition = hook(widget_definition(team.namespace), "pre-install")
    with HttpRepository() as repository:
        charts = Charts(team, repository, tmp_path)
        charts.add(definition, widget(team.namespace))
        published = charts.publish(hooks="Run")
        result = diff(instance("app", team.namespace, published))

    assert result.code == 1, result.out + result.err
    assert "validated only once the hooks have run" in result.out
