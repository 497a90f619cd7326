"""A prune or a finalization that goes on, as a pending activity, while the workflow listens."""

import asyncio
from contextlib import suppress

from temporalio import workflow
from temporalio.exceptions import ActivityError

from activities.contracts import (
    FINALIZE,
    PRUNE,
    CleanupRequest,
    CleanupResult,
    Leftover,
    Revision,
    Subject,
)
from crds.refs import ObjectRef
from workflows import steps


class Cleanup:
    def __init__(self, subject: Subject) -> None:
        self.leftovers: tuple[Leftover, ...] = ()
        self.orphans: tuple[ObjectRef, ...] = ()
        self.finalizing = False
        self.outdated = False
        self._subject = subject
        self._applied: Revision | None = None
        self._abandoned: tuple[str, ...] = ()
        self._pending: workflow.ActivityHandle[CleanupResult] | None = None

    @property
    def running(self) -> bool:
        return self._pending is not None

    @property
    def has_news(self) -> bool:
        return self._pending is not None and self._pending.done()

    async def prune(self, orphans: tuple[ObjectRef, ...], applied: Revision | None) -> None:
        self.orphans, self._applied, self.finalizing = orphans, applied, False
        await self._begin(len(orphans))

    async def hurry(self) -> None:
        """Spares a prune the rest of its backoff."""
        orphans = self.orphans
        await self.stop()
        await self.prune(orphans, self._applied)

    async def finalize(self, size: int, abandoned: tuple[str, ...]) -> None:
        self.orphans, self._abandoned, self.finalizing = (), abandoned, True
        await self._begin(size)

    async def take_news(self) -> None:
        assert self._pending is not None
        pending, self._pending = self._pending, None
        try:
            await self._go_on_from(await pending)
        except ActivityError:  # Someone failed it by hand.
            await self._keep_trying("")

    async def stop(self) -> None:
        """Waits for an attempt in flight, so that no delete can follow the next apply."""
        if pending := self._pending:
            pending.cancel()
            await workflow.wait_condition(pending.done)
            with suppress(ActivityError, asyncio.CancelledError):
                pending.result()
        self._pending, self.leftovers, self.orphans = None, (), ()

    async def _begin(self, size: int) -> None:
        step = FINALIZE if self.finalizing else PRUNE
        request = CleanupRequest(self._subject, self.orphans, self._applied, self._abandoned)
        result = await steps.try_quickly(step, request, self._summary(), size)
        await (self._go_on_from(result) if result else self._keep_trying(""))

    async def _go_on_from(self, result: CleanupResult) -> None:
        self.leftovers, self.outdated = result.leftovers, result.outdated
        if not self.finalizing:
            self.orphans = tuple(leftover.ref for leftover in result.leftovers)
        if result.leftovers:
            await self._keep_trying(result.digest)

    async def _keep_trying(self, known: str) -> None:
        step = FINALIZE if self.finalizing else PRUNE
        request = CleanupRequest(self._subject, self.orphans, self._applied, self._abandoned, known)
        self._pending = steps.start_until_done(step, request, self._summary())
        # A handle that is cancelled before its task has begun never cancels the activity.
        await asyncio.sleep(0)

    def _summary(self) -> str:
        if self.finalizing:
            return "Delete or release all objects"
        return f"Delete or release {len(self.orphans)} orphan{'s' * (len(self.orphans) != 1)}"
