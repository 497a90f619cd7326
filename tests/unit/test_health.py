import pytest

from crds.refs import ObjectRef
from objects.health import trouble_of, worst_of


def has(type_, status="True", reason=""):
    return {"conditions": [{"type": type_, "status": status, "reason": reason}]}


def counts(number, *names):
    return dict.fromkeys(names, number)


ROLLED_OUT = counts(1, "replicas", "updatedReplicas", "availableReplicas", "readyReplicas")
SCHEDULED = ("desiredNumberScheduled", "currentNumberScheduled", "updatedNumberScheduled")
CASES = [
    ("apps/v1/Deployment", ROLLED_OUT | has("Available"), "AllHealthy"),
    ("apps/v1/Deployment", ROLLED_OUT | has("Available") | {"replicas": 2}, "Progressing"),
    (
        "apps/v1/Deployment",
        ROLLED_OUT | has("Available") | {"observedGeneration": 1},
        "Progressing",
    ),
    ("apps/v1/Deployment", has("Progressing", "False", "ProgressDeadlineExceeded"), "Degraded"),
    ("apps/v1/StatefulSet", ROLLED_OUT, "AllHealthy"),
    ("apps/v1/StatefulSet", ROLLED_OUT | {"updatedReplicas": 0}, "Progressing"),
    ("apps/v1/ReplicaSet", ROLLED_OUT, "AllHealthy"),
    ("apps/v1/ReplicaSet", ROLLED_OUT | has("ReplicaFailure"), "Progressing"),
    ("apps/v1/DaemonSet", {}, "Progressing"),
    ("apps/v1/DaemonSet", counts(2, "observedGeneration", *SCHEDULED), "Progressing"),
    (
        "apps/v1/DaemonSet",
        counts(2, "observedGeneration", "numberAvailable", "numberReady", *SCHEDULED),
        "AllHealthy",
    ),
    ("batch/v1/Job", {}, "Progressing"),
    ("batch/v1/Job", {"startTime": "now"}, "AllHealthy"),
    ("batch/v1/Job", has("Failed"), "Degraded"),
    ("v1/Pod", {"phase": "Succeeded"}, "AllHealthy"),
    ("v1/Pod", {"phase": "Pending"}, "Progressing"),
    ("v1/Pod", {"phase": "Failed"}, "Degraded"),
    ("v1/PersistentVolumeClaim", {"phase": "Pending"}, "Progressing"),
    ("v1/PersistentVolumeClaim", {"phase": "Bound"}, "AllHealthy"),
    ("apiextensions.k8s.io/v1/CustomResourceDefinition", has("NamesAccepted", "False"), "Degraded"),
    ("templates.v2.stakater.com/v2alpha1/TemplateInstance", {}, "Progressing"),
    ("templates.v2.stakater.com/v2alpha1/TemplateInstance", has("Ready", "False"), "Degraded"),
    ("example.com/v1/Widget", has("Ready", "Unknown"), "Progressing"),
    ("example.com/v1/Widget", has("Reconciling"), "Progressing"),
    ("example.com/v1/Widget", "any text", "AllHealthy"),
    ("example.com/v1/Widget", {"conditions": [1, None], "observedGeneration": "x"}, "AllHealthy"),
]


def overall_health(objects):
    return worst_of({ref: trouble_of(ref, obj) for ref, obj in objects.items()})


@pytest.mark.parametrize(("kind", "status", "expected"), CASES)
def test_the_rules_of_each_kind(kind, status, expected):
    ref = ObjectRef(*kind.rsplit("/", 1), "here", "a")
    assert overall_health({ref: {"metadata": {"generation": 2}, "status": status}})[0] == expected


def test_the_worst_object_is_named():
    slow, gone = (ObjectRef("v1", "Pod", "here", name) for name in ("slow", "gone"))
    assert overall_health({slow: {"metadata": {}}, gone: None}) == (
        "Missing",
        "Pod here/gone is gone, or no longer this instance's; 1 more objects are not healthy",
    )
