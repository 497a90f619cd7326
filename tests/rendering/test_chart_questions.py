"""Helm gets a server for every chart that could notice one."""

import pytest

from rendering.chart_questions import may_ask_the_cluster
from tests.support.helm_repositories import package_chart

PLAIN = {"templates/a.yaml": "a: {{ .Values.a }}", "values.yaml": "a: lookup # not Capabilities"}


@pytest.mark.parametrize(
    ("files", "may_ask"),
    [
        ({}, False),
        ({"templates/_helpers.tpl": '{{ define "a" }}b{{ end }}'}, False),
        ({"templates/b.yaml": '{{ include "a" . | quote }}{{- template "a" $ -}}'}, False),
        ({"templates/b.yaml": "{{ $a := $.Values.a }}{{ (.Files).Get $a }} 1.5"}, False),
        ({"templates/_helpers.tpl": '{{ lookup "v1" "Secret" "" "" }}'}, True),
        ({"templates/deep/b.yaml": "{{ .Capabilities.KubeVersion }}"}, True),
        ({"templates/b.yaml": '{{ index . "Capabilities" }}'}, True),
        ({"templates/b.yaml": "{{ tpl .Values.a . }}"}, True),
        ({"charts/sub/templates/b.yaml": "{{(lookup `v1` `Secret` `` ``)}}"}, True),
        ({"templates/b.yaml": "{{ toJson . }}"}, True),
        ({"templates/b.yaml": "{{$|toYaml}}"}, True),
        ({"templates/b.yaml": '{{ include "a" (dict "all" $) }}'}, True),
        ({"templates/b.yaml": "{{ range $key, $value := . }}{{ $value }}{{ end }}"}, True),
        ({"templates/b.yaml": "{{ toJson .Subcharts }}"}, True),
    ],
)
def test_a_chart_may_ask(tmp_path, files, may_ask):
    assert may_ask_the_cluster(str(package_chart(tmp_path, "app", PLAIN | files))) == may_ask
