"""The instance workflow's order, loops and backoff, under a virtual clock."""

from dataclasses import replace
from itertools import pairwise

import pytest
from temporalio.common import SearchAttributePair, TypedSearchAttributes

from activities.runtime.contracts.instances import (
    Applied,
    CleanupResult,
    Deleting,
    Failed,
    FrozenOrSuspended,
    Gone,
    Observation,
    Obstacle,
    PendingDelete,
    Rendered,
    Repaired,
    Waiting,
    Watches,
)
from crds.refs import ObjectRef
from tests.workflow.virtual import OUTAGE, PENDING, VirtualRun
from workflows.display import STAGE
from workflows.signals import Cause

HOUR = 3600
RENDERED = Rendered(render_key="key", size=1)
ORPHAN = ObjectRef("v1", "ConfigMap", "team", "old")
BLOCKED = CleanupResult((PendingDelete(ORPHAN, "a webhook says no", blocked=True),), "digest")


def gaps(times):
    return [round(later - earlier) for earlier, later in pairwise(times)]


def test_a_settled_instance_does_nothing_until_a_signal():
    run = VirtualRun()
    run.advance(24 * HOUR)
    assert (run.steps, run.step) == (["render", "apply"], "Waiting for changes")
    assert run.requests("apply")[0].render_key == "key"

    run.signal(Cause.STATUS)
    run.signal(Cause.CHANGE)
    assert run.steps[2:] == ["observe", "render", "apply"]


def test_a_held_instance_is_observed_and_never_applied():
    run = VirtualRun(render=FrozenOrSuspended())
    run.signal(Cause.DRIFT)
    assert run.steps == ["render", "observe"] * 2


@pytest.mark.parametrize(
    ("terminal", "waits"),
    [(False, [1, 2, 4, 8, 16, 32, 60, 60]), (True, [30, 60, 120, 240, 480, 600, 600, 600])],
)
def test_a_failing_pass_backs_off_and_a_change_cuts_the_wait_short(terminal, waits):
    run = VirtualRun(render=Failed(reason="Some", message="cause", terminal=terminal))
    run.advance(2 * HOUR + 0.5)
    assert gaps(run.times("render"))[:8] == waits
    assert set(gaps(run.times("render"))[8:]) == {waits[-1]}

    run.script["render"] = RENDERED
    run.signal(Cause.CHANGE)
    run.advance(HOUR)
    assert run.times("apply") == [2 * HOUR + 0.5]


def test_a_step_goes_from_local_to_regular_and_an_outage_fails_only_the_pass():
    run = VirtualRun(apply=[OUTAGE, OUTAGE, Applied()])
    assert [call.is_local for call in run.calls if call.step == "apply"] == [True, False]
    assert run.step == "Waiting to retry after attempt 1"
    run.advance(1)
    assert (run.times("apply"), run.step) == ([0, 0, 1], "Waiting for changes")


def test_a_large_apply_is_a_regular_activity_and_a_signal_meanwhile_is_kept():
    run = VirtualRun(render=Rendered(render_key="key", size=51), apply=[PENDING, Applied()])
    run.signal(Cause.CHANGE)
    assert [(call.step, call.is_local) for call in run.calls] == [
        ("render", True),
        ("apply", False),
    ]
    run.complete(Applied())
    assert run.steps == ["render", "apply"] * 2


@pytest.mark.parametrize(("unwatched", "longest"), [((), 1800), (("/v1/Service",), 30)])
def test_outputs_are_polled_until_they_appear(unwatched, longest):
    pending = Observation(outputs_pending=True)
    run = VirtualRun(
        render=[RENDERED, FrozenOrSuspended()], apply=Applied(outputs_pending=True), observe=pending
    )
    run.signal(Cause.STATUS, watches=Watches(unwatched))
    run.advance(3 * HOUR)
    assert gaps(run.times("observe"))[:5] == [1, 2, 4, 8, 16]
    assert max(gaps(run.times("observe"))) == longest

    run.script["observe"] = Observation()
    run.signal(Cause.STATUS)
    polls = len(run.calls)
    run.advance(3 * HOUR)
    assert (len(run.calls), run.step) == (polls, "Waiting for changes")


def test_a_source_event_starts_a_pass_only_if_the_value_changed():
    run = VirtualRun(
        apply=Applied(sources_digest="abc"),
        observe=[Observation(), Observation(sources_changed=True)],
    )
    run.signal(Cause.SOURCE)
    run.signal(Cause.SOURCE)
    assert run.steps[2:] == ["observe", "observe", "render", "apply"]
    assert run.requests("observe")[0].sources_digest == "abc"


def test_a_drift_fight_slows_repairs_but_not_changes():
    run = VirtualRun(apply=Applied(written="ConfigMap team/a"))
    for _ in range(9):
        passes = len(run.times("apply"))
        run.signal(Cause.DRIFT)
        while len(run.times("apply")) == passes:
            run.advance(1)
    assert gaps(run.times("apply")) == [0, 0, 0, 0, 0, 2, 4, 8, 16]
    assert run.requests("apply")[-1].fight_over == "ConfigMap team/a"

    run.signal(Cause.DRIFT)
    run.signal(Cause.CHANGE)
    assert run.times("apply")[-2:] == [run.now, run.now]
    run.advance(HOUR)
    assert run.requests("observe")[-1].fight_over == ""


def test_a_blocked_prune_is_one_activity_which_the_next_pass_cancels_first():
    run = VirtualRun(apply=[Applied(orphans=(ORPHAN,)), Applied()], prune=[BLOCKED, PENDING])
    run.signal(Cause.STATUS, indexed=True)
    length = run.history_length
    run.advance(24 * HOUR)
    assert (run.step, run.history_length) == ("Blocked while deleting orphans", length)
    assert run.requests("prune")[-1].last_digest == "digest"
    assert run.requests("observe")[-1].orphans == (ORPHAN,)

    run.script["render"] = lambda _: RENDERED if run.cancelled == ["prune"] else Gone()
    run.signal(Cause.CHANGE, indexed=True)
    assert (run.steps[-2:], run.stages) == (["render", "apply"], ["Blocked", "Active"])


@pytest.mark.parametrize(
    ("applied", "pruned"),
    [
        (Applied(orphans=(ORPHAN,)), CleanupResult(outdated=True)),
        (Applied(orphans=(ORPHAN,), freezes=True), CleanupResult()),
    ],
)
def test_a_prune_that_is_outdated_or_freezes_is_followed_by_a_pass(applied, pruned):
    run = VirtualRun(apply=[applied, Applied()], prune=pruned)
    assert run.steps == ["render", "apply", "prune", "render", "apply"]


def test_the_workflow_ends_only_once_finalization_has():
    run = VirtualRun(render=[RENDERED, Deleting()], finalize=[BLOCKED, PENDING])
    run.signal(Cause.CHANGE, indexed=True)
    run.advance(HOUR)
    assert (run.ended, run.step) == (False, "Blocked while deleting all objects")
    run.complete(CleanupResult())
    assert (run.ended, run.stages[-2:]) == (True, ["Blocked", "Ended"])


@pytest.mark.parametrize(("kinds", "last_step"), [((), "render"), (("/v1/Secret",), "finalize")])
def test_an_instance_that_is_gone_is_cleaned_up_only_if_it_was_not_finalized(kinds, last_step):
    run = VirtualRun(render=[RENDERED, Gone()])
    run.signal(Cause.CHANGE, unfinalized_kinds=kinds)
    assert (run.ended, run.steps[-1]) == (True, last_step)


def test_a_successor_outwaits_its_predecessor():
    deleted = VirtualRun(render=Deleting(has_predecessor=True))
    living = VirtualRun(render=Rendered(render_key="key", size=1, has_predecessor=True))
    for run in (deleted, living):
        run.advance(HOUR)
    assert (deleted.times("finalize"), living.times("apply")) == ([10], [0, 10])


def test_continue_as_new_keeps_the_backoff_and_resumes_a_blocked_prune():
    failing = VirtualRun(render=Failed(reason="Some", message="cause"))
    failing.advance(2 * HOUR)
    assert failing.runs > 2
    assert set(gaps(failing.times("render"))[6:]) == {60}

    run = VirtualRun(
        apply=Applied(orphans=(ORPHAN,)), prune=lambda ask: PENDING if ask.last_digest else BLOCKED
    )
    while run.runs == 1:
        run.signal(Cause.STATUS)
    assert run.steps[-4:] == ["render", "apply", "prune", "prune"]
    assert (run.cancelled, run.step) == (["prune"], "Blocked while deleting orphans")


def test_drift_is_repaired_at_once_while_passes_back_off():
    failed = Failed(reason="Some", message="cause", terminal=True, repair_size=2)
    run = VirtualRun(render=failed, repair=Repaired("ConfigMap team/a"))
    run.advance(5)
    run.signal(Cause.DRIFT)
    run.advance(5)
    run.script["observe"] = [Observation(pass_needed=True), Observation()]
    run.signal(Cause.STATUS)
    assert (run.times("render"), run.times("repair")) == ([0], [0, 5, 10])


def test_a_loop_through_a_source_backs_off_but_anothers_change_does_not():
    run = VirtualRun(apply=Applied(written="ConfigMap team/a", sources_digest="abc"))
    run.script["observe"] = lambda request: Observation(
        sources_changed=bool(request.sources_digest)
    )
    while run.now < HOUR:
        passes = len(run.times("apply"))
        run.signal(Cause.SOURCE, feedback=True)
        while len(run.times("apply")) == passes:
            run.advance(1)
    assert set(gaps(run.times("apply"))[-5:]) == {120}
    assert run.requests("apply")[-1].fight_over == "ConfigMap team/a"

    run.advance(1)
    run.signal(Cause.SOURCE)
    assert run.times("apply")[-1] == run.now


SITUATIONS = {
    "an object that can't come back": {
        "observe": Observation(pass_needed=True, outputs_pending=True)
    },
    "an observation that fails": {"observe": OUTAGE},
    "a result that no watch reports": {"apply": Applied(recheck=True, outputs_pending=True)},
    "a failure": {"render": Failed(reason="Some", message="cause")},
    "a failure, and a source that flickers": {
        "render": Failed(reason="Some", message="cause", sources_digest="abc")
    },
    "an outage": {"apply": OUTAGE},
}


@pytest.mark.parametrize("situation", SITUATIONS)
def test_without_a_change_of_input_there_is_at_most_a_pass_a_minute(situation):
    run = VirtualRun(**{"apply": Applied(outputs_pending=True)} | SITUATIONS[situation])
    for _ in range(300):
        run.signal(Cause.SOURCE if "source" in situation else Cause.STATUS)
        run.advance(3)
    assert min(gaps([time for time in run.times("render") if time > 300]), default=60) >= 60


def test_the_commands_do_not_depend_on_what_the_server_says_of_the_attributes():
    """On replay the server's start event may hold attributes that the first run was not given."""
    active = TypedSearchAttributes([SearchAttributePair(STAGE, "Active")])
    first, replay = VirtualRun(), VirtualRun(start_attributes=active)
    for run in (first, replay):
        run.signal(Cause.STATUS, indexed=True)
    assert first.stages == replay.stages == ["Active"]


def test_the_repairs_that_follow_failed_passes_delay_no_real_one():
    run = VirtualRun(render=Failed(reason="Some", message="cause", repair_size=2))
    run.advance(HOUR + 0.5)
    run.signal(Cause.DRIFT)
    assert run.times("repair")[-1] == run.now


def waiting(fails_in=None, **fields):
    obstacle = Obstacle("wave 0", "WaitingForWave", "it lacks a Pod", fails_in=fails_in, **fields)
    return Waiting(obstacle=obstacle), Observation(obstacle=obstacle)


def test_an_hours_wait_costs_no_pass_and_one_timer():
    (result, seen), (_, timed_out) = waiting(fails_in=600), waiting(has_failed=True)
    run = VirtualRun(apply=[result, Applied()], observe=[seen, seen, timed_out])
    run.signal(Cause.STATUS, indexed=True)
    length = run.history_length
    run.advance(599)
    assert (run.step, run.history_length) == ("Waiting for wave 0", length)
    run.advance(HOUR)
    assert (run.times("render"), run.times("observe"), run.stages) == (
        [0],
        [0, 0, 600],
        ["Waiting", "Failing"],
    )

    run.script["observe"] = Observation(wait_is_over=True)
    run.signal(Cause.STATUS)
    assert (run.steps[-3:], run.step) == (["observe", "render", "apply"], "Waiting for changes")
    assert run.requests("apply")[-1].cause == "the wait for wave 0 ended"


def test_a_wait_under_a_restless_status_has_a_bounded_history():
    result, seen = waiting()
    run = VirtualRun(apply=result, observe=seen)
    for _ in range(HOUR // 5):
        run.signal(Cause.STATUS)
        run.advance(5)
        assert run.history_length < 320
    assert (run.times("render"), run.runs > 1, run.step) == ([0], True, "Waiting for wave 0")


def test_a_wait_that_only_seems_over_backs_off():
    run = VirtualRun(apply=waiting()[0], observe=Observation(wait_is_over=True))
    run.advance(HOUR)
    assert set(gaps(run.times("render"))[8:]) == {60}


@pytest.mark.parametrize("last", [Applied(), waiting()[0]], ids=["applied", "waiting"])
def test_work_that_only_the_status_shows_is_taken_up(last):
    run = VirtualRun(apply=[last, Applied()], observe=waiting()[1])
    run.script["observe"] = Observation(is_unfinished=True)
    run.signal(Cause.STATUS)
    assert run.steps[-3:] == ["observe", "render", "apply"]


def test_unfinished_work_that_the_workflow_knows_of_brings_no_pass():
    result, seen = waiting()
    for run in (
        VirtualRun(apply=result, observe=replace(seen, is_unfinished=True)),
        VirtualRun(
            apply=Failed(reason="Some", message=""), observe=Observation(is_unfinished=True)
        ),
    ):
        run.signal(Cause.STATUS)
        assert run.steps.count("render") == 1


def test_work_that_no_pass_finishes_is_tried_once_a_minute():
    run = VirtualRun(
        apply=Applied(outputs_pending=True),
        observe=Observation(outputs_pending=True, is_unfinished=True),
    )
    run.advance(HOUR)
    assert gaps(run.times("render"))[-1] == 60


def test_an_object_that_comes_during_the_search_for_another_is_searched_for_too():
    large = Rendered(render_key="key", size=51)
    run = VirtualRun(render=large, apply=[Applied(), PENDING, Applied()])
    for _ in range(2):
        run.signal(Cause.CHANGE, late_kinds=("/v1/Secret",))
    run.complete(Applied())
    run.signal(Cause.CHANGE)
    assert [each.late_kinds for each in run.requests("apply")[2:]] == [("/v1/Secret",), ()]


def test_an_object_that_comes_during_finalization_is_finalized_too():
    run = VirtualRun()
    run.script |= {"render": Gone(), "finalize": [PENDING, CleanupResult()]}
    for _ in range(2):
        run.signal(Cause.CHANGE, unfinalized_kinds=("/v1/Secret",))
    run.complete(CleanupResult())
    assert (run.steps.count("finalize"), run.ended) == (2, True)
