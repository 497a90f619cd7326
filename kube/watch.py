"""List, then watch, for ever: no change is missed across restarts and expired watches."""

import asyncio
import random
import time
from collections.abc import Callable
from contextlib import aclosing, suppress
from dataclasses import replace

from crds.base import Json
from kube.client import Client, Selection, metadata_only
from kube.errors import Expired, KindNotServed, KubeError, Unavailable, error_from_status
from kube.internal_errors import log_internal_error

# A dead connection looks like a quiet one until the server fails to end the watch on time.
_WATCH_SECONDS = (30, 40)
_GRACE_SECONDS = 5
_PAGE_SIZE = 250
_RETRY_FIRST, _RETRY_OUTAGE_MAX, _RETRY_MAX = 0.2, 2.0, 15.0
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


class Listener:
    """Hears of a watch's events, and ignores those for which it has no callback."""

    def __init__(
        self,
        changed: Callable[[Json], None] = lambda _: None,
        removed: Callable[[Json], None] = lambda _: None,
        listed: Callable[[set[str]], None] = lambda _: None,
        health_changed: Callable[[], None] = lambda: None,
    ) -> None:
        self.changed = changed
        """The object was listed, added or modified."""
        self.removed = removed
        """The object was deleted, or no longer matches the selection."""
        self.listed = listed
        """A list is complete, so whatever it lacks is gone."""
        self.health_changed = health_changed
        """The watch's `synced` or `error` has changed."""


class Watch:
    """With `events_only` nothing is listed: `listed` then means that events may be missing.

    `on_missed` gets each listed object that has changed since `position`, while there was no watch.
    With it, even a watch for events lists, if it has a position to compare with. `listed` gets
    the `key` of each object.
    """

    def __init__(
        self,
        client: Client,
        selection: Selection,
        listener: Listener,
        *,
        events_only: bool = False,
        on_missed: Callable[[Json], None] | None = None,
        key: Callable[[Json], str] = lambda obj: obj["metadata"].get("uid", ""),
    ) -> None:
        self.synced = False
        self.error: KubeError | None = None
        self.position = ""
        """The resourceVersion up to which each change has been told. Set it to take over."""
        self._client = client
        self._selection = selection
        self._listener = listener
        self._events_only = events_only
        self._on_missed = on_missed
        self._key = key
        self._version = ""
        self._was_cut_short = False
        self._unannounced: set[str] | None = None
        self._retry_in = _RETRY_FIRST
        self._retry_now = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    @property
    def settled(self) -> bool:
        return self.synced or self.error is not None

    @property
    def refused(self) -> bool:
        """Failing for another cause than an outage, after which it would catch up."""
        return self.error is not None and not isinstance(self.error, Unavailable)

    def retry_now(self) -> None:
        self._retry_in = _RETRY_FIRST
        self._retry_now.set()

    def start(self, group: asyncio.TaskGroup) -> None:
        self._task = group.create_task(self._run(), name=f"watch {self._selection.kind}")

    def stop(self) -> None:
        if self._task:
            self._task.cancel()

    async def _run(self) -> None:
        while True:
            try:
                if self._version and self._was_cut_short and await self._store_went_back():
                    self._version = ""
                if not self._version:
                    await self._list()
                await self._follow()
            except Expired:
                self._version = ""
            except KubeError as error:
                await self._recover(error)
            await asyncio.sleep(0.05)

    async def _recover(self, error: KubeError) -> None:
        self._set_health(self.synced, error)
        if self.refused:
            self._version = ""
        self._retry_now.clear()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._retry_now.wait(), self._retry_in)
        self._retry_in = min(self._retry_in * 2, _RETRY_MAX if self.refused else _RETRY_OUTAGE_MAX)

    async def _store_went_back(self) -> bool:
        """Tells whether etcd has been restored to a version before ours.

        The API server takes a watch from a version in the future, and sends nothing until then.
        """
        async with aclosing(self._client.pages(replace(self._selection, labels=""), 1)) as pages:
            version = (await anext(pages))["metadata"].get("resourceVersion", "")
        return version.isdecimal() and is_newer(self._version, version)

    async def _list(self) -> None:
        """A list from the API server's memory costs a fraction, and the watch brings the rest.

        It fails if that memory is behind our position, or has moved on between two pages.
        """
        if self.position:
            with suppress(KubeError):
                return await self._list_from(self.position)
        return await self._list_from("")

    async def _list_from(self, not_older_than: str) -> None:
        uids: set[str] = set()
        on_missed = self._on_missed if self.position else None
        is_skipped = self._events_only and not on_missed
        size = 1 if is_skipped else _PAGE_SIZE
        pages = self._client.pages(self._selection, size, not_older_than=not_older_than)
        async with aclosing(pages):
            async for page in pages:
                version = page["metadata"].get("resourceVersion", "")
                if is_skipped:
                    break
                # A store that has gone back in time proves nothing by its versions.
                since = "" if is_newer(self.position, version) else self.position
                for item in page["items"]:
                    uids.add(self._key(item))
                    if not self._events_only:
                        _tell(self._listener.changed, item)
                    if on_missed and is_newer(item["metadata"].get("resourceVersion", ""), since):
                        _tell(on_missed, item)
                page.clear()  # Or it stays in memory beside the next.
        self._version = self.position = version
        self._unannounced = uids

    async def _follow(self) -> None:
        selection = self._selection
        resource = await self._client.discovery.resource(selection.api_version, selection.kind)
        seconds = random.randint(*_WATCH_SECONDS)
        query = {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": self._version,
            "timeoutSeconds": str(seconds),
            "labelSelector": selection.labels,
        }
        accept = metadata_only("PartialObjectMetadata") if selection.metadata_only else "*/*"
        path = resource.path(selection.namespace)
        events = self._client.transport.stream(
            path, query, {"Accept": accept}, seconds + _GRACE_SECONDS
        )
        self._was_cut_short, ends_at = True, time.monotonic() + seconds
        try:
            async with aclosing(events):
                async for event in events:
                    self._connected() if event is None else self._deliver(event)
            self._was_cut_short = time.monotonic() < ends_at - 1
        except KindNotServed:
            await self._client.discovery.refresh()
            raise

    def _connected(self) -> None:
        """Announces the list only once the watch works.

        With the right to list but not to watch, every retry would otherwise look like a gap.
        """
        self._retry_in = _RETRY_FIRST
        if self._unannounced is not None:
            uids, self._unannounced = self._unannounced, None
            self._listener.listed(uids)
        self._set_health(True, None)

    def _deliver(self, event: Json) -> None:
        obj = event["object"]
        if event["type"] == "ERROR":
            raise error_from_status(obj)
        self._version = self.position = obj["metadata"]["resourceVersion"]
        if event["type"] == "DELETED":
            _tell(self._listener.removed, obj)
        elif event["type"] != "BOOKMARK":
            _tell(self._listener.changed, obj)

    def _set_health(self, synced: bool, error: KubeError | None) -> None:
        changed = (synced, type(error)) != (self.synced, type(self.error))
        self.synced, self.error = synced, error
        if changed:
            self._listener.health_changed()


def is_newer(version: str, than: str) -> bool:
    """The versions of one kind are rising numbers. Those of another form count as newer."""
    return not (version.isdecimal() and than.isdecimal()) or int(version) > int(than)


def _tell(listen: Callable[[Json], None], obj: Json) -> None:
    metadata = obj["metadata"]
    # On a Secret, kubectl's annotation holds the data.
    (metadata.get("annotations") or {}).pop(_LAST_APPLIED, None)
    try:
        listen(obj)
    except Exception as error:  # One malformed object must not blind us to all others.
        log_internal_error(error, namespace=metadata.get("namespace"), name=metadata.get("name"))
