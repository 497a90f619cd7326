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
NOW = "now"
"""This opens the windows."""
_MOST_AT_ONCE = 50


def record_approvals(course: Course) -> None:
    """They are copied to the ledger, since others may take their place in the annotation.

    Each names the try or, if it was committed ahead, the digest of the content and a stage.
    """
    progress = course.progress
    for request in course.settings.requests.get(APPROVE_ANNOTATION, "").split(",")[:_MOST_AT_ONCE]:
        meant, _, approval = request.strip().partition("/")
        if meant == course.settings.content.digest:
            meant, approval = progress.id, given_ahead(approval)
        if meant == progress.id and approval not in progress.approvals:
            progress.approvals.append(approval)
            if approval == EVERYTHING and (awaited := progress.status.approval):
                progress.approvals.append(awaited)


def given_ahead(approval: str) -> str:
    """Gives the form in which that approval of a stage is recorded if it names a digest."""
    return f"ahead/{approval.removeprefix('stage/')}"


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
