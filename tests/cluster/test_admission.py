"""What the CRDs' schemas refuse and accept."""

from pathlib import Path

import pytest
from pydantic import ValidationError

import crds
from crds.definitions import definitions, to_yaml
from crds.instance import TemplateInstance
from crds.template import Template
from tests.cluster.support import field_ref, key_ref, output, refusal
from tests.support.manifests import API_VERSION, instance, manifest

TEXT = {"gotemplate": ""}
NAMES = output("names", "v1", "Service", {"name": "{.metadata.name}"})
ONE = output("one", "v1", "Service", {"name": "{.metadata.name}"}, source="web")
SOURCE = key_ref("a", "Secret", "s")


def helm(**changes):
    repository = {"url": "oci://charts.example.com", "name": "web", "version": "1.2.3"}
    options = {key: changes.pop(key) for key in ("releaseName",) if key in changes}
    return {"helm": {"chart": {"repository": repository | changes}, **options}}


BAD_TEMPLATES = {
    "no engine": ({}, "exactly one of gotemplate"),
    "two engines": (TEXT | {"jinja2": ""}, "exactly one of gotemplate"),
    "parameter twice": (TEXT | {"parameters": [{"name": "a"}, {"name": "a"}]}, "Duplicate"),
    "required and fixed": (
        TEXT | {"parameters": [{"name": "a", "required": True, "disableOverride": True}]},
        "both required and disableOverride",
    ),
    "unknown type": (TEXT | {"parameters": [{"name": "a", "type": "int"}]}, "Unsupported value"),
    "unknown mode": (TEXT | {"sync": {"mode": "on"}}, "Unsupported value"),
    "mode true": (TEXT | {"sync": {"mode": True}}, "Unsupported value"),
    "version range": (helm(version="^1.2.0"), "version"),
    "file url": (helm(url="file:///charts"), "url"),
    "long release name": (helm(releaseName="r" * 54), "53"),
    "output name": (TEXT | {"outputs": [NAMES | {"name": "a-b"}]}, "should match"),
    "no fields": (TEXT | {"outputs": [NAMES | {"fields": []}]}, "at least 1"),
    "two sources": (TEXT | {"outputs": [NAMES | ONE]}, "exactly one of from and fromAll"),
    "forEach without key": (TEXT | {"outputs": [ONE | {"forEach": "{.a}"}]}, "forEach needs"),
    "51 outputs": (TEXT | {"outputs": [NAMES | {"name": f"o{i}"} for i in range(51)]}, "50"),
    "selector without values": (
        TEXT
        | {
            "targetNamespaces": {"selector": {"matchExpressions": [{"key": "a", "operator": "In"}]}}
        },
        "In and NotIn need values",
    ),
}
BAD_PARAMETERS = {
    "no value": ([{"name": "a"}], "exactly one of value and valueFrom"),
    "null": ([{"name": "a", "value": None}], "exactly one of value and valueFrom"),
    "both": ([SOURCE | {"value": ""}], "exactly one of value and valueFrom"),
    "twice": ([SOURCE, SOURCE], "Duplicate"),
    "default alone": ([{"name": "a", "value": "", "defaultValue": ""}], "needs valueFrom"),
    "no source": ([{"name": "a", "valueFrom": {}}], "exactly one of secretKeyRef"),
    "braces": ([field_ref("a", "v1", "Pod", "{.items}")], "jsonPath"),
    "namespace and selector": (
        [field_ref("a", "v1", "Pod", ".items", namespace="x", namespaceSelector={})],
        "neither name nor namespace",
    ),
}


def test_the_committed_yaml_is_current():
    for definition in definitions():
        path = Path(crds.__file__).parent / "yaml" / f"{definition['spec']['names']['plural']}.yaml"
        assert path.read_text() == to_yaml(definition), "run `python -m crds`"


@pytest.mark.parametrize("case", BAD_TEMPLATES)
def test_a_bad_template_is_refused_by_the_cluster_and_offline(cluster, case):
    spec, complaint = BAD_TEMPLATES[case]
    bad = manifest(API_VERSION, "Template", "bad", "platform", spec=spec)
    assert complaint in refusal(lambda: cluster.create(bad, dryRun="All"))
    with pytest.raises(ValidationError):
        Template.model_validate(bad)


@pytest.mark.parametrize("case", BAD_PARAMETERS)
def test_a_bad_instance_is_refused_by_the_cluster_and_offline(cluster, case):
    parameters, complaint = BAD_PARAMETERS[case]
    bad = instance("bad", "platform", "any", parameters=parameters)
    assert complaint in refusal(lambda: cluster.create(bad, dryRun="All"))
    with pytest.raises(ValidationError):
        TemplateInstance.model_validate(bad)


@pytest.mark.parametrize("source", [None, "password"])
def test_a_secret_is_refused_as_an_output_source(cluster, source):
    spec = TEXT | {"outputs": [output("leak", "v1", "Secret", {"key": "{.data}"}, source)]}
    bad = manifest(API_VERSION, "Template", "bad", "platform", spec=spec)
    assert "a Secret can't be" in refusal(lambda: cluster.create(bad, dryRun="All"))


@pytest.mark.parametrize("value", ["", 0, False, 1.5, [], {"a": [None]}])
def test_a_value_may_be_any_json(cluster, value):
    made = cluster.create(instance("any", "platform", "any", {"a": value}), dryRun="All")
    assert made["spec"]["parameters"] == [{"name": "a", "value": value}]


def test_an_unquoted_off_and_the_short_names_work_through_kubectl(team, cluster):
    text = f"""
        apiVersion: {API_VERSION}
        kind: Template
        metadata: {{name: plain}}
        spec:
          sync:
            mode: off
          gotemplate: ""
    """
    cluster.kubectl("apply", "-n", team.namespace, "-f-", stdin=text)
    app = instance("app", team.namespace, "plain")
    del app["spec"]["templateRef"]["namespace"]
    cluster.wait_reason(cluster.apply(app), "Frozen", "Synced")
    assert len(cluster.kubectl("get", "tpl,tpli", "-n", team.namespace, "-oname").split()) == 2
