"""Single rules of a rollout, above all those that depend on time."""

import pytest

from rollouts.actions import AskForReport
from rollouts.events import Reported
from rollouts.ledger import Ledger
from tests.decisions.world import MIN_SOAK, App, Stage, World

DEADLINE = 600


def rolling(content, *stages, count=2, **rules):
    """The instances have been healthy on `one`, and the edit has just been worked off."""
    world = World(stages=list(stages), rules={"maxConcurrent": 1} | rules)
    world.apps = {f"app-{number}": App() for number in range(count)}
    world.work_off()
    world.let_start()
    world.wait(1000)
    world.edit(content=content)
    world.work_off()
    return world


def after(world, seconds):
    world.wait(seconds)
    return world.work_off()


def started(world):
    world.let_start()
    return world.work_off()


def approve(world):
    world.ask("approve", f"{world.status.id}/{world.status.approval}")
    return world.work_off()


def test_a_deadline_is_a_timer():
    world = rolling("two")
    assert (world.ask_at - world.now, after(world, DEADLINE - 1).phase) == (DEADLINE, "Progressing")
    assert after(world, 1).failures[0].reason == "ProgressDeadlineExceeded"


@pytest.mark.parametrize("seen_by", ["the watcher", "the workflow"])
def test_after_an_outage_each_deadline_starts_anew(seen_by):
    world = rolling("two")
    world.wait(DEADLINE)
    world.watched_since = world.now if seen_by == "the watcher" else 0

    world.take_report()
    world.decide(Reported(after_outage=seen_by == "the workflow"))

    assert (world.status.failed, world.ask_at - world.now) == (0, DEADLINE)


def test_the_minimum_soak_neither_uses_up_the_deadline_nor_renews_it():
    world = rolling("pods")
    after(world, 7)
    assert started(world).phase == "Soaking"
    after(world, MIN_SOAK - 1)

    world.set_health("app-0", "starting")
    world.work_off()

    assert world.ask_at - world.now == DEADLINE - 7


def test_a_soak_does_not_end_on_a_report_from_before_its_end():
    world = rolling("two", Stage(0, "canary", count=1, soak=60))
    started(world)
    world.wait(3600)

    world.decide()

    assert (world.status.phase, world.apps["app-1"].content) == ("Soaking", "one")


def test_a_soak_starts_again_after_a_fall_that_no_report_has_shown():
    world = rolling("two", Stage(0, "canary", count=1, soak=60))
    started(world)
    world.wait(50)
    for health in ("starting", "healthy"):
        world.set_health("app-0", health)

    assert (after(world, 10).phase, world.ask_at - world.now) == ("Soaking", 50)


def test_an_approval_is_not_acted_on_with_a_report_from_before_it():
    world = rolling("two", Stage(0, "all", approval=True))
    world.ask("approve", f"{world.status.id}/all")

    before, later, actions = world.decide()

    assert (later is before, actions) == (True, [AskForReport()])


def test_a_wait_for_approval_has_no_timer():
    world = rolling("two", Stage(0, "canary", count=1), Stage(1, "held", approval=True))
    assert (started(world).approval, world.decide()[2]) == ("stage/held", [])


def test_an_empty_stage_does_not_soak():
    world = rolling("two", Stage(0, "all"), Stage(1, "spare", ring=2, soak=3600), count=1)
    assert started(world).approval == "unproven/spare"
    assert approve(world).phase == "Complete"


@pytest.mark.parametrize(("unwell_for", "phase"), [(5, "RollingBack"), (DEADLINE, "Progressing")])
def test_one_that_is_being_scaled_has_no_excuse_but_one_that_is_stuck_has(unwell_for, phase):
    world = rolling("one")
    world.set_health("app-0", "starting")
    world.wait(unwell_for)
    world.edit(content="bad")
    world.work_off()

    world.set_health("app-0", "broken")

    assert world.work_off().phase == phase


def test_the_first_that_are_resumed_do_not_speak_for_the_fleet():
    world = rolling("two", count=3)
    started(world)
    for app in world.apps.values():
        app.is_suspended = True
    after(world, 60)

    for app in world.apps.values():
        app.is_suspended = False
        assert world.work_off().stable_revision == 1


def test_a_revision_whose_rollback_is_overtaken_by_an_edit_still_shows_as_rolled_back():
    world = rolling("bad")
    assert started(world).phase == "RollingBack"

    world.edit(content="two")

    assert [each.result for each in world.work_off().history][1] == "RolledBack"


@pytest.mark.parametrize(
    ("health", "deadline", "seconds", "is_stalled"),
    [
        ("broken", "10m", 0, False),
        ("broken", "10m", 30, True),
        ("broken", "5s", 5, True),
        ("starting", "10m", 599, False),
        ("starting", "10m", 600, True),
    ],
)
def test_an_instance_gets_time_to_shed_the_bad_revisions_verdict(
    health, deadline, seconds, is_stalled
):
    """A Deployment's controller sees the rollback first, and drops that condition later."""
    world = rolling("bad", progressDeadline=deadline)
    started(world)
    world.set_health("app-0", health)
    world.work_off()

    status = after(world, seconds)

    assert (status.phase, bool(status.is_stalled)) == ("RollingBack", is_stalled)
    assert "app-0 is unwell" in status.message


def test_a_revision_that_is_trimmed_still_counts_as_having_been_stable():
    """Or an instance that comes back from a suspension would run a chart's rollback hooks."""
    world = rolling("two", count=1, historyLimit=0)
    started(world)
    world.edit(content="pods")
    world.work_off()
    started(world)

    assert [each.revision for each in after(world, MIN_SOAK).history] == [3]
    assert world.ledger.ever_stable == {1, 2, 3}


def test_a_failure_halts_if_nobody_runs_a_known_revision():
    world = World(content="bad", generation=2, ledger=Ledger(baseline={"name": "two"}))
    world.apps = {"app": App(has_status=True, content="one", health="healthy")}
    assert world.work_off().stable_revision == 0

    status = started(world)

    assert (status.phase, "no stable revision" in status.message) == ("Halted", True)


def test_a_large_fleet_gets_its_turns_as_fast_as_it_takes_them_up():
    world = rolling("one", count=120, maxConcurrent="100%")
    world.edit(content="two")

    world.work_off(run_pass=lambda name: None)

    assert (len(world.ledger.turns), world.status.preflight.instances) == (50, 120)
    assert world.work_off() and len(world.ledger.turns) == 120


def test_a_queue_of_turns_that_moves_fails_nobody_but_one_that_stands_still_does():
    world = rolling("one", count=3, maxConcurrent="100%", progressDeadline="1h")
    world.edit(content="two")

    def after_a_while_with(*passes):
        world.wait(3000)
        for name in passes:
            world.run_pass(name)
        world.let_start()
        return world.work_off(run_pass=lambda name: None).failed

    world.work_off(run_pass=lambda name: None)
    assert [after_a_while_with("app-0"), after_a_while_with("app-1"), after_a_while_with()] == [
        0
    ] * 3
    assert after_a_while_with() == 1
