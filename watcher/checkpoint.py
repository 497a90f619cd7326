"""Records how far a watcher has come, so that the next one signals only what has changed since.

It holds resourceVersions and UIDs, and so reveals nothing of any object.
"""

from collections import deque
from collections.abc import Collection, Mapping

from pydantic import BaseModel, ValidationError

from watcher.queue import SignalQueue

_MOST_UNEXAMINED = 200
_UID_START = 8
_MOST_PENDING = 100


class Checkpoint(BaseModel):
    settings: str
    """This is a digest of the version and the flags, with which a pass may give another result."""
    positions: dict[str, str] = {}
    """For each watch, Temporal has a signal for every change up to this resourceVersion."""
    unexamined: list[str] | None = []
    """No sweep has seen yet that these workflows act on their signal. None stands for all."""
    owed: list[str] = []
    """These UIDs are owed a signal all the same, since Temporal has refused it."""

    @classmethod
    def read(cls, text: str, settings: str) -> "Checkpoint":
        """A checkpoint that is damaged, or of other settings, has no positions."""
        try:
            found = cls.model_validate_json(text)
        except ValidationError:
            return cls(settings=settings)
        return found if found.settings == settings else cls(settings=settings)

    def is_unexamined(self, uid: str) -> bool:
        return self.unexamined is None or uid[:_UID_START] in self.unexamined


class Checkpoints:
    """Holds the watches' positions back until the signals for them have been delivered."""

    def __init__(self, queue: SignalQueue, settings: str) -> None:
        self._queue = queue
        self._settings = settings
        self._pending: deque[tuple[int, Mapping[str, str]]] = deque()
        self._reached: Mapping[str, str] | None = None

    def latest(self, positions: Mapping[str, str], unexamined: Collection[str]) -> str | None:
        """Returns the newest checkpoint that may be stored, if any."""
        if len(self._pending) == _MOST_PENDING:
            self._pending.pop()
        self._pending.append((self._queue.posted, positions))
        delivered = self._queue.delivered
        while self._pending and self._pending[0][0] <= delivered:
            _, self._reached = self._pending.popleft()
        if self._reached is None:
            return None
        is_short = len(unexamined) <= _MOST_UNEXAMINED
        return Checkpoint(
            settings=self._settings,
            positions=dict(self._reached),
            unexamined=sorted(uid[:_UID_START] for uid in unexamined) if is_short else None,
            owed=self._queue.owed,
        ).model_dump_json()
