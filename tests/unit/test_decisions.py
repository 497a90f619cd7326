"""The planner's decisions on one object and on orphans, as tables."""

import pytest

from activities.plan.decisions import Create, Leave, Refuse, Stamp, Update, Wanted
from activities.plan.holds import Held, Orphan, PruneLimits, holds_for, take_approval
from activities.plan.rules import first_decision
from activities.read.revision import Staging
from activities.store.instance import Instance
from activities.store.inventory import entry_for
from crds import names
from crds.refs import ObjectRef
from objects.digests import digest_of_set
from objects.jobs import render_digest
from tests.support.manifests import annotated, config_map, instance, job, manifest

LABELS = dict.fromkeys(names.OWNERSHIP_LABELS, "x")
PLAIN = config_map("a", "team", labels=LABELS)
ONCE = annotated(PLAIN, apply_policy="CreateOnly")
JOB = job("a", ttlSecondsAfterFinished=0)


def owner(has_applied):
    raw = instance("app", "team", "app") | {
        "status": {"firstAppliedAt": "then"} if has_applied else {}
    }
    raw["metadata"]["uid"] = "uid"
    return Instance(raw)


def terminating(obj):
    return obj | {"metadata": obj["metadata"] | {"deletionTimestamp": "now"}}


def shared(version, chart="db"):
    marks = {names.CHART_ANNOTATION: chart, names.CHART_VERSION_ANNOTATION: version}
    return manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", "a", annotations=marks)


@pytest.mark.parametrize(
    ("rendered", "live", "has_applied", "decision"),
    [
        (PLAIN, None, False, Create),
        (PLAIN, PLAIN, True, Update),
        (PLAIN, terminating(PLAIN), True, Leave),
        (PLAIN, terminating(PLAIN), False, Refuse),
        (annotated(PLAIN, apply_policy="Recreate"), terminating(PLAIN), False, Leave),
        (ONCE, None, True, Create),
        (ONCE, ONCE, True, Leave),
        (ONCE, config_map("a", "team"), True, Stamp),
        (shared("1.0.0"), None, False, Create),
        (shared("1.10.0"), shared("1.9.0"), True, Update),
        (shared("1.0.0"), shared("1.0.0-rc.1"), True, Update),
        (shared("1.0.0"), shared("1.0.0"), True, Leave),
        (shared("1.0.0"), shared("2.0.0"), True, Leave),
        (shared("2.0.0"), shared("1.0.0", "another"), True, Leave),
        (shared("2.0.0"), shared("latest"), True, Leave),
        (shared("2.0.0"), terminating(shared("1.0.0")), False, Leave),
    ],
)
def test_the_first_decision(rendered, live, has_applied, decision):
    wanted = Wanted(rendered, ObjectRef.of(rendered))
    assert type(first_decision(wanted, live, owner(has_applied), "")) is decision


def test_anothers_object_is_refused_whatever_its_policy():
    refused = first_decision(Wanted(ONCE, ObjectRef.of(ONCE)), ONCE, owner(True), "it is theirs")
    assert (refused.failure.reason, refused.failure.message) == (
        "OwnershipConflict",
        "it is theirs",
    )


@pytest.mark.parametrize(
    ("outcome", "digest", "decision"),
    [
        ("Complete", render_digest(JOB), Leave),
        ("Complete", "old", Create),
        (None, render_digest(JOB), Create),
    ],
)
def test_a_job_that_its_ttl_has_removed_runs_again_only_if_it_has_changed(
    outcome, digest, decision
):
    entry = entry_for(ObjectRef.of(JOB), None).model_copy(
        update={"outcome": outcome, "render_digest": digest}
    )
    assert (
        type(first_decision(Wanted(JOB, entry.ref, entry=entry), None, owner(True), "")) is decision
    )


def orphan(obj=PLAIN, objection="", is_unread=False, **fields):
    entry = entry_for(ObjectRef.of(obj), None).model_copy(update=fields)
    return Orphan(entry, None if is_unread else obj, is_unread, objection)


def staging(number, approved=""):
    return Staging(number, 1, frozenset({1}), frozenset(), approved)


RENDERED = [ObjectRef("v1", "ConfigMap", "elsewhere", "main")]


@pytest.mark.parametrize(
    ("found", "limit", "staged", "hold"),
    [
        (orphan(), None, None, None),
        (orphan(objection="data"), None, None, "Data"),
        (orphan(objection="data"), None, staging(2), "Rollout"),
        (orphan(objection="data", held="Data"), None, staging(2), "Data"),
        (orphan(objection="data", revision=2), None, staging(1), "Rollback"),
        (orphan(held="Data"), None, None, None),
        (orphan(is_unread=True), None, None, None),
        (orphan(is_unread=True, held="Data"), None, None, "Data"),
        (orphan(), 0, None, "Limit"),
        (orphan(objection="data"), 0, None, "Limit"),
        (orphan(is_unread=True), 0, None, "Limit"),
        (orphan(pending_write="prune"), 0, None, None),
        (orphan(revision=2), 0, staging(1), None),
        (orphan(), 0, staging(2, digest_of_set([ObjectRef.of(PLAIN)])), None),
    ],
)
def test_the_hold_on_an_orphan(found, limit, staged, hold):
    held = holds_for([found], RENDERED, PruneLimits(limit, 10, 0), staged)
    assert [each.hold for each in held.values()] == ([hold] if hold else [])


def test_a_namespace_waits_with_the_held_orphan_in_it():
    orphans = [orphan(objection="data"), orphan(manifest("v1", "Namespace", "team"))]
    held = holds_for(orphans, RENDERED, PruneLimits(None, 10, 0), None)
    assert list(held.values()) == [Held("Data", "data"), Held("Data", "it holds ConfigMap team/a")]


def test_an_approval_counts_only_for_the_set_and_the_time_that_asked_for_it():
    one = {ObjectRef.of(PLAIN): Held("Data", "")}
    two = one | {RENDERED[0]: Held("Limit", "")}
    let_go, asked = take_approval(one, "", None, "first")
    assert let_go == [] and take_approval(one, asked, None, "second") == ([], asked)
    assert take_approval(one, asked, asked, "second") == (list(one), None)
    assert take_approval(two, asked, asked, "second")[0] == []
    assert take_approval(one, "", asked, "second")[1] not in (asked, None)
