"""Validates a render against the live cluster, object by object, and carries the result out."""

import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby
from typing import Self

import structlog

from activities.inputs.desired import Desired
from activities.inputs.rendered import Render
from activities.inputs.revision import staging_of
from activities.runtime.concurrency import each
from activities.runtime.failure import Failure, Superseded, failing_as
from activities.runtime.toolbox import Toolbox
from activities.status.audit import Audit
from activities.status.inventory import Inventory, by_identity
from activities.status.record import CONFLICT_ATTEMPTS, InstanceRecord
from activities.status.report import Report
from activities.status.saved_render import SavedRender
from activities.sync.admission import governors_of
from activities.sync.change import Action, Change, changes_for, entries_of
from activities.sync.fence import Fence, new_step_id
from activities.sync.fingerprint import Fingerprints
from activities.sync.refusals import Refused, refusal_of
from activities.sync.search import list_in_bulk
from activities.sync.writer import Writer
from crds.base import Json
from crds.conditions import Reason
from crds.refs import Identity, ObjectRef
from kube.errors import (
    Conflict,
    KindNotServed,
    KubeError,
    NamespaceTerminating,
    NotFound,
    Rejected,
)
from objects.first_kinds import MOST_KINDS, first_kinds_annotation
from objects.ordering import in_tiers
from rendering.hooks import hooks_for
from rendering.masking import Masker
from rendering.object_rules import IgnoredFields

_MOST_FINGERPRINTS = 1000  # More would not fit into the status's reserve.

log = structlog.get_logger()


class Plan:
    def __init__(
        self,
        tools: Toolbox,
        record: InstanceRecord,
        objects: list[Json],
        ignored: IgnoredFields,
        masker: Masker,
        last_applied: Sequence[Json] = (),
    ) -> None:
        self._recorded = by_identity(record.status)
        self.changes = changes_for(objects, self._recorded)
        earlier = {ObjectRef.of(obj).identity: obj for obj in last_applied}
        for change in self.changes:
            change.was_applied = earlier.get(change.ref.identity) == change.desired
        self.attempted: Sequence[Change] = ()
        """The changes of a write that failed."""
        self._kube = tools.kube
        self._record = record
        self._subject = record.subject
        self._first_pass = not record.first_applied
        self._masker = masker
        self._fence = Fence(record)
        self._writer = Writer(tools, record, ignored, self._fence)
        self._step_id = new_step_id()
        self._render: Render | None = None
        self._first_turn = self.waves[0]

    @classmethod
    def of(
        cls,
        tools: Toolbox,
        record: InstanceRecord,
        desired: Desired,
        saved: SavedRender | None = None,
    ) -> Self:
        ignored = IgnoredFields.of(desired.template.spec)
        last_applied = saved.last_applied if saved else ()
        plan = cls(tools, record, desired.objects, ignored, desired.masker, last_applied)
        plan._render = desired.render
        due = desired.release.release.pending if desired.release else []
        if due and due[0].startswith("pre") and hooks_for(due[0], desired.render.hooks):
            plan._first_turn -= 1  # Like an earlier wave, a hook may bring what an object needs.
        if staging := staging_of(desired.template):
            for change in plan.changes:
                change.on_trial = staging.on_trial
        return plan

    def use_fingerprints(self, key: str, *, trusts: bool) -> None:
        """Each object gets one. With `trusts`, one that still has its own needs no dry run."""
        if len(self.changes) <= _MOST_FINGERPRINTS:
            self._writer.fingerprints = Fingerprints(key, trusts)

    @property
    def unvalidated(self) -> list[Change]:
        return [change for change in self.changes if change.action is None]

    @property
    def waves(self) -> list[int]:
        """Never empty."""
        return sorted({change.wave for change in self.changes}) or [0]

    def up_to(self, wave: int) -> list[Change]:
        return [change for change in self.changes if change.wave <= wave]

    @property
    def owned(self) -> list[ObjectRef]:
        """The rendered objects, without the shared CRDs."""
        return [change.ref for change in self.changes if not change.is_shared]

    def orphans(self, inventory: Inventory, looked_up: Iterable[Identity]) -> list[ObjectRef]:
        """An owned CRD that has turned out to be shared is one, so that the prune releases it."""
        return inventory.orphans([*self.owned, *self.new_hooks(inventory)], looked_up)

    def new_hooks(self, inventory: Inventory) -> list[ObjectRef]:
        """The ordinary objects that the render now has as hooks, whether it runs or skips them."""
        if self._render is None:
            return []
        run = {ObjectRef.of(hook).identity for hook in self._render.hooks}
        return [
            ref
            for ref in inventory.orphans(self.owned)
            if ref.identity in run or f"{ref.kind} {ref.name}" in self._render.skipped_hooks
        ]

    def prerequisites(self, wave: int) -> list[Change]:
        """What must be written, up to that wave, before more can be validated."""
        needed = {need for change in self.unvalidated for need in change.missing}
        return [c for c in self.up_to(wave) if c in needed and c.action is not None]

    async def validate(self, wave: int | None = None, *, keep_going: bool = False) -> None:
        """Dry-runs all that can be validated at the turn of `wave`, by default the first.

        Writes nothing. Raises the first Failure or, with `keep_going`, leaves the refused objects
        out of the plan.
        """
        turn = self._first_turn if wave is None else wave
        refused: dict[Change, Refused] = {}
        validate = (
            self._validate_or_skip
            if keep_going
            else partial(self._validate_or_defer, turn, refused)
        )
        while ready := [
            change
            for change in self.unvalidated
            if change not in refused
            and not change.missing
            and not (change.deferred and change.wave > turn)
        ]:
            await self._read_recorded_in_bulk(ready)
            await each(ready, validate)
        for change in filter(refused.__contains__, self.changes):
            self._write_governors_first(change, refused[change])

    def _write_governors_first(self, change: Change, refusal: Refused) -> None:
        """Raises the refusal, unless the render changes the rules by which admission has judged."""
        if not (governors := governors_of(change, refusal.message, self.changes)):
            raise refusal
        change.governors = governors
        for governor in governors:
            governor.wave = min(governor.wave, change.wave)

    async def record_intent(self, changes: Sequence[Change], report: Report) -> None:
        """Lists the objects in the status before they are written, so that no crash leaks one."""
        report.inventory.include(entries_of(changes))
        report.inventory.mark_pending((c.ref for c in changes if c.writes), self._step_id)
        began = time.monotonic()
        await self._record.write(report)
        self._fence.passed(began)

    async def record_first_intent(self) -> bool:
        """Records only the kinds, with the finalizer. False if that is not possible."""
        gvks, began = {change.ref.gvk for change in self.changes}, time.monotonic()
        if not 0 < len(gvks) <= MOST_KINDS:
            return False
        if not await self._record.add_finalizer(first_kinds_annotation(self._subject.uid, gvks)):
            return False
        self._fence.passed(began)
        return True

    async def write(self, changes: Sequence[Change], audit: Audit) -> None:
        """Carries out validated changes, and raises the first Failure at the end.

        An object that is refused stops no other. An outage stops all.
        """
        with suppress(Failure):
            for _, wave in groupby([c for c in changes if not c.done], lambda change: change.wave):
                for batch in in_tiers(wave, lambda change: change.ref):
                    await each(batch, partial(self._write_or_note_failure, audit))
        if failure := next((change.failure for change in changes if change.failure), None):
            self.attempted = changes
            raise failure

    def record_attempt(self, report: Report) -> None:
        """Puts the result of a failed write into the inventory."""
        if self.attempted:
            report.inventory.put_first(entries_of(self.attempted))
            unsure = (c.ref for c in self.attempted if c.writes and _may_still_land(c))
            report.inventory.mark_pending(unsure, self._step_id)

    async def _write_or_note_failure(self, audit: Audit, change: Change) -> None:
        try:
            await self._on_current_version(change, self._writer.write, self._fence)
        except Failure as failure:
            change.failure = failure
            if failure.outage:
                raise
        else:
            change.done = True
            if change.written:
                verb = (
                    "recreated" if change.replaced else "created" if change.created else "updated"
                )
                audit.note(
                    "deleted" if change.replaced and not change.created else verb, change.ref
                )

    async def _validate_or_defer(
        self, turn: int, refused: dict[Change, Refused], change: Change
    ) -> None:
        try:
            if change.deferred:
                await self._require_assumed_scope(change)
            await self._validate(change)
        except Refused as refusal:
            if refusal.is_premature and change.wave > turn:
                change.deferred = True
            elif refusal.is_from_admission:
                refused[change] = refusal
            else:
                raise

    async def _require_assumed_scope(self, change: Change) -> None:
        with suppress(KubeError):  # The dry run reports it.
            resource = await self._kube.discovery.resource(change.ref.api_version, change.ref.kind)
            if change.ref.namespace and not resource.namespaced:
                raise Superseded(f"{change.ref.kind} has turned out to be cluster-scoped")

    async def _validate_or_skip(self, change: Change) -> None:
        try:
            await self._validate(change)
        except Failure as failure:
            log.warning("can't repair an object", error=failure.message)
            change.action, change.failure, change.done = Action.NONE, failure, True

    async def _read_recorded_in_bulk(self, changes: Sequence[Change]) -> None:
        refs = [change.ref for change in changes if change.ref.identity in self._recorded]
        with failing_as(Reason.APPLY_FAILED, "can't list the instance's objects"):
            found = await list_in_bulk(self._kube, self._subject, refs)
        for change in changes:
            change.live = found.get(change.ref.identity)

    async def _validate(self, change: Change) -> None:
        if change.live is None and (change.recorded or change.is_shared):
            with failing_as(Reason.APPLY_FAILED, change.ref), suppress(KindNotServed):
                change.live = await self._kube.get_if_exists(change.ref)
        await self._on_current_version(change, self._writer.dry_run)
        entry = change.recorded
        is_ours = change.live is not None and not change.is_shared
        change.in_doubt = is_ours and (entry is None or bool(entry.pending_write))

    async def _on_current_version(
        self,
        change: Change,
        attempt: Callable[[Change], Awaitable[None]],
        fence: Fence | None = None,
    ) -> None:
        """Reads the object again, and checks whose it is again, whenever it has moved on."""
        try:
            for remaining in reversed(range(CONFLICT_ATTEMPTS)):
                try:
                    return await attempt(change)
                except NamespaceTerminating:
                    if self._first_pass:
                        raise
                    # One namespace that is slow to go must not hold up a parent's other children.
                    change.action, change.live = Action.NONE, None
                    return None
                except (Conflict, NotFound, Rejected) as error:
                    live = await self._kube.get_if_exists(change.ref)
                    if not remaining or (live == change.live and not isinstance(error, Conflict)):
                        raise
                    change.live, change.moved = live, fence is not None
                if fence:
                    await fence.check_since(time.monotonic())
        except KubeError as error:
            wanted = {each.ref.identity for each in self.changes}
            orphans = [ObjectRef.of_entry(e) for k, e in self._recorded.items() if k not in wanted]
            failure = await refusal_of(self._kube, change, error, self._masker, orphans)
        # Out here, so that the unmasked error is not even the context.
        raise failure


def _may_still_land(change: Change) -> bool:
    """A write that was refused is over, unlike one that got no answer or an earlier step's."""
    return change.in_doubt or (change.failure is not None and change.failure.outage)
