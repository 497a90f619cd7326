"""Records approvals, and words the waits for them."""

from crds.names import APPROVE_ANNOTATION
from crds.rollout import FAILURES_LISTED, Phase
from objects.digests import digest_of, digest_of_deletions
from rendering.masking.plain import some_of
from rollouts.course import Course, Wait

EVERYTHING = "all"
"""This stands for the approvals of all stages, and skips all soaks."""
UNTRIED = "untried"
"""This lets a revision become stable that no member has passed."""


def record_approval(course: Course) -> None:
    """It is copied to the ledger, since the next one takes its place in the annotation."""
    progress, request = course.progress, course.settings.requests.get(APPROVE_ANNOTATION, "")
    rollout_id, _, approval = request.partition("/")
    if rollout_id == progress.id and approval not in progress.approvals:
        progress.approvals.append(approval)
        if approval == EVERYTHING and (awaited := progress.status.approval):
            progress.approvals.append(awaited)


def is_given(course: Course, *approvals: str) -> bool:
    """Tells whether any of them has been given."""
    return not set(course.progress.approvals).isdisjoint(approvals)


def ask_for(approval: str, why: str, *, is_stalled: bool = False) -> Wait:
    message = f"{why} Go on with: template-operator rollout approve."
    return Wait(Phase.WAITING_FOR_APPROVAL, message, approval, is_stalled)


def until_deletions_are_approved(course: Course) -> Wait | None:
    """Deletions need an approval, as no canary has tried them. A longer list needs another.

    Once it is given, the ledger names for each member the very set that may go.
    """
    progress, fleet = course.progress, course.fleet
    kept = {key: fleet[key].kept for key in progress.released if key in fleet and fleet[key].kept}
    listed = sorted(str(ref) for refs in kept.values() for ref in refs)
    if listed and not is_given(course, approval := f"deletions/{digest_of(listed)[:10]}"):
        named = some_of(listed, FAILURES_LISTED)
        return ask_for(
            approval, f"The last step deletes what may hold data ({len(listed)}): {named}."
        )
    progress.large_prunes |= {key: digest_of_deletions(refs) for key, refs in kept.items()}
    return None
