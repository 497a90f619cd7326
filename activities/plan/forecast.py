"""Counts what a revision would do to one instance, by the plan that its pass would carry out."""

from dataclasses import dataclass

from activities.plan.decisions import Create, Defer, Leave, Update
from activities.plan.orphans import plan_prune
from activities.plan.planner import Planner
from activities.read.basis import read_basis
from activities.read.snapshot import take_snapshot
from activities.runtime.failure import Failure
from activities.runtime.toolbox import Toolbox
from activities.store.instance import Instance
from crds.template import Template
from objects.digests import digest_of_set


@dataclass(frozen=True)
class Forecast:
    failure: Failure | None = None
    created: int = 0
    changed: int = 0
    deleted: int = 0
    large_prune: str = ""
    """If the orphans are more than the prune limit allows, this is their digest."""
    shared_crds: tuple[str, ...] = ()
    """The revision would change these CRDs."""
    unchecked: int = 0
    """This many objects can be validated only once a hook or an earlier wave has run."""


async def dry_run(tools: Toolbox, instance: Instance, template: Template) -> Forecast:
    try:
        snapshot = await take_snapshot(tools, instance, await read_basis(tools, instance, template))
        plan = (await Planner.for_pass(snapshot.target, snapshot)).plan
        prune = await plan_prune(tools, instance, snapshot, plan)
    except Failure as failure:
        return Forecast(failure)
    writes = [each for each in plan.decisions if not isinstance(each, Leave)]
    created = [d for d in writes if isinstance(d, Create) or not (d.live or d.wanted.entry)]
    return Forecast(
        created=len(created),
        changed=len(writes) - len(created),
        deleted=len(prune.going) + len(prune.held_for("Limit", "Rollout")),
        unchecked=sum(isinstance(d, Defer) and d.awaits_wave for d in writes),
        large_prune=digest_of_set(large) if (large := prune.held_for("Limit")) else "",
        shared_crds=tuple(
            d.wanted.ref.name for d in writes if d.wanted.is_shared and isinstance(d, Update)
        ),
    )
