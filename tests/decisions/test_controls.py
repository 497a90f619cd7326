"""Windows, metrics, notices, pins and approvals by digest, one rule at a time."""

from datetime import datetime

import pytest

from crds.rollout import Rollout
from rollouts.events import DryRun, Examined, Tried
from rollouts.ledger import Ledger
from rollouts.windows import why_invalid
from tests.decisions.test_decide import after, approve, rolling, started
from tests.decisions.world import BAD, GOOD, METRIC, NO_SERIES, WINDOW, Stage

BERLIN = {"kind": "allow", "timeZone": "Europe/Berlin"}
OFFICE = BERLIN | {"schedule": "0 9 * * 1-4", "duration": "7h"}
NIGHT = BERLIN | {"schedule": "30 2 * * *", "duration": "30m"}
HOLIDAYS = {"kind": "deny", "schedule": "0 0 24 12 *", "duration": "120h"}


def edited_at(moment, *windows):
    world = rolling("one", windows=list(windows))
    world.now = datetime.fromisoformat(moment).timestamp()
    world.edit(content="two")
    world.work_off()
    return world


def measured(series, **metric):
    """The canary has passed its gate, and has been measured once."""
    world = rolling("two", Stage(0, "canary", count=1, is_measured=True, metric=METRIC | metric))
    world.series = series
    started(world)
    return world


@pytest.mark.parametrize(
    ("moment", "windows", "opening"),
    [
        ("2026-03-26T08:00:00Z", [OFFICE], None),
        ("2026-03-26T14:59:59Z", [OFFICE], None),
        # The clocks go forward on March 29, and back on October 25.
        ("2026-03-26T15:00:00Z", [OFFICE], "2026-03-30T07:00:00Z"),
        ("2026-10-22T14:00:00Z", [OFFICE], "2026-10-26T08:00:00Z"),
        ("2026-03-28T12:00:00Z", [NIGHT], "2026-03-29T01:00:00Z"),
        ("2026-10-24T12:00:00Z", [NIGHT], "2026-10-25T00:30:00Z"),
        ("2026-10-25T01:00:00Z", [NIGHT], "2026-10-26T01:30:00Z"),
        ("2026-10-25T01:40:00Z", [NIGHT], "2026-10-26T01:30:00Z"),
        ("2026-12-24T09:00:00Z", [OFFICE, HOLIDAYS], "2026-12-29T08:00:00Z"),
        ("2026-12-25T09:00:00Z", [HOLIDAYS], "2026-12-29T00:00:00Z"),
        ("2026-12-23T23:59:59Z", [HOLIDAYS], None),
        (
            "2026-06-06T10:00:00Z",
            [HOLIDAYS | {"schedule": "* * * * 6", "duration": "1h"}],
            "2026-06-07T00:59:00Z",
        ),
    ],
)
def test_a_window_opens_by_the_local_clock(moment, windows, opening):
    world = edited_at(moment, *windows)

    assert (world.status.opens_at, len(world.ledger.turns)) == (opening, int(not opening))
    if opening:
        assert world.status.phase == "WaitingForWindow"
        assert world.ask_at == datetime.fromisoformat(opening).timestamp()
        assert after(world, world.ask_at - world.now).phase == "Progressing"
        assert (world.status.opens_at, world.status.failed) == (None, 0)


def test_one_that_has_begun_finishes_and_a_rollback_never_waits():
    world = edited_at("2026-03-26T14:59:00Z", OFFICE)
    world.wait(120)
    assert (started(world).phase, world.status.updated) == ("WaitingForWindow", 1)

    world.ask("abort", world.status.id)
    world.work_off()

    assert started(world).phase == "RolledBack"
    assert [app.content for app in world.apps.values()] == ["one", "one"]


def test_a_report_from_inside_the_window_opens_nothing_later():
    world = edited_at("2026-03-26T14:59:00Z", OFFICE)
    world.let_start()
    world.take_report()
    world.wait(7200)

    world.decide()

    assert (world.status.opens_at, len(world.ledger.turns)) == ("2026-03-30T07:00:00Z", 1)
    assert world.ask_at == datetime.fromisoformat(world.status.opens_at).timestamp()


def test_only_now_opens_a_window_and_only_for_that_try():
    world = edited_at("2026-03-27T12:00:00Z", OFFICE)
    world.ask("approve", f"{world.status.id}/all")
    assert world.work_off().phase == "WaitingForWindow"
    world.ask("approve", f"{world.status.id}/now")
    assert world.work_off().phase == "Progressing"
    world.edit(content="pods")
    assert world.work_off().phase == "WaitingForWindow"


def test_a_stage_has_windows_of_its_own():
    world = rolling("two", Stage(0, "canary", count=1, windows=[]), windows=[WINDOW])
    assert (started(world).phase, world.status.updated) == ("WaitingForWindow", 1)


@pytest.mark.parametrize(
    ("window", "problem"),
    [
        ({"schedule": "0 25 * * *"}, "windows[0].schedule is invalid: Bad hour"),
        ({"schedule": "0 0 30 2 *"}, "windows[0].schedule is invalid: Bad day-of-month"),
        ({"schedule": "@daily"}, "needs the five fields"),
        ({"timeZone": "Berlin"}, "'Berlin' is no IANA name"),
        ({"timeZone": "../../etc/passwd"}, "is no IANA name"),
        ({"duration": "0s"}, "must be more than zero"),
        ({"kind": "deny", "schedule": "0 0 * * *", "duration": "25h"}, "do not open"),
    ],
)
def test_a_window_that_is_invalid_or_never_opens_releases_nobody(window, problem):
    assert problem in why_invalid(Rollout.model_validate({"windows": [OFFICE | window]}), 0)

    world = edited_at("2026-03-26T09:00:00Z", OFFICE | window)

    assert problem in world.status.message
    assert (world.status.is_stalled, world.ledger.turns) == (True, {})


def test_the_analysis_needs_its_count_at_its_interval_and_runs_beside_the_soak():
    world = rolling("two", Stage(0, "canary", count=1, is_measured=True, soak=100))
    world.stages[0].metric = METRIC | {"initialDelay": "10s", "interval": "30s"}
    world.edit()
    assert (started(world).phase, world.measured) == ("Analyzing", [])

    assert (after(world, 10).analysis[0].good, after(world, 29).analysis[0].good) == (1, 1)
    assert (after(world, 1).phase, world.status.analysis[0].values) == ("Soaking", list(GOOD))
    assert (after(world, 60).stage, len(world.measured)) == ("rest", 2)


@pytest.mark.parametrize("series", [BAD, ("inf",), ("2.0", "NaN")])
def test_past_its_failure_limit_the_revision_is_rolled_back(series):
    world = measured(series, failureLimit=1)
    assert (world.status.phase, world.status.analysis[0].failed) == ("Analyzing", 1)

    after(world, 60)

    assert started(world).phase == "RolledBack"
    assert f"errors must be at most 1, and was last {', '.join(series)}." in world.status.message


@pytest.mark.parametrize("series", [NO_SERIES, ("NaN",), ("0.5", "NaN")])
def test_no_number_is_no_verdict(series):
    world = measured(series)
    assert (world.status.phase, world.status.approval) == ("Analyzing", "analysis/canary")
    for _ in range(30):
        after(world, 60)

    assert (world.status.phase, len(world.ledger.turns)) == ("WaitingForApproval", 1)
    assert approve(world).stage == "rest"


def test_a_canary_that_falls_is_measured_anew():
    world = measured(GOOD)
    world.set_health("app-0", "starting")
    world.work_off()
    assert (started(world).analysis[0].good, world.status.stage) == (1, "canary")


def test_a_renamed_stage_keeps_its_metric():
    world = measured(NO_SERIES)
    world.stages[0] = Stage(1, "other", count=1)
    world.edit()
    assert after(world, 60).phase == "Analyzing"


def test_each_phase_is_noted_once_and_each_approval_too():
    first, second = (Stage(n, name, count=1, approval=True) for n, name in enumerate("ab"))
    world = rolling("two", first, second)
    for _ in range(2):
        world.edit()
        world.work_off()
        approve(world)
        started(world)
    world.edit()
    world.work_off()

    told = [(each.phase, each.approval) for each in world.notices]
    waits = [("WaitingForApproval", f"stage/{name}") for name in "ab"]
    assert told == [*waits, ("Complete", None)]


def test_a_pinned_revision_outlives_the_history_limit_and_the_ledger():
    world = rolling("one", historyLimit=0, maxConcurrent="100%")
    world.apps["app-0"].pin = "1"
    for content in ("two", "pods", "two"):
        world.edit(content=content)
        for _ in range(3):
            after(world, 30)
            started(world)

    assert (world.status.phase, world.status.pinned, world.status.skipped) == ("Complete", 1, 0)
    assert [each.revision for each in Ledger.recovered(world.status, {}).revisions] == [1, 4]
    assert [app.content for app in world.apps.values()] == ["one", "two"]


def test_an_approval_by_digest_counts_for_that_content_and_stage_alone():
    world = rolling("one", *(Stage(n, name, count=1, approval=True) for n, name in enumerate("ab")))
    world.ask("approve", "drops/a, drops/b,two/b,drops/all,drops/now")
    world.edit(content="two")
    assert world.work_off().approval == "stage/a"

    world.edit(content="drops")
    world.work_off()
    started(world)

    assert started(world).approval.startswith("deletions/")
    world.ask("approve", f"drops/{world.status.approval}")
    assert world.work_off().approval.startswith("deletions/")


def test_an_approval_by_digest_does_not_cover_a_large_prune():
    world = rolling("one", Stage(0, "a", approval=True))
    world.ask("approve", "two/a")
    world.edit(content="two")
    world.take_report()
    world.decide()
    large = tuple(Examined(key, ("a",), DryRun(large_prune="x")) for key in world.apps)

    world.decide(Tried(world.batch.rollout_id, world.generation, large))

    assert world.work_off().approval == "stage/a"
