"""`template-operator test`, and what `render` shares with it."""

import codecs
import socket
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

from rendering.engines.go.generators import RANDOM
from tests.support.manifests import (
    API_VERSION,
    config_map,
    deployment,
    instance,
    instance_set,
    manifest,
    secret,
    service,
    template,
)

EXAMPLES = Path(__file__).parents[2] / "examples"
SIZE = [{"name": "size", "value": "small", "enum": ["small", "large"]}]
SETTINGS = config_map("settings", data={"size": "{{ .parameters.size }}"})
HEAD = f"apiVersion: {API_VERSION}\nkind: TemplateTest\nfiles: [app.yaml]\n"
PASSING = f"""{HEAD}cases:
  - name: größe
    instance: {{template: app, parameters: {{size: large}}}}
    expect:
      - match: {{kind: ConfigMap}}
        assert: data.size == 'large'
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save("app.yaml", template("app", None, SETTINGS, parameters=SIZE))
    return tmp_path


@pytest.fixture
def check(bare_cli, folder):
    """Runs one case for each mapping, on the instance `test` of the Template `app`."""

    def run(*cases, flags=(), **fields):
        named = [
            {"name": f"case {n}", "instance": {"template": "app"}} | c for n, c in enumerate(cases)
        ]
        save("test.yaml", yaml.safe_load(HEAD) | {"cases": named} | fields)
        return bare_cli("test", *flags)

    return run


def save(name, *documents):
    Path(name).write_text(yaml.safe_dump_all(documents))


def test_every_example_has_a_test_that_passes_without_a_network(bare_cli, monkeypatch):
    bare_cli(
        "render", "-f", EXAMPLES / "helm-chart", "--chart", f"cache={EXAMPLES}/helm-chart/chart"
    )
    monkeypatch.setattr(socket, "getaddrinfo", None)

    result = bare_cli("test", EXAMPLES)

    assert (result.code, result.err) == (0, ""), result.out
    examples = [each for each in EXAMPLES.iterdir() if each.is_dir()]
    assert [each.name for each in examples if f"ok   {each}/" not in result.out] == []


def test_each_failure_names_the_object_and_the_actual_value(check, folder):
    result = check(
        {"expect": [{"match": {"kind": "ConfigMap"}, "assert": "data.size.startsWith('l')"}]},
        {"expect": [{"match": {"kind": "ConfigMap"}, "assert": "data['sise'] == 'data.size'"}]},
        {"expect": [{"match": {"kind": "ConfigMap"}, "assert": "data.size"}]},
        {"expect": [{"match": {"kind": "Service"}, "assert": "true"}]},
        {"expect": [{"match": {"name": "settings"}, "count": 0}]},
        {"expectFailure": "InvalidParameter"},
        {"instance": {"template": "app", "parameters": {"size": "huge"}}},
        {
            "instance": {"template": "app", "parameters": {"x": 1}},
            "expectFailure": "UnsafeParameter",
        },
        {"name": "\x1b[2J <fine>", "expect": [{"match": {"labels": {"a": "b"}}, "count": 0}]},
        flags=["--junit", "out/junit.xml"],
    )

    assert result.code == 1
    for said in (
        "ConfigMap default/settings: data.size.startsWith('l') is false",
        'is false\n       data.size is "small"',
        "data['sise'] is not there",
        "data.size gives neither true nor false",
        'no object matches {"kind": "Service"}; these are rendered:',
        "are rendered:\n       ConfigMap default/settings",
        '{"name": "settings"} matches 1, not 0',
        "it renders, but should fail with InvalidParameter",
        "InvalidParameter: parameter 'size'",
        "it should fail with UnsafeParameter",
        "It takes size",
        "ok   test.yaml: \\x1b[2J <fine>",
        "9 cases: 1 passed, 8 failed.",
    ):
        assert said in result.out
    report = ElementTree.parse(folder / "out" / "junit.xml").getroot()
    assert (report.get("tests"), len(report.findall(".//failure"))) == ("9", 8)
    assert 'data.size is "small"' in report.find(".//failure").text


@pytest.mark.parametrize(
    ("right", "wrong", "said"),
    [
        ("assert:", "asert:", "test.yaml:9: TemplateTest cases[0].expect[0].asert: unknown field"),
        ("expect:", "expects:", "cases[0].expects: unknown field"),
        ("{kind:", "{knid:", "match.knid: unknown field"),
        ("parameters:", "params:", "instance.params: unknown field"),
        ("cases:", "case:", "cases: missing"),
        ("kind: TemplateTest", "kind: TemplateTests", "kind must be"),
        ("kind: TemplateTest", "knd: TemplateTest", "needs apiVersion and kind"),
        ("v2alpha1", "v1", "a TemplateTest needs apiVersion"),
        (" data.size == 'large'", "", "assert has no value"),
        ("== 'large'", "= 'large'", "expect[0].assert: 1:11: Syntax error"),
        ("        assert", "        assert: 'false'\n        assert", "assert is given twice"),
        ("        assert", "        count: 0\n        assert", "assert would never run"),
        ("    expect:", "    expectFailure: Invalid\n    expect:", "should be one of"),
        ("    expect:", "    objects: [{kind: Secret}]\n    expect:", "needs apiVersion, kind and"),
        ("[app.yaml]", "[gone.yaml]", "gone.yaml: No such file"),
        ("template: app", "template: ap", "Template default/ap is not in the files"),
        ("cases:", "charts: {ap: app.yaml}\ncases:", "no Template has a chart named ap"),
    ],
)
def test_a_slip_in_the_file_is_an_error(bare_cli, folder, right, wrong, said):
    (folder / "test.yaml").write_text(PASSING.replace(right, wrong))

    result = bare_cli("test")

    assert (result.code, result.out) == (2, "")
    assert said in result.err


@pytest.mark.parametrize("path", [".", "app.yaml", "nowhere"])
def test_no_tests_is_an_error(bare_cli, folder, path):
    result = bare_cli("test", path)
    assert (result.code, result.err.startswith(f"error: {path}")) == (2, True)


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + PASSING.replace("\n", "\r\n").encode(),
        PASSING.encode("utf-16"),
        yaml.safe_dump(yaml.safe_load(PASSING), default_flow_style=True).encode(),
    ],
    ids=["windows", "utf-16", "flow"],
)
def test_a_file_is_found_however_it_was_saved(bare_cli, folder, saved):
    (folder / "Test.YML").write_bytes(saved)
    (folder / "chart.yaml").write_text("{{ if . }}: [")

    assert bare_cli("test").out == "ok   Test.YML: größe\n1 case: 1 passed, 0 failed.\n"
    (folder / "chart.yaml").unlink()
    assert bare_cli("render", "-f", ".").code == 0


def test_a_snapshot_is_written_on_request_and_then_holds(check, folder):
    kept = folder / "snapshots" / "test" / "case-0.yaml"
    assert "write it with --update" in check({"snapshot": True}).out and not kept.exists()

    assert check({"snapshot": True}, {"snapshot": True}, flags=["--update"]).code == 0
    kept.write_bytes(kept.read_bytes().replace(b"\n", b"\r\n"))
    assert check({"snapshot": True}).code == 0

    large = {"snapshot": True, "instance": {"template": "app", "parameters": {"size": "large"}}}
    assert "-  size: small\n       +  size: large" in check(large).out
    (kept.parent / "notes.yaml").write_text("mine: true")
    assert check(large, flags=["--update"]).code == check(large).code == 0
    assert sorted(each.name for each in kept.parent.iterdir()) == ["case-0.yaml", "notes.yaml"]
    assert check(large | {"name": "A b"}, large | {"name": "a-b"}).code == 2


def test_objects_are_checked_against_the_schemas(check):
    web = deployment("web")
    web["spec"]["replica"] = 2
    web["spec"]["template"]["spec"]["service_account_name"] = "web"
    web["spec"]["template"]["spec"]["containers"][0] |= {
        "resources": {"limits": {"cpu": 0.5, "nvidia.com/gpu": 1}},
        "env": [{"name": "PORT", "value": 80}],
    }
    sized = {"size": {"type": "integer"}, "tier": {"type": "string", "default": "a"}}
    spec = {"type": "object", "properties": sized, "required": ["tier"]}
    version = {"name": "v1", "schema": {"openAPIV3Schema": {"properties": {"spec": spec}}}}
    definition = manifest(
        "apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets.a.example"
    )
    definition["spec"] = {"group": "a.example", "names": {"kind": "Widget"}, "versions": [version]}
    documents = (
        web,
        service("web", ports=[{"port": 80, "targetPort": "http"}]),
        manifest("apps/v1", "Deploymnet", "typo"),
        manifest("a.example/v1", "Widget", "w", spec={"size": "big", "colour": "red"}),
        manifest("b.example/v1", "Gadget", "unknown", spec={"anything": 1}),
    )
    save("app.yaml", template("app", None, *documents), definition)

    assert sorted(line.strip() for line in check({}).out.splitlines()[1:-1]) == [
        "Deployment default/web: spec.replica: unknown field",
        "Deployment default/web: spec.template.spec.containers[0].env[0].value:"
        " 80 is not of type 'string'",
        "Deployment default/web: spec.template.spec.service_account_name: unknown field",
        "Deploymnet default/typo: Kubernetes has no kind Deploymnet in apps/v1",
        "Widget default/w: spec.colour: unknown field",
        "Widget default/w: spec.size: 'big' is not of type 'integer', 'null'",
    ]


def test_a_seed_fixes_every_random_value_and_the_time(bare_cli, folder):
    calls = {name: "8" for name in RANDOM if name.startswith("rand")} | {
        "randInt": "0 1000000000",
        "uuidv4": "",
        "shuffle": '"abcdefghijklm"',
        "bcrypt": '"a"',
        "htpasswd": '"a" "b"',
        "encryptAES": '"a" "b"',
        "genPrivateKey": '"rsa"',
        "genCA": '"a" 1',
        "genCAWithKey": '"a" 1 $ca.Key',
        "genSelfSignedCert": '"a" nil nil 1',
        "genSelfSignedCertWithKey": '"a" nil nil 1 $ca.Key',
        "genSignedCert": '"a" nil nil 1 $ca',
        "genSignedCertWithKey": '"a" nil nil 1 $ca $ca.Key',
    }
    lines = "".join(
        f"  {name}: {{{{ {name} {calls[name]} | toJson | quote }}}}\n" for name in RANDOM
    )
    head = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n"
    go = f'{{{{ $ca := genCA "a" 1 }}}}\n{head}{lines}  now: {{{{ now | date "2006" | quote }}}}'
    jinja = f"{head}  pick: a{{{{ range(1000) | random }}}}"
    save("app.yaml", template("go", None, go), template("jinja", None, jinja2=jinja))

    def values(seed):
        listed = bare_cli("render", "-f", "app.yaml", "--seed", seed, "-o", "json").json["items"]
        return listed[0]["data"] | listed[1]["data"]

    first, other = values(1), values(2)
    assert values(1) == first
    assert [name for name in first if first[name] == other[name]] == ["now"]
    assert first["now"] == "2020"


def test_a_local_chart_with_random_values_has_a_stable_snapshot(check, folder):
    (folder / "chart" / "templates").mkdir(parents=True)
    save("chart/Chart.yaml", {"apiVersion": "v2", "name": "db", "version": "0.0.1"})
    found = '{{ (lookup "v1" "ConfigMap" "default" "peer").data.host }}'
    login = secret("login") | {"stringData": {"password": "{{ randAlpha 20 }}", "host": found}}
    (folder / "chart" / "templates" / "all.yaml").write_text(yaml.safe_dump(login, width=200))
    chart = {"repository": {"url": "https://charts.invalid", "name": "db", "version": "1.0.0"}}
    save("app.yaml", template("app", None, helm={"chart": chart}))
    case = {
        "objects": [config_map("peer", data={"host": "there"})],
        "expect": [{"match": {}, "assert": "base64.decode(data.host) == b'there'"}],
        "snapshot": True,
    }

    assert check(case, flags=["--update", "--chart", "db=chart"]).code == 0
    assert check(case, charts={"db": "chart"}).code == 0


def test_children_and_sets_are_followed_and_read_what_their_parent_renders(bare_cli, folder):
    from_parent = [{"name": "size", "valueFrom": {"configMapKeyRef": {"name": "c", "key": "s"}}}]
    elements = [{"list": {"elements": [{"namespace": "east"}]}}]
    parent = template(
        "parent",
        None,
        config_map("c", data={"s": "large"}),
        instance("child", "default", "app", parameters=from_parent),
        instance("stranger", "default", "not-in-the-files"),
        instance_set("fleet", "default", "app", generators=elements),
    )
    open_to_all = {"explicit": {}}
    app = template("app", None, SETTINGS, parameters=SIZE, targetNamespaces=open_to_all)
    save("app.yaml", app, parent, instance("top", "default", "parent"))

    listed = bare_cli("render", "-f", "app.yaml", "-o", "json").json["items"]

    settings = [each for each in listed if each["metadata"]["name"] == "settings"]
    found = {each["metadata"]["namespace"]: each["data"]["size"] for each in settings}
    assert found == {"default": "large", "east": "small"}


def test_children_without_end_fail(check):
    save("app.yaml", template("app", None, instance("{{ .instance.name }}x", "default", "app")))
    case = {"expectFailure": "TemplateExecutionFailed", "expectMessage": "10 levels deep"}
    assert check(case).code == 0
