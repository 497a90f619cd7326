"""The repair step undoes drift from the saved render, while no new render can be applied.

Each object goes back to the version last written to it. It never renders, and never prunes.
"""

import asyncio
from contextlib import suppress

import structlog

from activities.act.attempt import Attempt
from activities.act.writer import Writer
from activities.plan.decisions import Defer, Refuse, in_apply_order
from activities.plan.planner import Planner
from activities.read.principal import require_account, target_for
from activities.read.template import freezes, read_template, require_permitted, why_not_synced
from activities.report.findings import DriftRepaired
from activities.report.outcomes import Outcomes
from activities.report.passes import Intent
from activities.runtime.contracts.instances import PassRequest, Repaired
from activities.runtime.failure import SubjectGone, UnlessItFails, masker_for
from activities.runtime.toolbox import Toolbox
from activities.store.instance import Instance
from activities.store.saved_render import load_render
from crds.refs import ObjectRef
from rendering.object_rules import IgnoredFields
from rendering.objects import secret_values

log = structlog.get_logger()


async def repair(tools: Toolbox, request: PassRequest) -> Repaired:
    with suppress(SubjectGone):
        attempt = await Attempt.begin(tools, request.subject, request.cause)
        with UnlessItFails():
            if planner := await _planner(tools, attempt.instance, request):
                user = {"user": planner.decider.target.principal.user}
                attempt = attempt.acting_as(attempt.applied_as.model_copy(update=user))
                return await _repair(attempt, planner, request)
    return Repaired()


async def _planner(tools: Toolbox, instance: Instance, request: PassRequest) -> Planner | None:
    """Returns None, or raises Failure, if the saved render may not be applied now."""
    if instance.deleting or not instance.protected or not instance.status.saved_render:
        return None
    # A hook may have stopped the old version in order to migrate its data.
    if instance.status.release and instance.status.release.pending:
        return None
    if (saved := (await load_render(tools, instance.subject)).render) is None:
        return None
    # The instance may refer to another Template by now, but this one rendered the objects.
    ref = ObjectRef.template(saved.template_namespace, saved.template_name)
    template = await read_template(tools.kube, ref)
    await require_permitted(tools.kube, template, instance.subject.namespace)
    objects, target = saved.last_applied, target_for(tools, instance, template)
    await require_account(target, request.watches.account)
    target.require_in_scope(objects)
    if freezes(template) or why_not_synced(instance, template):
        return None
    ignored, newer = IgnoredFields.of_json(saved.ignore_fields), IgnoredFields.of(template.spec)
    with suppress(ValueError):
        newer.check()
        ignored += newer
    secrets = [*saved.secrets, *await asyncio.to_thread(secret_values, objects)]
    wanted = in_apply_order(objects, instance.inventory, ignored, objects, hooks=saved.hooks)
    masker = masker_for(objects, secrets)
    return Planner(target, wanted, masker, drops_stray_fields=saved.drops_stray_fields)


async def _repair(attempt: Attempt, planner: Planner, request: PassRequest) -> Repaired:
    plan, writer = await planner.decide_despite_refusals(), Writer(attempt, planner.decider)
    in_the_way = {ref.identity for ref in request.in_the_way}
    cleared = {d.key: d.wanted.ref for d in plan.decisions if d.key in in_the_way and not d.live}
    while due := [
        each
        for each in plan.decisions
        if each.writes and not isinstance(each, Defer | Refuse)
        if each.key not in cleared and each.key not in writer.outcomes
    ]:
        await attempt.publish(Intent(due, attempt.id))
        await writer.write_all(due)
        for outcome in writer.outcomes.values():
            if outcome.failure and outcome.failure.outage:
                raise outcome.failure
        plan = await planner.decide_despite_refusals({*writer.done, *cleared})
    for refused in (each for each in plan.decisions if isinstance(each, Refuse)):
        log.warning("can't repair an object", error=refused.failure.message)

    entries = filter(None, map(attempt.instance.inventory.get, cleared.values()))
    way_is_clear = any(entry.uid for entry in entries)
    outcomes = Outcomes(list(writer.outcomes.values()))
    await attempt.publish(DriftRepaired(outcomes, list(cleared.values())))
    await attempt.announce_writes()
    return Repaired(outcomes.first_written, way_is_clear)
