"""Defines the watcher's report on all members of one rollout.

Each report is complete, so one that is lost or repeated does no harm.
"""

import base64
import zlib
from dataclasses import dataclass

from pydantic import TypeAdapter

from rollouts.member import Member


@dataclass(frozen=True)
class Report:
    members: dict[str, Member]
    """The keys are those of `key_of`."""
    edition: str
    """The watcher had seen this edition of the subject, as `crds.rollout.edition_of` gives it."""
    taken_at: float
    """This is the only time that a rollout knows, so no wait ends on an old report."""
    watched_since: float
    """The watcher has seen no outage since this time."""
    rival: str = ""
    """This names the Template or set whose rollout to some of these members goes first."""

    def pack(self) -> str:
        return base64.b64encode(zlib.compress(_JSON.dump_json(self), level=3)).decode()

    @staticmethod
    def unpack(packed: str) -> "Report":
        return _JSON.validate_json(zlib.decompress(base64.b64decode(packed)))


_JSON = TypeAdapter(Report)
