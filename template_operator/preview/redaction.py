"""Two versions of an object as a unified diff that is fit for a CI log."""

import difflib
from collections.abc import Collection
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from crds.base import Json
from crds.names import INSTANCE_REF_ANNOTATION, OWNERSHIP_LABELS
from rendering import yaml
from rendering.ignore_fields import SERVER_SET_METADATA
from rendering.masking import MASK, Masker
from rendering.objects import is_secret
from rendering.scalars import as_text
from template_operator.preview.proposal import LAST_APPLIED

_ABSENT: Any = object()
_MARKS = {"labels": OWNERSHIP_LABELS, "annotations": (INSTANCE_REF_ANNOTATION,)}
_SECRET_FIELDS = ("data", "stringData")
_IDENTITY = ("apiVersion", "kind", "name", "namespace")


@dataclass(frozen=True)
class Redactor:
    masker: Masker
    accounted_for: Collection[str] | None = None
    """For an instance with Secrets, all values that it renders today.

    Any other value in a live object may be what a Secret held earlier, so it is not shown.
    """

    def diff(self, before: Json | None, after: Json) -> list[str]:
        old, new = _without_noise(before, after)
        shown = self._maps(old, new, secret_fields=_SECRET_FIELDS if is_secret(after) else ())
        old_lines, new_lines = (yaml.dump(side).splitlines() if side else [] for side in shown)
        return list(difflib.unified_diff(old_lines, new_lines, lineterm=""))[2:]

    def _pair(self, old: Any, new: Any, secret: bool) -> tuple[Any, Any]:
        if _both(dict, old, new):
            sides: tuple[Any, Any] = self._maps(_or(old, {}), _or(new, {}), secret=secret)
        elif _both(list, old, new):
            sides = self._lists(_or(old, []), _or(new, []), secret)
        else:
            return self._leaves(old, new, secret)
        return (old if old is _ABSENT else sides[0]), (new if new is _ABSENT else sides[1])

    def _maps(
        self, old: Json, new: Json, *, secret: bool = False, secret_fields: Collection[str] = ()
    ) -> tuple[Json, Json]:
        sides: tuple[Json, Json] = {}, {}
        for key in {**old, **new}:
            values = old.get(key, _ABSENT), new.get(key, _ABSENT)
            if not secret and values[0] == values[1] and self._is_unaccounted(values[0]):
                continue  # Mostly the API server's defaults, which as context would be all stars.
            shown = self._pair(*values, secret or key in secret_fields)
            for side, value in zip(sides, shown, strict=True):
                if value is not _ABSENT:
                    side[key if secret else self.masker.mask(key)] = value
        return sides

    def _lists(self, old: list[Any], new: list[Any], secret: bool) -> tuple[list[Any], list[Any]]:
        pairs = [self._pair(*items, secret) for items in _aligned(old, new)]
        return (
            [item for item, _ in pairs if item is not _ABSENT],
            [item for _, item in pairs if item is not _ABSENT],
        )

    def _leaves(self, old: Any, new: Any, secret: bool) -> tuple[Any, Any]:
        shown_old, shown_new = self._alone(old, secret), self._alone(new, secret)
        if old != new and shown_old == shown_new:
            return f"{shown_old} (before)", f"{shown_new} (after)"
        return shown_old, shown_new

    def _alone(self, value: Any, secret: bool) -> Any:
        if isinstance(value, dict | list):
            return self._pair(value, _ABSENT, secret)[0]
        if value is _ABSENT or value is None or isinstance(value, bool):
            return value
        if secret or self._is_unaccounted(value):
            return MASK
        masked = self.masker.mask(as_text(value))
        return value if masked == as_text(value) else masked

    def _is_unaccounted(self, value: Any) -> bool:
        if self.accounted_for is None or type(value) not in (str, int, float):
            return False
        return as_text(value) not in self.accounted_for


def _both(type_: type, old: Any, new: Any) -> bool:
    return all(side is _ABSENT or isinstance(side, type_) for side in (old, new))


def _or(value: Any, empty: Any) -> Any:
    return empty if value is _ABSENT else value


def _aligned(old: list[Any], new: list[Any]) -> list[tuple[Any, Any]]:
    """So that one new item does not make all after it look changed."""
    matcher = difflib.SequenceMatcher(None, list(map(repr, old)), list(map(repr, new)))
    return [
        pair
        for _, old_start, old_end, new_start, new_end in matcher.get_opcodes()
        for pair in zip_longest(old[old_start:old_end], new[new_start:new_end], fillvalue=_ABSENT)
    ]


def _without_noise(before: Json | None, after: Json) -> tuple[Json, Json]:
    """Our own marks are shown only where they change, as in an adoption."""
    unchanged = {
        key
        for part, keys in _MARKS.items()
        for key in keys
        if before is None or _metadata(before, part).get(key) == _metadata(after, part).get(key)
    }
    noise = unchanged | {LAST_APPLIED}  # A Secret's holds its data.
    return (_content(before, noise) if before else {}), _content(after, noise)


def _metadata(obj: Json, part: str) -> Json:
    return obj["metadata"].get(part) or {}


def _content(obj: Json, noise: set[str]) -> Json:
    dropped = (*SERVER_SET_METADATA, *_MARKS, *_IDENTITY)
    metadata = {key: value for key, value in obj["metadata"].items() if key not in dropped}
    for part in _MARKS:
        if kept := {key: value for key, value in _metadata(obj, part).items() if key not in noise}:
            metadata[part] = kept
    content = {k: v for k, v in obj.items() if k not in ("status", "metadata", *_IDENTITY)}
    return content | ({"metadata": metadata} if metadata else {})
