"""Defines the watcher's count of a set's members. The status shows it, and nothing acts on it."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Tally:
    generation: int
    """The members are those of this generation of the set."""
    version: str
    """The watcher had seen all writes of instances up to this resourceVersion."""
    members: int = 0
    ready: int = 0
    failed: int = 0
    suspended: int = 0
    failures: tuple[tuple[str, str, str], ...] = ()
    """Each of the first few has an instance's place, a reason and a message."""
    awaited: str = ""
    """This is the place of a member that is in none of the counts, if there is one."""
    pinned: int = 0
