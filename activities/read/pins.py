"""Works out which revision an instance's pin stands for, and whether it still holds."""

from typing import NamedTuple

from activities.runtime.failure import Failure
from activities.store.instance import Instance
from crds.base import Json
from crds.conditions import Reason
from crds.instance import PinStatus
from crds.raw import at
from crds.refs import ObjectRef
from objects.pins import pin_of
from rollouts.ledger import Ledger
from rollouts.pins import pinned_record

_UNPIN = "pin another, or run template-operator unpin"


class Pin(NamedTuple):
    record: PinStatus
    oldest: int
    """The Template supports no revision before this one."""

    @property
    def holds(self) -> bool:
        return self.record.revision >= self.oldest


def pin_for(template: Json, ledger: Ledger, instance: Instance) -> Pin | None:
    """A number keeps the content that it first stood for. Raises Failure."""
    if not (wanted := pin_of(instance.raw)):
        return None
    oldest = at(template, "spec", "rollout", "oldestRevision") or 0
    known = pin if (pin := instance.status.pin) and pin.given == wanted else None
    if found := pinned_record(ledger, wanted):
        if known and known.digest not in ("", found.digest):
            problem = "has other content than when it was pinned, so this is another Template"
            raise not_found(template, wanted, problem)
        return Pin(PinStatus(given=wanted, revision=found.revision, digest=found.digest), oldest)
    # A revision that is no longer supported need not be kept.
    number = known.revision if known else int(wanted) if wanted.isdecimal() else oldest
    if number < oldest:
        return Pin(known or PinStatus(given=wanted, revision=number), oldest)
    raise not_found(template, wanted, "has never been stable, or is not kept")


def not_found(template: Json, wanted: str, problem: str) -> Failure:
    message = f"revision {wanted} of {ObjectRef.of(template)} {problem}; {_UNPIN}"
    return Failure(Reason.REVISION_NOT_FOUND, message)
