"""Holds a rollout up while another changes the same members, so that a failure has one cause."""

from crds.rollout import Phase
from rollouts.approvals import EVERYTHING, is_given
from rollouts.course import Course, Wait


def while_a_rival_is_at_work(course: Course, phase: Phase) -> Wait | None:
    if not course.report.rival or is_given(course, EVERYTHING):
        return None
    return Wait(
        phase, f"The rollout of {course.report.rival} reaches the same instances, and goes first."
    )
