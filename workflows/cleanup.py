"""A prune or a finalization that goes on, as a pending activity, while the workflow listens."""

import asyncio
from contextlib import suppress
from dataclasses import replace

from temporalio import workflow
from temporalio.exceptions import ActivityError

from activities.runtime.contracts.instances import (
    FINALIZE,
    PRUNE,
    Applied,
    CleanupRequest,
    CleanupResult,
    PendingDelete,
)
from activities.runtime.contracts.step import Step
from crds.refs import ObjectRef
from workflows import steps
from workflows.state import InstanceState


class Cleanup:
    def __init__(self, state: InstanceState) -> None:
        self.pending_deletes: tuple[PendingDelete, ...] = ()
        self.orphans: tuple[ObjectRef, ...] = ()
        self.finalizing = False
        self.finalized = False
        self._state = state
        self._pruning = CleanupRequest(state.subject)
        self._activity: workflow.ActivityHandle[CleanupResult] | None = None

    @property
    def running(self) -> bool:
        return self._activity is not None

    @property
    def has_result(self) -> bool:
        return self._activity is not None and self._activity.done()

    async def prune(self, applied: Applied, cause: str) -> None:
        self.orphans, self.finalizing = applied.orphans, False
        self._pruning = CleanupRequest(
            self._state.subject,
            revision=applied.revision,
            inputs_digest=applied.inputs_digest,
            cause=cause,
            unannounced=applied.unannounced,
        )
        await self._begin(len(self.orphans))

    async def finalize(self) -> None:
        self.orphans, self.finalizing = (), True
        await self._begin(self._state.applied.size if self._state.applied else 0)

    async def retry_now(self) -> None:
        """Spares a prune the rest of its backoff."""
        orphans = self.orphans
        await self.cancel()
        self.orphans, self.finalizing = orphans, False
        await self._begin(len(orphans))

    async def take_result(self) -> None:
        assert self._activity is not None
        finished, self._activity = self._activity, None
        try:
            await self._go_on_from(await finished)
        except ActivityError:  # Someone failed it by hand.
            await self._keep_trying("")

    async def cancel(self) -> None:
        """Waits for an attempt in flight, so that no delete can follow the next apply."""
        if running := self._activity:
            running.cancel()
            await workflow.wait_condition(running.done)
            with suppress(ActivityError, asyncio.CancelledError):
                running.result()
        self._activity, self.pending_deletes, self.orphans = None, (), ()

    async def _begin(self, size: int) -> None:
        result = await steps.try_quickly(self._step, self._request(""), self._summary(), size)
        await (self._go_on_from(result) if result else self._keep_trying(""))

    async def _go_on_from(self, result: CleanupResult) -> None:
        self.pending_deletes = result.pending_deletes
        self._pruning = replace(self._pruning, unannounced="")
        if not self.finalizing:
            self.orphans = tuple(pending.ref for pending in result.pending_deletes)
        if result.pending_deletes:
            await self._keep_trying(result.digest)
        elif self.finalizing:
            self.finalized = not self._state.must_finalize_again
        # It takes a pass to report that the instance is frozen now.
        elif result.outdated or (self._state.applied and self._state.applied.freezes):
            self._state.schedule.pass_due_by(workflow.time())

    async def _keep_trying(self, last_digest: str) -> None:
        request = self._request(last_digest)
        self._activity = steps.start_until_done(self._step, request, self._summary())
        # Lets the handle's task begin. Cancelled before that, it would not cancel the activity.
        await asyncio.sleep(0)

    @property
    def _step(self) -> Step[CleanupRequest, CleanupResult]:
        return FINALIZE if self.finalizing else PRUNE

    def _request(self, last_digest: str) -> CleanupRequest:
        if self.finalizing:
            subject, kinds = self._state.subject, self._state.unfinalized_kinds
            return CleanupRequest(
                subject,
                unfinalized_kinds=kinds,
                last_digest=last_digest,
                dependent_namespaces=self._state.dependent_namespaces,
                applied_as=self._state.applied_as,
            )
        return replace(self._pruning, orphans=self.orphans, last_digest=last_digest)

    def _summary(self) -> str:
        if self.finalizing:
            return "Delete or release all objects"
        return f"Delete or release {len(self.orphans)} orphan{'s' * (len(self.orphans) != 1)}"
