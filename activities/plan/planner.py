"""Plans a pass. Apply and repair carry the plan out, preflight counts it, and `diff` prints it."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from activities.plan.admission import governors_of
from activities.plan.decider import Decider
from activities.plan.decisions import (
    Create,
    Decision,
    Defer,
    Recreate,
    Refuse,
    Update,
    Wanted,
    in_apply_order,
)
from activities.read.revision import staging_of
from activities.read.snapshot import Snapshot
from activities.runtime.concurrency import each
from activities.runtime.failure import Failure, Superseded, failing_as
from activities.target.search import Search, search_or_fail
from activities.target.target import Target
from crds.conditions import Reason
from crds.refs import CRD, Identity, ObjectRef
from kube.errors import KindNotServed, KubeError, NotFound, WebhookDown
from objects.fingerprint import Fingerprints
from objects.ownership import annotations_of, is_restored
from rendering.chart_crds import is_shared
from rendering.hooks import INSTALL, hooks_for
from rendering.masking import Masker
from rendering.object_rules import IgnoredFields

_MOST_FINGERPRINTS = 1000  # More would not fit into the status's reserve.
# An earlier wave may bring the kind, the namespace or the webhook that these errors miss.
_PREMATURE = (KindNotServed, NotFound, WebhookDown)


@dataclass(frozen=True)
class Plan:
    by_identity: Mapping[Identity, Decision]
    """There is one decision for each rendered object, in apply order."""
    search: Search
    """If the inventory may lack an object, this has the result of the search by label."""

    @property
    def decisions(self) -> list[Decision]:
        return list(self.by_identity.values())

    @property
    def waves(self) -> list[int]:
        """Even an empty render has one wave."""
        return sorted({each.wanted.wave for each in self.decisions}) or [0]

    @property
    def owned(self) -> list[Decision]:
        """Leaves out the shared CRDs."""
        return [each for each in self.decisions if not each.wanted.is_shared]

    def up_to(self, wave: int) -> list[Decision]:
        return [each for each in self.decisions if each.wanted.wave <= wave]

    def missing(self, deferred: Defer, done: Collection[Identity]) -> list[Identity]:
        """Returns what must be written, besides `done`, before the object can be validated."""
        needs = (key for key in deferred.wanted.needs if not _is_in_place(self.by_identity[key]))
        return [key for key in (*needs, *deferred.governors) if key not in done]

    def prerequisites(self, wave: int, done: Collection[Identity]) -> list[Decision]:
        """Returns what must be carried out, up to that wave, before more can be decided."""
        deferred = (each for each in self.decisions if isinstance(each, Defer))
        needed = {key for each in deferred for key in self.missing(each, done)}
        return [d for d in self.up_to(wave) if d.key in needed and not isinstance(d, Defer)]

    def events_due(self, snapshot: Snapshot) -> list[str]:
        """Returns the events whose hooks have yet to run. Helm has run those of what we adopt."""
        due = snapshot.helm_release.release.pending if snapshot.helm_release else []
        lives = (each.live for each in self.owned if each.live)
        is_adopted = any("meta.helm.sh/release-name" in annotations_of(live) for live in lives)
        is_first = due == INSTALL and snapshot.instance.status.release is None
        return [] if is_first and is_adopted else due


class Planner:
    """Keeps the decisions so far, since some can be made only after others are carried out."""

    def __init__(
        self,
        target: Target,
        objects: Sequence[Wanted],
        masker: Masker,
        fingerprints: Fingerprints | None = None,
        *,
        drops_stray_fields: bool = False,
    ) -> None:
        self._target = target
        self._decisions: dict[Identity, Decision] = {
            w.ref.identity: Defer(w, None) for w in objects
        }
        self._search = Search()
        listed = target.owner.inventory.by_identity
        orphans = [entry.ref for key, entry in listed.items() if key not in self._decisions]
        self.decider = Decider(
            target, masker, orphans, fingerprints, drops_stray_fields=drops_stray_fields
        )

    @classmethod
    async def for_pass(cls, target: Target, snapshot: Snapshot) -> Self:
        """Decides all that can be decided before the first write. Raises the first Failure."""
        saved, inventory = snapshot.stored.render, snapshot.instance.inventory
        ignored = IgnoredFields.of(snapshot.template.spec)
        earlier = saved.last_applied if saved else ()
        staging = staging_of(snapshot.template)
        returning = {
            key
            for key, entry in inventory.by_identity.items()
            if staging and entry.revision and staging.has_left(entry.revision)
        }
        release = snapshot.helm_release
        ran = snapshot.render.hooks if release and not release.has_objects_to_write else ()
        objects = in_apply_order(
            snapshot.objects, inventory, ignored, earlier, snapshot.on_trial, returning, ran
        )
        # A pass that knows of no change is there to find one, so it takes no shortcut.
        is_check = snapshot.is_as_applied and not snapshot.request.for_drift
        # Nor does a new identity, whose rights only a dry run shows.
        is_same_user = saved is not None and saved.applied_as == snapshot.applied_as.user
        are_trusted = is_same_user and not is_check
        fingerprints = Fingerprints(snapshot.fingerprint_key, are_trusted=are_trusted)
        has_room = len(objects) <= _MOST_FINGERPRINTS
        planner = cls(
            target,
            objects,
            snapshot.masker,
            fingerprints if has_room else None,
            drops_stray_fields=snapshot.render.drops_stray_fields,
        )
        # Like an earlier wave, a hook may bring what an object needs.
        plan = await planner.decide(planner.plan.waves[0] - _has_pre_hooks(snapshot))
        if _may_have_unlisted(snapshot, plan, is_check=is_check):
            planner._search = await search_or_fail(target, snapshot.request.late_kinds)
        return planner

    @property
    def plan(self) -> Plan:
        return Plan(dict(self._decisions), self._search)

    async def decide(self, wave: int, done: Collection[Identity] = ()) -> Plan:
        """Decides all that can be validated once `wave` has begun, and raises the first Failure."""
        refused: dict[Identity, Refuse] = {}
        while ready := [d for d in self._ready(wave, done) if d.key not in refused]:
            await each(await self._read(ready), partial(self._decide_or_defer, wave, refused))
        for key in [key for key in self._decisions if key in refused]:
            self._write_governors_first(refused[key], done)
        return self.plan

    async def decide_despite_refusals(self, done: Collection[Identity] = ()) -> Plan:
        """Decides for a repair, which has no gates and goes on past an object that is refused."""
        while ready := self._ready(self.plan.waves[-1], done):
            decided = await each(await self._read(ready), self._decide)
            self._decisions |= {decision.key: decision for decision in decided}
        return self.plan

    def _ready(self, wave: int, done: Collection[Identity]) -> list[Defer]:
        plan = self.plan
        deferred = (d for d in plan.decisions if isinstance(d, Defer) and d.key not in done)
        due = (d for d in deferred if not (d.awaits_wave and d.wanted.wave > wave))
        return [each for each in due if not plan.missing(each, done)]

    async def _read(self, ready: Sequence[Defer]) -> list[Defer]:
        refs = [each.wanted.ref for each in ready if each.wanted.entry]
        with failing_as(Reason.APPLY_FAILED, "can't list the instance's objects"):
            listed = await self._target.list_in_bulk(refs)
        return [replace(each, live=listed.get(each.key)) for each in ready]

    async def _decide(self, deferred: Defer) -> Decision:
        wanted, live = deferred.wanted, deferred.live
        if live is None and (wanted.entry or wanted.is_shared):
            try:
                with failing_as(Reason.APPLY_FAILED, wanted.ref), suppress(KindNotServed):
                    live = await self._target.kube.get_if_exists(wanted.ref)
            except Failure as failure:
                return Refuse(wanted, None, failure)
        return await self.decider.decide(wanted, live)

    async def _decide_or_defer(
        self, wave: int, refused: dict[Identity, Refuse], deferred: Defer
    ) -> None:
        if deferred.awaits_wave:
            await self._require_assumed_scope(deferred.wanted.ref)
        decision = await self._decide(deferred)
        if await self._is_premature(decision, wave):
            self._decisions[decision.key] = replace(deferred, live=decision.live, awaits_wave=True)
        elif not isinstance(decision, Refuse):
            self._decisions[decision.key] = decision
        elif decision.is_by_admission:
            refused[decision.key] = decision
        else:
            raise decision.failure

    async def _is_premature(self, decision: Decision, wave: int) -> bool:
        """Tells whether an earlier wave, or a pre hook that is due, may still lift a refusal."""
        wanted = decision.wanted
        if not isinstance(decision, Refuse):  # They may bring a CRD that has its stray fields.
            return bool(wanted.stray_fields) and wanted.is_custom and wanted.wave > wave
        if issubclass(decision.cause, _PREMATURE):
            return wanted.wave > wave
        is_before_hooks = wave < self.plan.waves[0] and not wanted.is_shared
        return is_before_hooks and await self.decider.depends_on_live_state(decision)

    async def _require_assumed_scope(self, ref: ObjectRef) -> None:
        """The render has taken a kind that was not served yet to be namespaced."""
        with suppress(KubeError):  # The dry run reports the error.
            resource = await self._target.kube.discovery.resource(ref.api_version, ref.kind)
            if ref.namespace and not resource.namespaced:
                raise Superseded(f"{ref.kind} has turned out to be cluster-scoped")

    def _write_governors_first(self, refused: Refuse, done: Collection[Identity]) -> None:
        """Raises the refusal, unless the render changes the rules by which admission has judged."""
        governors = governors_of(refused, [d for d in self.plan.decisions if d.key not in done])
        if not governors:
            raise refused.failure
        keys = [governor.key for governor in governors]
        self._decisions[refused.key] = Defer(refused.wanted, refused.live, governors=keys)
        for governor in governors:
            wanted = replace(governor.wanted, wave=min(governor.wanted.wave, refused.wanted.wave))
            self._decisions[governor.key] = replace(governor, wanted=wanted)


def _is_in_place(need: Decision) -> bool:
    """Tells whether the objects that need this one can be validated before it is written."""
    if isinstance(need, Update | Recreate):
        return need.wanted.ref.group_kind != CRD
    return not isinstance(need, Create | Defer)


def _has_pre_hooks(snapshot: Snapshot) -> bool:
    due = snapshot.helm_release.release.pending if snapshot.helm_release else []
    return bool(due and due[0].startswith("pre") and hooks_for(due[0], snapshot.render.hooks))


def _may_have_unlisted(snapshot: Snapshot, plan: Plan, *, is_check: bool) -> bool:
    instance, saved = snapshot.instance, snapshot.stored.render
    if not instance.protected:  # It has made nothing, but may have found a namesake's objects.
        return any(is_restored(d.live, instance.subject) for d in plan.decisions if d.live)
    if (
        is_check
        or snapshot.request.late_kinds
        or saved is None
        or not instance.inventory.is_settled
    ):
        return True
    written = (obj for obj in saved.last_applied if not is_shared(obj))
    return not all(instance.inventory.get(ObjectRef.of(obj)) for obj in written)
