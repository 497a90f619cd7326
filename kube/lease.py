"""Leader election on a Lease."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import structlog

from crds.base import Json
from crds.names import CHECKPOINT_ANNOTATION, PROBLEM_ANNOTATION
from crds.refs import ObjectRef
from kube.client import Client
from kube.errors import Conflict, KubeError

_DURATION = 10
_RENEW_EVERY = 2.5
_GIVE_UP_AFTER = 8.0
_LOOK_EVERY = 1.0

log = structlog.get_logger()


class Lease:
    def __init__(self, client: Client, namespace: str, name: str, identity: str) -> None:
        self.held = False
        self.error: KubeError | None = None
        self.tried = False
        self.next_memo: Callable[[], str | None] = lambda: None
        """What each write leaves for the next leader. None keeps what is there."""
        self.next_problem: Callable[[], str | None] = lambda: None
        """What keeps the leader from its work, for people to read."""
        self._client = client
        self._ref = ObjectRef("coordination.k8s.io/v1", "Lease", namespace, name)
        self._identity = identity
        self._live: Json | None = None
        self._seen_at = 0.0
        self._renewed = False

    @property
    def memo(self) -> str:
        """What an earlier leader has left. A copy of the Lease, as from a backup, has none."""
        metadata = (self._live or {}).get("metadata", {})
        uid, _, text = metadata.get("annotations", {}).get(CHECKPOINT_ANNOTATION, "").partition(" ")
        return str(text) if uid == metadata.get("uid") else ""

    async def lead(self, job: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Runs `job` whenever we hold the Lease, and cancels it before anyone else can."""
        while True:
            await self._acquire()
            log.info("became the leader", lease=str(self._ref))
            self.held = True
            tasks = [asyncio.create_task(job()), asyncio.create_task(self._keep())]
            try:
                done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
                for task in done:
                    task.result()
            finally:
                self.held = False
                for task in tasks:
                    task.cancel()
                await asyncio.wait(tasks)
                await self._release()
                self.next_memo = self.next_problem = lambda: None
            log.warning("lost the lease", lease=str(self._ref))

    async def _acquire(self) -> None:
        while not await self._try_to_hold(timeout=10):
            await asyncio.sleep(_LOOK_EVERY)

    async def _keep(self) -> None:
        renewed_at = time.monotonic()
        await asyncio.sleep(_RENEW_EVERY)
        while (left := _GIVE_UP_AFTER - (time.monotonic() - renewed_at)) > 0:
            asked_at = time.monotonic()
            if await self._try_to_hold(timeout=left):
                renewed_at = asked_at
                await asyncio.sleep(_RENEW_EVERY)
            elif self._holder() not in (self._identity, ""):
                return
            else:
                await asyncio.sleep(0.5)

    async def _try_to_hold(self, timeout: float) -> bool:
        try:
            async with asyncio.timeout(timeout):
                if not self._renewed:
                    self._note(await self._client.get_if_exists(self._ref))
                if held := self._is_free():
                    self._note(await self._write(self._identity))
            self.error = None
        except (Conflict, TimeoutError):
            held = False
        except KubeError as error:
            if type(error) is not type(self.error):
                log.warning("can't use the lease", lease=str(self._ref), error=str(error))
            self.error, held = error, False
        self.tried, self._renewed = True, held
        return held

    def _note(self, live: Json | None) -> None:
        """Expiry goes by our own clock since the last change, so clocks need not agree."""
        if live != self._live:
            self._live, self._seen_at = live, time.monotonic()

    def _holder(self) -> str:
        return str((self._live or {}).get("spec", {}).get("holderIdentity") or "")

    def _is_free(self) -> bool:
        expired = time.monotonic() - self._seen_at > _DURATION
        return expired or self._holder() in (self._identity, "")

    async def _write(self, holder: str) -> Json:
        spec = {
            "holderIdentity": holder,
            "leaseDurationSeconds": _DURATION,
            "renewTime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
        }
        if self._live is not None:
            marks = {PROBLEM_ANNOTATION: self.next_problem()}
            if (memo := self.next_memo()) is not None:
                marks[CHECKPOINT_ANNOTATION] = f"{self._live['metadata']['uid']} {memo}"
            version = self._live["metadata"]["resourceVersion"]
            metadata = {"resourceVersion": version, "annotations": marks}
            return await self._client.merge(self._ref, {"metadata": metadata, "spec": spec})
        metadata = {"namespace": self._ref.namespace, "name": self._ref.name}
        lease = {"apiVersion": self._ref.api_version, "kind": "Lease", "metadata": metadata}
        return await self._client.create(lease | {"spec": spec})

    async def _release(self) -> None:
        """Saves the next leader the wait."""
        self._renewed = False
        with suppress(KubeError, TimeoutError):
            async with asyncio.timeout(2):
                self._note(await self._client.get_if_exists(self._ref))
                if self._holder() == self._identity:
                    self._note(await self._write(""))
