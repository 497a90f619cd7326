"""Steers a rollout by annotating its subject. Each request names the try that it is meant for."""

import re

from crds import names
from crds.refs import ObjectRef
from crds.rollout import RETRIABLE, Phase, RolloutStatus, content_digest, content_in
from kube.client import Client
from objects.ownership import annotations_of
from rollouts.approvals import EVERYTHING, NOW
from template_operator import terminal
from template_operator.errors import CommandError
from template_operator.inspection.edits import CLI_MANAGER
from template_operator.inspection.instances import Scope
from template_operator.rollouts.pins import number_or_digest
from template_operator.rollouts.subjects import label_of, read_current, subject_ref

_IN_STAGES = (
    Phase.PREFLIGHT,
    Phase.PROGRESSING,
    Phase.SOAKING,
    Phase.ANALYZING,
    Phase.WAITING_FOR_APPROVAL,
    Phase.WAITING_FOR_WINDOW,
    Phase.PAUSED,
)
# For each verb: its annotation, the phases in which it makes sense, and what is said after it.
_VERBS = {
    "pause": (names.PAUSE_ANNOTATION, _IN_STAGES, "paused"),
    "resume": (names.PAUSE_ANNOTATION, _IN_STAGES, "resumed"),
    "abort": (names.ABORT_ANNOTATION, (*_IN_STAGES, Phase.REJECTED, Phase.HALTED), "aborted"),
    "retry": (names.RETRY_ANNOTATION, RETRIABLE, "is tried again"),
}
_APPROVED = {EVERYTHING: "approved to the end", NOW: "goes on outside its windows"}


async def request(scope: Scope, argument: str, verb: str) -> None:
    annotation, phases, done = _VERBS[verb]
    async with scope.connect() as (kube, namespace):
        _, status = await read_current(kube, ref := subject_ref(namespace, argument))
        _require(verb, status, status.phase in phases)
        await _annotate(kube, ref, annotation, None if verb == "resume" else status.id)
    terminal.show([f"{label_of(ref)} revision {status.revision} {done}"])


async def approve(scope: Scope, argument: str, wider: list[str], revision: str | None) -> None:
    """Gives the `wider` approvals, or without any the one that the rollout waits for."""
    meant = None if revision is None else number_or_digest(revision)
    async with scope.connect() as (kube, namespace):
        subject, status = await read_current(kube, ref := subject_ref(namespace, argument))
        _require("approve", status, status.phase in _IN_STAGES and bool(wider or status.approval))
        if meant not in (None, status.revision, content_digest(content_in(subject["spec"]))):
            raise CommandError(f"revision {status.revision} is waiting, and not {meant}")
        # The operator may not have recorded the last ones yet, and some are committed ahead.
        listed = annotations_of(subject).get(names.APPROVE_ANNOTATION, "").split(",")
        kept = [e for e in map(str.strip, listed) if re.match(f"({status.id}|[0-9a-f]{{32}})/", e)]
        given = [f"{status.id}/{each}" for each in wider or [str(status.approval)]]
        await _annotate(kube, ref, names.APPROVE_ANNOTATION, ",".join(dict.fromkeys(given + kept)))
    if not wider:
        terminal.show([status.message.partition(" Go on with: ")[0]])
    done = " and ".join(_APPROVED[each] for each in wider) or "approved"
    terminal.show([f"{label_of(ref)} revision {status.revision} {done}"])


def _require(verb: str, status: RolloutStatus, makes_sense: bool) -> None:
    if not makes_sense or status.revision == status.stable_revision:
        raise CommandError(
            f"there is nothing to {verb}: the rollout of revision {status.revision} is"
            f" {status.phase}. {status.message}"
        )


async def _annotate(kube: Client, ref: ObjectRef, key: str, value: str | None) -> None:
    await kube.merge(ref, {"metadata": {"annotations": {key: value}}}, manager=CLI_MANAGER)
