"""Turns the raw events of a watch into "this changed from that"."""

from collections.abc import Callable
from typing import Generic, TypeVar

from crds.base import Json
from kube.watch import Listener

Known = TypeVar("Known")


class Mirror(Listener, Generic[Known]):
    """Keeps a summary of each object, by UID, and reports when one differs.

    `on_change(old, new)` gets None for an object that is new, or gone. `on_deletion` gets the
    very last state of an object whose end was seen. `on_arrival` gets each whole object that
    appears after the first list.
    """

    def __init__(
        self,
        summarize: Callable[[Json], Known],
        on_change: Callable[[Known | None, Known | None], None],
        on_health: Callable[[], None] = lambda: None,
        on_deletion: Callable[[Known], None] = lambda _: None,
        on_arrival: Callable[[Json], None] = lambda _: None,
    ) -> None:
        super().__init__(self._changed, self._removed, self._listed, on_health)
        self.known: dict[str, Known] = {}
        self.complete = False
        """This is false during the first list, when every object looks new."""
        self._summarize = summarize
        self._on_change = on_change
        self._on_deletion = on_deletion
        self._on_arrival = on_arrival

    def _changed(self, obj: Json) -> None:
        uid, new = obj["metadata"].get("uid", ""), self._summarize(obj)
        old, self.known[uid] = self.known.get(uid), new
        if new != old:
            self._on_change(old, new)
        if old is None and self.complete:
            self._on_arrival(obj)

    def _removed(self, obj: Json) -> None:
        uid = obj["metadata"].get("uid", "")
        if uid in self.known:
            self._on_deletion(self.known[uid])
        self._forget(uid)

    def _listed(self, uids: set[str]) -> None:
        for uid in self.known.keys() - uids:
            self._forget(uid)
        self.complete = True

    def _forget(self, uid: str) -> None:
        if uid in self.known:
            self._on_change(self.known.pop(uid), None)
