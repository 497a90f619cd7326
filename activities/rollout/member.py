"""Holds what a rollout needs to know of one instance."""

from dataclasses import dataclass
from typing import Self

from activities.store.ledger import key_of
from crds.base import Json
from crds.conditions import ConditionType, Reason
from crds.instance import RenderedResource
from crds.names import TURN_ANNOTATION
from crds.refs import ObjectRef, Subject, subject_of
from objects.fields import at
from objects.freezing import has_finished_applying
from objects.health import condition_of
from objects.ownership import annotations_of, is_terminating
from rendering.masking import plain_text

MESSAGE_LIMIT = 300


@dataclass(frozen=True, slots=True)
class Member:
    subject: Subject
    is_exempt: bool = False
    """It is being deleted, is suspended, or may not use the Template."""
    was_applied: bool = True
    is_new: bool = False
    """No pass has reported on it yet."""
    turn: str | None = None
    observed_turn: str | None = None
    applied: int | None = None
    is_healthy: bool = True
    """It is Ready and has passed its gate."""
    soaks_until: str | None = None
    """Its new Pods have not run for `minSoak` yet."""
    problem: tuple[str, str] | None = None
    """If its pass has failed or an object is Degraded, this has the reason and the message."""
    lack: str = ""
    """This says why it is not healthy."""
    lacks_dependency: bool = False
    """It applies nothing new until another instance is Ready."""
    kept: tuple[ObjectRef, ...] = ()
    """These orphans of it stay until the rollout's last approval."""

    @classmethod
    def of(cls, instance: Json) -> Self:
        status = instance.get("status", {})
        gate, phase = status.get("gate", {}), status.get("phase")
        reason = condition_of(instance, ConditionType.READY, "reason") or ""
        message = condition_of(instance, ConditionType.READY, "message") or ""
        lack = gate.get("message", "") if phase == "Ready" else message
        lack = plain_text(lack, MESSAGE_LIMIT) if lack else ""
        problem = None
        if phase == "Failed" and not status.get("inOutage"):
            problem = reason, lack
        elif phase == "Ready" and gate.get("state") == "Failed":
            problem = Reason.DEGRADED.value, lack
        entries = status.get("renderedResources", ())
        return cls(
            subject_of(instance),
            is_exempt=is_terminating(instance)
            or bool(at(instance, "spec", "suspend"))
            or reason == Reason.NAMESPACE_NOT_PERMITTED,
            was_applied=has_finished_applying(instance),
            is_new=phase is None,
            turn=annotations_of(instance).get(TURN_ANNOTATION),
            observed_turn=status.get("observedTurn"),
            applied=status.get("appliedRevision"),
            is_healthy=phase == "Ready" and gate.get("state") == "Passed",
            soaks_until=gate.get("soaksUntil"),
            problem=problem,
            lack=lack,
            lacks_dependency=reason == Reason.DEPENDENCY_NOT_READY,
            kept=tuple(
                RenderedResource.model_validate(e).ref
                for e in entries
                if e.get("held") == "Rollout"
            ),
        )

    @property
    def key(self) -> str:
        return key_of(self.subject.uid)

    def is_reachable(self, *, freezes: bool) -> bool:
        return not (self.is_exempt or (freezes and self.was_applied))
