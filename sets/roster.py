"""Defines a set's roster: the members that are leaving or in trouble, and which may be removed.

The instances themselves are the inventory. The roster is stored, so a new field needs a default.
If it is lost, each grace period starts again.
"""

from collections.abc import Iterator

from crds.base import Model, at_most, seconds_in
from crds.instance_set import Removal
from crds.rollout import InstanceFailure

_A_FEW = 3


class Departure(Model):
    uid: str
    since: float
    fleet: int
    """The set had this many instances then. Those that come later make no removal look small."""
    data: str = ""
    """If the instance may hold data, this says why."""
    approved: bool = False


class Roster(Model):
    generation: int = 0
    """A survey has last covered this generation of the set. It is 0 while another is due."""
    leaving: dict[str, Departure] = {}
    problems: dict[str, InstanceFailure] = {}
    """The keys of both are places, as `namespace/name`."""
    approval_request: str | None = None
    too_many: int = 0
    """If the members are more than a set may have, this is their number."""

    @property
    def fleet(self) -> int | None:
        """Gives the number of instances that the limit on removals is taken of."""
        return min((e.fleet for e in self.leaving.values() if not e.approved), default=None)

    def holds(self, removal: Removal) -> dict[str, str]:
        """Says for each instance that waits for `approve-prune` why it does."""
        waiting = {place: each for place, each in self.leaving.items() if not each.approved}
        count, fleet = len(waiting), self.fleet or 0
        too_many = ""
        if count >= fleet:
            too_many = "all members are leaving"
        elif count > max(_A_FEW, at_most(removal.limit, fleet)):
            too_many = "more members are leaving than removal.limit allows"
        reasons = {place: each.data or too_many for place, each in waiting.items()}
        return {place: reason for place, reason in reasons.items() if reason}

    def unheld(self, removal: Removal) -> Iterator[tuple[str, float]]:
        """Yields each instance that needs no approval, and the time from which it may go."""
        held = self.holds(removal)
        for place, each in self.leaving.items():
            if place not in held:
                yield place, ends_at(each, removal)

    def next_end_in(self, removal: Removal, now: float) -> float | None:
        ends = [end for _, end in self.unheld(removal)]
        return max(min(ends) - now, 0) if ends else None


def ends_at(departure: Departure, removal: Removal) -> float:
    return departure.since + seconds_in(removal.grace_period)
