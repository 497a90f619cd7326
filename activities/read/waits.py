"""Words a wait and times it. The pass that begins one and the observations after it ask here."""

from datetime import UTC, datetime, timedelta

from activities.runtime.contracts.instances import Obstacle
from activities.runtime.failure import failing_as
from activities.store.inventory import is_of_run
from activities.target.target import Target
from crds.base import Json, seconds_in
from crds.conditions import Reason
from crds.instance import Gate, Release, RenderedResource, TemplateInstanceStatus, Wait
from crds.template import Template
from crds.times import timestamp
from objects.jobs import outcome_of
from objects.ownership import is_terminating


def wait_for(
    status: TemplateInstanceStatus,
    reason: Reason,
    wave: int | None = None,
    inputs: str | None = None,
) -> Wait:
    """Keeps the wait that is under way if it is this one, so that no restart delays its timeout."""
    known = status.wait
    if known and (known.reason, known.wave, known.inputs) == (reason, wave, inputs):
        return known
    return Wait(since=timestamp(), reason=reason, wave=wave, inputs=inputs)


def obstacle_at(gate: Gate, wait: Wait, template: Template) -> Obstacle | None:
    """Returns None if the wait is over. `gate` is that of the awaited objects."""
    if gate.state == "Passed":
        return None
    if wait.reason == Reason.WAITING_FOR_DELETION:
        message = f"{gate.message}. It is created again once it is gone."
        return Obstacle("a deletion", wait.reason, message)
    wave, timeout = f"wave {wait.wave}", template.spec.sync.wave_timeout
    # The timestamp is rounded down to a second.
    waited = (datetime.now(UTC) - datetime.fromisoformat(wait.since)).total_seconds() - 1
    if gate.state == "Failed":
        problem = "has failed"
    elif (left := seconds_in(timeout) - waited) > 0:
        return Obstacle(wave, wait.reason, f"Waiting for {wave}: {gate.message}.", fails_in=left)
    else:
        problem = f"has not passed its gate in {timeout}"
    message = f"Wave {wait.wave} {problem}: {gate.message}. The rest follows if it recovers."
    return Obstacle(wave, Reason.WAVE_FAILED, message, has_failed=True)


def deadline_in(timeout: str) -> str:
    """Returns the deadline, with one second more because a timestamp is rounded down."""
    return f"{datetime.now(UTC) + timedelta(seconds=seconds_in(timeout) + 1):%FT%TZ}"


def current_entry(status: TemplateInstanceStatus) -> RenderedResource | None:
    run = status.release and status.release.run
    hooks = (entry for entry in status.rendered_resources or [] if entry.hook)
    return next((e for e in hooks if run and str(e.ref) == run.current), None)


def hook_obstacle(release: Release, entry: RenderedResource, live: Json | None) -> Obstacle | None:
    """Returns None once the hook has ended, gone or timed out, or if it has yet to be created."""
    run = release.run
    if run is None or run.deadline is None or entry.outcome or live is None:
        return None
    if is_of_run(live, entry):
        state = "" if outcome_of(live) or is_terminating(live) else "has not ended"
    else:
        state = "is still terminating from its last run" if is_terminating(live) else ""
    left = (datetime.fromisoformat(run.deadline) - datetime.now(UTC)).total_seconds()
    if not state or left <= 0:
        return None
    event, ref = release.pending[0], entry.ref
    message = f"Waiting for a {event} hook: {ref} {state}."
    return Obstacle(
        f"the {event} hook {ref.kind} {ref.name}", Reason.WAITING_FOR_HOOK, message, fails_in=left
    )


async def running_hook(target: Target) -> Obstacle | None:
    """A running hook may be a migration, so newer inputs and a deletion wait. Raises Failure."""
    status = target.owner.status
    if status.release is None or (entry := current_entry(status)) is None:
        return None
    with failing_as(Reason.APPLY_FAILED, "can't read the running hook"):
        return hook_obstacle(status.release, entry, await target.kube.find(entry.ref))
