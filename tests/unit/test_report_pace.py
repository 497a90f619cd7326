"""The reports on a large fleet come far apart, unless a person is waiting for one."""

import asyncio
from types import SimpleNamespace

import pytest

from crds.refs import Subject
from rollouts.member import Member
from watcher.known import KnownRollout
from watcher.reporter import Reporter

UNDER_WAY = KnownRollout(0, "Progressing", 1, False, True, "try", "edition", "", "")


def subject(**changes):
    return SimpleNamespace(
        subject=Subject("team", "app", "uid"), rollout=UNDER_WAY._replace(**changes)
    )


@pytest.mark.parametrize(
    ("change", "is_at_once"), [({"edition": "approved"}, True), ({"report_request": "1"}, False)]
)
async def test_only_an_edit_brings_a_report_out_of_turn(change, is_at_once):
    """A workflow asks for one whenever it continues as new, which large reports make it do."""
    reasons, members = asyncio.Queue(), {str(n): Member("team", str(n)) for n in range(2_000)}
    directory = SimpleNamespace(
        rolled=lambda _: subject(), signal_rollout=lambda _, reason: reasons.put_nowait(reason)
    )
    fleets = SimpleNamespace(members=lambda _: members, rival_of=lambda _: "")
    reporter = Reporter(directory, fleets, lambda: False)
    reporter.report_on("uid")

    reporter.subject_changed(subject(), subject(**change))

    assert reasons.empty() != is_at_once
    async with asyncio.timeout(60):
        assert await reasons.get() == (
            "its subject changed" if is_at_once else "its workflow asked"
        )
