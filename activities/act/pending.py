"""Tells the workflow which objects a prune or a finalization has yet to remove.

The step returns when that set changes. While it doesn't, the step fails with the obstacles as its
message, so that a stuck cleanup is one pending activity and the history does not grow.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

from temporalio import activity

from activities.report.inventory import MESSAGE_LIMIT, MESSAGES_KEPT
from activities.runtime.activity import expected_failure
from activities.runtime.contracts.instances import CleanupRequest, CleanupResult, PendingDelete
from rendering.masking import plain_text

_LONGEST_WAIT = 60


def cleanup_result(
    request: CleanupRequest, pending: Sequence[PendingDelete], patience_ends_in: float | None
) -> CleanupResult:
    """Raises the activity's failure if the workflow knows this result already."""
    if not pending:
        return CleanupResult()
    pending = sorted(pending, key=lambda each: (not each.blocked, each.ref.identity))
    state = repr([(each.ref.identity, each.blocked) for each in pending])
    digest = hashlib.sha256(state.encode()).hexdigest()[:16]
    if digest == request.last_digest:
        raise _still_there(pending, patience_ends_in)
    shortened = [
        replace(
            each, obstacle=plain_text(each.obstacle, MESSAGE_LIMIT) if i < MESSAGES_KEPT else ""
        )
        for i, each in enumerate(pending)
    ]
    return CleanupResult(tuple(shortened), digest)


def _still_there(pending: Sequence[PendingDelete], patience_ends_in: float | None) -> Exception:
    message = "; ".join(f"{each.ref}: {each.obstacle}" for each in pending[:MESSAGES_KEPT])
    backoff = min(2 ** min(activity.info().attempt - 1, 6), _LONGEST_WAIT)
    retry_in = min(backoff, max(patience_ends_in or backoff, 0.5))
    return expected_failure("Blocked" if pending[0].blocked else "Terminating", message, retry_in)
