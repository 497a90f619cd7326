"""The one way to delete an instance's object. What may hold data goes only with consent.

The delete names the version of the object that was judged, so the verdict can't be out of date.
"""

from enum import Enum, auto

from activities.sync.children import objects_below
from crds.base import Json
from kube.client import Client
from kube.errors import Rejected
from objects.data import why_needs_consent
from objects.ownership import unreadable_policy


class Consent(Enum):
    """What the caller has. `deletion-policy: Delete` on the live object always counts."""

    NONE = auto()
    APPROVAL = auto()
    """An `approve-prune`, or a rollout's approval, has listed the object."""
    MANIFEST = auto()
    """Its manifest states a deletion policy, or a hook's delete policy, that calls for this."""
    INSTANCE_DELETED = auto()


class NoConsent(Rejected):
    """We refuse the delete ourselves. The message says why."""


async def objection_to_deleting(
    kube: Client, live: Json, consent: Consent, *, keep_children: bool = False
) -> str:
    """Empty if `delete` would go ahead. Writes nothing, and raises KubeError."""
    if problem := unreadable_policy(live):
        return problem
    if consent != Consent.NONE:
        return ""
    why = why_needs_consent(live, await objects_below(kube, live), keep_children=keep_children)
    return why and f"it may hold data, since {why}"


async def delete(
    kube: Client, live: Json, consent: Consent, *, keep_children: bool = False
) -> Json:
    """As `Client.delete`, but raises NoConsent instead of losing data."""
    if objection := await objection_to_deleting(kube, live, consent, keep_children=keep_children):
        raise NoConsent(objection)
    return await kube.delete(live, keep_children=keep_children)
