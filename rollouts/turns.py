"""Works out the annotation `turn` of each member. A new value makes the member read the ledger.

A pass copies the value to the member's status, so an older verdict is never taken for a new one.
"""

from collections.abc import Iterator

from rollouts.course import Course
from rollouts.ledger import Step


def turns_due(course: Course) -> Iterator[tuple[str, str]]:
    """Yields the key and the value for each member that needs one, whether it has it or not."""
    ledger, progress = course.ledger, course.progress
    released, returning = set(progress.released), set(progress.returning)
    is_settling = progress.step == Step.SETTLE
    when = "until" if progress.step in (Step.PREFLIGHT, Step.STAGES) else "after"
    for key, member in course.fleet.items():
        wanted = ledger.turns.get(key, ledger.stable)
        is_behind = is_settling and (member.applied != wanted or member.kept or key in returning)
        if key in released and key in ledger.turns:
            yield key, progress.id
        elif is_behind or member.is_astray(wanted):
            yield key, f"{wanted}-{when}-{progress.id}"
