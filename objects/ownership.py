"""Whose an object is. Labels alone prove nothing, since controllers copy them to children."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache

from crds.base import Json
from crds.keys import misspelt_key
from crds.names import (
    DELETION_POLICY_ANNOTATION,
    FIELD_MANAGER,
    HELM_RESOURCE_POLICY_ANNOTATION,
    INSTANCE_NAME_LABEL,
    INSTANCE_NAMESPACE_LABEL,
    INSTANCE_REF_ANNOTATION,
    INSTANCE_UID_LABEL,
    label_value,
)
from crds.refs import ObjectRef, Subject
from rendering.ignore_fields import ANY, parse_path

FieldPath = tuple[str, ...]


def labels_of(obj: Json) -> dict[str, str]:
    return obj["metadata"].get("labels") or {}


def annotations_of(obj: Json) -> dict[str, str]:
    return obj["metadata"].get("annotations") or {}


def finalizers_of(obj: Json) -> list[str]:
    return obj["metadata"].get("finalizers") or []


def with_annotation(obj: Json, key: str, value: str) -> Json:
    return obj | {"metadata": obj["metadata"] | {"annotations": annotations_of(obj) | {key: value}}}


def is_terminating(obj: Json) -> bool:
    return "deletionTimestamp" in obj["metadata"]


def asks_to_be_kept(obj: Json) -> bool:
    """Helm reads its annotation without regard to case or to spaces around it, so we do too."""
    annotations = annotations_of(obj)
    return (
        annotations.get(DELETION_POLICY_ANNOTATION) == "Orphan"
        or annotations.get(HELM_RESOURCE_POLICY_ANNOTATION, "").strip().lower() == "keep"
    )


def allows_deletion(obj: Json) -> bool:
    """Tells whether it bears the consent to lose whatever it holds."""
    return annotations_of(obj).get(DELETION_POLICY_ANNOTATION) == "Delete"


def unreadable_policy(live: Json) -> str:
    """Names a slip in our marks, if it has one. Whoever made it may have meant to keep it."""
    if annotations_of(live).get(DELETION_POLICY_ANNOTATION, "Delete") not in ("Delete", "Orphan"):
        return f"its annotation {DELETION_POLICY_ANNOTATION} is neither Orphan nor Delete"
    return misspelt_key(live)


def owner_uid(live: Json) -> str | None:
    """The instance UID in the object's label, if it was we who set that label."""
    for entry in _our_entries(live):
        labels = entry.get("fieldsV1", {}).get("f:metadata", {}).get("f:labels", {})
        if f"f:{INSTANCE_UID_LABEL}" in labels:
            return labels_of(live).get(INSTANCE_UID_LABEL)
    return None


def is_owned(live: Json, instance: Subject, recorded_uid: str | None) -> bool:
    """`recorded_uid` is from the inventory, which others may edit: alone, it proves nothing."""
    if claimed_by := owner_uid(live):
        return claimed_by == instance.uid
    if recorded_uid != live["metadata"].get("uid"):
        return False
    applied_by_us = any(entry.get("operation") == "Apply" for entry in _our_entries(live))
    return applied_by_us or labels_of(live).get(INSTANCE_UID_LABEL) == instance.uid


def is_restored(live: Json, instance: Subject) -> bool:
    """Tells whether the object has the marks of an earlier instance of this name.

    Either both came from a backup, which gave them new UIDs, or that instance went without its
    cleanup. An object that was released has no marks.
    """
    labels = labels_of(live)
    return (
        labels.get(INSTANCE_UID_LABEL) not in (None, instance.uid)
        and labels.get(INSTANCE_NAMESPACE_LABEL) == instance.namespace
        and labels.get(INSTANCE_NAME_LABEL) == label_value(instance.name)
        and annotations_of(live).get(INSTANCE_REF_ANNOTATION) == str(instance)
        # A controller's child has only inherited them.
        and (owner_uid(live) is not None or "ownerReferences" not in live["metadata"])
    )


def is_ours(live: Json, instance: Subject, recorded_uid: str | None) -> bool:
    """Whether the instance owns the object, or would take it back before disposing of it."""
    return is_owned(live, instance, recorded_uid) or is_restored(live, instance)


def has_hidden_writer(live: Json) -> bool:
    """Whether someone applies a Secret's `stringData`, which changes `data` without taking it."""
    entries = live["metadata"].get("managedFields") or []
    return any("f:stringData" in entry.get("fieldsV1", {}) for entry in entries)


def possible_owners(live: Json) -> list[ObjectRef]:
    """The instances that its annotation and its labels name. Someone may have edited either."""
    namespace, _, name = annotations_of(live).get(INSTANCE_REF_ANNOTATION, "").partition("/")
    labels = labels_of(live)
    labelled = (labels.get(INSTANCE_NAMESPACE_LABEL, ""), labels.get(INSTANCE_NAME_LABEL, ""))
    return [ObjectRef.instance(*place) for place in dict.fromkeys([(namespace, name), labelled])]


def applied_at(live: Json) -> str:
    """Returns the time of our last write. Others' edits can take fields, but don't move it."""
    return max((entry.get("time", "") for entry in _our_entries(live)), default="")


def applied_fields(live: Json) -> list[Json]:
    """The fields that we manage, in the API server's own form."""
    return [entry.get("fieldsV1", {}) for entry in _our_entries(live)]


def owned_fields(live: Json, ignored: Sequence[str]) -> frozenset[FieldPath]:
    """The fields that we manage. Whoever changes one takes it from us, which is how drift shows."""
    patterns = _patterns(tuple(ignored))
    return frozenset(
        path
        for fields in applied_fields(live)
        for path in _leaves(fields, ())
        if not any(_starts_with(path, pattern) for pattern in patterns)
    )


def is_ignored(path: FieldPath, ignored: Sequence[str]) -> bool:
    return any(_starts_with(path, pattern) for pattern in _patterns(tuple(ignored)))


def ignored_but_ours(live: Json, ignored: Sequence[str]) -> list[str]:
    """Returns the ignored paths under which we still manage a field."""
    ours = owned_fields(live, ()) if ignored else ()
    return [
        text
        for text in ignored
        if any(_starts_with(path, pattern) for pattern in _patterns((text,)) for path in ours)
    ]


def without_manager(live: Json, manager: str) -> Json:
    """A metadata patch that removes the manager's entries from the managed fields."""
    entries = live["metadata"].get("managedFields") or []
    others = [entry for entry in entries if entry.get("manager") != manager]
    return {"managedFields": others or [{}]}  # The API server ignores an empty list here.


def _our_entries(live: Json) -> list[Json]:
    return [
        entry
        for entry in live["metadata"].get("managedFields") or []
        if entry.get("manager") == FIELD_MANAGER and not entry.get("subresource")
    ]


def _leaves(fields: Json, path: FieldPath) -> Iterator[FieldPath]:
    for key, children in fields.items():
        if key == ".":
            yield path
        elif children:
            yield from _leaves(children, (*path, key))
        else:
            yield (*path, key)


@lru_cache(maxsize=256)
def _patterns(ignored: tuple[str, ...]) -> list[tuple[object, ...]]:
    patterns: list[tuple[object, ...]] = []
    for text in ignored:
        with suppress(ValueError):  # The pass reports it.
            patterns.append(parse_path(text))
    return patterns


def _starts_with(path: FieldPath, pattern: tuple[object, ...]) -> bool:
    """Managed fields name list items by key, so a pattern with an index never matches.

    An edit of such a field then starts a pass, which finds nothing to write.
    """
    return len(path) >= len(pattern) and all(
        step is ANY or key == f"f:{step}" for key, step in zip(path, pattern, strict=False)
    )
