"""Tells each rollout's workflow of its members, when they change and when it asks."""

import asyncio
import time
from collections.abc import Callable, Iterable

from rollouts.member import Member
from rollouts.report import Report
from watcher.directory import Directory
from watcher.fleets import Fleets
from watcher.known import KnownInstance, KnownRollout, Rolled
from workflows.signals import PackedReport

# A report costs in proportion to its members, so those of a large fleet come further apart.
_LEAST_SECONDS_APART = 0.1
_MEMBERS_PER_SECOND_APART = 2000
_LARGEST_PAYLOAD = 1_900_000  # Temporal takes 2 MiB.
_LOOK_EVERY = 1
_OUTAGE_SECONDS = 8


class Reporter:
    def __init__(
        self, directory: Directory, fleets: Fleets, is_in_outage: Callable[[], bool]
    ) -> None:
        self._directory = directory
        self._fleets = fleets
        self._is_in_outage = is_in_outage
        self._watched_since = self._looked_at = time.time()
        self._quiet_until: dict[str, float] = {}
        self._due: set[str] = set()

    async def watch_for_outages(self) -> None:
        while True:
            await asyncio.sleep(_LOOK_EVERY)
            self._look()

    def started(self, subjects: Iterable[Rolled]) -> None:
        """Reports to each rollout that has work, since nobody may have while no watcher ran."""
        for rolled in subjects:
            if rollout := rolled.rollout:
                members = self._fleets.members(rolled).values()
                if rollout.needs_workflow or any(_is_astray(m, rolled, rollout) for m in members):
                    self._directory.signal_rollout(rolled.subject, "the watcher started")

    def subject_changed(self, old: Rolled | None, new: Rolled | None) -> None:
        rolled = new or old
        before, after = old.rollout if old else None, new.rollout if new else None
        assert rolled is not None
        if after is None:
            self._quiet_until.pop(rolled.subject.uid, None)
            is_due = bool(before and before.needs_workflow)  # Its workflow has to end.
        elif before is None:
            is_due = after.needs_workflow
        else:
            is_news = (before.edition, before.id) != (after.edition, after.id)
            is_due = after.needs_workflow and (is_news or not before.needs_workflow)
            # Large reports make the workflow continue as new, and each new run asks for another.
            if before.report_request != after.report_request and not is_due:
                self._report_soon(rolled, "its workflow asked")
        if is_due:
            self._directory.signal_rollout(rolled.subject, "its subject changed")
        if before and before.needs_workflow and _state(before) != _state(after):
            for rival in self._fleets.related(rolled):
                self.members_changed(rival)

    def members_changed(self, subject: Rolled) -> None:
        if subject.rollout and subject.rollout.needs_workflow:
            self._report_soon(subject)

    def instance_changed(self, old: KnownInstance | None, new: KnownInstance | None) -> None:
        subjects = (s for known in (old, new) if known for s in self._fleets.subjects_of(known))
        for subject in {each.subject.uid: each for each in subjects}.values():
            before, after = (self._fleets.member_in(subject, known) for known in (old, new))
            if subject.rollout and _matters(before, after, subject, subject.rollout):
                self._report_soon(subject)

    def report_on(self, uid: str) -> PackedReport:
        """Takes the report at the moment at which it is sent."""
        self._look()
        rolled = self._directory.rolled(uid)
        members = self._fleets.members(rolled) if rolled else {}
        edition = rolled.rollout.edition if rolled and rolled.rollout else ""
        rival = self._fleets.rival_of(rolled) if rolled else ""
        packed = Report(members, edition, self._looked_at, self._watched_since, rival).pack()
        if rolled:
            apart = max(_LEAST_SECONDS_APART, len(members) / _MEMBERS_PER_SECOND_APART)
            self._quiet_until[uid] = time.monotonic() + apart
        return PackedReport(packed if len(packed) < _LARGEST_PAYLOAD else "", edition, len(members))

    def _look(self) -> None:
        """A process that was paused has seen nothing meanwhile, so that is an outage too."""
        now = time.time()
        if self._is_in_outage() or now - self._looked_at > _OUTAGE_SECONDS:
            self._watched_since = now
        self._looked_at = now

    def _report_soon(self, rolled: Rolled, reason: str = "an instance changed") -> None:
        def post() -> None:
            self._due.discard(uid)
            self._directory.signal_rollout(rolled.subject, reason)

        if (uid := rolled.subject.uid) not in self._due:
            self._due.add(uid)
            delay = self._quiet_until.get(uid, 0) - time.monotonic()
            asyncio.get_running_loop().call_later(max(delay, 0), post)


def _state(rollout: KnownRollout | None) -> object:
    return rollout and (rollout.needs_workflow, rollout.id)


def _matters(old: Member | None, new: Member | None, rolled: Rolled, rollout: KnownRollout) -> bool:
    """The health of a member that has had no turn matters only at its turn, which has a report."""
    has_moved = old is None or new is None or _position(old) != _position(new)
    if not rollout.needs_workflow:
        return has_moved and new is not None and _is_astray(new, rolled, rollout)
    has_turn = new is not None and (new.turn or "").endswith(rollout.id)
    return old != new and (has_moved or has_turn)


def _position(member: Member) -> tuple[object, ...]:
    state = member.is_exempt, member.is_new, member.was_applied, member.stays
    return *state, member.pin, member.content, member.applied, member.turn, member.observed_turn


def _is_astray(member: Member, rolled: Rolled, rollout: KnownRollout) -> bool:
    """A pass that had read an older ledger may end after the rollout has."""
    is_reachable = member.is_reachable(freezes=rolled.freezes)
    return is_reachable and member.is_astray(rollout.stable_revision)
