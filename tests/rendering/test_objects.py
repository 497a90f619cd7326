import copy

import pytest

from crds import names
from crds.conditions import Reason
from rendering.errors import RenderError
from rendering.objects import prepare_objects, secret_values
from tests.rendering.builders import instance, obj


def prepare(*objects):
    def is_namespaced(api_version, kind):
        assert kind != "Widget", "the cluster does not know this kind yet"
        return kind not in ("Namespace", "CustomResourceDefinition")

    before = copy.deepcopy(objects)
    prepared = prepare_objects(list(objects), instance(), "template-uid", is_namespaced)
    assert objects == before
    return prepared


def test_namespaces_are_defaulted_kept_or_dropped():
    prepared = prepare(obj("Pod", "a"), obj("Pod", "a", "other"), obj("Namespace", "a", "other"))
    assert [each["metadata"].get("namespace") for each in prepared] == ["team", "other", None]


@pytest.mark.parametrize("scope, namespace", [("Cluster", None), ("Namespaced", "team")])
def test_a_crd_in_the_render_decides_the_scope(scope, namespace):
    spec = {"group": "example.com", "names": {"kind": "Widget"}, "scope": scope}
    crd = obj("CustomResourceDefinition", "w", api_version="apiextensions.k8s.io/v1", spec=spec)
    widget, _ = prepare(obj("Widget", "a", api_version="example.com/v1"), crd)
    assert widget["metadata"].get("namespace") == namespace


def test_our_marks_overwrite_the_templates_and_server_fields_go():
    metadata = {"labels": {"app": "a", names.INSTANCE_UID_LABEL: "forged"}, "annotations": None}
    [pod] = prepare(obj("Pod", "a", metadata=metadata | {"uid": "1", "resourceVersion": "2"}))
    assert pod["metadata"] == {
        "name": "a",
        "namespace": "team",
        "labels": {
            "app": "a",
            **names.ownership_labels("team", "app", "instance-uid", "template-uid"),
        },
        "annotations": {names.INSTANCE_REF_ANNOTATION: "team/app"},
    }


def test_string_data_is_folded_into_data():
    rendered = obj("Secret", "s", data={"a": "b2xk", "b": "a2VwdA=="}, stringData={"a": "new"})
    [secret] = prepare(rendered)
    assert (secret["data"], "stringData" in secret) == ({"a": "bmV3", "b": "a2VwdA=="}, False)
    assert secret_values([secret, obj("ConfigMap", "c", data={"a": "public"})]) == ["new", "kept"]


def annotated(annotation, value):
    return obj("Pod", "a", metadata={"annotations": {annotation: value}})


@pytest.mark.parametrize(
    "objects, problem",
    [
        (
            [obj("Job", "a", api_version="batch/v1"), obj("Job", "a", "team", "batch/v2")],
            "Job team/a: rendered twice",
        ),
        ([obj(names.INSTANCE_KIND, "app", api_version=names.API_VERSION)], "can't render itself"),
        ([annotated(names.APPLY_POLICY_ANNOTATION, "createonly")], "to CreateOnly"),
        (
            [obj("Secret", "s", stringData={"pin": 1234})],
            "stringData.pin is not a string; quote it$",
        ),
        ([obj("Secret", "s", stringData="text")], "must be maps"),
    ],
)
def test_refusals(objects, problem):
    with pytest.raises(RenderError, match=problem) as caught:
        prepare(*objects)
    assert caught.value.reason is Reason.TEMPLATE_EXECUTION_FAILED


def test_the_deletion_policy_is_checked():
    for policy in ("Orphan", "Delete"):
        assert prepare(annotated(names.DELETION_POLICY_ANNOTATION, policy))
    with pytest.raises(RenderError, match="Orphan or Delete") as caught:
        prepare(annotated(names.DELETION_POLICY_ANNOTATION, "orphan"))
    assert caught.value.reason is Reason.INVALID_DELETION_POLICY
