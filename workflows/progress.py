"""Follows which kinds an observation has to read, so that one Pod's start costs no read of all."""

from dataclasses import dataclass

from activities.runtime.contracts.instances import UnsettledKinds


@dataclass
class Progress:
    unsettled: UnsettledKinds = None
    """This is what the last step has found."""
    changed: tuple[str, ...] | None = None
    """These kinds have had a change of status since that step began. None for any other news."""

    def signalled(self, kinds: tuple[str, ...]) -> None:
        is_known = kinds and self.changed is not None
        self.changed = tuple(sorted({*kinds, *(self.changed or ())})) if is_known else None

    def begin_step(self) -> tuple[str, ...]:
        """Returns the kinds to read, or none for all. Nothing is known until the step reports."""
        unsettled, changed = self.unsettled, self.changed
        self.unsettled, self.changed = None, ()
        return tuple(sorted({*unsettled, *changed})) if changed and unsettled is not None else ()
