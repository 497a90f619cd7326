"""A Template's workflow has one step, which keeps its finalizer, strict policy and status."""

from contextlib import aclosing, suppress

from activities.read.basis import helm_environment
from activities.read.controls import check_controls
from activities.read.revision import staged_template, staging_of, stored_or_recovered
from activities.read.template import is_permitted
from activities.report.instance_set import SetRecord
from activities.report.template import Checks, TemplateRecord
from activities.runtime.contracts.instances import TemplateVerdict
from activities.runtime.failure import Failure, SubjectDeleting, SubjectGone, failing_as
from activities.runtime.toolbox import Toolbox
from activities.store.ledger import LedgerStore
from activities.store.listing import publish, withdraw
from activities.store.revisions import discard_all, discard_revisions
from activities.strict.enforce import enforce, lift
from crds.conditions import ConditionType as Type
from crds.conditions import Reason
from crds.names import API_VERSION, INSTANCE_KIND
from crds.refs import ObjectRef, Subject, template_ref_of
from crds.template import Template
from kube.client import Client, Selection
from kube.errors import Forbidden
from objects.health import condition_of
from objects.ownership import is_terminating
from rendering.object_rules import IgnoredFields
from rendering.parameters import check_defaults, trial_values

_USERS_NAMED = 3


async def check_template(tools: Toolbox, subject: Subject) -> TemplateVerdict:
    try:
        return await _check_or_let_go(tools, await TemplateRecord.load(tools.kube, subject))
    except (SubjectGone, SubjectDeleting):
        with suppress(SubjectGone, Forbidden):  # The watcher may be unable to list the sets.
            await SetRecord.read(tools.kube, subject)
            return TemplateVerdict.GONE
        await lift(tools.kube, subject, was_strict=False)
        await withdraw(tools.kube, subject, was_published=False)
        await discard_all(tools, subject)
        return TemplateVerdict.GONE


async def _check_or_let_go(tools: Toolbox, record: TemplateRecord) -> TemplateVerdict:
    await record.add_finalizer()
    checks = Checks()
    template = _parse(record, checks)
    if is_terminating(record.raw):
        users = await _users(tools.kube, template) if template else []
        if not users:
            await lift(tools.kube, record.subject, was_strict=_was_strict(record))
            await withdraw(tools.kube, record.subject, was_published=_was_published(record))
            await discard_all(tools, record.subject)
            await record.remove_finalizer()
            return TemplateVerdict.GONE
        message = (
            f"It is still used by {', '.join(users)}. Delete them, or change their templateRef."
        )
        checks.failed(Type.DELETING, Reason.DELETION_BLOCKED, message)
    if template:
        if template.spec.rollout is None:
            await discard_revisions(tools, template)
        await _set_enforcement(tools, record, template, checks)
        await _set_listing(tools, record, template, checks)
        await _validate(tools, template, checks)
    await record.write_checks(checks)
    return TemplateVerdict.RETRY if checks.worth_retrying else TemplateVerdict.SETTLED


def _parse(record: TemplateRecord, checks: Checks) -> Template | None:
    try:
        with failing_as(Reason.VALIDATION_FAILED, "the spec is invalid"):
            return Template.model_validate(record.raw)
    except Failure as failure:
        checks.failed(Type.VALID, Reason.VALIDATION_FAILED, failure.message, "Invalid")
        return None


async def _users(kube: Client, template: Template) -> list[str]:
    """Names the first few permitted instances. One that is being deleted needs no Template."""
    wanted = ObjectRef.template(template.metadata.namespace, template.metadata.name)
    users: list[str] = []
    async with aclosing(kube.pages(Selection(API_VERSION, INSTANCE_KIND))) as pages:
        async for page in pages:
            for instance in page["items"]:
                ref = ObjectRef.of(instance)
                if template_ref_of(instance) != wanted or is_terminating(instance):
                    continue
                if await is_permitted(kube, template, ref.namespace):
                    users.append(str(ref))
                if len(users) > _USERS_NAMED:
                    return [*users[:_USERS_NAMED], "others"]
    return users


def _was_strict(record: TemplateRecord) -> bool:
    conditions = record.raw.get("status", {}).get("conditions", [])
    return any(condition.get("reason") == Reason.POLICY_ACTIVE for condition in conditions)


def _was_published(record: TemplateRecord) -> bool:
    return bool(condition_of(record.raw, Type.PUBLISHED) == "True")


async def _set_listing(
    tools: Toolbox, record: TemplateRecord, template: Template, checks: Checks
) -> None:
    if template.spec.description is None or is_terminating(record.raw):
        await withdraw(record.kube, record.subject, was_published=_was_published(record))
        return
    try:
        with failing_as(Reason.LISTING_FAILED, "can't publish the Template"):
            stable = await _stable(tools, record) if template.spec.rollout else template
            staging = staging_of(stable)
            await publish(record.kube, stable, staging.known_parameters if staging else ())
        checks.passed(Type.PUBLISHED, Reason.LISTED)
    except Failure as failure:
        checks.failed(Type.PUBLISHED, Reason.LISTING_FAILED, failure.message)


async def _stable(tools: Toolbox, record: TemplateRecord) -> Template:
    stored = await LedgerStore(tools, record.subject).peek()
    return await staged_template(
        tools, record.raw, stored_or_recovered(stored, record.raw, {}), None
    )


async def _set_enforcement(
    tools: Toolbox, record: TemplateRecord, template: Template, checks: Checks
) -> None:
    if template.spec.sync.mode != "strict":
        await lift(record.kube, record.subject, was_strict=_was_strict(record))
        return
    try:
        await enforce(record.kube, record.subject, await _ignored_fields(tools, record, template))
        checks.passed(Type.ENFORCEMENT_ACTIVE, Reason.POLICY_ACTIVE)
    except Failure as failure:
        checks.failed(Type.ENFORCEMENT_ACTIVE, Reason.POLICY_INACTIVE, failure.message)


async def _ignored_fields(
    tools: Toolbox, record: TemplateRecord, template: Template
) -> IgnoredFields:
    """One policy guards all instances, and some of them may still run the stable revision."""
    ignored = IgnoredFields.of(template.spec)
    if template.spec.rollout:
        with failing_as(Reason.POLICY_INACTIVE, "can't read the Template's revisions"):
            stable = await _stable(tools, record)
        if stable.spec.object_rules != template.spec.object_rules:
            ignored += IgnoredFields.of(stable.spec)
    return ignored


async def _validate(tools: Toolbox, template: Template, checks: Checks) -> None:
    """Stops at the first check that fails. `current` says how that failure is reported."""
    current = (Type.VALID, Reason.VALIDATION_FAILED, "Invalid")
    try:
        with failing_as(Reason.VALIDATION_FAILED, "can't check the Template"):
            await tools.renderer.check_syntax(template)
            await check_controls(tools.renderer, template.subject, template.spec.rollout)
            checks.passed(Type.VALID, Reason.VALIDATION_SUCCEEDED)

            current = (Type.PARAMETERS_VALID, Reason.INVALID_PARAMETER, "Invalid")
            check_defaults(template.spec)
            checks.passed(Type.PARAMETERS_VALID, Reason.ALL_PARAMETERS_RESOLVED)

            current = (Type.SOURCE_ACCESSIBLE, Reason.REPOSITORY_UNREACHABLE, "Error")
            if helm := await helm_environment(tools, template):
                await tools.renderer.fetch_chart(template, helm)
                checks.passed(Type.SOURCE_ACCESSIBLE, Reason.REPOSITORY_REACHABLE)

            current = (Type.DRY_RUN_RENDERED, Reason.RENDER_FAILED, "Error" if helm else "Invalid")
            if (values := trial_values(template.spec)) is None:
                message = "A parameter has no default value, so only an instance can be rendered."
                checks.failed(Type.DRY_RUN_RENDERED, Reason.DRY_RUN_SKIPPED, message)
            else:
                await tools.renderer.trial_render(template, values, helm)
                checks.passed(Type.DRY_RUN_RENDERED, Reason.RENDER_SUCCEEDED)
    except Failure as failure:
        check, reason, phase = current
        checks.failed(check, reason, failure.message, phase)
