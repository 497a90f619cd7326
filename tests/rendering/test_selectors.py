import pytest

from crds.base import LabelSelector
from rendering.offline import OfflineCluster
from rendering.selectors import matches, namespace_permitted, selector_string
from tests.rendering.builders import obj, template

SELECTOR = LabelSelector.model_validate(
    {
        "matchLabels": {"a": "1"},
        "matchExpressions": [
            {"key": "b", "operator": "In", "values": ["1", "2"]},
            {"key": "c", "operator": "NotIn", "values": ["1"]},
            {"key": "d", "operator": "Exists"},
            {"key": "e", "operator": "DoesNotExist"},
        ],
    }
)
MATCHING = {"a": "1", "b": "2", "d": ""}
GOLD = {"matchLabels": {"tier": "gold"}}


def test_a_selector_as_a_query():
    assert selector_string(SELECTOR) == "a=1,b in (1,2),c notin (1),d,!e"
    assert selector_string(LabelSelector()) == ""


@pytest.mark.parametrize(
    "labels, expected",
    [
        (MATCHING, True),
        (MATCHING | {"c": "2"}, True),
        *((MATCHING | other, False) for other in ({"a": "2"}, {"b": "3"}, {"c": "1"}, {"e": ""})),
        ({"a": "1", "b": "2"}, False),
    ],
)
async def test_every_requirement_must_hold(labels, expected):
    assert matches(SELECTOR, labels) is expected
    cluster = OfflineCluster([obj("Namespace", "n", metadata={"labels": labels})], "default")
    assert bool(await cluster.namespaces(selector_string(SELECTOR))) is expected


@pytest.mark.parametrize(
    "targets, admitted",
    [
        (None, "provider"),
        ({}, "provider"),
        ({"explicit": {}}, "provider plain gold"),
        ({"explicit": {"allow": {"literal": []}}}, ""),
        ({"explicit": {"allow": {"literal": ["plain"]}}}, "plain"),
        (
            {"explicit": {"allow": {"literal": ["*"]}, "deny": {"literal": ["gold"]}}},
            "provider plain",
        ),
        ({"explicit": {"deny": {"literal": ["plain"]}}}, "provider gold"),
        ({"selector": GOLD}, "gold"),
        ({"selector": {}}, "provider plain gold"),
        ({"selector": GOLD, "explicit": {"allow": {"literal": ["plain"]}}}, "plain gold"),
        ({"selector": GOLD, "explicit": {"deny": {"literal": ["gold"]}}}, ""),
    ],
)
def test_target_namespaces(targets, admitted):
    source = template(targetNamespaces=targets)
    candidates = ["provider", "plain", "gold"]
    permitted = [name for name in candidates if namespace_permitted(source, name, {"tier": name})]
    assert permitted == admitted.split()
