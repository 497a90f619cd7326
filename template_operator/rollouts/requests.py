"""Steers a rollout by annotating its subject. Each request names the try that it is meant for."""

from crds import names
from crds.rollout import RETRIABLE, Phase, RolloutStatus
from template_operator import terminal
from template_operator.errors import CommandError
from template_operator.inspection.edits import CLI_MANAGER
from template_operator.inspection.instances import Scope
from template_operator.rollouts.subjects import label_of, read_current, subject_ref

_IN_STAGES = (
    Phase.PREFLIGHT,
    Phase.PROGRESSING,
    Phase.SOAKING,
    Phase.WAITING_FOR_APPROVAL,
    Phase.PAUSED,
)
# For each verb: its annotation, the phases in which it makes sense, and what is said after it.
_VERBS = {
    "approve": (names.APPROVE_ANNOTATION, (Phase.WAITING_FOR_APPROVAL,), "approved"),
    "approve-all": (names.APPROVE_ANNOTATION, _IN_STAGES, "approved to the end"),
    "pause": (names.PAUSE_ANNOTATION, _IN_STAGES, "paused"),
    "resume": (names.PAUSE_ANNOTATION, _IN_STAGES, "resumed"),
    "abort": (names.ABORT_ANNOTATION, (*_IN_STAGES, Phase.REJECTED, Phase.HALTED), "aborted"),
    "retry": (names.RETRY_ANNOTATION, RETRIABLE, "is tried again"),
}


async def request(scope: Scope, argument: str, verb: str) -> None:
    annotation, phases, done = _VERBS[verb]
    async with scope.connect() as (kube, namespace):
        ref = subject_ref(namespace, argument)
        _, status = await read_current(kube, ref)
        if status.phase not in phases or status.revision == status.stable_revision:
            raise CommandError(
                f"there is nothing to {verb.removesuffix('-all')}: the rollout of revision"
                f" {status.revision} is {status.phase}. {status.message}"
            )
        patch = {"metadata": {"annotations": {annotation: _value(verb, status)}}}
        await kube.merge(ref, patch, manager=CLI_MANAGER)
    if verb == "approve":
        terminal.show([status.message.partition(" Go on with: ")[0]])
    terminal.show([f"{label_of(ref)} revision {status.revision} {done}"])


def _value(verb: str, status: RolloutStatus) -> str | None:
    approvals = {"approve": status.approval, "approve-all": "all"}
    if verb in approvals:
        return f"{status.id}/{approvals[verb]}"
    return None if verb == "resume" else status.id
