"""Lists what must hold before a rollout goes on. A new control is one more rule in a list.

A rule returns what it waits for, or None if it has no objection.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from crds.names import PAUSE_ANNOTATION
from crds.rollout import LAST_STAGE, Phase
from crds.times import timestamp
from rollouts import absence, analysis, approvals, windows
from rollouts.approvals import EVERYTHING, UNTRIED, ask_for, given_ahead, is_given
from rollouts.clock import Clock
from rollouts.course import Course, Wait
from rollouts.judging import Judgement, Verdict
from rollouts.rivals import while_a_rival_is_at_work

# However long ago a soak began, it does not end on statuses that an outage has left stale.
_LEAST_SOAK_WATCHED = 10

Rule = Callable[["Moment"], Wait | None]


@dataclass(frozen=True)
class Moment:
    """Holds the current stage as it has just been judged."""

    course: Course
    judged: Judgement
    clock: Clock

    @property
    def name(self) -> str:
        return self.course.progress.stages[self.course.progress.stage][0]

    @property
    def keys(self) -> list[str]:
        return self.course.progress.stages[self.course.progress.stage][1]

    @cached_property
    def unfinished(self) -> list[str]:
        """Gives the unfinished members of this and the earlier stages."""
        return self.judged.those(Verdict.UNFINISHED)

    @cached_property
    def unreleased(self) -> list[str]:
        return self.judged.those(Verdict.UNRELEASED, self.keys)

    def first_wait(self, rules: Sequence[Rule]) -> Wait | None:
        return next(filter(None, (rule(self) for rule in rules)), None)


def not_paused(moment: Moment) -> Wait | None:
    is_paused = moment.course.is_asked(PAUSE_ANNOTATION)
    return (
        Wait(Phase.PAUSED, "Go on with: template-operator rollout resume.") if is_paused else None
    )


def somebody_can_try(moment: Moment) -> Wait | None:
    return absence.while_nobody_can_try(moment.course)


def suspensions_have_ended(moment: Moment) -> Wait | None:
    return absence.while_some_come_and_go(moment.course, moment.clock, Phase.PROGRESSING)


def no_rival_is_at_work(moment: Moment) -> Wait | None:
    return while_a_rival_is_at_work(moment.course, Phase.PROGRESSING)


def windows_are_valid(moment: Moment) -> Wait | None:
    return windows.while_invalid(moment.course, Phase.PROGRESSING)


def window_is_open(moment: Moment) -> Wait | None:
    return windows.until_open(moment.course, moment.clock)


def stage_is_approved(moment: Moment) -> Wait | None:
    course, progress = moment.course, moment.course.progress
    warnings = progress.warnings if progress.stage == 0 else []
    needed = [f"stage/{moment.name}"] * bool(warnings) + progress.gates[progress.stage].approvals
    # Whoever has approved ahead has not seen that more would go than the prune limit allows.
    may_be_ahead = not (warnings and progress.large_prunes)
    for approval in needed:
        if is_given(course, approval, EVERYTHING, *[given_ahead(approval)] * may_be_ahead):
            continue
        has_begun = not set(progress.released).isdisjoint(moment.keys)
        state = "needs an approval" if has_begun else "has yet to begin"
        name = approval.removeprefix("stage/")
        return ask_for(approval, " ".join([f"Stage {name} {state}.", *warnings]))
    return None


def nobody_has_fallen(moment: Moment) -> Wait | None:
    """A member that had passed its gate, and no longer does, casts doubt on the revision."""
    passed, own = set(moment.course.progress.passed), set(moment.keys)
    if fallen := [key for key in moment.unfinished if key in passed or key not in own]:
        message = f"Stage {moment.name} gives no turn while {moment.course.waiting_for(fallen)}"
        return Wait(Phase.PROGRESSING, message)
    return None


def first_pods_are_proven(moment: Moment) -> Wait | None:
    """The first members whose Pods the revision has replaced must have kept them running."""
    course, progress, judged = moment.course, moment.course.progress, moment.judged
    first = [key for key in progress.first_to_soak if key in course.fleet]
    if first and not (_soaking(moment, first) or judged.those(Verdict.UNFINISHED, first)):
        if judged.those(Verdict.PASSED, first):
            return None
        first = []  # They have failed, within maxFailures, so others have to prove it.
    first = progress.first_to_soak = sorted({*first, *_soaking(moment, progress.released)})
    if not first or is_given(course, EVERYTHING):
        return None
    if moment.unfinished:
        awaited = course.waiting_for(moment.unfinished)
        return Wait(Phase.PROGRESSING, f"Stage {moment.name}: {awaited}")
    return _until_pods_have_soaked(moment, first)


def stage_is_proven(moment: Moment) -> Wait | None:
    """A stage in which nobody has passed needs an approval, unless it was never meant to prove."""
    course, judged, keys = moment.course, moment.judged, moment.keys
    if judged.those(Verdict.PASSED, keys) or not course.fleet:
        return None
    if moment.name == LAST_STAGE and judged.those(Verdict.SKIPPED, keys) == keys:
        return None
    stage = course.rollout.stage(moment.name)
    if not keys and stage and stage.selector is None and stage.namespace_selector is None:
        return None
    if is_given(course, approval := f"unproven/{moment.name}", EVERYTHING):
        return None
    why = "no instance of it has passed its gate" if keys else "it takes no instance"
    return ask_for(approval, f"Stage {moment.name} proves nothing: {why}.")


def stage_has_soaked(moment: Moment) -> Wait | None:
    """The soak starts again whenever a member of this or an earlier stage passes its gate anew."""
    course, progress, clock = moment.course, moment.course.progress, moment.clock
    seconds, passed = progress.gates[progress.stage].soak, moment.judged.those(Verdict.PASSED)
    has_soak = seconds and moment.judged.those(Verdict.PASSED, moment.keys)
    if not has_soak or is_given(course, EVERYTHING):
        return None
    recovered_at = min(max(course.fleet[key].since or 0 for key in passed), clock.now)
    progress.soak_since = max(progress.soak_since or clock.now, recovered_at)
    ends_at = progress.soak_since + seconds
    if clock.has_come(max(ends_at, progress.steady_since + min(seconds, _LEAST_SOAK_WATCHED))):
        return None
    return Wait(Phase.SOAKING, f"Stage {moment.name} must stay healthy until {timestamp(ends_at)}.")


def stage_is_measured_and_soaked(moment: Moment) -> Wait | None:
    """The two run side by side. A stage in which nobody has passed has nothing to measure."""
    soak = stage_has_soaked(moment)
    if not moment.judged.those(Verdict.PASSED, moment.keys):
        return soak
    return analysis.until_measured(moment.course, moment.clock) or soak


def somebody_has_passed(moment: Moment) -> Wait | None:
    """`approve --all` does not cover this, as the members may have gone since it was given."""
    course = moment.course
    with_members = [name for name, keys in course.progress.stages if keys]
    if not with_members or moment.judged.those(Verdict.PASSED):
        return None
    if is_given(course, UNTRIED, f"unproven/{with_members[-1]}"):
        return None
    return ask_for(UNTRIED, "No instance has passed its gate on the revision.")


def all_pods_have_soaked(moment: Moment) -> Wait | None:
    return _until_pods_have_soaked(moment, moment.course.progress.released)


def deletions_are_approved(moment: Moment) -> Wait | None:
    return approvals.until_deletions_are_approved(moment.course)


FOR_ANY_PROGRESS: Sequence[Rule] = (
    not_paused,
    windows_are_valid,
    somebody_can_try,
    stage_is_approved,
    no_rival_is_at_work,
    suspensions_have_ended,
)
TO_GIVE_A_TURN: Sequence[Rule] = (nobody_has_fallen, first_pods_are_proven, window_is_open)
# The stage's soak comes first, so that it runs beside that of the Pods.
TO_END_A_STAGE: Sequence[Rule] = (
    stage_is_proven,
    stage_is_measured_and_soaked,
    first_pods_are_proven,
)
TO_BECOME_STABLE: Sequence[Rule] = (
    somebody_has_passed,
    all_pods_have_soaked,
    deletions_are_approved,
)


def _soaking(moment: Moment, keys: Iterable[str]) -> list[str]:
    """The Pods of a member that has failed prove nothing, so nobody waits for them."""
    passed = moment.judged.those(Verdict.PASSED, keys)
    return [key for key in passed if moment.course.fleet[key].soaks_until]


def _until_pods_have_soaked(moment: Moment, keys: Iterable[str]) -> Wait | None:
    course = moment.course
    if not (soaking := _soaking(moment, keys)) or is_given(course, EVERYTHING):
        return None
    until = max(course.fleet[key].soaks_until or "" for key in soaking)
    message = f"The new Pods of {course.names(soaking)} must stay Ready until {until}."
    return Wait(Phase.SOAKING, f"Stage {moment.name}: {message}")
