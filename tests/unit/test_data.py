"""What may hold data, which prunes are too large, and which keys are misspelt."""

from pathlib import Path

import pytest

import activities
from activities.plan.holds import PruneLimits
from crds.keys import misspelt_key
from crds.refs import ObjectRef
from objects.data import why_may_hold_data, why_needs_consent
from objects.ownership import asks_to_be_kept
from tests.support.manifests import (
    GROUP,
    annotated,
    claim,
    config_map,
    deployment,
    instance,
    manifest,
    stateful_set,
)

OURS = "template-operator"
CHILD, GRANDCHILD = (instance(name, "shop", "any") for name in ("child", "grandchild"))


def stored_secret(generated="false", keys="a", **writers):
    """Each writer is given as `manager="data:a stringData:b"`."""
    entries = [
        {
            "manager": manager.replace("us", OURS),
            "fieldsV1": {
                f"f:{part}": {".": {}, f"f:{key}": {}}
                for part, key in (each.split(":") for each in fields.split())
            },
        }
        for manager, fields in writers.items()
    ]
    made = manifest("v1", "Secret", "s", data=dict.fromkeys(keys, "eA=="))
    made["metadata"]["managedFields"] = entries
    return annotated(made, generated=generated) if generated else made


def widget(*finalizers, **fields):
    made = manifest("example.com/v1", "Widget", "w", **fields)
    made["metadata"]["finalizers"] = list(finalizers)
    return made


def when_deleted(policy):
    return stateful_set("db", persistentVolumeClaimRetentionPolicy={"whenDeleted": policy})


@pytest.mark.parametrize(
    ("live", "why"),
    [
        (claim("data"), "it is a claim"),
        (manifest("v1", "PersistentVolume", "v"), "it is a volume"),
        (manifest("v1", "Namespace", "n"), "all that is in it goes with it"),
        (
            manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", "c"),
            "all objects of its kind go with it",
        ),
        (when_deleted("Delete"), "its claims go with it"),
        (when_deleted("Retain"), ""),
        (stateful_set("db"), ""),
        (config_map("c"), ""),
        (deployment("web") | {"status": {"replicas": 1}}, ""),
        (annotated(config_map("c"), apply_policy="CreateOnly"), "it is CreateOnly"),
        (stored_secret(us="data:a"), ""),
        (stored_secret(us="stringData:a"), ""),
        (stored_secret(us="data:a", helm="data:a"), ""),
        (stored_secret("true", us="data:a"), "it has a generated value"),
        (stored_secret(None, us="data:a"), "it may have a generated value"),
        (
            stored_secret(keys="ab", us="data:a", them="data:b"),
            "someone else wrote one of its keys",
        ),
        (stored_secret(us="data:a", them="stringData:a"), "someone else wrote one of its keys"),
        (stored_secret(), "someone else wrote one of its keys"),
        (widget(), ""),
        (widget(status={}), ""),
        (widget(f"{GROUP}/template-instance-resource"), ""),
        (widget(status={"ready": True}), "a controller acts on it"),
        (widget("example.com/backup"), "a controller acts on it"),
        (manifest("example.com/v1", "Namespace", "only-named-so"), ""),
        (manifest("networking.k8s.io/v1", "Ingress", "i", status={"loadBalancer": {}}), ""),
    ],
)
def test_an_object_alone(live, why):
    assert why_may_hold_data(live, {}) == why
    assert why_needs_consent(live, {}) == why
    assert why_needs_consent(annotated(live, deletion_policy="Delete"), {}) == ""


def test_a_stateful_set_that_leaves_its_claims_to_a_replacement_holds_none():
    assert why_may_hold_data(when_deleted("Delete"), {}, keep_children=True) == ""
    assert why_may_hold_data(claim("data"), {}, keep_children=True) == "it is a claim"


@pytest.mark.parametrize(
    ("of_child", "of_grandchild", "why"),
    [
        (None, None, "its objects can't be seen"),
        ([], None, ""),
        ([config_map("c"), stateful_set("db")], None, ""),
        ([config_map("c"), claim("data")], None, "it has PersistentVolumeClaim data"),
        ([annotated(claim("data"), deletion_policy="Orphan")], None, ""),
        ([annotated(claim("data"), deletion_policy="Delete")], None, ""),
        ([GRANDCHILD], [config_map("c")], ""),
        ([GRANDCHILD], [claim("data")], "it has TemplateInstance shop/grandchild"),
        ([GRANDCHILD], None, "it has TemplateInstance shop/grandchild"),
        ([GRANDCHILD], [CHILD], "it has TemplateInstance shop/grandchild"),
    ],
)
def test_a_child_instance_goes_by_its_objects(of_child, of_grandchild, why):
    pairs = (CHILD, of_child), (GRANDCHILD, of_grandchild)
    seen = {ObjectRef.of(owner).identity: found for owner, found in pairs if found is not None}
    assert why_may_hold_data(CHILD | {"status": {"phase": "Ready"}}, seen) == why


@pytest.mark.parametrize(
    ("value", "is_kept"), [("keep", True), ("Keep", True), (" KEEP\n", True), ("delete", False)]
)
def test_helms_policy_is_read_as_helm_reads_it(value, is_kept):
    assert (
        asks_to_be_kept(config_map("c", annotations={"helm.sh/resource-policy": value})) is is_kept
    )


@pytest.mark.parametrize(
    ("setting", "children", "going", "is_empty", "why"),
    [
        (None, 4, 3, False, ""),
        (None, 16, 4, False, ""),
        (None, 15, 4, False, "more than a quarter of the child instances would go"),
        (50, 15, 4, False, "more than a quarter of the child instances would go"),
        (None, 1, 1, True, "the render is empty"),
        (None, 0, 0, True, ""),
        ("100%", 15, 16, True, ""),
        (1, 16, 2, False, "the prune limit is exceeded"),
    ],
)
def test_limits(setting, children, going, is_empty, why):
    orphans = [ObjectRef.instance("shop", str(number)) for number in range(going)]
    limits = PruneLimits(setting, children, children)
    assert limits.why_exceeded(orphans, orphans, is_empty=is_empty) == why


@pytest.mark.parametrize(
    ("sort", "key", "nearest"),
    [
        ("annotations", f"{GROUP}/delete-policy", "annotation ~/deletion-policy"),
        ("annotations", f"{GROUP}/deletionPolicy", "annotation ~/deletion-policy"),
        ("annotations", f"{GROUP}/waves", "annotation ~/wave"),
        ("annotations", "template.v2.stakater.com/deletion-policy", "annotation ~/deletion-policy"),
        ("labels", f"{GROUP}/deletion-policy", "annotation ~/deletion-policy"),
        ("labels", f"{GROUP}/instance-nme", "label ~/instance-name"),
        ("annotations", f"{GROUP}/rotate", None),
        ("annotations", f"{GROUP}/generated", None),
        ("annotations", f"{GROUP}/rollout-approve", None),
        ("annotations", "example.com/deletion-policy", None),
        ("annotations", "reloader.stakater.com/auto", None),
        ("labels", f"{GROUP}/instance", None),
    ],
)
def test_a_misspelt_key_is_named_with_the_nearest(sort, key, nearest):
    found = misspelt_key(config_map("c", **{sort: {key: "Orphan"}}))
    expected = f"the {sort[:-1]} {key} is unknown; the nearest is the {nearest}" if nearest else ""
    assert found == expected.replace("~", GROUP)


def test_only_the_gate_deletes_an_instances_objects():
    """A set's instances have a place of their own. The rest are our records and policies."""
    steps = Path(activities.__file__).parent
    deleting = [path for path in steps.rglob("*.py") if "kube.delete(" in path.read_text()]
    others = [path for path in deleting if path.parent.name not in ("store", "strict")]
    assert sorted(others) == [steps / "act" / "gate.py", steps / "members" / "removal.py"]
    assert all("objection_to_deleting(" in path.read_text() for path in others)
