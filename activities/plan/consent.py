"""Decides whether there is consent to delete an object that may hold data."""

from enum import Enum, auto

from activities.target.children import objects_below
from activities.target.target import Target
from crds.base import Json
from objects.data import DELETION_PROTECTED, has_deletion_protection, why_needs_consent
from objects.ownership import unreadable_policy


class Consent(Enum):
    """Names the caller's consent. `deletion-policy: Delete` on the live object always counts."""

    NONE = auto()
    APPROVAL = auto()
    """An `approve-prune`, or a rollout's approval, has listed the object."""
    MANIFEST = auto()
    """Its manifest states a deletion policy, or a hook's delete policy, that calls for this."""
    INSTANCE_DELETED = auto()


async def objection_to_deleting(
    target: Target, live: Json, consent: Consent, *, keep_children: bool = False
) -> str:
    """Returns why the object may not be deleted with this consent, if so. Raises KubeError."""
    if problem := unreadable_policy(live):
        return problem
    if has_deletion_protection(live):  # No consent overrides it.
        return DELETION_PROTECTED
    if consent != Consent.NONE:
        return ""
    return await why_consent_is_needed(target, live, keep_children=keep_children)


async def why_consent_is_needed(target: Target, live: Json, *, keep_children: bool = False) -> str:
    why = why_needs_consent(live, await objects_below(target, live), keep_children=keep_children)
    return why and f"it may hold data, since {why}"
