"""Finds objects that a superseded step created after their prune or finalization.

No precondition can refuse such a create, so it is undone instead.
"""

import asyncio
import math
from collections import OrderedDict
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from crds.base import Json
from crds.refs import Subject
from objects.ownership import applied_at
from watcher.directory import Directory
from watcher.known import KnownInstance, seconds_of

# An object's event may arrive before that of the status which announced it.
_LAG_SECONDS = 2
_WHILE_AT_WORK_SECONDS = 15
_INSTANCES_REMEMBERED = 5000
_REASON = "an object was created late"


class Placed(NamedTuple):
    gvk: str
    owner: str
    checksum: int


class _Gone(NamedTuple):
    subject: Subject
    deleted_at: float


class LateObjects:
    def __init__(
        self, directory: Directory, objects: Callable[[set[str]], Iterable[Placed]]
    ) -> None:
        """`objects` gives those that the instances with these UIDs have now."""
        self._directory = directory
        self._objects = objects
        self._finalized: OrderedDict[str, _Gone] = OrderedDict()
        self._dropped: dict[str, set[int]] = {}

    def instance_went(self, last: KnownInstance) -> None:
        deleted_at = last.changed_at if last.deleting else math.inf
        self._finalized[last.subject.uid] = _Gone(last.subject, deleted_at)
        if len(self._finalized) > _INSTANCES_REMEMBERED:
            self._finalized.popitem(last=False)

    def inventory_changed(self, old: KnownInstance, new: KnownInstance) -> None:
        """An object that came just after the prune had looked for it was still listed then."""
        if not new.deleting and (dropped := set(old.inventory).difference(new.inventory)):
            if not self._dropped:
                asyncio.get_running_loop().call_later(_LAG_SECONDS, self._check_dropped)
            self._dropped.setdefault(new.subject.uid, set()).update(dropped)

    def may_be_late(self, owner: str, obj: Json) -> bool:
        """False for an object from a backup, which bears the time of our write to the original.

        The time of a create can be earlier than its creationTimestamp too, by that of admission.
        """
        if (known := self._directory.instances.get(owner)) and not known.deleting:
            return True
        if not (applied := applied_at(obj)):
            return False
        gone = self._finalized.get(owner)
        deleted_at = known.changed_at if known else gone.deleted_at if gone else math.inf
        created = obj["metadata"].get("creationTimestamp", "")
        return applied >= created or seconds_of(applied) > deleted_at

    def created(self, owner: str, gvk: str, checksum: int, exists: Callable[[], bool]) -> None:
        """For an object that our own apply has just created."""
        if not self._is_expected(owner, checksum):
            self._check_in(_LAG_SECONDS, owner, gvk, checksum, exists)

    def _is_expected(self, owner: str, checksum: int) -> bool:
        known = self._directory.instances.get(owner)
        return bool(known and not known.deleting and known.position_of(checksum) is not None)

    def _check_in(self, seconds: float, *arguments: Any) -> None:
        asyncio.get_running_loop().call_later(seconds, self._check, *arguments)

    def _check(self, owner: str, gvk: str, checksum: int, exists: Callable[[], bool]) -> None:
        if not exists() or self._is_expected(owner, checksum):
            return
        if known := self._directory.instances.get(owner):
            # Its finalization may have looked before the object came. A first apply lists it later.
            if known.deleting or (known.behind and not known.inventory):
                self._check_in(_WHILE_AT_WORK_SECONDS, owner, gvk, checksum, exists)
            else:
                self._directory.signal_instance(known.subject, _REASON, late_kinds=(gvk,))
        elif gone := self._finalized.get(owner):
            self._directory.signal_instance(gone.subject, _REASON, unfinalized_kinds=(gvk,))

    def _check_dropped(self) -> None:
        """One look through all objects serves all instances, since many may prune at once."""
        dropped, self._dropped = self._dropped, {}
        for gvk, owner, checksum in self._objects(set(dropped)):
            known = self._directory.instances.get(owner)
            if not known or known.deleting or checksum not in dropped[owner]:
                continue
            if known.position_of(checksum) is None:
                self._directory.signal_instance(known.subject, _REASON, late_kinds=(gvk,))
