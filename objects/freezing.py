"""Decides whether an instance is frozen. The steps, the rollout and the watcher all ask here."""

from crds.base import Json
from objects.fields import at


def sync_mode_of(template: Json) -> str:
    return at(template, "spec", "sync", "mode") or "off"


def freezes(sync_mode: str) -> bool:
    """Tells whether the instances of a Template in this mode are applied only once."""
    return sync_mode == "off"


def has_finished_applying(instance: Json) -> bool:
    """Tells whether the instance is frozen if its Template freezes.

    An instance that is between two waves or two hooks freezes only after the last.
    """
    status = instance.get("status", {})
    is_midway = at(status, "wait", "wave") is not None or at(status, "release", "pending")
    return "firstAppliedAt" in status and not is_midway
