import base64

import pytest

from crds.conditions import Reason
from rendering.errors import RenderError
from rendering.offline import OfflineCluster
from rendering.parameters import check_defaults, recorded_values, resolve_parameters, trial_values
from rendering.sources import SourceDenied
from tests.rendering.builders import instance, obj, template

GOLD = {"labels": {"tier": "gold"}}
CLUSTER = OfflineCluster(
    [
        obj("Namespace", "team", metadata=GOLD),
        obj("Namespace", "other"),
        obj("Namespace", "leaving", metadata=GOLD, status={"phase": "Terminating"}),
        obj("ConfigMap", "c", "team", data={"k": "v", "empty": ""}, binaryData={"bin": "aGk="}),
        obj("ConfigMap", "c", "other", data={"k": "elsewhere"}),
        obj("ConfigMap", "c", "leaving", data={"k": "going"}),
        obj("Secret", "login", "team", stringData={"password": "hunter2"}),
        obj("Service", "web", "team", spec={"ports": [{"port": 80}, {"port": 443}]}),
    ],
    "team",
)


class FailingCluster(OfflineCluster):
    def __init__(self, error):
        super().__init__([], "team")
        self.error = error

    async def get(self, *arguments):
        raise self.error


def key(name="k", **ref):
    return {"configMapKeyRef": {"name": "c", "key": name, **ref}}


def field(kind, path, **ref):
    return {"objectFieldRef": {"apiVersion": "v1", "kind": kind, "jsonPath": path, **ref}}


async def resolve(declared=None, cluster=CLUSTER, **override):
    source = template(parameters=[{"name": "p", **(declared or {})}])
    bound = instance({"name": "p", **override}) if override else instance()
    return await resolve_parameters(source.spec, bound, cluster)


@pytest.mark.parametrize(
    "declared, override, expected",
    [
        ({"value": "default"}, {"value": "mine"}, "mine"),
        ({"value": "default"}, {"value": ""}, ""),
        ({"value": "default"}, {}, "default"),
        ({}, {}, ""),
        ({"type": "number", "pattern": "x"}, {}, ""),
        ({"type": "array"}, {}, []),
        ({"type": "object"}, {}, {}),
        ({"type": "bool", "value": False}, {}, "false"),
        ({"type": "bool"}, {"value": "T"}, "T"),
        ({"type": "number"}, {"value": 3.0}, "3"),
        ({"type": "number"}, {"value": 1000000}, "1000000"),
        ({"type": "number"}, {"value": "0x1p-2"}, "0x1p-2"),
        ({"type": "string"}, {"value": 1.5}, "1.5"),
        ({"type": "array"}, {"value": [1, True]}, [1, True]),
        ({"enum": [1, 2]}, {"value": "2"}, "2"),
        ({"pattern": r"^\pL+$"}, {"value": "é"}, "é"),
    ],
)
async def test_literals(declared, override, expected):
    parameters = await resolve(declared, **override)
    assert parameters.values == {"p": expected}
    assert parameters.supplied == ({"p"} if override else set())


@pytest.mark.parametrize(
    "declared, value, problem",
    [
        *(({"type": "number"}, bad, "a number") for bad in ("", " 1", "1,5", "1e999", "0x1", "٣")),
        ({"type": "bool"}, "yes", "true or false"),
        ({"type": "array"}, "[1]", "must be a list"),
        ({"type": "object"}, [], "must be a map, not a list"),
        ({"type": "string"}, {}, "single value, not a map"),
        ({"enum": ["a", "b"]}, "c", "one of a, b"),
        ({"pattern": "^a$"}, "a\n", "must match"),
        ({"pattern": "^(a+)+$"}, "a" * 5000 + "!", "must match"),
        ({"pattern": "a"}, ["a"], "single value"),
        ({"pattern": "(?=a)"}, "a", "not RE2"),
    ],
    ids=lambda value: str(value)[:20],
)
async def test_a_value_that_breaks_a_rule(declared, value, problem):
    with pytest.raises(RenderError, match=f"parameter 'p' .*{problem}") as caught:
        await resolve(declared, value=value)
    assert caught.value.reason is Reason.INVALID_PARAMETER
    with pytest.raises(RenderError, match=problem):
        check_defaults(template(parameters=[{"name": "p", "value": value, **declared}]).spec)


async def test_required_ignores_the_default():
    with pytest.raises(RenderError, match="'p' is required"):
        await resolve({"required": True, "value": "default"})


async def test_a_fixed_parameter_cannot_be_set():
    with pytest.raises(RenderError) as caught:
        await resolve({"disableOverride": True}, value="x")
    assert caught.value.reason is Reason.OVERRIDE_NOT_ALLOWED


async def test_an_unknown_name_gets_a_suggestion():
    source = template(parameters=[{"name": "replicas"}])
    with pytest.raises(RenderError, match="no parameter 'replica'; did you mean 'replicas'"):
        await resolve_parameters(source.spec, instance(replica=1), CLUSTER)


@pytest.mark.parametrize(
    "source, expected",
    [
        (key(), "v"),
        (key("empty"), ""),
        (key("bin"), "hi"),
        (key(namespace="other"), "elsewhere"),
        (field("Service", ".spec.ports[0].port", name="web"), "80"),
        (field("Service", ".spec.ports[*].port", name="web"), [80, 443]),
        (field("Service", ".spec.ports[?(@.port>80)].port", name="web"), "443"),
        (field("Namespace", ".metadata.labels.tier", name="team"), "gold"),
        (field("ConfigMap", ".items[*].data.k"), ["going", "elsewhere", "v"]),
        (field("ConfigMap", ".items[*].data.k", namespace="other"), ["elsewhere"]),
        (field("ConfigMap", ".items[0].data.k", namespace="other"), ["elsewhere"]),
        (field("Pod", ".items"), []),
    ],
)
async def test_sources(source, expected):
    parameters = await resolve(valueFrom=source, defaultValue="unused")
    assert parameters.values == {"p": expected}
    assert parameters.status[0].to_json() == {"name": "p", "valueFrom": source}


async def test_an_array_gets_a_list_even_for_one_match():
    source = field("Service", ".spec.ports[?(@.port>80)].port", name="web")
    assert (await resolve({"type": "array"}, valueFrom=source)).values == {"p": [443]}


async def test_a_namespace_selector_skips_terminating_namespaces():
    selector = {"matchLabels": {"tier": "gold"}}
    source = field("ConfigMap", ".items[*].data.k", namespaceSelector=selector)
    parameters = await resolve(valueFrom=source)
    assert parameters.values == {"p": ["v"]}


@pytest.mark.parametrize(
    "source, cluster, reason, fallback",
    [
        (key("absent"), CLUSTER, "ParameterResolutionFailed", "SourceNotFound"),
        (key(namespace="absent"), CLUSTER, "ParameterResolutionFailed", "SourceNotFound"),
        (field("Pod", ".items[*].spec"), CLUSTER, "ParameterResolutionFailed", "ResolutionFailed"),
        (key(), FailingCluster(SourceDenied("no")), "ParameterAccessDenied", "AccessDenied"),
        (
            field("Pod", ".items", namespaceSelector={"matchLabels": {"tier": "tin"}}),
            CLUSTER,
            "NamespaceSelectorMatchedZero",
            "SourceNotFound",
        ),
    ],
)
async def test_default_value_covers_what_is_missing_or_denied(source, cluster, reason, fallback):
    with pytest.raises(RenderError, match="parameter 'p': ") as caught:
        await resolve(cluster=cluster, valueFrom=source)
    assert caught.value.reason == reason
    parameters = await resolve(cluster=cluster, valueFrom=source, defaultValue=False)
    assert parameters.values == {"p": "false"}
    assert (parameters.status[0].used_default, parameters.status[0].fallback_reason) == (
        True,
        fallback,
    )


@pytest.mark.parametrize(
    "error", [TimeoutError(), RenderError(Reason.SERVICE_ACCOUNT_NOT_FOUND, "")]
)
async def test_default_value_never_covers_an_outage(error):
    with pytest.raises(type(error)) as caught:
        await resolve(cluster=FailingCluster(error), valueFrom=key(), defaultValue="x")
    assert caught.value is error


@pytest.mark.parametrize(
    "source", [field("Pod", ".items["), field("Namespace", ".items", namespaceSelector={})]
)
async def test_default_value_never_covers_a_mistake(source):
    with pytest.raises(RenderError) as caught:
        await resolve(valueFrom=source, defaultValue="x")
    assert caught.value.reason is Reason.INVALID_PARAMETER


@pytest.mark.parametrize(
    "source",
    [
        {"secretKeyRef": {"name": "login", "key": "password"}},
        field("Secret", ".data.password", name="login"),
        field("Secret", ".items"),
    ],
)
async def test_a_secret_by_any_route_is_known_as_one_and_never_exposed(source):
    parameters = await resolve({"exposeInStatus": True}, valueFrom=source)
    assert "hunter2" in parameters.secrets
    assert "login" not in parameters.secrets
    assert parameters.status[0].value is None
    assert "hunter2" not in repr(parameters)
    assert base64.b64encode(b"hunter2").decode() not in repr(parameters)


async def test_exposed_values_come_back_from_the_status():
    exposed = {"list": [1, {"a": None}], "text": "[1]", "count": "3"}
    declared = [{"name": name, "exposeInStatus": True} for name in exposed] + [{"name": "hidden"}]
    declared[1]["type"] = "string"
    source = template(parameters=declared).spec
    parameters = await resolve_parameters(source, instance(hidden="x", **exposed), CLUSTER)
    assert [entry.value for entry in parameters.status] == ['[1,{"a":null}]', "[1]", "3", None]
    assert recorded_values(source, parameters.status) == exposed


def test_a_trial_needs_a_default_for_every_parameter():
    assert trial_values(template(parameters=[{"name": "a", "value": 1}]).spec) == {"a": "1"}
    assert trial_values(template(parameters=[{"name": "a"}]).spec) is None
    assert (
        trial_values(template(parameters=[{"name": "a", "value": 1, "required": True}]).spec)
        is None
    )
