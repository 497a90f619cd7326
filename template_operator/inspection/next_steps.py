"""Says what to do about something that is stuck. The runbook has the longer form."""

from crds.conditions import Reason
from crds.names import SET_KIND
from crds.rollout import Phase
from objects.data import DELETION_PROTECTED
from objects.health import PODS_REFUSED
from template_operator.inspection.operator_health import NO_WATCHER, TEMPORAL_DOWN
from template_operator.inspection.stuck import UNHANDLED, Stuck

_QUOTA = "Raise the quota or ask for less; see: kubectl describe quota -n {namespace}"
# The first of these texts that is in an obstacle decides, and else the reason.
_BY_OBSTACLE = {
    DELETION_PROTECTED: "If it is to go, set spec.deletionProtection to false on it.",
    "exceeded quota": _QUOTA,
    PODS_REFUSED["quota"]: _QUOTA,
    PODS_REFUSED[""]: "See why: kubectl events -n {namespace} --types=Warning",
    "failed calling webhook": "Bring the webhook's server back, or delete its configuration.",
    "admission webhook": "Meet the webhook's demand, or ask its owner for an exemption.",
    "ValidatingAdmissionPolicy": "Meet the policy's demand, or ask its owner for an exemption.",
    "kubernetes.io/pvc-protection": "Delete the Pods that use the claim, not its finalizer.",
    "held by the finalizer": "Mend the controller that set the finalizer. If that is gone for good,"
    " remove the finalizer from the object.",
    "Add the rule": "Add the rule to the chart's rbac.additionalRules.",
    "keeps crashing": "Read the Pod's log: kubectl logs -n {namespace} --previous POD",
    "can't get the image": "Check the image's name, and the pull secret.",
    "can't be scheduled": "See what the nodes lack: kubectl describe pod -n {namespace} POD",
}
_APPROVE_PRUNE = "If they are to go: template-operator approve-prune {it}. If not, undo the change."
_LOOK = "Look at the object that is named. It goes on by itself once that is mended."
_MEND_TEMPLATE = "Mend the Template; template-operator render -f FILE shows the place."
_RETRY = "Mend the change. If the fault lay elsewhere: template-operator rollout retry {it}"
_BY_REASON: dict[str, str] = {
    Reason.TEMPLATE_NOT_FOUND: "Create the Template, or correct spec.templateRef.",
    Reason.NAMESPACE_NOT_PERMITTED: (
        "Ask the Template's owner to extend its targetNamespaces, unless the instance is to go."
    ),
    Reason.INVALID_PARAMETER: "Correct the parameter.",
    Reason.OVERRIDE_NOT_ALLOWED: "Remove the parameter from the instance.",
    Reason.PARAMETER_RESOLUTION_FAILED: "Create the source, or give the parameter a defaultValue.",
    Reason.PARAMETER_ACCESS_DENIED: "Set spec.serviceAccountRef to an account that may read it.",
    Reason.NAMESPACE_SELECTOR_MATCHED_ZERO: "Label a namespace, or set a defaultValue.",
    Reason.SERVICE_ACCOUNT_NOT_FOUND: "Create the account.",
    Reason.UNSAFE_PARAMETER: "Remove the value's line breaks, or have the Template quote it.",
    Reason.TEMPLATE_EXECUTION_FAILED: _MEND_TEMPLATE,
    Reason.VALIDATION_FAILED: _MEND_TEMPLATE,
    Reason.RENDER_FAILED: _MEND_TEMPLATE,
    Reason.INVALID_DELETION_POLICY: _MEND_TEMPLATE,
    Reason.REPOSITORY_UNREACHABLE: "Check the chart's URL, version and credentials.",
    Reason.GENERATED_VALUE_LOST: "Undo the edit, or run: template-operator rotate {it}",
    Reason.SCOPE_NOT_PERMITTED: "Give the Template applyAs, or move it to a trusted namespace.",
    Reason.OWNERSHIP_CONFLICT: "Rename one of the two objects, or let the instance adopt it.",
    Reason.APPLY_FAILED: "Correct the object in the Template, or give its identity the right.",
    Reason.HOOK_FAILED: "Read the hook's log. To try again: template-operator reconcile {it}",
    Reason.DEPENDENCY_CYCLE: "Take one instance out of dependsOn.",
    Reason.DEPENDENCY_NOT_READY: "Look at the dependency.",
    Reason.REVISION_NOT_FOUND: "Pin another revision, or run: template-operator unpin {it}",
    Reason.DRIFT_FIGHT: "Stop what keeps changing the field, or add it to sync.ignoreFields.",
    Reason.SUSPENDED: "Resume the child with template-operator resume.",
    Reason.INTERNAL_ERROR: "Report the worker's log line `internal error`.",
    Reason.MEMBERS_FAILED: "Mend the members: template-operator status {it}",
    Reason.NO_MEMBERS: "Check the selector against the namespaces' labels.",
    **dict.fromkeys((Reason.PRUNE_HELD, Reason.ORPHANS_KEPT), _APPROVE_PRUNE),
    **dict.fromkeys((Reason.DEGRADED, Reason.MISSING, Reason.PROGRESSING), _LOOK),
    **dict.fromkeys((Reason.WAVE_FAILED, Reason.WAITING_FOR_WAVE, Reason.WAITING_FOR_HOOK), _LOOK),
    **dict.fromkeys((Phase.REJECTED, Phase.ROLLED_BACK, Phase.HALTED), _RETRY),
    Phase.ROLLING_BACK: "Mend the instances that fail on the stable revision too.",
    Phase.WAITING_FOR_APPROVAL: "To go on: template-operator rollout approve {it}",
    Phase.WAITING_FOR_WINDOW: "Wait, or go on now: template-operator rollout approve --now {it}",
    Phase.PAUSED: "To go on: template-operator rollout resume {it}",
    UNHANDLED: "Check the operator's pods, and what their /readyz says.",
    NO_WATCHER: "Check the operator's pods and their logs. Without Temporal, none can start.",
    TEMPORAL_DOWN: "Bring Temporal back. Objects stay as they are, and changes are caught up on.",
}
_OTHERWISE = "Do as the message says. It is tried again by itself."


def advice_for(stuck: Stuck) -> str:
    """Is the same for all that have one cause. `next_step` fills it in."""
    said = " ".join(each.text or "" for each in stuck.obstacles)
    # A rollout's message quotes an instance's, but what it needs is a retry or an approval.
    is_rollout = stuck.reason != Phase.PROGRESSING and stuck.reason in list(Phase)
    found = (advice for text, advice in _BY_OBSTACLE.items() if text in said and not is_rollout)
    return next(found, None) or _BY_REASON.get(stuck.reason, _OTHERWISE)


def next_step(stuck: Stuck) -> str:
    namespace, prefix = stuck.subject.namespace, "set/" * (stuck.kind == SET_KIND)
    it = f"-n {namespace} {prefix}{stuck.subject.name}"
    return advice_for(stuck).format(namespace=namespace, it=it)
