"""This step writes the instances of a set in some namespaces. It removes none.

It reads nothing of the other namespaces, so a member joins as quickly in a large set as in a small.
"""

import time
from contextlib import suppress
from typing import NamedTuple

from activities.members.contents import Contents
from activities.members.open_set import OpenSet
from activities.members.writing import write_member
from activities.runtime.concurrency import each
from activities.runtime.contracts.sets import Synced, SyncRequest
from activities.runtime.failure import SubjectGone
from activities.runtime.toolbox import Toolbox
from activities.store.record import CONFLICT_ATTEMPTS
from activities.store.roster import RosterStore
from crds.base import Json
from crds.rollout import InstanceFailure
from kube.errors import Conflict
from objects.ownership import is_terminating
from rendering.masking import plain_text
from rollouts.member import MESSAGE_LIMIT
from sets.members import MemberError, Namespace, SetMember
from sets.roster import Roster


class _Found(NamedTuple):
    name: str
    namespace: Namespace | None
    instances: dict[str, Json]


async def sync_members(tools: Toolbox, request: SyncRequest) -> Synced:
    with suppress(SubjectGone):
        the_set, store = (
            await OpenSet.load(tools, request.subject),
            RosterStore(tools, request.subject),
        )
        roster = await store.load()
        # A survey comes first after an edit, or newcomers would make a large removal look small.
        if roster and roster.generation == the_set.record.generation:
            if roster.too_many:
                return Synced(needs_survey=True)
            synced = await _Sync(the_set, roster).run(request.namespaces)
            if synced.needs_survey:  # A second attempt would no longer see who has returned.
                roster.generation = 0
            await store.save(roster)
            return synced
    return Synced(needs_survey=True)


class _Sync:
    def __init__(self, the_set: OpenSet, roster: Roster) -> None:
        self._set = the_set
        self._roster = roster
        self._versions: list[int] = []
        self._needs_survey = False

    async def run(self, namespaces: tuple[str, ...]) -> Synced:
        """An instance that has changed since it was read is read again, and then the ledger."""
        waiting = list(namespaces)
        for _ in range(CONFLICT_ATTEMPTS):
            found = await each(waiting, self._read)
            if not (waiting := await self._write(found, await Contents.load(self._set))):
                break
        with_problems = (place.partition("/")[0] for place in self._roster.problems)
        troubled = {*waiting, *set(namespaces).intersection(with_problems)}
        version = str(max(self._versions, default=""))
        next_in = self._roster.next_end_in(self._set.spec.removal, time.time())
        return Synced(self._needs_survey, tuple(sorted(troubled)), version, next_in)

    async def _read(self, name: str) -> _Found:
        instances = await self._set.instances(name)
        return _Found(name, await self._set.namespace(name), instances)

    async def _write(self, found: list[_Found], contents: Contents) -> list[str]:
        """Returns the namespaces in which a write met a conflict."""
        members = [(member, one) for one in found for member in self._members_in(one)]

        async def write(job: tuple[SetMember, _Found]) -> str:
            member, (_, namespace, instances) = job
            live, has_home = instances.get(member.place), namespace is not None
            try:
                written = await write_member(self._set, contents, member, live, has_home=has_home)
            except Conflict:
                return member.namespace
            except MemberError as error:
                message = plain_text(str(error), MESSAGE_LIMIT)
                problem = InstanceFailure(
                    instance=member.place, reason=error.reason, message=message
                )
                self._roster.problems[member.place] = problem
            else:
                self._roster.problems.pop(member.place, None)
                self._versions += [int(written["metadata"]["resourceVersion"])] if written else []
            return ""

        return list(dict.fromkeys(filter(None, await each(members, write))))

    def _members_in(self, found: _Found) -> list[SetMember]:
        """Also notes whether the roster is out of date for this namespace."""
        roster, prefix = self._roster, f"{found.name}/"
        members = self._set.generators.members_in(found.name, found.namespace)
        is_there = found.namespace is not None and not found.namespace.is_terminating
        present = {
            p for p, live in found.instances.items() if is_there and not is_terminating(live)
        }
        known = {place for place in roster.leaving if place.startswith(prefix)}
        self._needs_survey |= known != present - members.keys()
        for place in known & members.keys():  # If it leaves again, it gets a new grace period.
            del roster.leaving[place]
        for place in [p for p in roster.problems if p.startswith(prefix) and p not in members]:
            del roster.problems[place]
        return list(members.values())
