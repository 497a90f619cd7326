"""What a chart's annotations say of a hook, read as Helm reads them."""

import hashlib
import re
from collections.abc import Iterable
from typing import Any

from crds.names import HELM_HOOK_ANNOTATION, HOOK_RUN_ANNOTATION
from crds.raw import Json
from rendering.chart_crds import is_shared

INSTALL = ["pre-install", "post-install"]
UPGRADE = ["pre-upgrade", "post-upgrade"]
ROLLBACK = ["pre-rollback", "post-rollback"]
DELETE = ["pre-delete", "post-delete"]

_TESTS = {"test", "test-success"}
_EVENTS = {*INSTALL, *UPGRADE, *DELETE, *ROLLBACK, *_TESTS}


def is_hook(obj: Json) -> bool:
    """For an object that has been through `with_hooks_marked`, or a live one."""
    return HOOK_RUN_ANNOTATION in (obj["metadata"].get("annotations") or {})


def events_of(obj: Any) -> list[str] | None:
    """None if it is no hook. Empty for a test, and for one with an event that Helm ignores."""
    match obj:
        case {"metadata": {"annotations": dict(annotations)}} if (
            HELM_HOOK_ANNOTATION in annotations
        ):
            events = _listed(annotations[HELM_HOOK_ANNOTATION])
            return [e for e in events if e not in _TESTS] if _EVENTS.issuperset(events) else []
    return None


def with_name(obj: Any, position: int) -> Any:
    """A hook may have only a `generateName`. With a name that stays, it can be found again."""
    if (
        not events_of(obj)
        or obj["metadata"].get("name")
        or not (stem := obj["metadata"].get("generateName"))
    ):
        return obj
    suffix = hashlib.sha256(f"{position}".encode()).hexdigest()[:5]
    return obj | {"metadata": obj["metadata"] | {"name": f"{str(stem)[:58]}{suffix}"}}


def with_hooks_marked(objects: Iterable[Json]) -> list[Json]:
    """Leaves out those that would never run."""
    marked = []
    for obj in objects:
        if (events := events_of(obj)) is None or is_shared(obj):
            marked.append(obj)
        elif events:
            annotations = obj["metadata"]["annotations"] | {HOOK_RUN_ANNOTATION: ""}
            marked.append(obj | {"metadata": obj["metadata"] | {"annotations": annotations}})
    return marked


def hooks_for(event: str, hooks: Iterable[Json]) -> list[Json]:
    """By weight and then name. Helm has sorted them by kind already, which breaks a tie."""
    due = [hook for hook in hooks if event in (events_of(hook) or ())]
    return sorted(due, key=lambda hook: (_weight(hook), hook["metadata"]["name"]))


def states_delete_policy(hook: Json, policy: str) -> bool:
    """Whether the chart says so itself. Helm's default, `before-hook-creation`, does not count."""
    annotations = hook["metadata"].get("annotations") or {}
    return policy in _listed(annotations.get("helm.sh/hook-delete-policy", ""))


def _weight(hook: Json) -> int:
    text = hook["metadata"]["annotations"].get("helm.sh/hook-weight", "")
    return int(text) if re.fullmatch(r"[-+]?[0-9]{1,18}", text) else 0


def _listed(value: object) -> list[str]:
    return [part.strip().lower() for part in str(value).split(",")]
