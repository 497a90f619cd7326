"""`template-operator render`, on the examples and on files as people save them."""

import json
import re
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from crds.template import Template
from rendering import yaml
from rendering.outputs import evaluate_outputs
from template_operator import tools
from template_operator.commands.render import render
from template_operator.errors import CommandError
from template_operator.manifest_files import read_manifests
from tests.support.helm_repositories import HttpRepository, package_chart

EXAMPLES = Path(__file__).parents[2] / "examples"
TEMPLATE = """\
apiVersion: templates.v2.stakater.com/v2alpha1
kind: Template
metadata:
  name: web
spec:
  sync:
    mode: "off"
  parameters:
    - name: port
      value: "80"
  gotemplate: |
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: {{ .instance.name }}
    data:
      port: {{ .parameters.port | quote }}
      text: |
        grüß
        dich
"""
INSTANCE = """\
apiVersion: templates.v2.stakater.com/v2alpha1
kind: TemplateInstance
metadata:
  name: app
spec:
  templateRef:
    name: web
  parameters:
    - name: port
      value: "8080"
"""
CLEAN = f"{TEMPLATE}---\n{INSTANCE}"
AS_JSON = [json.dumps(each, indent="\t") for each in yaml.load_documents(CLEAN)]
OTHER_KINDS = """\
{apiVersion: kustomize.config.k8s.io/v1beta1, kind: Kustomization}
---
{apiVersion: template.openshift.io/v1, kind: Template, metadata: {name: web}}
---
"""


def run(*arguments, stdin=None):
    app = typer.Typer()
    app.command()(render)
    result = CliRunner().invoke(app, list(map(str, arguments)), stdin, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def objects(*arguments, stdin=None):
    return yaml.load_documents(run("-f", *arguments, stdin=stdin))


def summary(found):
    return [(o["kind"], o["metadata"].get("namespace"), o["metadata"]["name"]) for o in found]


@pytest.mark.parametrize(
    "saved",
    [
        pytest.param(CLEAN, id="clean"),
        pytest.param("\ufeff" + CLEAN.replace("\n", "\r\n"), id="bom-crlf"),
        pytest.param(f"\ufeff{TEMPLATE}\ufeff---\n{INSTANCE}", id="joined-boms"),
        pytest.param(CLEAN.encode("utf-16"), id="utf-16"),
        pytest.param(f"# a\n---\n---\n{INSTANCE}--- # b\n{TEMPLATE}---\n\n", id="separators"),
        pytest.param(OTHER_KINDS + CLEAN, id="other-kinds"),
        pytest.param("\n".join(AS_JSON), id="json-stream"),
        pytest.param(
            f'{{"apiVersion":"v1","kind":"List","items":[{",".join(AS_JSON)}]}}', id="list"
        ),
        pytest.param(re.sub(r'"(off|80|8080)"', r"\1", CLEAN), id="unquoted"),
        pytest.param(
            CLEAN.replace("  sync:", "  outputs:\n  sync:") + "status: {a: b}", id="nulls"
        ),
    ],
)
def test_files_as_people_save_them(saved):
    [config] = objects("-", stdin=saved if isinstance(saved, bytes) else saved.encode())
    assert summary([config]) == [("ConfigMap", "default", "app")]
    assert config["data"] == {"port": "8080", "text": "grüß\ndich\n"}


@pytest.mark.parametrize(
    "old, new, message",
    [
        (
            ".parameters.port",
            ".parameters.prot",
            r':17: TemplateInstance default/app: .*key "prot"',
        ),
        ("| quote", "| qoute", r":17: Template default/web: ValidationFailed: .*qoute"),
        ("port: {{", "port: a: {{", r':11: .*line 6 of the rendered YAML.*port: a: "8080"'),
        ("  sync:", "  snyc:", r":6: Template spec\.snyc: unknown field"),
        (
            '"off"',
            "always",
            r":7: Template spec\.sync\.mode: should be 'off', 'revert' or 'strict'",
        ),
        ("name: app", "name: 2024", r":25: TemplateInstance metadata\.name: .*a number; quote it"),
        ('      value: "8080"', "", r":30: .*exactly one of value and valueFrom"),
        ('value: "80"', "value: x\n      type: number", r":8: .*default of parameter 'port'"),
        ('port\n      value: "8080"', "prt\n      value: 1", r":29: .*did you mean 'port'"),
        (
            'value: "8080"',
            "valueFrom: {secretKeyRef: {name: s, key: k}}",
            r"default/s is not in the",
        ),
        ("    name: web", "    name: wbe", r":27: .*default/wbe is not in the files.*default/web"),
        ("    name: web", "\tname: web", r":28: .*not tabs"),
        ("v2alpha1", "v1", r":1: a Template needs apiVersion .*v2alpha1"),
        ("kind: TemplateInstance", "kind: Instance", r":23: kind must be Template, "),
        ("kind: TemplateInstance", "", r":22: not a Kubernetes object"),
        (
            "  sync:",
            "  targetNamespaces: {explicit: {deny: {literal: [default]}}}\n  sync:",
            "NotPerm",
        ),
        (CLEAN, "# nothing", "hold no Template"),
    ],
    ids=lambda value: value[:20],
)
def test_mistakes_name_the_file_line_and_cause(tmp_path, old, new, message):
    path = tmp_path / "all.yaml"
    path.write_text(CLEAN.replace(old, new), encoding="utf-8")
    with pytest.raises(
        CommandError, match=(re.escape(str(path)) if message[0] == ":" else "") + message
    ):
        run("-f", path)


def test_unreadable_files(tmp_path):
    with pytest.raises(CommandError, match="the folder has no"):
        run("-f", tmp_path)
    with pytest.raises(CommandError, match=r"absent\.yaml: No such file"):
        run("-f", tmp_path / "absent.yaml")
    with pytest.raises(CommandError, match="<stdin>:19: not UTF-8"):
        run("-f", "-", stdin=CLEAN.encode("latin-1"))


def test_a_template_alone_is_rendered_with_its_defaults():
    listed = json.loads(run("-f", "-", "-o", "json", "-n", "team", stdin=TEMPLATE.encode()))
    assert (listed["kind"], summary(listed["items"])) == ("List", [("ConfigMap", "team", "web")])
    assert listed["items"][0]["data"]["port"] == "80"


def test_line_breaks_need_a_trusted_namespace():
    text = CLEAN.replace(" | quote", "").replace('"8080"', r'"a\n  added: b"').encode()
    with pytest.raises(CommandError, match="UnsafeParameter"):
        objects("-", stdin=text)
    assert objects("-", "--trusted-namespaces=a,default", stdin=text)[0]["data"]["added"] == "b"


def test_the_load_balancer_example():
    folder = EXAMPLES / "load-balancer"
    deployment, service = objects(folder / "template.yaml", folder / "instance.yaml")
    assert deployment["spec"]["replicas"] == 3
    service["spec"]["ports"][0]["nodePort"] = 30080
    service["status"] = {"loadBalancer": {"ingress": [{"ip": "192.0.2.10"}]}}
    [manifest] = read_manifests([str(folder / "template.yaml")])
    context = {"instance": {"name": "shop", "namespace": "default"}}
    outputs = evaluate_outputs(manifest.parse(Template, "default").spec.outputs, context, [service])
    assert outputs.values == {
        "addresses": {"shop": '["192.0.2.10"]'},
        "nodePort": {"shop": "30080"},
    }


def test_the_namespace_defaults_example():
    found = objects(EXAMPLES / "namespace-defaults")
    kinds = ["NetworkPolicy", "ResourceQuota", "RoleBinding", "Secret", "TemplateInstance"]
    assert sorted(each["kind"] for each in found) == sorted(kinds * 2)
    quotas = [each["spec"]["hard"]["cpu"] for each in found if each["kind"] == "ResourceQuota"]
    assert quotas == ["32", "4"]


def test_the_parent_example():
    found = objects(EXAMPLES / "parent-instance")
    assert summary(found) == [("TemplateInstance", "legacy", "defaults")]


def test_the_jinja2_example():
    found = objects(EXAMPLES / "jinja2-workers")
    replicas = {each["metadata"]["name"]: each["spec"]["replicas"] for each in found}
    assert replicas == {"billing-invoices": 3, "billing-reminders": 1}
    assert (
        "amqp://broker.messaging:5672"
        in found[0]["spec"]["template"]["spec"]["containers"][0]["args"]
    )


def test_the_generated_password_example():
    (first, connection), (second, _) = (objects(EXAMPLES / "generated-password") for _ in range(2))
    assert first["data"]["password"] != second["data"]["password"]
    assert "Orphan" in first["metadata"]["annotations"].values()
    assert connection["data"] == {"PGHOST": "postgres.databases", "PGUSER": "app"}


def test_the_helm_example(tmp_path, monkeypatch):
    folder = EXAMPLES / "helm-chart"
    chart = folder / "chart"
    files = {str(path.relative_to(chart)): path.read_text() for path in chart.rglob("*.yaml")}
    monkeypatch.setenv(tools.path_variable("helm3"), str(tools.program("helm3")))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with HttpRepository() as repository:
        repository.add(package_chart(tmp_path, "cache", files))
        text = re.sub(r"http://\S+", repository.url, (folder / "template.yaml").read_text())
        service, deployment = objects("-", folder / "instance.yaml", stdin=text)
    assert summary([service]) == [("Service", "default", "carts")]
    pod = deployment["spec"]["template"]
    assert pod["metadata"]["labels"] == {"app": "carts", "team": "shop"}
    assert pod["spec"]["containers"][0]["args"] == ["--maxmemory", "1gb"]


def test_waves_and_recreations_are_shown_in_order(bare_cli):
    example = Path(__file__).parents[2] / "examples" / "ordered-app"
    comments = [
        line for line in bare_cli("render", "-f", example).out.splitlines() if line[0] == "#"
    ]
    recreated = "# Wave 1. Recreated when an immutable field changes."
    assert comments == [*["# Wave 0."] * 3, recreated, "# Wave 2."]
