"""Has the revision dry-run for each member, and then deals the members out to the stages."""

from collections.abc import Iterator

from crds.base import at_least_one, at_most
from crds.rollout import FAILURES_LISTED, LAST_STAGE, InstanceFailure, Phase
from rollouts.absence import while_nobody_can_try, while_some_come_and_go
from rollouts.actions import Candidate, Try
from rollouts.clock import Clock
from rollouts.course import Course, Wait
from rollouts.events import DryRun, Tried
from rollouts.ledger import Step, Trial
from rollouts.rivals import while_a_rival_is_at_work
from rollouts.windows import while_invalid


def run_preflight(course: Course, clock: Clock) -> None:
    progress, members = course.progress, course.report.members
    progress.status.total = len(members)
    wait = while_invalid(course, Phase.PREFLIGHT) or while_nobody_can_try(course)
    if wait := wait or while_a_rival_is_at_work(course, Phase.PREFLIGHT):
        progress.trial = None
        return course.say(wait)
    if progress.trial is None and (wait := while_some_come_and_go(course, clock, Phase.PREFLIGHT)):
        return course.say(wait)
    if progress.trial is None or progress.trial.generation != course.settings.generation:
        in_order = sorted(members, key=lambda key: (members[key].namespace, members[key].name))
        progress.trial = Trial(generation=course.settings.generation, untried=in_order)
        progress.large_prunes = {}
    progress.trial.untried = [key for key in progress.trial.untried if key in members]
    if next_batch(course):
        return course.say(Wait(Phase.PREFLIGHT, "The revision is being tried for each instance."))
    return _conclude(course, progress.trial)


def next_batch(course: Course) -> Try | None:
    """Returns None if no preflight is under way, or if its result is settled."""
    progress, trial, members = course.progress, course.progress.trial, course.report.members
    if trial is None or trial.refusal:
        return None
    keys = [key for key in trial.untried if key in members][: course.batch_size]
    wanted = max(_budget(course, trial) + 1, FAILURES_LISTED) - trial.failed
    if not keys or wanted <= 0:
        return None
    dry_run = [key for key in keys if key in course.fleet]
    if not course.rollout.preflight:
        # Even without a preflight, one member tells whether a shared object would change.
        is_needed = course.settings.content.has_shared_objects and not trial.summary.instances
        dry_run = dry_run[:1] if is_needed else []
    candidates = (Candidate(k, members[k].namespace, members[k].name, k in dry_run) for k in keys)
    return Try(progress.id, progress.revision, tuple(candidates), wanted)


def record_batch(course: Course, tried: Tried) -> None:
    """Ignores the results of another try or other settings, and those that are recorded."""
    progress, trial = course.progress, course.progress.trial
    if trial is None or (tried.rollout_id, tried.generation) != (progress.id, trial.generation):
        return
    trial.refusal, untried = tried.refusal, dict.fromkeys(trial.untried)
    for each in (each for each in tried.examined if each.key in untried):
        del untried[each.key]
        if each.stages is None or (member := course.report.members.get(each.key)) is None:
            continue
        trial.selected_by[each.key] = list(each.stages)
        noted = trial.summary.dropped_parameters or []
        if each.foreign_parameters and len(noted) < FAILURES_LISTED:
            said = f"{member.place} sets {', '.join(each.foreign_parameters)}"
            trial.summary.dropped_parameters = [*noted, said]
        if each.dry_run:
            _count(trial, member.place, each.dry_run)
            if each.dry_run.large_prune:
                progress.large_prunes[each.key] = each.dry_run.large_prune
    trial.untried = list(untried)


def _count(trial: Trial, place: str, dry_run: DryRun) -> None:
    summary = trial.summary
    summary.instances += 1
    summary.created += dry_run.created
    summary.changed += dry_run.changed
    summary.deleted += dry_run.deleted
    summary.failing_already += dry_run.fails_already
    summary.unchecked = (summary.unchecked or 0) + dry_run.unchecked or None
    trial.shared_crds = sorted({*trial.shared_crds, *dry_run.shared_crds})
    if dry_run.reason and not dry_run.fails_already:
        trial.failed += 1
        failure = InstanceFailure(instance=place, reason=dry_run.reason, message=dry_run.message)
        trial.failures = [*trial.failures, failure][:FAILURES_LISTED]


def _budget(course: Course, trial: Trial) -> int:
    return at_most(course.rollout.max_failures, len(trial.selected_by) + len(trial.untried))


def _conclude(course: Course, trial: Trial) -> None:
    progress, status = course.progress, course.progress.status
    if trial.refusal:
        return course.refuse(Phase.REJECTED, f"The revision can't be used: {trial.refusal}")
    if course.rollout.preflight:
        status.preflight = trial.summary
        if trial.failed > _budget(course, trial):
            status.failed, status.failures, first = trial.failed, trial.failures, trial.failures[0]
            return course.refuse(
                Phase.REJECTED,
                f"Revision {progress.revision} would fail for {trial.failed} of the"
                f" {trial.summary.instances} instances tried, first for {first.instance}:"
                f" {first.message.rstrip('.')}.",
            )
    progress.stages = list(_deal(course, trial))
    progress.warnings = list(_warnings(course, trial))
    progress.step, progress.trial = Step.STAGES, None
    return None


def _deal(course: Course, trial: Trial) -> Iterator[tuple[str, list[str]]]:
    members = course.report.members
    left = [key for key in trial.selected_by if key in members]
    left.sort(key=lambda key: (members[key].namespace, members[key].name))
    total = len(left)
    for stage in course.rollout.stages:
        taken = [key for key in left if stage.name in trial.selected_by[key]]
        if stage.count is not None:  # One that would be skipped is no use as a canary.
            taken = [key for key in taken if key in course.fleet][
                : at_least_one(stage.count, total)
            ]
        yield stage.name, taken
        dealt = set(taken)
        left = [key for key in left if key not in dealt]
    yield LAST_STAGE, left


def _warnings(course: Course, trial: Trial) -> Iterator[str]:
    if trial.shared_crds:
        some = ", ".join(trial.shared_crds[:FAILURES_LISTED])
        yield f"The first instance changes CRDs that all share: {some}."
    if count := len(course.progress.large_prunes):
        yield (
            f"More objects would go than the prune limit allows, in {count} of the instances"
            f" ({trial.summary.deleted} in all)."
        )
