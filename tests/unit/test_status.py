"""An instance's status is a pure function of its last status and the news."""

import copy
from pathlib import Path

import pytest

import activities
from activities.read.snapshot import PartialSnapshot
from activities.report.bugs import Bug
from activities.report.cleanup import DeletionWaits, Disposed, Pruned
from activities.report.outcomes import Outcomes
from activities.report.passes import PassFailed, PassSkipped, PassWaits
from activities.report.publish import status_after
from activities.runtime.contracts.instances import (
    CleanupRequest,
    Obstacle,
    PassRequest,
    PendingDelete,
)
from activities.runtime.failure import Failure
from activities.store.instance import Instance
from activities.target.search import Search
from crds.conditions import Reason
from crds.instance import Wait
from crds.refs import ObjectRef
from crds.template import Template
from tests.support.manifests import config_map, instance, template

THEN, NOW = "2026-01-01T00:00:00Z", "2026-02-02T00:00:00Z"
STEPS = ("TemplateResolved", "TargetNamespaceAllowed", "ParametersValid", "Rendered", "Applied")
ORPHAN = ObjectRef("v1", "ConfigMap", "team", "old")
TEMPLATE = Template.model_validate(template("app", "team", config_map("a")))


def ready_at_the_last_generation():
    passed = {
        "status": "True",
        "reason": "Success",
        "observedGeneration": 1,
        "lastTransitionTime": THEN,
    }
    raw = instance("app", "team", "app")
    raw["metadata"] |= {"uid": "uid", "generation": 2}
    entries = [{"apiVersion": "v1", "kind": "ConfigMap", "namespace": "team", "name": "old"}]
    conditions = [{"type": each, **passed} for each in (*STEPS, "Ready")]
    return Instance(
        raw
        | {
            "status": {
                "firstAppliedAt": THEN,
                "conditions": conditions,
                "renderedResources": entries,
            }
        }
    )


BEFORE = ready_at_the_last_generation()
PRUNE = CleanupRequest(BEFORE.subject, (ORPHAN,))
BLOCKED = PendingDelete(ORPHAN, "a webhook refuses", blocked=True)


def seen(found=TEMPLATE):
    return PartialSnapshot(instance=BEFORE, request=PassRequest(BEFORE.subject), template=found)


def failed(reason, found=TEMPLATE):
    return PassFailed(seen(found), Failure(reason, "why"), Search(), Outcomes())


def waits(reason, has_failed=False):
    return PassWaits(
        seen(), Wait(since=NOW, reason=reason), Obstacle("it", reason, "why", has_failed)
    )


CASES = [
    (failed(Reason.TEMPLATE_NOT_FOUND, None), "Failed", "TemplateNotFound", 2, 0),
    (failed(Reason.NAMESPACE_NOT_PERMITTED), "Failed", "NamespaceNotPermitted", 2, 1),
    (failed(Reason.INVALID_PARAMETER), "Failed", "InvalidParameter", 2, 2),
    (failed(Reason.APPLY_FAILED), "Failed", "ApplyFailed", 2, 2),
    (failed(Reason.TEMPLATE_EXECUTION_FAILED), "Failed", "TemplateExecutionFailed", 2, 3),
    (waits(Reason.DEPENDENCY_NOT_READY), "Progressing", "DependencyNotReady", 2, 4),
    (waits(Reason.DEPENDENCY_CYCLE, has_failed=True), "Failed", "DependencyCycle", 2, 4),
    (PassSkipped(seen(), Reason.SUSPENDED, ()), "Ready", "Reconciled", 2, 5),
    (Pruned(PRUNE, [], Search()), "Ready", "Reconciled", 1, 5),
    (Pruned(PRUNE, [BLOCKED], Search()), "Failed", "DisposalFailed", 1, 5),
    (Disposed([ORPHAN], [BLOCKED], []), "Failed", "DeletionBlocked", 2, 5),
    (DeletionWaits(Reason.WAITING_FOR_HOOK, "why", False), "Progressing", "WaitingForHook", 2, 5),
    (Bug("prune", "why"), "Failed", "InternalError", 1, 4),
]


@pytest.mark.parametrize(("news", "phase", "reason", "generation", "steps_passed"), CASES)
def test_ready_and_the_steps_say_what_was_seen(news, phase, reason, generation, steps_passed):
    status = status_after(BEFORE, NOW, news)
    conditions = {each.type: each for each in status.conditions}

    assert (status.phase, conditions["Ready"].reason) == (phase, reason)
    assert status.observed_generation == conditions["Ready"].observed_generation == generation
    assert conditions["Ready"].last_transition_time == (THEN if phase == "Ready" else NOW)
    passed = [step for step in STEPS if step in conditions and conditions[step].status == "True"]
    assert passed == list(STEPS[:steps_passed])


@pytest.mark.parametrize("news", [case[0] for case in CASES])
def test_the_same_news_gives_the_same_status_and_changes_no_input(news):
    raw, parsed = copy.deepcopy(BEFORE.raw), BEFORE.status.model_copy(deep=True)
    once = status_after(BEFORE, NOW, news)

    assert status_after(BEFORE, NOW, news) == once
    assert (BEFORE.raw, BEFORE.status) == (raw, parsed)
    assert status_after(Instance(raw | {"status": once.to_json()}), "later", news) == once


def test_one_place_writes_the_status_of_an_instance():
    steps = Path(activities.__file__).parent
    writing = [path for path in steps.rglob("*.py") if ".write_status(" in path.read_text()]
    assert writing == [steps / "report" / "publish.py"]


def test_a_restored_status_speaks_of_no_later_generation_than_the_first():
    """The new instance may reach the generation that the old one had, with another spec."""
    ready = {"type": "Ready", "status": "True", "observedGeneration": 2}
    status = {
        "observedGeneration": 2,
        "conditions": [ready],
        "workflowID": "templateinstance/a/b/c",
    }
    restored = Instance(BEFORE.raw | {"status": status})

    after = status_after(restored, "2026-01-01T00:00:00Z")
    assert (after.observed_generation, after.conditions[0].observed_generation) == (1, 1)
