"""Tells what an instance runs and whether it is frozen, for the steps and the watcher alike."""

from crds.base import Json
from crds.raw import at
from crds.refs import template_ref_of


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


def applied_content_of(instance: Json) -> str | None:
    """Returns the mark of the content that the instance runs, or None if it runs none so far.

    An instance that was restored without its status, or applied by version 0.1.0, runs an unknown.
    """
    status, wanted = instance.get("status", {}), template_ref_of(instance)
    used = status.get("resolvedTemplateRef")
    if used and (used.get("namespace"), used.get("name")) != (wanted.namespace, wanted.name):
        return None
    return status.get("appliedContent", "unknown" if "firstAppliedAt" in status else None) or None
