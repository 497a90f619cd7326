"""Holds what a rollout needs to know of one instance."""

from typing import NamedTuple

from crds.base import Json
from crds.conditions import ConditionType, Reason
from crds.instance import RenderedResource
from crds.names import TURN_ANNOTATION
from crds.raw import at
from crds.refs import ObjectRef
from crds.times import seconds_at
from objects.freezing import applied_content_of, has_finished_applying
from objects.ownership import annotations_of, is_terminating
from objects.pins import pin_in_force
from rendering.masking import plain_text

MESSAGE_LIMIT = 300


def key_of(instance_uid: str) -> str:
    """Returns the random end of the UID, which keeps the ledger of a large fleet small."""
    return instance_uid[-12:]


class Member(NamedTuple):
    """A report holds it as a list, so a new field goes at the end and needs a default."""

    namespace: str
    name: str
    is_exempt: bool = False
    """It is being deleted, is suspended or pinned, or may not use the Template."""
    is_new: bool = False
    """No pass has reported on it yet."""
    was_applied: bool = False
    """It is frozen if its Template freezes."""
    content: str | None = None
    """This is the mark of the content that it runs, or None if it runs nothing yet."""
    applied: int | None = None
    """This is the number of the revision that it runs."""
    stays: bool = False
    """Its last pass found no revision that it may apply."""
    turn: str | None = None
    observed_turn: str | None = None
    is_healthy: bool = False
    """It is Ready and has passed its gate."""
    since: float | None = None
    """Its Ready or Healthy condition last changed at this time."""
    soaks_until: str | None = None
    """Its new Pods have not run for `minSoak` yet."""
    problem: str | None = None
    """If its pass has failed or an object is Degraded, this is the reason."""
    lack: str = ""
    """This says why it is not healthy."""
    lacks_dependency: bool = False
    """It applies nothing new until another instance is Ready."""
    kept: tuple[ObjectRef, ...] = ()
    """These orphans of it stay until the rollout's last approval."""
    not_reverted: str = ""
    """This names the objects and fields that a rollback could not take back."""
    is_suspended: bool = False
    pin: str = ""
    """This is the number or the digest of the revision that it is held on."""

    @classmethod
    def of(cls, instance: Json) -> "Member | None":
        """Returns None for an instance that has never been allowed to use its Template."""
        metadata, status = instance["metadata"], instance.get("status", {})
        conditions = {each["type"]: each for each in status.get("conditions", ())}
        ready, healthy, synced, reverted = (
            conditions.get(type_, {})
            for type_ in (
                ConditionType.READY,
                ConditionType.HEALTHY,
                ConditionType.SYNCED,
                ConditionType.REVERTED,
            )
        )
        gate, phase, reason = status.get("gate", {}), status.get("phase"), ready.get("reason")
        content, is_barred = applied_content_of(instance), reason == Reason.NAMESPACE_NOT_PERMITTED
        if is_barred and content is None:
            return None
        stays = synced.get("reason") == Reason.AWAITING_TURN
        changed = max(each.get("lastTransitionTime", "") for each in (ready, healthy))
        is_suspended, problem = bool(at(instance, "spec", "suspend")), None
        if phase == "Failed" and not status.get("inOutage"):
            problem = reason
        elif phase == "Ready" and gate.get("state") == "Failed":
            problem = Reason.DEGRADED.value
        pin = pin_in_force(instance)
        entries = status.get("renderedResources", ())
        kept = (RenderedResource.model_validate(e) for e in entries if e.get("held") == "Rollout")
        return cls(
            metadata["namespace"],
            metadata["name"],
            is_exempt=is_terminating(instance) or is_suspended or is_barred or bool(pin),
            is_new=phase is None,
            was_applied=has_finished_applying(instance),
            content=content,
            applied=status.get("appliedRevision"),
            stays=stays,
            turn=annotations_of(instance).get(TURN_ANNOTATION, "")[:MESSAGE_LIMIT] or None,
            observed_turn=status.get("observedTurn", "")[:MESSAGE_LIMIT] or None,
            is_healthy=phase == "Ready" and gate.get("state") == "Passed",
            since=seconds_at(changed) if changed and not (stays and content is None) else None,
            soaks_until=gate.get("soaksUntil"),
            problem=problem,
            lack=_message_of(gate if phase == "Ready" else ready),
            lacks_dependency=reason == Reason.DEPENDENCY_NOT_READY,
            kept=tuple(entry.ref for entry in kept),
            not_reverted=_message_of(reverted),
            is_suspended=is_suspended,
            pin=pin,
        )

    @property
    def place(self) -> str:
        return f"{self.namespace}/{self.name}"

    def is_reachable(self, *, freezes: bool) -> bool:
        return not (self.is_exempt or (freezes and self.was_applied))

    def is_astray(self, revision: int) -> bool:
        """Tells whether it runs another revision than this, or was last told to."""
        told = (self.turn or str(revision)).partition("-")[0]
        return self.stays or told != str(revision) or self.applied not in (revision, None)


def _message_of(part: Json) -> str:
    return plain_text(message, MESSAGE_LIMIT) if (message := part.get("message")) else ""
