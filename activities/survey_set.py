"""The survey compares all of a set's members with all of its instances.

It alone decides who is leaving and removes instances, so nobody goes on a partial view. It leaves
the writes to `sync_members`, and names the namespaces that need them.
"""

import time
from collections.abc import Mapping
from contextlib import suppress

from activities.members.contents import Contents
from activities.members.open_set import OpenSet, stays
from activities.members.removal import objection_to_removing, remove_leaver
from activities.plan.consent import Consent
from activities.plan.holds import Held, take_approval
from activities.runtime.activity import new_step_id
from activities.runtime.concurrency import each
from activities.runtime.contracts.sets import Surveyed
from activities.runtime.failure import SubjectGone
from activities.runtime.toolbox import Toolbox
from activities.store.roster import RosterStore
from crds.base import Json
from crds.instance_set import MOST_MEMBERS
from crds.names import APPROVE_PRUNE_ANNOTATION
from crds.refs import ObjectRef, Subject
from crds.times import timestamp
from objects.ownership import annotations_of
from rendering.masking.plain import some_of
from sets.instances import patch_for
from sets.members import MemberError, SetMember
from sets.roster import Departure, Roster, ends_at

_NAMED = 5


async def survey_set(tools: Toolbox, subject: Subject) -> Surveyed:
    with suppress(SubjectGone):
        the_set = await OpenSet.load(tools, subject)
        if not the_set.is_deleting:
            return await _survey(the_set)
    return Surveyed(is_over=True)


async def _survey(the_set: OpenSet) -> Surveyed:
    store = RosterStore(the_set.tools, the_set.subject)
    stored = await store.load()
    # In this order, no instance is listed without its namespace.
    instances, namespaces = await the_set.instances(), await the_set.namespaces()
    members = {member.place: member for member in the_set.generators.all_members(namespaces)}
    roster = (stored or Roster()).model_copy(deep=True)
    roster.generation = the_set.record.generation
    roster.too_many = len(members) if len(members) > MOST_MEMBERS else 0
    roster.problems = {place: each for place, each in roster.problems.items() if place in members}
    if roster.too_many:
        await store.save(roster)
        return Surveyed()

    present = {place: live for place, live in instances.items() if stays(live, namespaces)}
    # If the roster is lost, members that have joined since must not make a removal look small.
    remembered = None if stored else the_set.record.status.fleet_before_departures
    fleet = remembered or len(present)
    leavers = {place: live for place, live in present.items() if place not in members}
    newly_left = await _note_departures(the_set, roster, leavers, fleet)
    _take_approval(the_set, roster)
    await store.save(roster)
    await _announce_departures(the_set, roster, newly_left)

    await _remove_those_due(the_set, roster)
    _take_approval(the_set, roster)
    await store.save(roster)
    return Surveyed(
        namespaces=await _namespaces_with_work(the_set, roster, members, instances),
        next_in=roster.next_end_in(the_set.spec.removal, time.time()),
    )


async def _note_departures(
    the_set: OpenSet, roster: Roster, leavers: Mapping[str, Json], fleet: int
) -> list[str]:
    """Forgets those that have returned or gone, and returns those that have just left."""
    uids = {place: live["metadata"]["uid"] for place, live in leavers.items()}
    roster.leaving = {p: known for p, known in roster.leaving.items() if uids.get(p) == known.uid}
    newly_left = sorted(leavers.keys() - roster.leaving.keys())
    for place in newly_left:
        roster.leaving[place] = Departure(uid=uids[place], since=time.time(), fleet=fleet)

    async def judge(place: str) -> None:
        objection = await objection_to_removing(the_set.tools, leavers[place], Consent.NONE)
        roster.leaving[place].data = objection

    # Someone may have given those that are held a deletion policy since.
    held = [place for place, known in roster.leaving.items() if known.data and not known.approved]
    await each([*newly_left, *held], judge)
    return newly_left


def _take_approval(the_set: OpenSet, roster: Roster) -> None:
    holds = roster.holds(the_set.spec.removal)
    held = {_ref(place): Held("Data", reason) for place, reason in holds.items()}
    given = annotations_of(the_set.record.raw).get(APPROVE_PRUNE_ANNOTATION)
    asked = roster.approval_request or ""
    approved, roster.approval_request = take_approval(held, asked, given, new_step_id())
    for ref in approved:
        roster.leaving[f"{ref.namespace}/{ref.name}"].approved = True


async def _announce_departures(the_set: OpenSet, roster: Roster, places: list[str]) -> None:
    if places:
        until = timestamp(ends_at(roster.leaving[places[-1]], the_set.spec.removal))
        said = f"These are no members any more, and are kept until {until}: "
        await the_set.announce("MembersLeaving", f"{said}{some_of(places, _NAMED)}.", warning=True)


async def _remove_those_due(the_set: OpenSet, roster: Roster) -> None:
    due = [place for place, end in roster.unheld(the_set.spec.removal) if end <= time.time()]

    async def remove(place: str) -> None:
        departure = roster.leaving[place]
        consent = Consent.APPROVAL if departure.approved else Consent.NONE
        departure.data = await remove_leaver(the_set, _ref(place), departure.uid, consent)
        departure.approved = False
        if not departure.data:
            del roster.leaving[place]

    await each(due, remove)
    if removed := [place for place in due if place not in roster.leaving]:
        await the_set.announce("MembersRemoved", f"Removed {some_of(removed, _NAMED)}.")


async def _namespaces_with_work(
    the_set: OpenSet,
    roster: Roster,
    members: Mapping[str, SetMember],
    instances: Mapping[str, Json],
) -> tuple[str, ...]:
    contents = await Contents.load(the_set)

    async def has_work(member: SetMember) -> bool:
        live = instances.get(member.place)
        if live is None or member.place in roster.problems:
            return True
        try:
            wanted = await contents.wanted(member, live)
        except MemberError:
            return True
        return wanted is not None and bool(patch_for(live, wanted))

    found = [member.namespace for member in members.values() if await has_work(member)]
    return tuple(dict.fromkeys(found))


def _ref(place: str) -> ObjectRef:
    return ObjectRef.instance(*place.split("/"))
