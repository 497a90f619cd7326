"""Holds what an instance renders today, which stands in for what an estimate can't ask or read."""

from collections.abc import Iterable
from typing import Any

from activities.plan.admission import looks_unchanged
from activities.read.snapshot import Snapshot
from activities.store.instance import Instance
from crds import names
from crds.base import Json
from crds.conditions import ConditionType, Reason
from crds.raw import at
from crds.refs import CRD, Identity, ObjectRef
from objects.health import condition_of
from objects.ownership import with_annotation
from rendering.chart_crds import is_shared

_ABSENT: Any = object()


class Baseline:
    def __init__(self) -> None:
        self.stand_ins: dict[Identity, Json | None] = {}
        """If the user may not read one of the instance's objects, it is taken to be this."""
        self._applied: dict[Identity, Json] = {}
        self._again: dict[Identity, Json] = {}
        self._keeps_generated = False

    def set_objects(
        self, snapshot: Snapshot, live: Instance | None, today: Snapshot | None
    ) -> None:
        self.stand_ins = dict.fromkeys(_by_identity(snapshot.objects))
        if live is None:
            return
        rendered = _by_identity(today.objects if today else ())
        self._applied = rendered if today and _has_applied(live, today) else {}
        for identity, obj in rendered.items():
            if is_shared(obj) and live.first_applied:
                self.stand_ins[identity] = _as_stored(obj, "shared")
        for identity, entry in live.inventory.by_identity.items():
            obj = self._applied.get(identity) or _empty(entry.ref, live, rendered.get(identity))
            self.stand_ins[identity] = _as_stored(obj, entry.uid) if entry.uid else None

    def set_second_render(self, objects: list[Json], *, keeps_generated: bool) -> None:
        """It differs from the first wherever a value is generated, or comes from a stand-in."""
        self._again, self._keeps_generated = _by_identity(objects), keeps_generated

    def without_false_changes(self, obj: Json, live: Json) -> Json:
        """Takes the live value wherever only a default, a stand-in or a generated value differs."""
        identity = ObjectRef.of(obj).identity
        if (applied := self._applied.get(identity)) is None:
            return obj
        return dict(self._settled(obj, applied, self._again.get(identity, obj), live))

    def _settled(self, new: Any, old: Any, again: Any, live: Any) -> Any:
        if old is _ABSENT:
            return new
        if new == old and looks_unchanged(_wrapped(new), _wrapped(live), was_applied=True):
            return live
        others = old, again, live
        if isinstance(new, dict) and isinstance(live, dict):
            fields = {
                key: self._settled(value, *(_field(each, key) for each in others))
                for key, value in new.items()
            }
            return {key: value for key, value in fields.items() if value is not _ABSENT}
        if isinstance(new, list) and isinstance(live, list):
            items = [
                self._settled(item, *(_item(each, item, index) for each in others))
                for index, item in enumerate(new)
            ]
            return [item for item in items if item is not _ABSENT]
        is_unknown = new != again and (new == old or self._keeps_generated)
        return live if is_unknown and live is not _ABSENT else new


def _has_applied(live: Instance, today: Snapshot) -> bool:
    status, template = live.status, live.status.resolved_template_ref
    synced = condition_of(live.raw, ConditionType.SYNCED, "reason")
    return (
        (status.phase, status.observed_generation) == ("Ready", live.generation)
        and synced not in (Reason.FROZEN, Reason.SUSPENDED, Reason.AWAITING_TURN)
        and template is not None
        and template.generation == today.template.metadata.generation
    )


def _by_identity(objects: Iterable[Json]) -> dict[Identity, Json]:
    return {ObjectRef.of(obj).identity: obj for obj in objects}


def _wrapped(value: Any) -> Json:
    return {"metadata": {}} | ({} if value is _ABSENT else {"value": value})


def _field(value: Any, key: str) -> Any:
    return value.get(key, _ABSENT) if isinstance(value, dict) else _ABSENT


def _item(items: Any, wanted: Any, index: int) -> Any:
    """Returns the item of the same name or, if names don't tell, at the same position."""
    if not isinstance(items, list):
        return _ABSENT
    if (name := at(wanted, "name")) is not None:
        named = [item for item in items if at(item, "name") == name]
        if len(named) <= 1:
            return named[0] if named else _ABSENT
    return items[index] if index < len(items) else _ABSENT


def _empty(ref: ObjectRef, owner: Instance, rendered: Json | None) -> Json:
    """Returns an object whose content is unknown, so that all of it counts as changed."""
    metadata: Json = {"name": ref.name, "labels": {names.INSTANCE_UID_LABEL: owner.subject.uid}}
    metadata |= {"namespace": ref.namespace} if ref.namespace else {}
    identity = {"apiVersion": ref.api_version, "kind": ref.kind}
    return identity | {"metadata": rendered["metadata"] if rendered else metadata}


def _as_stored(obj: Json, uid: str) -> Json:
    if ObjectRef.of(obj).group_kind == CRD and not is_shared(obj):
        obj = with_annotation(obj, names.EXCLUSIVE_ANNOTATION, "true")
    return as_applied(obj, uid)


def as_applied(obj: Json, uid: str) -> Json:
    """Adds what the API server adds to an object that the operator creates."""
    managed = {"manager": names.FIELD_MANAGER, "operation": "Apply", "fieldsV1": _fields_of(obj)}
    stored = {"uid": uid, "resourceVersion": "0", "managedFields": [managed]}
    return obj | {"metadata": obj["metadata"] | stored}


def _fields_of(value: Any) -> Json:
    fields = value.items() if isinstance(value, dict) else ()
    return {f"f:{key}": _fields_of(below) for key, below in fields}
