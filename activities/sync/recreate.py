"""`apply-policy: Recreate`: replaces an object whose immutable field has changed."""

import asyncio
import time
from contextlib import suppress

from pydantic import ValidationError

from activities.sync.change import Change
from activities.sync.consent import Consent, delete
from activities.sync.containers import CONTAINERS
from activities.sync.stamp import stale_stamp
from crds.base import Json, LabelSelector
from crds.names import APPLY_POLICY_ANNOTATION, DELETION_POLICY_ANNOTATION
from crds.refs import STATEFUL_SET, ObjectRef
from kube.client import Client
from kube.errors import AlreadyExists
from objects.data import why_may_hold_data
from objects.fields import at
from objects.gate import is_custom
from objects.ownership import allows_deletion, asks_to_be_kept, unreadable_policy
from rendering.selectors import matches

_AWAITED_SECONDS = 1.5


def why_not_recreate(change: Change, live: Json) -> str:
    """Empty if nothing would be lost that the manifest does not bring back, or with consent."""
    ref, desired, data = change.ref, change.desired, _why_may_hold_data(live)
    if ref.group_kind in CONTAINERS:
        return f"a {ref.kind} is never recreated, since what it holds would be lost"
    if asks_to_be_kept(live) or asks_to_be_kept(desired):
        return "an object that is to be kept is never recreated"
    if problem := unreadable_policy(live):
        return f"it is not recreated, since {problem}"
    if ref.group_kind == STATEFUL_SET and not _selects_pods_of(desired, live):
        return "it is not recreated, since its new selector would not match its Pods"
    if change.on_trial and _may_come_to_hold_data(live):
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
    """The new manifest's counts, since the refused update can't bring it to the live object.

    So does one that someone has put on the live object, but not one that the Template withdraws.
    """
    is_withdrawn = DELETION_POLICY_ANNOTATION in stale_stamp(desired, live).get("annotations", ())
    is_given = allows_deletion(desired) or (allows_deletion(live) and not is_withdrawn)
    return Consent.MANIFEST if is_given else Consent.NONE


def advice(change: Change, live: Json) -> str:
    """For an object without the annotation. It is never advised for what may hold data."""
    if why_not_recreate(change, live) or _may_come_to_hold_data(live):
        return ""
    return (
        f". To have it deleted and created again, annotate it {APPLY_POLICY_ANNOTATION}: Recreate"
    )


def _why_may_hold_data(live: Json) -> str:
    return why_may_hold_data(live, {}, keep_children=_keeps_children(live))


def _may_come_to_hold_data(live: Json) -> bool:
    """Any custom resource counts here, since its controller may have yet to write a status."""
    return bool(_why_may_hold_data(live)) or is_custom(ObjectRef.of(live).group_kind[0])


def _keeps_children(live: Json) -> bool:
    """A StatefulSet leaves its Pods and claims to its replacement."""
    return ObjectRef.of(live).group_kind == STATEFUL_SET


def _selects_pods_of(desired: Json, live: Json) -> bool:
    labels = at(live, "spec", "template", "metadata", "labels") or {}
    with suppress(ValidationError):
        return matches(LabelSelector.model_validate(at(desired, "spec", "selector")), labels)
    return False


async def validate_replacement(kube: Client, body: Json) -> None:
    """Raises KubeError unless the create would succeed but for the old object's name."""
    with suppress(AlreadyExists):
        await kube.create(body, dry_run=True)


async def make_way(kube: Client, live: Json, consent: Consent) -> Json | None:
    """Deletes the object. Returns it if it is still terminating a moment later."""
    ref, deadline = ObjectRef.of(live), time.monotonic() + _AWAITED_SECONDS
    await delete(kube, live, consent, keep_children=_keeps_children(live))
    while (left := await kube.get_if_exists(ref)) and time.monotonic() < deadline:
        await asyncio.sleep(0.1)
    return left
