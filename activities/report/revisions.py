"""Tells which revision of a rollout an instance runs, and whether it waits for another."""

from crds.conditions import Reason
from crds.instance import TemplateInstanceStatus


def revision_verdict(status: TemplateInstanceStatus) -> tuple[bool, Reason, str] | None:
    """Returns the condition UpToDate, if the instance has applied a revision."""
    if (applied := status.applied_revision) is None:
        return None
    used = status.resolved_template_ref
    tried = used.revision if used else None
    runs = f"It runs revision {applied}"
    if (left := status.rolled_back_from) and tried == applied:
        runs += f", after a rollback from revision {left}"
    if tried not in (None, applied):
        return False, Reason.PROGRESSING, f"{runs}. Revision {tried} is not applied in full yet."
    if newer := status.newer_revision:
        return False, Reason.REVISION_WAITING, f"{runs}. Revision {newer} is waiting."
    return True, Reason.ROLLED_BACK if left else Reason.REVISION_APPLIED, f"{runs}."
