"""Finds objects that a superseded step created after their prune or finalization.

No precondition can refuse such a create, so it is undone instead.
"""

import asyncio
from collections.abc import Callable, Iterable
from math import inf

from cachetools import LRUCache

from crds.base import Json
from crds.refs import Subject
from crds.times import seconds_at
from objects.ownership import applied_at
from watcher.directory import Directory
from watcher.known import KnownInstance

# An object's event may arrive before that of the status which announced it.
_LAG_SECONDS = 2
_WHILE_AT_WORK_SECONDS = 15
_INSTANCES_REMEMBERED = 5000
_REASON = "an object was created late"


Placed = tuple[str, str, int]
"""This names an object by its kind, its owner's UID and its checksum."""


class LateObjects:
    def __init__(self, directory: Directory, objects: Callable[[], Iterable[Placed]]) -> None:
        """`objects` gives all that the instances have now, without the terminating ones."""
        self._directory = directory
        self._objects = objects
        self._finalized: LRUCache[str, tuple[Subject, float, str]] = LRUCache(_INSTANCES_REMEMBERED)
        self._due: set[tuple[str, int]] = set()

    def instance_went(self, last: KnownInstance) -> None:
        deleted_at = last.changed_at if last.deleting else inf
        self._finalized[last.subject.uid] = last.subject, deleted_at, last.applied_as

    def inventory_changed(self, old: KnownInstance, new: KnownInstance) -> None:
        """An object that came just after the prune had looked for it was still listed then."""
        for checksum in () if new.deleting else set(old.inventory).difference(new.inventory):
            self.suspect(new.subject.uid, checksum)

    def may_be_late(self, owner: str, obj: Json) -> bool:
        """An object from a backup is not late. It bears the time of our write to the original.

        The time of a create can be earlier than its creationTimestamp too, by that of admission.
        """
        if (known := self._directory.instances.get(owner)) and not known.deleting:
            return True
        if not (applied := applied_at(obj)):
            return False
        deleted_at = known.changed_at if known else self._finalized.get(owner, (None, inf))[1]
        created = obj["metadata"].get("creationTimestamp", "")
        return applied >= created or seconds_at(applied) > deleted_at

    def suspect(self, owner: str, checksum: int, seconds: float | None = None) -> None:
        """Checks a little later whether the object exists while its owner's inventory lacks it."""
        if not self._is_listed(owner, checksum):
            asyncio.get_running_loop().call_later(
                seconds or _LAG_SECONDS, self._fall_due, owner, checksum
            )

    def _is_listed(self, owner: str, checksum: int) -> bool:
        known = self._directory.instances.get(owner)
        return bool(known and not known.deleting and known.position_of(checksum) is not None)

    def _fall_due(self, owner: str, checksum: int) -> None:
        """One look through all objects serves all suspects, since many may come at once."""
        if not self._is_listed(owner, checksum):
            if not self._due:
                asyncio.get_running_loop().call_later(_LAG_SECONDS / 4, self._check)
            self._due.add((owner, checksum))

    def _check(self) -> None:
        due, self._due, directory = self._due, set(), self._directory
        for gvk, owner, checksum in self._objects():
            if (owner, checksum) not in due or self._is_listed(owner, checksum):
                continue
            if known := directory.instances.get(owner):
                # A finalization may have looked too early, and a first apply lists it later.
                if known.deleting or (known.behind and not known.inventory):
                    self.suspect(owner, checksum, _WHILE_AT_WORK_SECONDS)
                else:
                    directory.signal_instance(known.subject, _REASON, late_kinds=(gvk,))
            elif gone := self._finalized.get(owner):
                directory.signal_instance(
                    gone[0], _REASON, unfinalized_kinds=(gvk,), applied_as=gone[2]
                )
