import re

import pytest

from crds.instance import RenderedResource
from crds.template import Output
from rendering.outputs import evaluate_outputs, wanted_sources
from tests.rendering.builders import obj

CONTEXT = {"parameters": {"name": "edge"}, "instance": {"name": "app", "namespace": "team"}}
SERVICE = {"apiVersion": "v1", "kind": "Service"}
EDGE = {"from": SERVICE | {"name": "{.parameters.name}"}}
PORTS = [{"name": "http", "port": 80}, {"name": "tls", "port": 443}]
OBJECTS = [
    obj("Service", "edge", "team", spec={"ports": PORTS, "ip": "10.0.0.1", "on": True, "no": []}),
    obj("Service", "edge", "other", spec={"ip": "10.0.0.2"}),
    obj("Service", "edge", "team", "serving.example.com/v1", spec={"ip": "another group"}),
    obj("Namespace", "made", status={"phase": "Active"}),
    obj("Secret", "login", "team", data={"password": "aHVudGVyMg=="}),
]


def output(form, **fields):
    listed = [{"name": name, "jsonPath": path} for name, path in fields.items()]
    return Output.model_validate({"name": "out", "fields": listed, **form})


def evaluate(form, objects=OBJECTS, **fields):
    return evaluate_outputs([output(form, **fields)], CONTEXT, objects)


@pytest.mark.parametrize(
    "path, text, pending",
    [
        ("{.spec.ip}", "10.0.0.1", False),
        (".spec.ip", "10.0.0.1", False),
        ("{.spec.on}", "true", False),
        ("{.spec.ports[0].port}", "80", False),
        ("{.spec.ports[0]}", '{"name":"http","port":80}', False),
        ("{.spec.ports[*].port}", "[80,443]", False),
        ("{.spec.ports[?(@.port==80)].name}", '["http"]', False),
        ("{.spec.ports[:1].name}", '["http"]', False),
        ("{..ip}", '["10.0.0.1"]', False),
        ("http://{.spec.ip}:{.spec.ports[0].port}", "http://10.0.0.1:80", False),
        ("{.status.loadBalancer.ingress[*].ip}", "[]", True),
        ("{.spec.no}", "[]", True),
    ],
)
def test_how_values_are_stored(path, text, pending):
    result = evaluate(EDGE, v=path)
    assert (result.values, result.problems, result.pending) == ({"v": {"edge": text}}, [], pending)


@pytest.mark.parametrize(
    "form, path, expected",
    [
        ({"fromAll": SERVICE}, "{.spec.ip}", {"team/edge": "10.0.0.1", "other/edge": "10.0.0.2"}),
        ({"fromAll": SERVICE | {"namespace": "other"}}, "{.spec.ip}", {"other/edge": "10.0.0.2"}),
        (
            {"from": SERVICE | {"name": "edge", "namespace": "other"}},
            "{.spec.ip}",
            {"edge": "10.0.0.2"},
        ),
        ({"fromAll": SERVICE | {"kind": "Namespace"}}, "{.status.phase}", {"made": "Active"}),
        (
            EDGE | {"forEach": "{.spec.ports}", "keyTemplate": "{.__index}-{.name}"},
            "{.port}",
            {"0-http": "80", "1-tls": "443"},
        ),
        (
            EDGE | {"forEach": "{.spec.ports[?(@.port>80)]}", "keyTemplate": "{.name}"},
            "{.__index}",
            {"tls": "0"},
        ),
    ],
)
def test_forms_and_keys(form, path, expected):
    result = evaluate(form, v=path)
    assert (result.values, result.problems) == ({"v": expected}, [])


def test_other_entries_still_appear():
    result = evaluate({"fromAll": SERVICE}, on="{.spec.on}")
    assert result.values == {"on": {"team/edge": "true"}}
    assert result.problems == [
        "output out: field on of Service other/edge: {.spec.on} matches nothing"
    ]
    assert result.pending


@pytest.mark.parametrize(
    "form, problem",
    [
        ({"from": SERVICE | {"name": "absent"}}, "Service absent does not exist"),
        ({"from": SERVICE | {"name": "{.parameters.hidden}-x"}}, "'hidden'.*exposeInStatus"),
        ({"from": SERVICE | {"name": "{.broken"}}, "not closed"),
        ({"fromAll": SERVICE, "keyTemplate": "{.metadata.name}"}, "have the same key"),
        ({"fromAll": SERVICE, "keyTemplate": "{.absent}"}, "keyTemplate {.absent} matches nothing"),
        (EDGE | {"forEach": "{.spec.ip}", "keyTemplate": "k"}, "is not a list"),
        (EDGE | {"forEach": "{.spec.ports[*].port}", "keyTemplate": "k"}, "is not an object"),
        ({"fromAll": {"apiVersion": "v1", "kind": "Secret"}}, "a Secret can't be"),
        ({"fromAll": {"apiVersion": "/v1", "kind": "Secret"}}, "a Secret can't be"),
    ],
)
def test_problems(form, problem):
    result = evaluate(form, v="{.metadata.name}")
    assert result.values == {}
    assert re.search(problem, result.problems[0])


def test_only_the_sources_are_wanted_whatever_their_version():
    inventory = [
        RenderedResource(api_version=version, kind=kind, name=name, namespace="team")
        for version, kind, name in [
            ("v2", "Service", "edge"),
            ("v1", "Service", "inner"),
            ("example.com/v1", "Service", "edge"),
            ("v1", "Secret", "edge"),
        ]
    ]
    secrets = output({"fromAll": {"apiVersion": "v1", "kind": "Secret"}}, s="{.data}")
    assert wanted_sources([output(EDGE, v="{.a}"), secrets], CONTEXT, inventory) == inventory[:1]


def test_outputs_stop_at_their_size_limit():
    services = [obj("Service", f"s{n}", "team", text="x" * 1000) for n in range(300)]
    assert evaluate({"fromAll": SERVICE}, services[:250], v="{.text}").problems == []
    result = evaluate({"fromAll": SERVICE}, services, v="{.text}")
    assert "256 KiB" in result.problems[0]
    assert 250 <= len(result.values["v"]) <= 256 * 1024 // 1000


def test_a_path_that_multiplies_an_object_is_cut_short():
    service = obj("Service", "edge", "team", big=[["x" * 500_000]])
    many = "[" + ",".join("0" * 200) + "]"
    result = evaluate(EDGE, [service], v=f"{{.big{many}{many}}}")
    assert result.values == {}
    assert "cut short" in result.problems[0]
