"""The workflow's timers, which are too long to wait for on a real server."""

import pytest

from workflows.agenda import Agenda
from workflows.signals import Cause


def idle():
    agenda = Agenda()
    agenda.begin_pass(0)
    return agenda


@pytest.mark.parametrize(("watched", "longest"), [(True, 1800), (False, 30)])
def test_polling_doubles_from_a_second(watched, longest):
    agenda, now, waits = idle(), 0, []
    for _ in range(14):
        agenda.keep_polling(now, watched=watched)
        waits.append(agenda.next_at - now)
        now = agenda.next_at
        agenda.begin_observation(now)
    assert waits == [min(2**i, longest) for i in range(14)]


@pytest.mark.parametrize(("lasting", "first", "longest"), [(False, 1, 60), (True, 30, 600)])
def test_failed_passes_back_off_until_a_change(lasting, first, longest):
    agenda, now, waits = idle(), 0, []
    for _ in range(2000):
        agenda.begin_pass(now)
        agenda.pass_failed(now, lasting=lasting)
        waits.append(agenda.next_at - now)
        now = agenda.next_at
    assert (waits[:2], waits[-1]) == ([first, 2 * first], longest)
    agenda.nudge(Cause.CHANGE, now - 10)
    assert agenda.pass_is_due(now - 10)


def test_a_fight_slows_repairs_and_ends_with_quiet():
    agenda, now, waits = idle(), 0, []
    for _ in range(13):
        agenda.nudge(Cause.DRIFT, now)
        waits.append(agenda.repair_at - now)
        now = agenda.repair_at
        agenda.pass_succeeded(now, repaired="Pod a" if agenda.begin_pass(now) else "")
    assert waits == [0] * 5 + [2, 4, 8, 16, 32, 64, 120, 120]
    assert agenda.fighting and agenda.next_at == now + 30
    agenda.begin_observation(agenda.next_at)
    assert not agenda.fighting and agenda.next_at is None


def test_edits_that_are_far_apart_are_no_fight():
    agenda = idle()
    for now in range(0, 1000, 60):
        agenda.nudge(Cause.DRIFT, now)
        agenda.pass_succeeded(now, repaired="Pod a" if agenda.begin_pass(now) else "")
        assert not agenda.fighting
