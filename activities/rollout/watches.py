"""Watches a Template and its instances for as long as one step runs."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from temporalio import activity

from activities.rollout.member import Member
from activities.runtime.activity import expected_failure
from activities.store.ledger import key_of
from crds.base import Json
from crds.names import API_VERSION, INSTANCE_KIND, TEMPLATE_KIND
from crds.refs import ObjectRef, template_ref_of
from kube.client import Client, Selection
from kube.watch import Listener, Watch


class FleetWatches:
    def __init__(self, kube: Client, template: Json) -> None:
        self.template: Json | None = template
        self.members: dict[str, Member] = {}
        self._ref = ObjectRef.of(template)
        self._uid = template["metadata"]["uid"]
        self._news = asyncio.Event()
        templates = Selection(API_VERSION, TEMPLATE_KIND, self._ref.namespace)
        self._watches = [
            Watch(kube, templates, _listener(self._see_template)),
            Watch(kube, Selection(API_VERSION, INSTANCE_KIND), _listener(self._see_instance)),
        ]

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Begins with a fresh list, so no instance that has read an older ledger is missed."""
        error = None
        async with asyncio.TaskGroup() as group:
            for watch in self._watches:
                watch.start(group)
            try:
                while not all(watch.settled for watch in self._watches):
                    await asyncio.sleep(0.02)
                self._require_health()
                yield
            except Exception as raised:  # The group would wrap it.
                error = raised
            finally:
                for watch in self._watches:
                    watch.stop()
        if error:
            raise error

    async def wait(self, seconds: float) -> bool:
        """Tells whether something has changed since the last call. Raises if a watch fails."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._news.wait(), seconds)
        self._require_health()
        has_news = self._news.is_set()
        self._news.clear()
        return has_news

    def _require_health(self) -> None:
        if error := next((watch.error for watch in self._watches if watch.error), None):
            raise error
        if activity.is_worker_shutdown():
            raise expected_failure("Abandoned", "the worker is shutting down")

    def _see_template(self, uid: str, template: Json | None) -> None:
        if uid == self._uid:
            self.template = template
            self._news.set()

    def _see_instance(self, uid: str, instance: Json | None) -> None:
        key, before = key_of(uid), self.members.get(key_of(uid))
        if instance and template_ref_of(instance) == self._ref:
            self.members[key] = Member.of(instance)
        else:
            self.members.pop(key, None)
        if self.members.get(key) != before:
            self._news.set()


def _listener(see: Callable[[str, Json | None], None]) -> Listener:
    """Reports each object by its UID, with None for one that is gone."""
    known: set[str] = set()

    def changed(obj: Json) -> None:
        known.add(obj["metadata"]["uid"])
        see(obj["metadata"]["uid"], obj)

    def gone(uids: set[str]) -> None:
        known.difference_update(uids)
        for uid in uids:
            see(uid, None)

    return Listener(
        changed, lambda obj: gone({obj["metadata"]["uid"]}), lambda ids: gone(known - ids)
    )
