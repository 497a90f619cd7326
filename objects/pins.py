"""Reads an instance's pin."""

from crds.base import Json
from crds.conditions import ConditionType, Reason
from crds.raw import at
from objects.health import condition_of


def pin_of(instance: Json) -> str:
    """Returns the number or the digest in its spec, or an empty string."""
    return str(at(instance, "spec", "templateRef", "revision") or "")


def pin_in_force(instance: Json) -> str:
    """As `pin_of`, but empty once a pass has found that this very pin no longer holds."""
    pin = pin_of(instance)
    is_expired = (
        pin and condition_of(instance, ConditionType.PINNED, "reason") == Reason.PIN_EXPIRED
    )
    return "" if is_expired and at(instance, "status", "pin", "given") == pin else pin
