"""Finds the live objects from which generated values without a record are taken."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from activities.runtime.concurrency import each
from activities.runtime.failure import failing_as
from activities.store.saved_render import SavedRender
from activities.target.target import Target
from crds.base import Json
from crds.conditions import Reason
from crds.refs import ObjectRef
from kube.discovery import is_path_segment
from kube.errors import KindNotServed, NotFound
from rendering.generated.settling import IGNORED, Unrecorded
from rendering.ignore_fields import keep_live_values
from rendering.object_rules import IgnoredFields


class LiveValues:
    def __init__(self, target: Target, saved: SavedRender | None, ignored: IgnoredFields) -> None:
        self._ignored = ignored
        self._target = target
        self._has_record = saved is not None and saved.generated is not None
        rendered = (*saved.dormant, *saved.hooks, *saved.objects) if saved else ()
        self._saved = {ObjectRef.of(obj).identity: obj for obj in rendered}

    async def read(self, wanted: Sequence[Unrecorded]) -> dict[int, Json]:
        """Returns the objects whose values are to stay, each under its number. Raises Failure.

        An object of the saved render is left out, since a value that is new there is meant to be.
        That does not hold for a CreateOnly object or an ignored field, where none would arrive.
        """
        with failing_as(Reason.APPLY_FAILED, "can't read an object for its generated values"):
            found = await each(list(zip(wanted, self._refs(wanted), strict=True)), self._read)
        return {one.number: obj for one, obj in zip(wanted, found, strict=True) if obj}

    def _refs(self, wanted: Sequence[Unrecorded]) -> list[ObjectRef]:
        """A generated name is looked for in the inventory. It is empty if it is not there."""
        refs = [ObjectRef(w.api_version, w.kind, w.namespace, w.name_pieces[0]) for w in wanted]
        names = {ref.name for ref, w in zip(refs, wanted, strict=True) if len(w.name_pieces) == 1}
        unclaimed = [
            key for key in self._target.owner.inventory.by_identity if key.name not in names
        ]
        for position, (ref, one) in enumerate(zip(refs, wanted, strict=True)):
            if len(one.name_pieces) > 1:
                pattern = _name_pattern(one.name_pieces)
                alike = (
                    key
                    for key in unclaimed
                    if key[:2] == ref.group_kind and key.namespace in (ref.namespace, "")
                    if pattern.fullmatch(key.name)
                )
                key = next(alike, None)
                unclaimed = [other for other in unclaimed if other != key]
                refs[position] = replace(ref, name=key.name if key else "")
        return refs

    async def _read(self, wanted: tuple[Unrecorded, ObjectRef]) -> Json | None:
        one, ref = wanted
        identities = ref.identity, replace(ref, namespace="").identity
        saved = next(filter(None, map(self._saved.get, identities)), None)
        if saved is None or one.is_create_only:
            return await self._live(ref)
        paths = self._ignored.paths_in(ref)
        live = await self._live(ref) if paths else None
        if not self._has_record:
            return keep_live_values(saved, live, paths) if live else saved
        ignored = live and _lacking_in(keep_live_values(live, {}, paths), live)
        if live is None or not ignored:
            return None
        place = {key: live["metadata"].get(key, "") for key in ("namespace", "name")}
        identity = {"apiVersion": live["apiVersion"], "kind": live["kind"], IGNORED: True}
        return ignored | identity | {"metadata": ignored.get("metadata", {}) | place}

    async def _live(self, ref: ObjectRef) -> Json | None:
        """The values of an object that the instance could not adopt are none of its business."""
        target = self._target
        if target.may_reach(ref) and is_path_segment(ref.name) and is_path_segment(ref.namespace):
            with suppress(NotFound, KindNotServed):
                live = await target.kube.get(ref)
                return None if await target.objection_to_taking(live) else live
        return None


def _lacking_in(part: Json, whole: Json) -> Json:
    lacking = {key: value for key, value in whole.items() if key not in part}
    nested = (key for key, value in part.items() if isinstance(value, dict) and value != whole[key])
    return lacking | {key: _lacking_in(part[key], whole[key]) for key in nested}


def _name_pattern(pieces: list[str]) -> re.Pattern[str]:
    """Each gap is matched once and for all, so that a name with many gaps takes no long search."""
    first, *middle, last = map(re.escape, pieces)
    return re.compile(first + "".join(f"(?>.+?{piece})" for piece in middle) + f".+{last}")
