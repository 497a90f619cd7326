"""Previews one instance's next pass with the operator's own planner."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Literal

from activities.plan.planner import Plan, Planner
from activities.read.dependencies import unmet_dependency
from activities.read.principal import require_account, target_for
from activities.read.revision import staging_of
from activities.read.snapshot import Snapshot
from activities.read.template import permitted_template, why_not_synced
from activities.runtime.failure import Failure, masked
from activities.runtime.toolbox import Toolbox
from activities.store.instance import Instance
from crds.conditions import Reason
from crds.principals import OPERATOR, TENANT
from crds.refs import CRD, ObjectRef, Subject
from crds.template import Template
from objects.ordering import defined_kind
from rendering.hooks import hooks_for
from rendering.masking import Masker
from rendering.objects import secret_values
from template_operator.errors import CommandError
from template_operator.preview.children import Offspring, offspring_of, removed_children
from template_operator.preview.client import MissingRight, PreviewClient
from template_operator.preview.effects import Effect, Verb, disposals, final_disposals, writes
from template_operator.preview.proposal import Affected, Proposal
from template_operator.preview.read_only import ReadOnlyClient
from template_operator.preview.renders import render, render_at_least_trust, render_today, trusting
from template_operator.preview.secrecy import Secrecy, has_secrets, sourced_values
from template_operator.terminal import counted

_WHY_NOT_APPLIED = {
    Reason.FROZEN: "nothing is applied while sync.mode is off",
    Reason.SUSPENDED: "nothing is applied until it is resumed",
    Reason.AWAITING_TURN: "nothing is applied until its turn in the rollout",
}
_TRUST_ASSUMED = "needs a trusted namespace, which is assumed; pass --trusted-namespaces to check"
_STAND_IN_SUSPECTED = " (the cause may be an input that you may not read)"


@dataclass(frozen=True)
class Preview:
    subject: Subject
    effects: list[Effect] = field(default_factory=list)
    reason: str = ""
    """This says why nothing would be applied."""
    message: str = ""
    fails: bool = False
    via: Subject | None = None
    unseen: list[ObjectRef] = field(default_factory=list)
    """An estimate was not allowed to read these."""
    offspring: Offspring = field(default_factory=Offspring, repr=False)
    noun: Literal["instance", "set"] = "instance"


async def preview_instance(
    tools: Toolbox, proposal: Proposal, affected: Affected, trust_is_known: bool
) -> Preview:
    assert isinstance(tools.kube, PreviewClient)
    kube = tools.kube.for_instance(affected.upcoming)
    tools = replace(tools, kube=kube)
    unseen = kube.unseen if isinstance(kube, ReadOnlyClient) else set()
    try:
        if affected.is_removed:
            preview = await _deletion(tools, affected)
        else:
            preview = await _pass(tools, proposal, affected, trust_is_known)
    except Failure as failure:
        preview = await _failed(affected, failure, is_blind=bool(unseen))
    return replace(preview, via=affected.via, unseen=sorted(unseen, key=str))


async def _pass(
    tools: Toolbox, proposal: Proposal, affected: Affected, trust_is_known: bool
) -> Preview:
    instance = affected.proposed
    if instance.deleting:
        return Preview(instance.subject, reason="Deleting", message="nothing more is applied")
    template = await permitted_template(tools, instance, proposal.templates)
    if reason := why_not_synced(instance, template):
        return Preview(instance.subject, reason=reason, message=_WHY_NOT_APPLIED[reason])
    stand_in = await _take_on_identity(tools, instance, template, trust_is_known)
    if trust_is_known:
        snapshot, note = await render(tools, instance, template), ""
    else:
        snapshot, needs_trust = await render_at_least_trust(tools, instance, template)
        note = _TRUST_ASSUMED * needs_trust
    snapshot = _on_trial_if_new(snapshot)
    plan, secrecy = await _plan(tools, affected, template, snapshot)
    effects = await disposals(tools, snapshot, plan)
    effects += await writes(tools.kube, plan, secrecy.redactor)
    if effects and (obstacle := await unmet_dependency(trusting(tools), instance)):
        if obstacle.has_failed:
            raise Failure(Reason.DEPENDENCY_CYCLE, obstacle.message)
        note = note or f"would wait first. {obstacle.message}"
    note = note or _held_note(effects) or _hooks_note(snapshot, plan)
    if effects and template.spec.rollout and not staging_of(template):
        note = note or "in its turn of the rollout"
    note = "; ".join(filter(None, [note, stand_in if effects else ""]))
    offspring = await offspring_of(tools.kube, affected, plan, effects, secrecy)
    return Preview(instance.subject, effects, message=note, offspring=offspring)


async def _take_on_identity(
    tools: Toolbox, instance: Instance, template: Template, trust_is_known: bool
) -> str:
    """Lets the client act as the instance's identity. Returns a note if the user may not."""
    kube, target = tools.kube, target_for(tools, instance, template)
    assert isinstance(kube, PreviewClient)
    principal, record = target.principal, instance.status.applied_as
    is_assumed_trusted = not trust_is_known and not (record and record.user == TENANT.user)
    if principal == OPERATOR or (principal == TENANT and is_assumed_trusted):
        return ""
    with suppress(MissingRight):
        await require_account(target)
    if isinstance(kube, ReadOnlyClient) or principal.account in kube.upcoming:
        return ""  # An account that a parent has yet to create has no rights to try.
    if await kube.may_impersonate(principal.user):
        return ""
    return f"checked with your own rights, since you may not impersonate {principal.user}"


async def _deletion(tools: Toolbox, affected: Affected) -> Preview:
    instance = affected.proposed
    effects, release = await final_disposals(tools, instance), instance.status.release
    hooks = ", and its delete hooks would run" * bool(release and release.has_delete_hooks)
    offspring = Offspring(await removed_children(tools.kube, affected, effects))
    message = f"it goes with a change of {affected.via}{hooks}"
    return Preview(instance.subject, effects, "Removed", message, offspring=offspring)


async def _failed(affected: Affected, failure: Failure, *, is_blind: bool) -> Preview:
    subject, message = affected.proposed.subject, failure.message
    if affected.secrets:
        message = await masked(message, Masker(affected.secrets))
    if failure.outage:
        raise CommandError(f"instance {subject}: {message}") from None
    for ref, crd in affected.upcoming.items() if failure.reason == Reason.APPLY_FAILED else ():
        if ref.group_kind == CRD and message.startswith(f"{defined_kind(crd)[1]} "):
            return Preview(subject, reason="Skipped", message=f"a parent writes {ref} first")
    if is_blind and failure.reason == Reason.TEMPLATE_EXECUTION_FAILED:
        message += _STAND_IN_SUSPECTED
    return Preview(subject, reason=failure.reason, message=message, fails=True)


async def _plan(
    tools: Toolbox, affected: Affected, template: Template, snapshot: Snapshot
) -> tuple[Plan, Secrecy]:
    """Returns the plan, and what to hide in it."""
    kube, live, today = tools.kube, affected.live, None
    is_estimate, secrets = isinstance(kube, ReadOnlyClient), list(affected.secrets)
    if live and (is_estimate or secrets or snapshot.secrets or has_secrets(live)):
        today = await render_today(tools, live)
    if isinstance(kube, ReadOnlyClient):
        if secrets:  # A parent may have put a Secret's value, unknown here, into a source.
            secrets += sourced_values(snapshot, today)
        if today:
            await _render_again(tools, affected.proposed, template, snapshot, today)
        kube.baseline.set_objects(snapshot, live, today)
    plan = (await Planner.for_pass(snapshot.target, snapshot)).plan
    secrets += secret_values([decision.live for decision in plan.decisions if decision.live])
    return plan, Secrecy.of(live, [snapshot, today], secrets)


async def _render_again(
    tools: Toolbox, instance: Instance, template: Template, snapshot: Snapshot, today: Snapshot
) -> None:
    """Shows the baseline which values can't be compared with the live ones."""
    kube = tools.kube
    assert isinstance(kube, ReadOnlyClient)
    has_same_inputs = snapshot.basis.values_digest == today.basis.values_digest
    if kube.unseen or (has_same_inputs and snapshot.objects != today.objects):
        # A chart that looks for its own Secret most likely keeps the password that it finds.
        # Beside a parameter's stand-in that is not assumed, since it could hide a real change.
        asked = {(each.kind, each.namespace or "", each.name) for each in snapshot.lookups}
        unseen = {(ref.kind, ref.namespace, ref.name) for ref in kube.unseen}
        looks_up = bool(unseen) and unseen <= asked
        with suppress(Failure):
            again = await render(trusting(tools), instance, template, variant=1)
            kube.baseline.set_second_render(
                again.objects, keeps_generated=has_same_inputs or looks_up
            )


def _on_trial_if_new(snapshot: Snapshot) -> Snapshot:
    """New content of a Template with a rollout would be its next revision."""
    template, status = snapshot.template, snapshot.instance.status
    is_proposed = template.spec.rollout and not staging_of(template)
    if is_proposed and status.applied_content != template.spec.content_mark:
        return replace(snapshot, on_trial=(status.applied_revision or 1) + 1)
    return snapshot


def _held_note(effects: list[Effect]) -> str:
    count = sum(effect.verb == Verb.HOLD for effect in effects)
    return f"would hold {counted(count, 'orphan')} until approved" if count else ""


def _hooks_note(snapshot: Snapshot, plan: Plan) -> str:
    hooks = [
        f"{ObjectRef.of(hook)} ({event})"
        for event in plan.events_due(snapshot)
        for hook in hooks_for(event, snapshot.render.hooks)
    ]
    return f"would run the hooks {', '.join(hooks)}" if hooks else ""
