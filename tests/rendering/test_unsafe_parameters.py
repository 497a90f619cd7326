"""Line breaks in an untrusted instance's values must add no structure."""

import base64
import json

import pytest

from crds.conditions import Reason
from rendering.errors import RenderError
from tests.rendering.builders import config_map, instance, render, template

BINDING = (
    "x\n---\napiVersion: rbac.authorization.k8s.io/v1\nkind: RoleBinding\nmetadata:\n  name: x"
)
CERTIFICATE = "-----BEGIN CERTIFICATE-----\nMIIB: #x\n---\n-----END CERTIFICATE-----\n"


def source(data, engine="gotemplate", **parameter):
    return template(**{engine: config_map(data)}, parameters=[{"name": "p", **parameter}])


async def test_added_structure_is_refused(renderer):
    plain = "a: {{ .parameters.p }}"
    for data, value in [
        (plain, BINDING),
        (plain, "x\n---\nkind: RoleBinding"),
        (plain, "x\nkind: Secret"),
        (plain, "x\n  a: again"),
        (plain + "\n  z: z", "x\nnot: [yaml"),
        *((plain, f"x{line_break}  b: c") for line_break in ("\r", "\x85", "\u2028", "\u2029")),
        ("- {{ .parameters.p }}", "x\n  - y"),
        ('a: "{{ .parameters.p }}"', 'x"\n  b: "y'),
        ("a: b # {{ .parameters.p }}", "x\n  c: d"),
        ("a: |\n    {{ .parameters.p }}", "x\n  b: c"),
        ("a: {{ first .parameters.p }}", ["x\n  b: c"]),
        ("a: {{ keys .parameters.p | first }}", {"x\n  b: c": 1}),
        ("a: {{ b64dec .parameters.p }}", base64.b64encode(b"x\n  b: c").decode()),
        ("a: {{ (fromJson .parameters.p).k }}", json.dumps({"k": "x\n  b: c"})),
    ]:
        with pytest.raises(RenderError, match="parameter 'p': line breaks") as caught:
            await render(renderer, source(data), instance(p=value))
        assert caught.value.reason is Reason.UNSAFE_PARAMETER


async def test_jinja2_is_checked_too(renderer):
    with pytest.raises(RenderError) as caught:
        await render(renderer, source("a: {{ parameters.p }}", "jinja2"), instance(p=BINDING))
    assert caught.value.reason is Reason.UNSAFE_PARAMETER


async def test_line_breaks_within_a_scalar_are_fine(renderer):
    for data, value, expected in [
        ("a: | {{- .parameters.p | nindent 4 }}", CERTIFICATE, CERTIFICATE),
        ("a: {{ .parameters.p | quote }}", BINDING, BINDING),
        ("a: {{ .parameters.p | toYaml | nindent 4 }}", {"k": [BINDING]}, {"k": [BINDING]}),
        ("a: {{ .parameters.p | b64enc }}", "a\nb", "YQpi"),
        ("a: {{ .parameters.p }}", "from-a-file\n", "from-a-file"),
        ("a: {{ fromJson .parameters.p | toJson }}", '{\n "k": 1\n}', {"k": 1}),
        ("a: {{ .parameters.p | quote }}\n  {{ randAlpha 9 }}: {{ randAlpha 9 }}", "a\nb", "a\nb"),
    ]:
        [rendered] = await render(renderer, source(data), instance(p=value))
        assert rendered["data"]["a"] == expected


async def test_trust_raw_and_defaults_may_add_structure(renderer):
    data = "a: {{ .parameters.p }}"
    for objects in [
        await render(renderer, source(data), instance(p=BINDING), trusted=True),
        await render(renderer, source(data, raw=True), instance(p=BINDING)),
        await render(renderer, source(data, value=BINDING)),
    ]:
        assert [each["kind"] for each in objects] == ["ConfigMap", "RoleBinding"]


async def test_a_broken_template_is_not_blamed_on_the_value(renderer):
    with pytest.raises(RenderError, match="line 6 of the rendered YAML") as caught:
        await render(
            renderer, source("a: {{ quote .parameters.p }}\n  b: c: d"), instance(p="a\nb")
        )
    assert caught.value.reason is Reason.TEMPLATE_EXECUTION_FAILED
