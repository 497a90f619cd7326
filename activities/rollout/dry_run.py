"""What a revision would do to one instance, by the steps of a pass up to where they would write."""

from contextlib import suppress
from dataclasses import dataclass

from activities.inputs.basis import read_basis
from activities.inputs.desired import desired_state
from activities.runtime.failure import Failure, Superseded
from activities.runtime.toolbox import Toolbox
from activities.status.inventory import Inventory
from activities.status.record import InstanceRecord
from activities.status.saved_render import RenderStore
from activities.sync.change import Action
from activities.sync.holds import Holds, digest_of_set
from activities.sync.plan import Plan
from crds.template import Template


@dataclass(frozen=True)
class Outcome:
    failure: Failure | None = None
    created: int = 0
    changed: int = 0
    deleted: int = 0
    large_prune: str = ""
    """A digest of the orphans, if they are more than the prune limit allows."""
    shared_crds: tuple[str, ...] = ()
    """Those that it would change."""


async def dry_run(tools: Toolbox, record: InstanceRecord, template: Template) -> Outcome:
    """One outage is no verdict, so it is tried again."""
    with suppress(Superseded):
        outcome = await _dry_run(tools, record, template)
        if not (outcome.failure and outcome.failure.outage):
            return outcome
    return await _dry_run(tools, record, template)


async def _dry_run(tools: Toolbox, record: InstanceRecord, template: Template) -> Outcome:
    try:
        basis, store = await read_basis(tools, record, template), RenderStore(tools, record.subject)
        await store.load()
        desired = await desired_state(tools, record, basis, store.saved)
        plan, holds, status = (
            Plan.of(tools, record, desired, store.saved),
            Holds(tools, record, template),
            record.status,
        )
        await plan.validate()
        orphans = plan.orphans(Inventory(status), desired.looked_up)
        new = set(orphans).difference(Inventory(status).held("Rollback", "Data"))
        await holds.sort_out(status, orphans, plan.owned)
    except Failure as failure:
        return Outcome(failure)
    writes = [change for change in plan.changes if change.action != Action.NONE]
    created = [c for c in writes if c.action == Action.CREATE or not (c.live or c.recorded)]
    return Outcome(
        created=len(created),
        changed=len(writes) - len(created),
        deleted=len(new),
        large_prune=digest_of_set(holds.over_limit) if holds.over_limit else "",
        shared_crds=tuple(c.ref.name for c in writes if c.is_shared and c.action == Action.UPDATE),
    )
