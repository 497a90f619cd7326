"""Literal parameters, and those read from the cluster."""

import json

import pytest

from tests.cluster.support import (
    field_ref,
    grant,
    key_ref,
    rule,
    show,
    widget,
    widget_definition,
)
from tests.support.cluster import condition
from tests.support.manifests import config_map, manifest, secret


def shown(team):
    return {key: json.loads(value) for key, value in team.data("shown").items()}


def declare(*names, **options):
    return [{"name": name, **options} for name in names]


def resolved(live):
    return {each.pop("name"): each for each in live["status"]["resolvedParameters"]}


def test_override_then_default_then_empty(team):
    parameters = [
        {"name": "given", "value": 1, "type": "number", "exposeInStatus": True},
        {"name": "default", "value": True, "type": "bool"},
        {"name": "list", "type": "array", "exposeInStatus": True},
        {"name": "map", "type": "object"},
        {"name": "text", "description": "Left empty."},
    ]
    app = team.run(
        show("given", "default", "list", "map", "text"), parameters=parameters, values={"given": 3}
    )
    assert shown(team) == {"given": "3", "default": "true", "list": [], "map": {}, "text": ""}
    assert resolved(app) == {
        "given": {"value": "3"},
        "default": {},
        "list": {"value": "[]"},
        "map": {},
        "text": {},
    }


@pytest.mark.parametrize(
    ("declared", "values", "reason"),
    [
        ({"required": True, "value": "ignored"}, {}, "InvalidParameter"),
        ({}, {"a": "x", "unknown": "x"}, "InvalidParameter"),
        ({"type": "number"}, {"a": "many"}, "InvalidParameter"),
        ({"type": "array"}, {"a": "[]"}, "InvalidParameter"),
        ({"enum": ["s", "m"]}, {"a": "xl"}, "InvalidParameter"),
        ({"pattern": "^[a-z]+$"}, {"a": "UP"}, "InvalidParameter"),
        ({"disableOverride": True, "value": "x"}, {"a": "y"}, "OverrideNotAllowed"),
    ],
)
def test_a_bad_value_stops_the_render(team, declared, values, reason):
    team.publish(show("a"), parameters=declare("a", **declared))
    app = team.bind(values)
    assert team.fails(app, reason, "ParametersValid") == team.fails(app, reason)
    assert team.find("ConfigMap", "shown") is None


def test_sources_are_read_and_followed(team, cluster):
    here = team.namespace
    team.publish(
        show("s", "c", "o", "names"),
        parameters=declare("s", "c", "o", "names", exposeInStatus=True),
    )
    sources = [
        key_ref("s", "Secret", "source"),
        key_ref("c", "ConfigMap", "source"),
        field_ref("o", "v1", "ConfigMap", ".data.key", name="source"),
        field_ref("names", "v1", "Secret", ".items[*].metadata.name", namespace=here),
    ]
    app = team.bind(parameters=sources)
    assert "source" in team.fails(app, "ParameterResolutionFailed")

    cluster.apply(secret("source", here, {"key": "hidden-1"}))
    cluster.apply(config_map("source", here, {"key": "one"}))
    cluster.wait_ready(app)
    assert shown(team) == {"s": "hidden-1", "c": "one", "o": "one", "names": ["source"]}
    recorded = resolved(cluster.wait_reason(app, "WatchesActive", "ParameterWatchesActive"))
    assert recorded["s"] == {"valueFrom": sources[0]["valueFrom"]}
    assert recorded["c"] == {"valueFrom": sources[1]["valueFrom"], "value": "one"}

    cluster.apply(secret("source", here, {"key": "hidden-2"}))
    cluster.wait_for(lambda: shown(team)["s"] == "hidden-2")
    cluster.apply(config_map("source", here, {"key": "two"}))
    cluster.wait_for(lambda: shown(team)["o"] == "two")
    cluster.apply(secret("other", here))
    cluster.wait_for(lambda: shown(team)["names"] == ["other", "source"])


def test_each_fallback_is_recorded_and_an_empty_value_is_kept(team, cluster):
    cluster.apply(config_map("source", team.namespace, {"empty": ""}))
    sources = [
        key_ref("object", "Secret", "absent", default="d"),
        key_ref("key", "ConfigMap", "source", default="d"),
        field_ref("kind", "absent.example.com/v1", "Thing", ".a", "d", name="x"),
        field_ref("match", "v1", "ConfigMap", ".data.absent", "d", name="source"),
        key_ref("denied", "ConfigMap", "any", default="d", namespace="platform"),
        key_ref("empty", "ConfigMap", "source", key="empty", default="d"),
    ]
    names = [source["name"] for source in sources]
    team.publish(show(*names), parameters=declare(*names))
    app = cluster.wait_ready(team.bind(parameters=sources))
    assert shown(team) == dict.fromkeys(names, "d") | {"empty": ""}
    assert {
        name: each["fallbackReason"]
        for name, each in resolved(app).items()
        if each.get("usedDefault")
    } == {
        "object": "SourceNotFound",
        "key": "SourceNotFound",
        "kind": "SourceNotFound",
        "match": "ResolutionFailed",
        "denied": "AccessDenied",
    }


def test_a_source_kind_may_appear_later(team, cluster):
    here = team.namespace
    team.publish(show("a"), parameters=declare("a"))
    app = team.bind(
        parameters=[
            field_ref("a", f"{here}.example.com/v1", "Widget", ".size", "none", name="widget")
        ]
    )
    team.fails(app, "WatchesPending", "ParameterWatchesActive")
    assert condition(cluster.wait_ready(app))["status"] == "True"

    cluster.apply(widget_definition(here))
    cluster.wait_for(lambda: cluster.apply(widget(here, size="big")))
    cluster.wait_for(lambda: shown(team) == {"a": "big"})
    cluster.wait_reason(app, "WatchesActive", "ParameterWatchesActive")


def test_a_service_account_decides_what_is_read(team, cluster, new_namespace):
    elsewhere = new_namespace()
    cluster.apply(config_map("source", elsewhere))
    team.publish(show("a"), parameters=declare("a"))
    source = key_ref("a", "ConfigMap", "source", namespace=elsewhere)
    app = team.bind(parameters=[source])
    assert "serviceAccountRef" in team.fails(app, "ParameterAccessDenied")

    account = {"serviceAccountRef": {"name": "reader"}}
    app = team.bind(parameters=[source | {"defaultValue": "covers no missing account"}], **account)
    assert "reader" in team.fails(app, "ServiceAccountNotFound")

    cluster.apply(manifest("v1", "ServiceAccount", "reader", team.namespace))
    app = team.bind(parameters=[source], **account)
    assert f"{team.namespace}:reader" in team.fails(app, "ParameterAccessDenied")

    grant(cluster, team.namespace, "reader", rule("", "configmaps", "get"))
    cluster.wait_ready(app)
    assert shown(team) == {"a": "value"}


def test_a_namespace_selector_narrows_a_list(team, cluster, new_namespace):
    label = {"group": team.namespace}
    grant(cluster, team.namespace, "reader", rule("", "secrets", "list"))
    team.publish(show("a"), parameters=declare("a", type="array"))
    path = ".items[*].metadata.name"
    source = field_ref("a", "v1", "Secret", path, namespaceSelector={"matchLabels": label})
    app = team.bind(parameters=[source], serviceAccountRef={"name": "reader"})
    team.fails(app, "NamespaceSelectorMatchedZero")

    matching, other = new_namespace(labels=label), new_namespace()
    cluster.apply(secret("outside", other))
    cluster.apply(secret("inside", matching))
    assert cluster.wait_ready(app)["status"]["matchedNamespaces"] == [matching]
    assert shown(team) == {"a": ["inside"]}

    cluster.patch(cluster.get("Namespace", other), {"metadata": {"labels": label}})
    cluster.wait_for(lambda: sorted(shown(team)["a"]) == ["inside", "outside"])
