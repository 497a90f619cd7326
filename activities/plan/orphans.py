"""Plans the prune: which owned objects are orphans, and which of those may go now."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from activities.plan.consent import why_consent_is_needed
from activities.plan.fates import may_be_shared, would_hold
from activities.plan.holds import (
    Held,
    Orphan,
    PruneLimits,
    approved_by_rollout,
    holds_for,
    take_approval,
)
from activities.plan.planner import Plan
from activities.read.revision import staging_of
from activities.read.snapshot import Snapshot
from activities.runtime.activity import new_step_id
from activities.runtime.concurrency import each
from activities.runtime.toolbox import Toolbox
from activities.store.instance import Instance
from activities.store.inventory import NOT_READY_WHILE_HELD, Inventory
from activities.target.target import Owned, Target
from crds.instance import RenderedResource
from crds.names import APPROVE_PRUNE_ANNOTATION
from crds.refs import ObjectRef
from kube.errors import KubeError
from objects.ownership import asks_to_be_kept, is_terminating


@dataclass(frozen=True)
class Unrendered:
    """Sorts the entries that name no rendered object."""

    orphans: Sequence[RenderedResource]
    new_hooks: Sequence[RenderedResource]
    """The render now has these objects as hooks, whether it runs or skips them."""
    aliases: Sequence[RenderedResource]
    """These name a rendered object through another API group."""


@dataclass(frozen=True)
class PrunePlan:
    unrendered: Unrendered
    held: Mapping[ObjectRef, Held]
    approved: Sequence[ObjectRef]
    approval_request: str | None
    limits: PruneLimits

    @property
    def going(self) -> list[ObjectRef]:
        """The prune deletes or releases these, by what it finds when it reads them again."""
        return [entry.ref for entry in self.unrendered.orphans if entry.ref not in self.held]

    @property
    def awaits_consent(self) -> bool:
        return any(each.hold in NOT_READY_WHILE_HELD for each in self.held.values())

    def held_for(self, *causes: str) -> list[ObjectRef]:
        return [ref for ref, each in self.held.items() if each.hold in causes]


def sort_unrendered(inventory: Inventory, snapshot: Snapshot, plan: Plan) -> Unrendered:
    """An owned CRD that has turned out to be shared is an orphan, so that the prune releases it."""
    rendered = {each.key for each in plan.owned}
    uids = {each.live["metadata"]["uid"] for each in plan.owned if each.live}
    hooks = {ObjectRef.of(hook).identity for hook in snapshot.render.hooks}
    orphans, new_hooks, aliases = [], [], []
    for entry in inventory.together_with(plan.search.entries):
        if (key := entry.ref.identity) in rendered:
            continue
        if entry.uid in uids:
            aliases.append(entry)
        elif entry.hook:
            continue
        elif key in hooks or f"{entry.kind} {entry.name}" in snapshot.render.skipped_hooks:
            new_hooks.append(entry)
        elif key not in snapshot.looked_up:
            orphans.append(entry)
    return Unrendered(orphans, new_hooks, aliases)


async def plan_prune(tools: Toolbox, latest: Instance, snapshot: Snapshot, plan: Plan) -> PrunePlan:
    """Reads the orphans and judges them. An apply does so last, so that a wait costs no reads."""
    target, staging = (
        Target.of(tools, latest, snapshot.target.principal),
        staging_of(snapshot.template),
    )
    rendered = [each.wanted.ref for each in plan.owned]
    unrendered = sort_unrendered(latest.inventory, snapshot, plan)
    approved = approved_by_rollout(unrendered.orphans, staging)
    decided = set(approved)
    undecided = [e for e in unrendered.orphans if not (e.approved or e.ref in decided)]
    orphans = await each(await target.read(undecided), partial(_judge, target, rendered))

    own, before = snapshot.template.spec.sync.prune_limit, snapshot.instance.status
    limits = PruneLimits.of(tools.prune_limit if own is None else own, before)
    held = holds_for(orphans, rendered, limits, staging)
    given = latest.annotations.get(APPROVE_PRUNE_ANNOTATION)
    let_go, request = take_approval(
        held, latest.inventory.approval_request or "", given, new_step_id()
    )
    for ref in let_go:
        del held[ref]
    if not any(each.hold == "Limit" for each in held.values()):
        limits = limits.after(rendered)
    return PrunePlan(unrendered, held, [*approved, *let_go], request, limits)


async def _judge(target: Target, rendered: Sequence[ObjectRef], owned: Owned) -> Orphan:
    entry, live, error = owned
    if live is None or is_terminating(live):
        return Orphan(entry, is_unread=error is not None)
    try:
        objection = await why_consent_is_needed(target, live)
        # What the prune is sure to release instead of deleting needs no consent.
        is_released = objection and (
            asks_to_be_kept(live)
            or any(would_hold(live, ref) for ref in rendered)
            or await may_be_shared(target, live)
        )
    except KubeError:
        return Orphan(entry, live, is_unread=True)
    return Orphan(entry, live, objection="" if is_released else objection)
