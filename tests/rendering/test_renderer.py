"""Renders through real child processes."""

import pytest

from crds.conditions import Reason
from rendering.errors import RenderError
from tests.rendering.builders import config_map, instance, obj, render, template

P = [{"name": "p"}]


async def failure(renderer, source, bound=None, **options):
    with pytest.raises(RenderError) as caught:
        await render(renderer, source, bound, **options)
    return caught.value


async def test_the_context(renderer):
    source = template(gotemplate=config_map("all: {{ toJson . }}"), parameters=P)
    [rendered] = await render(renderer, source, instance(p=3, labels={"team": "a"}))
    assert rendered["data"]["all"] == {
        "parameters": {"p": "3"},
        "instance": {"name": "app", "namespace": "team", "labels": {"team": "a"}},
    }


async def test_lists_are_unwrapped_and_empty_documents_skipped(renderer):
    text = """---
# nothing
---
{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: Pod, metadata: {name: a}},
  {apiVersion: v1, kind: PodList, items: [{metadata: {name: b}}]}]}
---
{apiVersion: v1, kind: List, items: }
---
{apiVersion: example.com/v1, kind: AllowList, metadata: {name: c, labels: {empty: }}}
"""
    assert await render(renderer, template(gotemplate=text)) == [
        obj("Pod", "a"),
        obj("Pod", "b"),
        obj("AllowList", "c", None, "example.com/v1", {"labels": {"empty": ""}}),
    ]
    assert await render(renderer, template(gotemplate="")) == []


async def test_mistakes_in_a_go_template_give_the_line(renderer):
    for text, message in {
        "a: {{ .parameters.absent }}": 'gotemplate line 5: map has no entry for key "absent"',
        'a: {{ (index . "x").y }}': "gotemplate line 5: can't evaluate field y",
        'a: {{ fail "no good" }}': "gotemplate line 5: error calling fail: no good",
        "a: {{ .instance.name.upper }}": "gotemplate line 5: can't evaluate field upper",
        'a: {{ getHostByName "localhost" }}': "gotemplate line 5: function",
        "a: b: c": "line 5 of the rendered YAML: mapping values are not allowed",
    }.items():
        error = await failure(renderer, template(gotemplate=config_map(text)))
        assert error.message.startswith(message)
        assert error.reason is Reason.TEMPLATE_EXECUTION_FAILED


async def test_what_is_not_an_object_is_explained(renderer):
    pod = "{apiVersion: v1, kind: Pod, metadata: %s}"
    for text, problem in {
        "just text": "must be a mapping",
        "{apiVersion: v1}": "kind is missing",
        "{kind: Pod}": "Pod: apiVersion is missing",
        "{kind: Pod, apiVersion: ../v1}": "apiVersion must be like v1",
        pod % "[]": "metadata must be a mapping",
        pod % "{name: 123}": "metadata.name is a number, not a string; quote it",
        pod % "{name: a/b}": "without / or %",
        pod % "{name: ..}": "without / or %",
        pod % "{generateName: a-}": "set metadata.name",
        pod % "{name: a, namespace: 'x?y'}": "DNS label",
        pod % "{name: a, labels: {ready: yes}}": "labels: ready is a boolean",
        pod % "{name: a, annotations: [a]}": "annotations must be a mapping",
    }.items():
        error = await failure(renderer, template(gotemplate=f"{config_map('a: b')}---\n{text}"))
        assert error.message.startswith("line 7 of the rendered YAML: ")
        assert problem in error.message


async def test_jinja2_prints_and_quotes_for_yaml(renderer):
    value = {"items": [1, True, None], "text": 'a "b"\n\x85é'}
    cases = {
        "parameters.p": value,
        "parameters.p.items": value["items"],
        "parameters.p.items[1]": True,
        "parameters.p.items[1] | quote": "true",
        "parameters.p.text | quote": value["text"],
        "parameters.p.items | select | to_json": [1, True],
        "parameters.p | to_yaml | from_yaml | to_json | from_json": value,
        "'hé' | b64encode": "aMOp",
        "'aMOp' | b64decode": "hé",
        "('' | sha256)[:8]": "e3b0c442",
        "instance.labels.team | default('none')": "none",
    }
    text = config_map("\n  ".join(f"- {{{{ {case} }}}}" for case in cases))
    [rendered] = await render(
        renderer, template(jinja2=text, parameters=P), instance(p=value), trusted=True
    )
    assert rendered["data"] == list(cases.values())


async def test_jinja2_is_strict_and_sandboxed(renderer):
    for text, problem in {
        "{{ parameters.absent }}": "no attribute 'absent'",
        "{{ absent | quote }}": "'absent' is undefined",
        "{{ [absent] | to_yaml }}": "'absent' is undefined",
        "{{ instance.name.__class__ }}": "unsafe",
        "{% include 'other' %}": "other",
        "{{ fail('no good') }}": "no good",
        "{{ 1 | nosuch }}": "No filter named 'nosuch'",
    }.items():
        error = await failure(renderer, template(jinja2=config_map(f"a: {text}")))
        assert error.message.startswith("jinja2 line 5: ")
        assert problem in error.message


async def test_a_secret_in_an_error_is_masked(renderer):
    login = obj("Secret", "login", stringData={"password": "hunter2: [x"})
    bound = instance(
        {"name": "p", "valueFrom": {"secretKeyRef": {"name": "login", "key": "password"}}}
    )
    for engine, text, expected in [
        ("gotemplate", '{{ fail (printf "bad %q" .parameters.p) }}', 'calling fail: bad "***"'),
        ("gotemplate", "{{ fail (b64enc .parameters.p) }}", "calling fail: ***"),
        ("gotemplate", "a: {{ .parameters.p }}", "mapping values are not allowed"),
        ("jinja2", "{{ {}[parameters.p] }}", "no attribute '***'"),
    ]:
        source = template(**{engine: config_map(text)}, parameters=P)
        error = await failure(renderer, source, bound, objects=[login])
        assert expected in error.message
        assert "hunter2" not in repr([vars(error), error.__context__, error.__cause__])


async def test_syntax_checks(renderer):
    def outputs(*paths, **form):
        source = {"fromAll": {"apiVersion": "v1", "kind": "Pod"}}
        fields = [{"name": "v", "jsonPath": path} for path in paths]
        return [{"name": "out", "fields": fields, **(form or source)}]

    pod = {"from": {"apiVersion": "v1", "kind": "Pod", "name": "a"}}
    chart = {"repository": {"url": "https://charts.invalid", "name": "a", "version": "1.0.0"}}
    await renderer.check_syntax(template(gotemplate="{{ .absent }}", outputs=outputs("{.a}")))
    for spec, problem in [
        ({"gotemplate": "\n{{ if }}"}, "gotemplate line 2"),
        ({"jinja2": "\n{% if %}"}, "jinja2 line 2"),
        ({"helm": {"chart": chart, "valuesTemplate": "{{ nosuch }}"}}, "valuesTemplate line 1"),
        ({"outputs": outputs("{.a[}")}, "output out: JSONPath"),
        ({"outputs": outputs("{.a}", "{.b}")}, "field name v is used twice"),
        ({"outputs": outputs("{.a}", **pod, forEach="a", keyTemplate="k")}, "must be one path"),
        ({"sync": {"ignoreFields": ["a..b"]}}, "sync.ignoreFields"),
    ]:
        with pytest.raises(RenderError, match=problem) as caught:
            await renderer.check_syntax(template(**spec))
        assert caught.value.reason is Reason.VALIDATION_FAILED


async def test_a_trial_has_whatever_labels_are_read(renderer):
    for spec in [
        {"gotemplate": config_map("a: {{ .instance.labels.team }}")},
        {"gotemplate": config_map('a: {{ index .instance.labels "a/b" | upper }}')},
        {"gotemplate": config_map("a: {{ toJson .instance.labels }}")},
        {"gotemplate": '{{ if ne .instance.labels.env "prod" }}{{ fail "prod only" }}{{ end }}'},
        {"jinja2": config_map("a: {{ instance.labels.team }}{{ instance.labels['a/b'] }}")},
    ]:
        await renderer.trial_render(template(**spec), {}, None)
    for text in ["{{ .instance.labels.team }}{{ .parameters.absent }}", '{{ fail "always" }}']:
        with pytest.raises(RenderError, match="gotemplate line 1"):
            await renderer.trial_render(template(gotemplate=text), {}, None)
