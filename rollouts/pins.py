"""Finds the revision that a pin names. It must have been stable, so that no gate is jumped."""

from collections.abc import Iterable

from rollouts.ledger import Ledger, RevisionRecord
from rollouts.member import Member


def pinned_record(ledger: Ledger, pin: str) -> RevisionRecord | None:
    """`pin` is a number or a digest. Of several revisions with one digest, it is the newest."""
    ever_stable = ledger.ever_stable
    usable = (each for each in reversed(ledger.revisions) if each.revision in ever_stable)
    return next((each for each in usable if pin in (str(each.revision), each.digest)), None)


def revisions_pinned(ledger: Ledger, members: Iterable[Member]) -> set[int]:
    records = (pinned_record(ledger, pin) for pin in {each.pin for each in members if each.pin})
    return {each.revision for each in records if each}
