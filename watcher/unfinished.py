"""Has a workflow compare itself with a status that shows work to do.

An attempt that Temporal has given up can still write the status, and no workflow hears its result.
It may have named an orphan, or reported a failure, that nobody would come back to.
"""

from watcher.directory import Directory
from watcher.known import KnownInstance

_REASON = "the status shows unfinished work"


class Unfinished:
    def __init__(self, directory: Directory) -> None:
        self._directory = directory
        self._signalled: dict[str, KnownInstance] = {}

    def signal_new(self) -> None:
        """Once for each version of an instance, since each write brings a summary of its own."""
        instances = self._directory.instances.items()
        unfinished = {uid: known for uid, known in instances if self._is_unfinished(known)}
        for uid, known in unfinished.items():
            if self._signalled.get(uid) is not known:
                self._directory.signal_health(known.subject, _REASON)
        self._signalled = unfinished

    def _is_unfinished(self, known: KnownInstance) -> bool:
        """Without those that are being deleted, or lack a change. The sweep attends to those."""
        shows_work = known.has_pending_write or known.phase in ("Failed", "Progressing")
        if known.deleting or not shows_work:
            return False
        return known.unhandled_since(self._directory.template_of(known)) is None
