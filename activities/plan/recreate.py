"""Decides whether `apply-policy: Recreate` may replace an object whose immutable field changes."""

from contextlib import suppress

from pydantic import ValidationError

from activities.plan.consent import Consent
from activities.plan.decisions import Wanted
from activities.plan.fates import CONTAINERS
from crds.base import Json, LabelSelector
from crds.names import APPLY_POLICY_ANNOTATION, DELETION_POLICY_ANNOTATION
from crds.raw import at
from crds.refs import STATEFUL_SET, ObjectRef
from objects.data import why_may_hold_data
from objects.gate import is_custom
from objects.ownership import allows_deletion, asks_to_be_kept, unreadable_policy
from objects.stamp import stale_stamp
from rendering.selectors import matches

_ADVICE = f". To have it deleted and created again, annotate it {APPLY_POLICY_ANNOTATION}: Recreate"


def objection_to_recreating(wanted: Wanted, live: Json) -> str | None:
    """Returns what to add to the refusal of an immutable field, or None to recreate the object."""
    objection = _why_not(wanted, live)
    if wanted.policy == "Recreate":
        return f"; {objection}" if objection else None
    # The annotation is never advised for what may hold data.
    return "" if objection or _may_come_to_hold_data(live) else _ADVICE


def _why_not(wanted: Wanted, live: Json) -> str:
    """There is no objection if the manifest brings back all that is lost, or with consent."""
    ref, desired, data = wanted.ref, wanted.manifest, _why_may_hold_data(live)
    if ref.group_kind in CONTAINERS:
        return f"a {ref.kind} is never recreated, since what it holds would be lost"
    if asks_to_be_kept(live) or asks_to_be_kept(desired):
        return "an object that is to be kept is never recreated"
    if problem := unreadable_policy(live):
        return f"it is not recreated, since {problem}"
    if ref.group_kind == STATEFUL_SET and not _selects_pods_of(desired, live):
        return "it is not recreated, since its new selector would not match its Pods"
    if wanted.on_trial and _may_come_to_hold_data(live):
        return (
            "it may hold data, so it is never recreated by a revision on trial, which could not"
            " be rolled back. Give it a new name instead"
        )
    if data and consent_to_recreate(desired, live) == Consent.NONE:
        return (
            f"it may hold data, since {data}, so it is never recreated without consent. Give it a"
            f" new name, or accept the loss with {DELETION_POLICY_ANNOTATION}: Delete"
        )
    return ""


def consent_to_recreate(desired: Json, live: Json) -> Consent:
    """The new manifest's consent counts, since the refused update can't bring it to the object.

    So does one that someone has put on the live object, but not one that the Template withdraws.
    """
    is_withdrawn = DELETION_POLICY_ANNOTATION in stale_stamp(desired, live).get("annotations", ())
    is_given = allows_deletion(desired) or (allows_deletion(live) and not is_withdrawn)
    return Consent.MANIFEST if is_given else Consent.NONE


def _why_may_hold_data(live: Json) -> str:
    return why_may_hold_data(live, {}, keep_children=keeps_children(live))


def _may_come_to_hold_data(live: Json) -> bool:
    """Any custom resource counts here, since its controller may have yet to write a status."""
    return bool(_why_may_hold_data(live)) or is_custom(ObjectRef.of(live).group_kind[0])


def keeps_children(live: Json) -> bool:
    """A StatefulSet leaves its Pods and claims to its replacement."""
    return ObjectRef.of(live).group_kind == STATEFUL_SET


def _selects_pods_of(desired: Json, live: Json) -> bool:
    labels = at(live, "spec", "template", "metadata", "labels") or {}
    with suppress(ValidationError):
        return matches(LabelSelector.model_validate(at(desired, "spec", "selector")), labels)
    return False
