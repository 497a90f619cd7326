"""Shows a bug of ours in the status, so that an old Ready does not outlive it."""

from contextlib import suppress
from dataclasses import dataclass

from activities.report.draft import Draft
from activities.report.instance_set import SetRecord
from activities.report.publish import publish
from activities.report.subjects import load_rolled
from activities.report.template import Checks, TemplateRecord
from activities.runtime.contracts.instances import APPLY, CHECK_TEMPLATE, OBSERVE, RENDER
from activities.runtime.contracts.rollouts import NOTIFY, ROLLOUT_STEPS
from activities.runtime.contracts.sets import SET_STEPS
from activities.store.record import InstanceRecord
from crds.conditions import ConditionType, Reason
from crds.refs import Subject
from kube.client import Client

_FAILING = {RENDER.name: ConditionType.RENDERED, OBSERVE.name: ConditionType.HEALTHY}


@dataclass(frozen=True)
class Bug:
    step: str
    message: str

    def tell(self, draft: Draft) -> None:
        if self.step in (RENDER.name, APPLY.name):
            draft.generation = draft.instance.generation
        failing = _FAILING.get(self.step, ConditionType.APPLIED)
        draft.conditions.set(failing, False, Reason.INTERNAL_ERROR, self.message)
        draft.not_ready(Reason.INTERNAL_ERROR, self.message)


async def report_bug(kube: Client, subject: Subject, kind: str, step: str, error_type: str) -> None:
    """This never raises, since the bug may be in the very code that writes a status."""
    message = (
        f"The {step} step hit an internal error ({error_type}), and is being retried. This is a"
        ' bug in the operator: look for "internal error" in the worker\'s log.'
    )
    with suppress(Exception):
        if step == CHECK_TEMPLATE.name:
            checks = Checks("Error", {ConditionType.VALID: (False, Reason.INTERNAL_ERROR, message)})
            await (await TemplateRecord.load(kube, subject)).write_checks(checks)
        elif step in (each.name for each in ROLLOUT_STEPS):
            record = await load_rolled(kube, subject, kind)
            await record.report_on_rollout(message, is_stalled=True)
        elif step in (each.name for each in SET_STEPS):
            the_set = await SetRecord.load(kube, subject)
            await the_set.write_condition(
                ConditionType.READY, False, Reason.INTERNAL_ERROR, message
            )
        elif step != NOTIFY.name:
            await publish(await InstanceRecord.load(kube, subject), Bug(step, message))
