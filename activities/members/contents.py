"""Gives each member's instance as it should be, with the revision that the member may have."""

import re
from typing import Self

from activities.members.open_set import OpenSet
from activities.read.revision import stored_or_recovered
from activities.runtime.failure import failing_as
from activities.store.ledger import LedgerStore
from activities.store.revisions import read_content
from crds.base import Json, seconds_in
from crds.conditions import Reason
from crds.instance_set import SetContent
from crds.names import SET_TURN_ANNOTATION
from crds.rollout import content_digest, content_in
from objects.ownership import annotations_of
from objects.set_marks import SetStamp, set_of, stamp_of
from rollouts.ledger import Ledger
from rollouts.member import Member, key_of
from sets.instances import instance_for
from sets.members import MemberError, SetMember


def mark_of(digest: str) -> str:
    return digest[:10]


class Contents:
    """Load it after the instances. Then an instance that has been told of a turn finds it here."""

    def __init__(self, the_set: OpenSet, ledger: Ledger | None) -> None:
        self._set = the_set
        self._ledger = ledger
        self._digest = content_digest(content_in(the_set.record.raw["spec"]))
        self._mark = mark_of(self._digest)
        self._parsed: dict[str, SetContent] = {self._digest: the_set.spec}

    @classmethod
    async def load(cls, the_set: OpenSet) -> Self:
        store = LedgerStore(the_set.tools, the_set.subject)
        return cls(the_set, await store.peek() if the_set.spec.rollout else None)

    async def wanted(self, member: SetMember, live: Json | None) -> Json | None:
        """Returns None if the member stays as it is until its turn. Raises MemberError."""
        subject, rollout = self._set.subject, self._set.spec.rollout
        if rollout is None:
            return instance_for(subject, self._set.spec, member, SetStamp(member.place, self._mark))
        stamp = stamp_of(live) if live and set_of(live) else None
        key, running = key_of(live["metadata"]["uid"]) if live else "", stamp and stamp.content
        known = Member(
            member.namespace, member.name, content=running, applied=stamp and stamp.revision
        )
        ledger = stored_or_recovered(self._ledger, self._set.record.raw, {key: known})
        default_mark = self._mark_of(ledger, ledger.default_revision)
        number = ledger.revision_for(key, running, default_mark, self._set.record.generation)
        if number is None:
            if ledger.revisions and not stamp:
                raise MemberError(Reason.AWAITING_TURN, "it is made once a revision is stable")
            return None
        turn = annotations_of(live).get(SET_TURN_ANNOTATION, "") if live else ""
        turn = turn if re.fullmatch(r"[-\w]{2,63}", turn) else ""
        soak = 0 if number == ledger.default_revision else seconds_in(rollout.min_soak)
        stamp = SetStamp(member.place, self._mark_of(ledger, number), number, turn, soak)
        return instance_for(subject, await self.revision(ledger, number), member, stamp)

    async def revision(self, ledger: Ledger, number: int) -> SetContent:
        """While no revision is recorded, the latest content stands in. Raises MemberError."""
        digest = self._digest_of(ledger, number)
        if digest not in self._parsed:
            tools, subject = self._set.tools, self._set.subject
            if (content := await read_content(tools, subject, digest, ledger.revision_key)) is None:
                message = (
                    f"revision {number} is lost; edit the set back to it, or remove its rollout"
                )
                raise MemberError(Reason.REVISION_LOST, message)
            with failing_as(Reason.VALIDATION_FAILED, f"revision {number} is invalid"):
                self._parsed[digest] = SetContent.model_validate(content)
        return self._parsed[digest]

    def _digest_of(self, ledger: Ledger, number: int) -> str:
        return next((r.digest for r in ledger.revisions if r.revision == number), self._digest)

    def _mark_of(self, ledger: Ledger, number: int) -> str:
        return mark_of(self._digest_of(ledger, number))
