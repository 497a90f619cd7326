"""This step keeps a set's finalizer and the policy that locks its instances."""

from activities.report.instance_set import SetRecord
from activities.runtime.contracts.sets import SetChecked
from activities.runtime.failure import Failure, SubjectDeleting, SubjectGone, raise_new_outage
from activities.runtime.toolbox import Toolbox
from activities.store.revisions import discard_all, reset_ledger
from activities.strict.enforce import lift, lock_instances
from crds.conditions import ConditionType, Reason
from crds.refs import Subject
from crds.rollout import content_in
from objects.ownership import is_terminating


async def check_set(tools: Toolbox, subject: Subject) -> SetChecked:
    try:
        record = await SetRecord.load(tools.kube, subject)
        await record.add_finalizer()
        if is_terminating(record.raw):
            return SetChecked(is_deleting=True)
        if "rollout" not in record.raw["spec"]:
            await _keep_baseline(tools, record)
        return SetChecked(is_unguarded=not await _lock(record))
    except (SubjectGone, SubjectDeleting):
        await lift(tools.kube, subject, was_strict=False)
        await discard_all(tools, subject)
        return SetChecked(is_gone=True)


async def _keep_baseline(tools: Toolbox, record: SetRecord) -> None:
    """The next edit may add a rollout, whose first revision is then what the members have now."""
    generation, content = record.raw["metadata"]["generation"], content_in(record.raw["spec"])
    await reset_ledger(
        tools,
        record.subject,
        generation,
        content,
        lambda old: not old or old.generation < generation,
    )


async def _lock(record: SetRecord) -> bool:
    type_ = ConditionType.ENFORCEMENT_ACTIVE
    try:
        await lock_instances(record.kube, record.subject)
    except Failure as failure:
        raise_new_outage(failure)
        await record.write_condition(type_, False, failure.reason, failure.message)
        return False
    await record.write_condition(type_, True, Reason.POLICY_ACTIVE)
    return True
