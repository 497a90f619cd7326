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
        ({"templates/_helpers.tpl": '{{ lookup "v1" "Secret" "" "" }}'}, True),
        ({"templates/deep/b.yaml": "{{ .Capabilities.KubeVersion }}"}, True),
        ({"templates/b.yaml": '{{ index . "Capabilities" }}'}, True),
        ({"templates/b.yaml": "{{ tpl .Values.a . }}"}, True),
        ({"charts/sub/templates/b.yaml": "{{(lookup `v1` `Secret` `` ``)}}"}, True),
    ],
)
def test_a_chart_may_ask(tmp_path, files, may_ask):
    assert may_ask_the_cluster(str(package_chart(tmp_path, "app", PLAIN | files))) == may_ask
