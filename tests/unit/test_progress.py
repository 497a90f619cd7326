"""An observation reads less only if nothing but a change of status has happened."""

import pytest

from crds.refs import Subject
from watcher.queue import Lane, QueuedSignal
from workflows.progress import Progress
from workflows.signals import Cause

PODS, JOBS, OTHER_NEWS = ("/v1/Pod",), ("batch/v1/Job",), ()


@pytest.mark.parametrize(
    ("unsettled", "signals", "read"),
    [
        ((), [PODS], PODS),
        (JOBS, [PODS], PODS + JOBS),
        ((), [JOBS, PODS], PODS + JOBS),
        (None, [PODS], ()),
        (JOBS, [], ()),
        ((), [OTHER_NEWS, PODS], ()),
        ((), [PODS, OTHER_NEWS], ()),
    ],
)
def test_the_kinds_to_read(unsettled, signals, read):
    progress = Progress()
    progress.begin_step()
    progress.unsettled = unsettled
    for kinds in signals:
        progress.signalled(kinds)
    assert progress.begin_step() == read


def test_all_is_read_after_a_step_that_has_not_reported():
    progress = Progress(unsettled=(), changed=JOBS)
    progress.begin_step()
    progress.signalled(PODS)
    assert progress.begin_step() == ()


@pytest.mark.parametrize(
    ("first", "second", "merged"),
    [(PODS, JOBS, PODS + JOBS), (PODS, OTHER_NEWS, ()), (OTHER_NEWS, PODS, ())],
)
def test_other_news_widens_a_queued_signal(first, second, merged):
    waiting, new = (
        QueuedSignal("", Subject("a", "b", "c"), Cause.STATUS, "", Lane.HEALTH, progress_in=kinds)
        for kinds in (first, second)
    )
    waiting.merge(new)
    assert tuple(sorted(waiting.progress_in)) == merged
