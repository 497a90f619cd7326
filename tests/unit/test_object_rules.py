import fnmatch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crds.refs import ObjectRef
from objects.ordering import in_cleanup_order
from rendering.engines.cel import check, decide
from rendering.fault import Fault
from rendering.patches import Match, apply_patches
from tests.support.manifests import config_map

READY = {"type": "Ready", "status": "True", "observedGeneration": 2}
OBJECT = {
    "metadata": {"generation": 2},
    "spec": {"key": "hidden"},
    "status": {"conditions": [READY], "count": 3},
}


@given(st.text("ab*", min_size=1, max_size=7), st.text("ab", max_size=7))
def test_a_name_is_matched_as_a_shell_would(pattern, name):
    assert Match(name=pattern).takes(ObjectRef("v1", "Pod", "", name)) == fnmatch.fnmatchcase(
        name, pattern
    )


def test_a_patch_that_spoils_an_object_is_named():
    with pytest.raises(Fault, match=r"objectRules\[3\]\.patch: .*metadata.name is missing"):
        apply_patches(
            [config_map("a")], [{"number": 3, "match": {}, "patch": {"metadata": {"name": None}}}]
        )


@pytest.mark.parametrize(
    ("source", "answer"),
    [
        (
            "status.conditions.exists(c, c.observedGeneration == metadata.generation)",
            ("current", ""),
        ),
        ("status.?phase.orValue('up').upperAscii() == 'UP'", ("current", "")),
        ("has(status.phase) && status.phase == 'up'", ("", "")),
        ("status.phase == 'up'", ("current", "needs the field phase")),
        ("status[spec.key] == 1", ("current", "needs a missing field")),
        ("status.count", ("current", "gives neither true nor false")),
    ],
)
def test_an_expression_gives_its_verdict_and_quotes_no_value(source, answer):
    assert decide({"current": source}, OBJECT) == answer


@pytest.mark.parametrize(
    ("source", "answer"),
    [
        ("!has(status.phase)", ("current", "")),
        ("has(status.phase) && status.phase == 'up'", ("", "")),
        ("status.?phase.orValue('up') == 'up' && !has(spec.paused)", ("current", "")),
        ("status.phase == 'up'", ("current", "needs the field status")),
    ],
)
def test_has_is_false_while_there_is_no_status(source, answer):
    assert decide({"current": source}, {"metadata": {}}) == answer


@pytest.mark.parametrize(
    ("count", "problem"), [(9999, ""), (10_001, "needs more than 10,000 iterations")]
)
def test_the_limit_on_iterations_is_named(count, problem):
    obj = {"status": {"items": list(range(count))}}
    assert decide({"current": "status.items.all(n, n >= 0)"}, obj) == ("current", problem)


@pytest.mark.parametrize(
    ("source", "clue"), [("data.key == 'a'", "undeclared"), ("'a'", "true or false")]
)
def test_an_expression_that_can_never_work_is_refused(source, clue):
    with pytest.raises(Fault, match=clue):
        check(source, "health")


def test_claims_go_last_only_where_there_are_waves():
    refs = data, early, late = [
        ObjectRef("v1", kind, "", "x") for kind in ("PersistentVolumeClaim", "Pod", "Secret")
    ]
    assert in_cleanup_order(refs, {}) == [refs]
    assert in_cleanup_order(refs, {late.identity: 1, data.identity: 2}) == [[late], [early], [data]]
