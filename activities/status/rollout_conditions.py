"""The conditions that say what `status.rollout` says, for `kubectl wait`, Flux and Argo CD."""

from activities.status.conditions import Conditions
from crds.base import Json
from crds.conditions import ConditionType as Type
from crds.conditions import Reason
from crds.rollout import Phase
from crds.template import TemplateStatus

ROLLOUT_CONDITIONS = (Type.ROLLED_OUT, Type.RECONCILING, Type.STALLED)


def describe_rollout(status: TemplateStatus, template: Json) -> None:
    generation = template["metadata"]["generation"]
    conditions, rollout = Conditions(status.conditions, generation), status.rollout
    holding: dict[Type, bool | None] = {}
    reason, message = str(Reason.PENDING), "The rollout has yet to see this generation."
    if "rollout" not in template["spec"]:
        status.rollout = status.revision_key = None
    elif rollout is None or rollout.observed_generation != generation:
        holding = {Type.ROLLED_OUT: None, Type.RECONCILING: True}
    else:
        reason, message = rollout.phase, rollout.message
        holding[Type.ROLLED_OUT] = rollout.phase == Phase.COMPLETE
        if rollout.is_stalled:
            holding[Type.STALLED] = True
        elif rollout.is_under_way:
            holding[Type.RECONCILING] = True
    for type_ in ROLLOUT_CONDITIONS:
        if type_ in holding:
            conditions.set(type_, holding[type_], reason, message)
        else:
            conditions.drop(type_)
