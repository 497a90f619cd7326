"""The writes of one apply step. The intent and the render are stored before each batch."""

import asyncio
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from activities.inputs.basis import still_holds
from activities.inputs.stable_values import is_worth_saving, may_generate_values
from activities.runtime.activity import outage_has_lasted
from activities.runtime.contracts import Obstacle
from activities.runtime.failure import Failure, Superseded, failing_as
from activities.runtime.toolbox import Toolbox
from activities.status.audit import Audit
from activities.status.inventory import Inventory
from activities.status.record import InstanceRecord
from activities.status.report import Report
from activities.status.saved_render import SavedRender
from activities.sync.change import Change, entries_of, is_from_helm
from activities.sync.holds import Holds
from activities.sync.hooks import Hooks, HookSet
from activities.sync.passes import Pass
from activities.sync.plan import Plan
from activities.sync.search import Search, search_owned
from crds.base import Json
from crds.conditions import Reason
from crds.instance import Release
from crds.refs import ObjectRef
from objects.ownership import labels_of
from rendering.chart_crds import is_shared
from rendering.hooks import DELETE, INSTALL, hooks_for

_CATCH_UP_SECONDS = 3.0
_MOST_UNLISTED = 50


class Applying:
    def __init__(self, tools: Toolbox, current: Pass) -> None:
        assert current.desired is not None
        self.current = current
        self.record = current.record
        self.desired = current.desired
        self.plan = Plan.of(tools, self.record, self.desired, current.store.saved)
        is_unchanged = self.record.status.applied_inputs == self.desired.basis.digest
        self._is_check = is_unchanged and not current.request.for_drift
        """A pass that knows of no change is there to find one, so it takes no shortcut."""
        self.plan.use_fingerprints(self.desired.fingerprint_key, trusts=not self._is_check)
        self.audit = Audit(current.request.cause)
        self.search = Search()
        self.holds = Holds(tools, self.record, self.desired.template)
        self.is_new = True
        """What has been applied in full needs no gates: a pass for it only repairs drift."""
        self._tools = tools
        self._hooks = Hooks(tools, self.record, self.audit)
        self._release = self.desired.release.release if self.desired.release else None

    @property
    def finished_release(self) -> Release | None:
        if self._release is None:
            return None
        has_hooks = any(hooks_for(event, self.desired.render.hooks) for event in DELETE)
        return self._release.model_copy(
            update={"pending": [], "run": None, "has_delete_hooks": has_hooks or None}
        )

    def new_report(self) -> Report:
        """With the entries of all that has been written."""
        report = self.current.new_report()
        report.inventory.put_first(entries_of(c for c in self.plan.changes if c.done))
        if not self.current.is_saved:  # Their key is part of the saved render.
            report.inventory.forget_fingerprints()
        self.current.describe_lookups(report)
        return report

    async def validate(self) -> None:
        await self.plan.validate()
        status, late_kinds = self.record.status, self.current.request.late_kinds
        if self._is_check or late_kinds or not self._is_complete(Inventory(status)):
            self.search = await search_owned(self.record, late_kinds)
        if status.applied_inputs == self.desired.basis.digest:
            self.is_new = False
        elif status.applied_inputs:
            held = Inventory(status).held()
            has_orphans = set(self.plan.orphans(Inventory(status), self.desired.looked_up)) - {
                *held
            }
            self.is_new = bool(has_orphans) or any(change.writes for change in self.plan.changes)

    def _is_complete(self, inventory: Inventory) -> bool:
        """Whether it lists all that was last written, and nothing may have been written since."""
        if (saved := self.current.store.saved) is None:
            return False
        owned = (obj for obj in saved.last_applied if not is_shared(obj))
        return inventory.is_settled and inventory.lists(map(ObjectRef.of, owned))

    async def run_pre_hooks(self) -> Obstacle | None:
        """As under Helm, only the shared CRDs are written before them."""
        release, known = self._release, self.record.status.release
        if release is None or not (release.pending or (known and known.run)):
            return None
        if release.pending == INSTALL and known is None and is_from_helm(self.plan.changes):
            release.pending = []
        if not self.desired.render.hooks and not (known and known.run):
            return None
        await self._write([change for change in self.plan.changes if change.is_shared])
        release.has_delete_hooks = known.has_delete_hooks if known else None
        await self._hooks.begin(release)
        return await self._hooks.run("pre", self._hook_set)

    async def write_up_to(self, wave: int) -> list[Change]:
        await self._validate_once_caught_up(wave)
        while prerequisites := self.plan.prerequisites(wave):
            await self._write(prerequisites)
            await self._validate_once_caught_up(wave)
        await self._write(changes := self.plan.up_to(wave))
        return changes

    async def run_post_hooks(self) -> Obstacle | None:
        if (
            not self.desired.render.hooks
            or not (stored := self.record.status.release)
            or not stored.pending
        ):
            return None
        report = self.new_report()
        assert report.status.release and self.finished_release
        report.status.release.has_delete_hooks = self.finished_release.has_delete_hooks
        await self.record.write(report)
        return await self._hooks.run("post", self._hook_set)

    @property
    def _hook_set(self) -> HookSet:
        desired, helm = self.desired, self.desired.template.spec.helm
        assert helm is not None
        return HookSet(
            desired.render.hooks, helm.hook_timeout, desired.masker, desired.basis.own_digest
        )

    async def _write(self, changes: Sequence[Change]) -> None:
        is_writing = any(change.writes for change in changes)
        with failing_as(Reason.APPLY_FAILED, "can't record the objects in the instance"):
            if not await self._record_first_intent(changes):
                await self._record_intent(changes, is_writing=is_writing)
        if is_writing and not self.audit.summary:
            await self._require_current()
        saved = self.current.store.saved
        before = self._without_aliases(saved.last_applied, changes) if saved else []
        is_all = len(changes) == len(self.plan.changes)
        await self._save(None if is_all else _overlaid(before, changes))
        try:
            await self.plan.write(changes, self.audit)
        except Failure:
            await self._save(_overlaid(before, [change for change in changes if change.done]))
            raise

    async def _record_first_intent(self, changes: Sequence[Change]) -> bool:
        """Saves a write where a search by label would tell a successor all that a status does."""
        is_plain = (
            self.record.status.tracked_gvks is None
            and not self.current.has_sources
            and len(changes) == len(self.plan.changes) <= _MOST_UNLISTED
            and all(change.is_plain_creation for change in changes)
        )
        return is_plain and await self.plan.record_first_intent()

    async def _record_intent(self, changes: Sequence[Change], *, is_writing: bool) -> None:
        await self.record.add_finalizer()
        report = self.current.new_report(is_interim=self.record.first_applied)
        if not self.record.first_applied:
            self.current.describe_parameters(report)
        report.inventory.include(self.search.entries)
        if is_writing and report.status.applied_inputs != self.desired.basis.digest:
            report.status.applied_inputs = None
        await self.plan.record_intent(changes, report)

    def _without_aliases(self, objects: list[Json], changes: Sequence[Change]) -> list[Json]:
        """An object that moves to another API group must not be repaired through the old one."""
        wanted = {change.ref.identity for change in self.plan.changes}
        places = {_place(change.ref) for change in changes}
        return [
            obj
            for obj in objects
            if (ref := ObjectRef.of(obj)).identity in wanted or _place(ref) not in places
        ]

    async def _require_current(self) -> None:
        """A successor leaves no trace in the status if a label or a source was changed back.

        The last attempt goes on regardless, so that a restless source can't starve the apply.
        """
        record = self.record
        relabelled = labels_of(record.raw) != record.instance.metadata.labels
        if (self.current.has_sources or relabelled) and not outage_has_lasted():
            latest = InstanceRecord(record.kube, record.subject, record.raw)
            if not await still_holds(self._tools, latest, self.desired.basis.digest):
                raise Superseded("an input changed before the first write")

    async def _save(self, written: list[Json] | None) -> None:
        current, template = self.current, self.desired.template
        if not is_worth_saving(template):
            current.is_saved = False
            return
        saved = current.store.saved
        render = self.desired.to_save(written, saved)
        is_same = saved and saved == replace(render, values_digest=saved.values_digest)
        # Without generated values, a saved render that looks outdated costs only a fresh one.
        is_enough = bool(is_same) and not may_generate_values(template)
        cause = "" if is_enough else await current.store.save(render)
        if cause and self.desired.render.has_generated_values and not _has_values(saved, render):
            raise Failure(
                Reason.APPLY_FAILED,
                "generated values are applied only once they are saved, and the saved render can't"
                f" be written to a Secret in the namespace {self._tools.namespace}: {cause}",
            )
        current.is_saved = not cause

    async def _validate_once_caught_up(self, wave: int) -> None:
        """The API server's discovery, schemas, RBAC and admission follow a write by a moment."""
        deadline = time.monotonic() + _CATCH_UP_SECONDS
        while time.monotonic() < deadline:
            with suppress(Failure):
                return await self.plan.validate(wave)
            await asyncio.sleep(0.2)
        return await self.plan.validate(wave)


def _has_values(saved: SavedRender | None, render: SavedRender) -> bool:
    """Whether the saved render would give the same generated values as the new one."""
    if saved is None or (saved.generated, saved.rotation) != (render.generated, render.rotation):
        return False
    return not render.chart_generates or saved.as_release() == render.as_release()


def _overlaid(objects: list[Json], changes: Iterable[Change]) -> list[Json]:
    merged = {ObjectRef.of(obj).identity: obj for obj in objects}
    return list((merged | {change.ref.identity: change.desired for change in changes}).values())


def _place(ref: ObjectRef) -> tuple[str, str, str]:
    return ref.kind, ref.namespace, ref.name
