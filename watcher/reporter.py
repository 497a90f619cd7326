"""Tells each rollout's workflow of its members, when they change and when it asks."""

import asyncio
import time
from collections.abc import Callable

from rollouts.member import Member, key_of
from rollouts.report import Report
from watcher.directory import Directory
from watcher.known import KnownInstance, KnownRollout, KnownTemplate
from workflows.signals import PackedReport

# A report costs in proportion to its members, so those of a large fleet come further apart.
_LEAST_SECONDS_APART = 0.1
_MEMBERS_PER_SECOND_APART = 2000
_LARGEST_PAYLOAD = 1_900_000  # Temporal takes 2 MiB.
_LOOK_EVERY = 1
_OUTAGE_SECONDS = 8


class Reporter:
    def __init__(self, directory: Directory, is_in_outage: Callable[[], bool]) -> None:
        self._directory = directory
        self._is_in_outage = is_in_outage
        self._watched_since = self._looked_at = time.time()
        self._quiet_until: dict[str, float] = {}
        self._due: set[str] = set()

    async def watch_for_outages(self) -> None:
        while True:
            await asyncio.sleep(_LOOK_EVERY)
            self._look()

    def started(self) -> None:
        """Reports to each rollout that has work, since nobody may have while no watcher ran."""
        for template in self._directory.templates.values():
            if rollout := template.rollout:
                members = self._members(template).values()
                if rollout.needs_workflow or any(_is_astray(m, template, rollout) for m in members):
                    self._directory.signal_rollout(template.subject, "the watcher started")

    def template_changed(self, old: KnownTemplate | None, new: KnownTemplate | None) -> None:
        template = new or old
        before, after = old.rollout if old else None, new.rollout if new else None
        assert template is not None
        if after is None:
            self._quiet_until.pop(template.subject.uid, None)
            is_due = bool(before and before.needs_workflow)  # Its workflow has to end.
        elif before is None:
            is_due = after.needs_workflow
        else:
            is_news = (before.edition, before.id) != (after.edition, after.id)
            has_work = after.needs_workflow and (is_news or not before.needs_workflow)
            is_due = has_work or before.report_request != after.report_request
        if is_due:
            self._directory.signal_rollout(template.subject, "the Template changed")

    def instance_changed(self, old: KnownInstance | None, new: KnownInstance | None) -> None:
        for place in {known.template for known in (old, new) if known}:
            template = self._directory.templates_by_place.get(place)
            before, after = (k.member if k and k.template == place else None for k in (old, new))
            if (
                template
                and template.rollout
                and _matters(before, after, template, template.rollout)
            ):
                self._report_soon(template)

    def report_on(self, template_uid: str) -> PackedReport:
        """Takes the report at the moment at which it is sent."""
        self._look()
        template = self._directory.templates.get(template_uid)
        members = self._members(template) if template else {}
        edition = template.rollout.edition if template and template.rollout else ""
        packed = Report(members, edition, self._looked_at, self._watched_since).pack()
        if template:
            apart = max(_LEAST_SECONDS_APART, len(members) / _MEMBERS_PER_SECOND_APART)
            self._quiet_until[template_uid] = time.monotonic() + apart
        return PackedReport(packed if len(packed) < _LARGEST_PAYLOAD else "", edition, len(members))

    def _look(self) -> None:
        """A process that was paused has seen nothing meanwhile, so that is an outage too."""
        now = time.time()
        if self._is_in_outage() or now - self._looked_at > _OUTAGE_SECONDS:
            self._watched_since = now
        self._looked_at = now

    def _members(self, template: KnownTemplate) -> dict[str, Member]:
        known, uids = self._directory.instances, self._directory.by_template[template.place]
        return {key_of(uid): member for uid in uids if (member := known[uid].member)}

    def _report_soon(self, template: KnownTemplate) -> None:
        def post() -> None:
            self._due.discard(uid)
            self._directory.signal_rollout(template.subject, "an instance changed")

        if (uid := template.subject.uid) not in self._due:
            self._due.add(uid)
            delay = self._quiet_until.get(uid, 0) - time.monotonic()
            asyncio.get_running_loop().call_later(max(delay, 0), post)


def _matters(
    old: Member | None, new: Member | None, template: KnownTemplate, rollout: KnownRollout
) -> bool:
    """The health of a member that has had no turn matters only at its turn, which has a report."""
    has_moved = old is None or new is None or _position(old) != _position(new)
    if not rollout.needs_workflow:
        return has_moved and new is not None and _is_astray(new, template, rollout)
    has_turn = new is not None and (new.turn or "").endswith(rollout.id)
    return old != new and (has_moved or has_turn)


def _position(member: Member) -> tuple[object, ...]:
    state = member.is_exempt, member.is_new, member.was_applied, member.stays
    return *state, member.content, member.applied, member.turn, member.observed_turn


def _is_astray(member: Member, template: KnownTemplate, rollout: KnownRollout) -> bool:
    """A pass that had read an older ledger may end after the rollout has."""
    is_reachable = member.is_reachable(freezes=template.freezes)
    return is_reachable and member.is_astray(rollout.stable_revision)
