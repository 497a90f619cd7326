"""One instance's next pass, by the operator's own steps, up to where they would write."""

from contextlib import suppress
from dataclasses import dataclass, field, replace

from activities.inputs.dependencies import unmet_dependency
from activities.inputs.desired import Desired
from activities.inputs.revision import staging_of
from activities.inputs.template import content_mark, hold_reason, permitted_template
from activities.runtime.failure import Failure, masked
from activities.runtime.toolbox import Toolbox
from activities.status.record import InstanceRecord
from activities.sync.change import is_from_helm
from activities.sync.plan import Plan
from crds.conditions import Reason
from crds.refs import CRD, ObjectRef, Subject
from crds.template import Template
from objects.ordering import defined_kind
from rendering.hooks import INSTALL, hooks_for
from rendering.masking import Masker
from rendering.objects import secret_values
from template_operator.errors import CommandError
from template_operator.preview.children import Offspring, offspring_of, removed_children
from template_operator.preview.client import PreviewClient
from template_operator.preview.effects import Effect, Verb, disposals, final_disposals, writes
from template_operator.preview.proposal import Affected, Proposal, record_of
from template_operator.preview.read_only import ReadOnlyClient
from template_operator.preview.renders import render, render_at_least_trust, render_today, trusting
from template_operator.preview.secrecy import Secrecy, has_secrets, sourced_values
from template_operator.terminal import counted

_HELD = {
    Reason.FROZEN: "nothing is applied while sync.mode is off",
    Reason.SUSPENDED: "nothing is applied until it is resumed",
}
_TRUST_ASSUMED = "needs a trusted namespace, which is assumed; pass --trusted-namespaces to check"
_STAND_IN_SUSPECTED = " (the cause may be an input that you may not read)"


@dataclass(frozen=True)
class Preview:
    subject: Subject
    effects: list[Effect] = field(default_factory=list)
    reason: str = ""
    """Why nothing would be applied."""
    message: str = ""
    fails: bool = False
    via: Subject | None = None
    unseen: list[ObjectRef] = field(default_factory=list)
    """What an estimate was not allowed to read."""
    offspring: Offspring = field(default_factory=Offspring, repr=False)


async def preview_instance(
    tools: Toolbox, proposal: Proposal, affected: Affected, trust_is_known: bool
) -> Preview:
    assert isinstance(tools.kube, PreviewClient)
    kube = tools.kube.for_instance(affected.upcoming)
    tools = replace(tools, kube=kube)
    affected = replace(affected, proposed=record_of(kube, affected.proposed.raw))
    unseen = kube.unseen if isinstance(kube, ReadOnlyClient) else set()
    try:
        if affected.is_removed:
            preview = await _deletion(affected)
        else:
            preview = await _pass(tools, proposal, affected, trust_is_known)
    except Failure as failure:
        preview = await _failed(affected, failure, is_blind=bool(unseen))
    return replace(preview, via=affected.via, unseen=sorted(unseen, key=str))


async def _pass(
    tools: Toolbox, proposal: Proposal, affected: Affected, trust_is_known: bool
) -> Preview:
    record = affected.proposed
    if record.deleting:
        return Preview(record.subject, reason="Deleting", message="nothing more is applied")
    template = await permitted_template(tools, record, proposal.templates)
    if held := hold_reason(record, template):
        return Preview(record.subject, reason=held, message=_HELD[held])
    if trust_is_known:
        desired, note = await render(tools, record, template), ""
    else:
        desired, needs_trust = await render_at_least_trust(tools, record, template)
        note = _TRUST_ASSUMED * needs_trust
    plan = Plan.of(tools, record, desired)
    _put_on_trial(record, template, plan)
    secrecy = await _validate(tools, affected, template, desired, plan)
    effects = await disposals(tools, record, plan, desired)
    effects += await writes(tools.kube, plan, secrecy.redactor)
    if effects and (obstacle := await unmet_dependency(trusting(tools), record)):
        if obstacle.has_failed:
            raise Failure(Reason.DEPENDENCY_CYCLE, obstacle.message)
        note = note or f"would wait first. {obstacle.message}"
    note = note or _held_note(effects) or _hooks_note(desired, plan)
    if effects and template.spec.rollout and not staging_of(template):
        note = note or "in its turn of the rollout"
    offspring = await offspring_of(tools.kube, affected, plan, effects, secrecy)
    return Preview(record.subject, effects, message=note, offspring=offspring)


async def _deletion(affected: Affected) -> Preview:
    record = affected.proposed
    effects, release = await final_disposals(record), record.status.release
    hooks = ", and its delete hooks would run" * bool(release and release.has_delete_hooks)
    offspring = Offspring(await removed_children(record.kube, affected, effects))
    message = f"it goes with a change of {affected.via}{hooks}"
    return Preview(record.subject, effects, "Removed", message, offspring=offspring)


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


async def _validate(
    tools: Toolbox, affected: Affected, template: Template, desired: Desired, plan: Plan
) -> Secrecy:
    """Validates the plan, and tells what to hide in it."""
    kube, live, today = tools.kube, affected.live, None
    is_estimate, secrets = isinstance(kube, ReadOnlyClient), list(affected.secrets)
    if live and (is_estimate or secrets or desired.secrets or has_secrets(live)):
        today = await render_today(tools, live)
    if isinstance(kube, ReadOnlyClient):
        if secrets:  # A parent may have put a Secret's value, unknown here, into a source.
            secrets += sourced_values(desired, today)
        if today:
            await _render_again(tools, affected.proposed, template, desired, today)
        kube.baseline.set_objects(desired, live, today)
    await plan.validate()
    secrets += secret_values([change.live for change in plan.changes if change.live])
    return Secrecy.of(live, [desired, today], secrets)


async def _render_again(
    tools: Toolbox, record: InstanceRecord, template: Template, desired: Desired, today: Desired
) -> None:
    """Shows the baseline which values can't be compared with the live ones."""
    kube = tools.kube
    assert isinstance(kube, ReadOnlyClient)
    has_same_inputs = desired.basis.values_digest == today.basis.values_digest
    if kube.unseen or (has_same_inputs and desired.objects != today.objects):
        # A chart that looks for its own Secret most likely keeps the password that it finds.
        # Beside a parameter's stand-in that is not assumed, since it could hide a real change.
        asked = {(each.kind, each.namespace or "", each.name) for each in desired.lookups}
        unseen = {(ref.kind, ref.namespace, ref.name) for ref in kube.unseen}
        looks_up = bool(unseen) and unseen <= asked
        with suppress(Failure):
            again = await render(trusting(tools), record, template, variant=1)
            kube.baseline.set_second_render(
                again.objects, keeps_generated=has_same_inputs or looks_up
            )


def _put_on_trial(record: InstanceRecord, template: Template, plan: Plan) -> None:
    """New content of a Template with a rollout would be its next revision."""
    is_proposed = template.spec.rollout and not staging_of(template)
    if is_proposed and record.status.applied_content != content_mark(template):
        for change in plan.changes:
            change.on_trial = (record.status.applied_revision or 1) + 1


def _held_note(effects: list[Effect]) -> str:
    count = sum(effect.verb == Verb.HOLD for effect in effects)
    return f"would hold {counted(count, 'orphan')} until approved" if count else ""


def _hooks_note(desired: Desired, plan: Plan) -> str:
    due = desired.release.release.pending if desired.release else []
    if due == INSTALL and is_from_helm(plan.changes):
        return ""
    hooks = [
        f"{ObjectRef.of(hook)} ({event})"
        for event in due
        for hook in hooks_for(event, desired.render.hooks)
    ]
    return f"would run the hooks {', '.join(hooks)}" if hooks else ""
