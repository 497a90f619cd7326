"""Tells how a pass goes: what it is about to write, and each way in which it can end."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from activities.plan.decisions import Decision
from activities.plan.orphans import PrunePlan
from activities.read.findings import Findings
from activities.read.lookups import out_of_bounds
from activities.read.revision import staging_of
from activities.read.snapshot import PartialSnapshot, Snapshot
from activities.read.template import freezes, why_not_synced
from activities.report.draft import Draft
from activities.report.findings import tell_findings
from activities.report.outcomes import Outcome, Outcomes
from activities.runtime.contracts.instances import Obstacle
from activities.runtime.failure import Failure
from activities.store.inventory import PRUNE, entry_for
from activities.target.search import Search
from crds.base import Json
from crds.conditions import ConditionType as Type
from crds.conditions import Reason
from crds.instance import AskedApis, Release, RenderedResource, ResolvedParameter, Wait
from crds.refs import ObjectRef
from objects.claims import remembered_prefixes
from rendering.chart_apis import by_group, served_digest


@dataclass(frozen=True)
class Intent:
    """Lists objects before they are written, so that no crash leaks one."""

    decisions: Sequence[Decision]
    step_id: str

    def tell(self, draft: Draft) -> None:
        owned = [each for each in self.decisions if not each.wanted.is_shared]
        draft.inventory.include(Outcome.untried(each).entry for each in owned)
        writing = (each.wanted.ref for each in self.decisions if each.writes)
        draft.inventory.mark_pending(writing, self.step_id)


@dataclass(frozen=True)
class PassWrites:
    """Goes with each Intent of a pass."""

    snapshot: Snapshot
    search: Search
    outcomes: Outcomes
    is_writing: bool

    def tell(self, draft: Draft) -> None:
        # Synced is left alone until the pass ends, or a frozen instance's Ready would seem current.
        first_applied = draft.instance.first_applied
        _tell_reading(draft, self.snapshot, self.outcomes, sets_synced=not first_applied)
        if not first_applied:
            _tell_parameters(draft, self.snapshot)
        draft.inventory.include(self.search.entries)
        draft.status.applied_as = self.snapshot.applied_as
        if self.is_writing:
            _tell_release(draft, self.snapshot)
        if self.is_writing and not self.snapshot.is_as_applied:
            draft.status.applied_inputs = None


@dataclass(frozen=True)
class HookProgress:
    release: Release
    entry: RenderedResource | None = None
    deleted: Sequence[ObjectRef] = ()

    def tell(self, draft: Draft) -> None:
        draft.status.release = self.release.model_copy(deep=True)
        if self.entry:
            draft.inventory.replace([self.entry])
        if self.deleted:
            draft.inventory.drop({ref.identity for ref in self.deleted})


@dataclass(frozen=True)
class PassSkipped:
    """The instance is frozen or suspended, or stays as it is until its turn in a rollout."""

    snapshot: PartialSnapshot
    reason: Reason
    found: Sequence[Json]
    """A search by label has found these objects."""
    restored_parameters: list[ResolvedParameter] | None = None
    """This is set for an instance that has been restored without its status."""

    def tell(self, draft: Draft) -> None:
        _tell_reading(draft, self.snapshot, sets_synced=False)
        draft.synced(self.reason, "", self.snapshot.revision)
        if self.found:
            draft.inventory.include(entry_for(ObjectRef.of(obj), obj) for obj in self.found)
        if self.restored_parameters is not None:
            draft.status.resolved_parameters = self.restored_parameters or None
            draft.status.first_applied_at = draft.now
        draft.passed(Type.TARGET_NAMESPACE_ALLOWED)
        draft.answered(self.snapshot.turn, self.snapshot.set_turn, self.snapshot.reconcile)
        if self.reason == Reason.FROZEN:
            draft.frozen()
        elif self.reason == Reason.AWAITING_TURN:
            draft.awaiting_turn()
        draft.conclude()


@dataclass(frozen=True)
class PassWaits:
    snapshot: PartialSnapshot
    wait: Wait
    obstacle: Obstacle
    outcomes: Outcomes = field(default_factory=Outcomes)
    awaited: Sequence[ObjectRef] = ()

    def tell(self, draft: Draft) -> None:
        _tell_reading(draft, self.snapshot, self.outcomes)
        if isinstance(self.snapshot, Snapshot):
            _tell_objects(draft, self.snapshot, self.outcomes)
            draft.status.applied_inputs = None
            draft.passed(Type.RENDERED)
        else:
            draft.passed(Type.TARGET_NAMESPACE_ALLOWED)
        draft.inventory.mark_awaited(self.awaited)
        draft.used(self.snapshot.revision)
        draft.waiting(self.wait, self.obstacle)


@dataclass(frozen=True)
class PassFailed:
    snapshot: PartialSnapshot
    failure: Failure
    search: Search
    outcomes: Outcomes

    def tell(self, draft: Draft) -> None:
        seen = self.snapshot
        _tell_reading(draft, seen, self.outcomes)
        if not why_not_synced(draft.instance, seen.template):
            draft.used(seen.revision)
        if isinstance(seen, Snapshot):
            _tell_objects(draft, seen, self.outcomes)
            # Once applied, the recorded values must stay, as outputs find their objects by them.
            if not draft.instance.first_applied:
                _tell_parameters(draft, seen)
        if self.search.entries:
            draft.inventory.include(self.search.entries)
        if self.failure.reason == Reason.NAMESPACE_NOT_PERMITTED:
            draft.status.default_sources = None  # It is to learn nothing of the Template.
        elif self.failure.reason == Reason.REVISION_NOT_FOUND:
            draft.conditions.drop(Type.PINNED)
        draft.answered(seen.turn, seen.set_turn, seen.reconcile)
        draft.failed(self.failure, self._reached)

    @property
    def _reached(self) -> Type | None:
        """Gives the last step that the pass got to. The failure may belong to a later one."""
        seen, failure = self.snapshot, self.failure
        if isinstance(seen, Snapshot) or (seen.basis and not failure.outage):
            return Type.RENDERED
        if seen.basis or (seen.template and failure.reason == Reason.TEMPLATE_EXECUTION_FAILED):
            return Type.PARAMETERS_VALID
        return Type.TARGET_NAMESPACE_ALLOWED if seen.template else None


@dataclass(frozen=True)
class PassApplied:
    """Outputs and health go into the same write as Ready, so that whoever waits finds them."""

    snapshot: Snapshot
    search: Search
    outcomes: Outcomes
    prune: PrunePlan
    findings: Findings
    stray_fields: str = ""
    """This names the fields that were left out, since their kinds lack them."""

    def tell(self, draft: Draft) -> None:
        snapshot, status, release = self.snapshot, draft.status, self.snapshot.helm_release
        _tell_reading(draft, snapshot, self.outcomes)
        draft.inventory.replace(())  # Even an empty render has an inventory from now on.
        _tell_objects(draft, snapshot, self.outcomes)
        _tell_parameters(draft, snapshot)
        self._tell_prune(draft)
        status.applied_inputs = snapshot.basis.digest
        status.release = release.finished(snapshot.render.hooks) if release else None
        status.claim_prefixes = remembered_prefixes(status.claim_prefixes, snapshot.objects)
        draft.inventory.untrack(self.search.searched)
        draft.passed(Type.APPLIED)
        draft.hooks(ran=bool(snapshot.render.hooks), skipped=snapshot.render.skipped_hooks)
        draft.stray_fields(self.stray_fields)
        status.asked_apis = _asked_apis(snapshot)
        if freezes_at_once(snapshot, self.prune):
            draft.synced(Reason.FROZEN)
        tell_findings(draft, self.findings, snapshot.request.watches)
        if not self.prune.going:  # Otherwise it is the prune that ends the pass.
            draft.applied(snapshot.revision)
            draft.clean_pass()

    def _tell_prune(self, draft: Draft) -> None:
        prune, inventory, status = self.prune, draft.inventory, draft.status
        inventory.drop({entry.ref.identity for entry in prune.unrendered.aliases})
        # A hook is no orphan, and is not kept in sync.
        inventory.replace(
            entry_for(entry.ref, None).model_copy(update={"hook": True, "uid": entry.uid})
            for entry in prune.unrendered.new_hooks
        )
        for entry in filter(None, map(inventory.get, prune.approved)):
            entry.approved = True
        for entry in inventory.entries:
            entry.held = held.hold if (held := prune.held.get(entry.ref)) else None
            if entry.held:
                entry.status = entry.message = None
            if entry.held == "Rollout":
                entry.revision = self.snapshot.on_trial or entry.revision
            if entry.held and entry.pending_write == PRUNE:  # An earlier prune may yet delete it.
                entry.pending_write = self.outcomes.step_id
        inventory.mark_pending(prune.going, PRUNE)
        status.held_orphans = prune.approval_request
        status.object_count, status.child_count = prune.limits.counts_to_record


def freezes_at_once(snapshot: Snapshot, prune: PrunePlan) -> bool:
    return freezes(snapshot.template) and not (prune.going or prune.awaits_consent)


def _asked_apis(snapshot: Snapshot) -> AskedApis | None:
    groups, helm = snapshot.render.api_groups, snapshot.basis.helm
    if not (groups and helm):
        return None
    return AskedApis(groups=groups, served=served_digest(groups, by_group(helm.api_versions)))


def _tell_release(draft: Draft, snapshot: Snapshot) -> None:
    """A Helm release counts from its first write. One that has hooks is recorded with them."""
    known = draft.status.release
    if snapshot.helm_release and not snapshot.render.hooks and not (known and known.run):
        draft.status.release = snapshot.helm_release.finished([])


def _tell_reading(
    draft: Draft,
    seen: PartialSnapshot,
    outcomes: Outcomes | None = None,
    *,
    sets_synced: bool = True,
) -> None:
    """Sets what every pass sets, however it ends."""
    draft.generation, request = seen.instance.generation, seen.request
    draft.source_watches(request.watches.sources if seen.has_sources else None)
    if seen.template:
        draft.status.default_sources = seen.default_sources or None
        draft.pin(staging.pin if (staging := staging_of(seen.template)) else None)
        draft.status.newer_revision = (staging and staging.newest) or None
    # The identity of another Template takes over only when that is about to write.
    known = draft.status.applied_as
    if seen.applied_as and (known is None or known.template == seen.applied_as.template):
        draft.status.applied_as = seen.applied_as
    if seen.template and sets_synced:
        reason = why_not_synced(draft.instance, seen.template) or Reason.SYNC_ACTIVE
        draft.synced(reason, request.fight_over, seen.revision)
    if isinstance(seen, Snapshot) and outcomes and outcomes.is_saved is not None:
        draft.status.saved_render = seen.basis.own_digest if outcomes.is_saved else None
        draft.status.observed_rotation = seen.rotation or None


def _tell_objects(draft: Draft, snapshot: Snapshot, outcomes: Outcomes) -> None:
    if owned := outcomes.owned:
        _tell_release(draft, snapshot)
        draft.inventory.put_first(each.entry for each in owned)
        unsure = (each.wanted.ref for each in owned if each.may_still_land)
        draft.inventory.mark_pending(unsure, outcomes.step_id)
    # Without the saved render, which holds their key, the fingerprints are of no use.
    for entry in draft.inventory.entries if outcomes.is_saved is False else ():
        entry.fingerprint = None
    own = {ObjectRef.of(obj).identity for obj in snapshot.objects} | snapshot.looked_up
    draft.lookups(snapshot.lookups, out_of_bounds(snapshot.lookups, own))


def _tell_parameters(draft: Draft, snapshot: Snapshot) -> None:
    draft.status.resolved_parameters = snapshot.recorded_parameters or None
    draft.status.matched_namespaces = snapshot.basis.inputs.matched_namespaces or None
