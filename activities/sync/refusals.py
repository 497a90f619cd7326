"""Words the API server's refusal of a rendered object: masked, and with a way out if any."""

import asyncio
import re
from contextlib import suppress

from activities.runtime.contracts import Refusal
from activities.runtime.failure import Failure, is_outage, masked, masker_for
from activities.sync.admission import is_named_in
from activities.sync.change import Change
from crds.base import Json
from crds.conditions import Reason
from crds.names import INSTANCE_UID_LABEL
from crds.refs import ObjectRef
from kube.client import Client, Selection
from kube.errors import (
    Immutable,
    Invalid,
    KindNotServed,
    KubeError,
    NotFound,
    QuotaExceeded,
    WebhookDown,
    is_from_admission,
    is_missing_right,
    is_verdict,
)
from kube.quotes import masker_for_quotes
from objects.fields import at
from objects.ownership import labels_of
from rendering.masking import Masker
from rendering.objects import secret_values

_VALID_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?")
_ORPHANS_LOOKED_AT = 20
_WAY_OUT = "Delete it by hand, or first apply a version of the Template without either."


class Refused(Failure):
    is_premature = False
    """The object's kind, its namespace or a webhook is missing, which an earlier wave may bring."""
    is_from_admission = False


async def refusal_of(
    kube: Client, change: Change, error: KubeError, masker: Masker, orphans: list[ObjectRef]
) -> Refused:
    ref, about = change.ref, str(change.ref)
    fields = error.fields if isinstance(error, Invalid) else []
    # An object's name is public, but what could not become a name may be a secret.
    if change.live is None and ("metadata.name" in fields or not _VALID_NAME.fullmatch(ref.name)):
        about = await masked(about, masker)
    text = await masked(str(error), masker, *await _maskers_of_live(kube, change, error))
    rivals = [each for each in orphans if each.group_kind == ref.group_kind][:_ORPHANS_LOOKED_AT]
    in_the_way = ref if isinstance(error, Immutable) else None
    if rivals and (found := await _orphan_in_the_way(kube, change, error, rivals)):
        in_the_way, explanation = found
        text += f". {explanation}. {_WAY_OUT}"
    elif is_from_admission(error) and (guard := await _orphan_guard(kube, str(error), orphans)):
        in_the_way = guard
        text += f". {guard} is no longer rendered, but is pruned only after an apply. Delete it."
    failure = Refused(Reason.APPLY_FAILED, f"{about}: {text}", outage=is_outage(error))
    failure.is_premature = isinstance(error, KindNotServed | NotFound | WebhookDown)
    failure.is_from_admission = is_from_admission(error)
    if about == str(ref) and (
        in_the_way or not failure.outage
    ):  # A masked name stays out of the history.
        failure.refusal = Refusal(ref, in_the_way)
    return failure


async def _maskers_of_live(kube: Client, change: Change, error: KubeError) -> list[Masker]:
    """The render's masker knows only today's secrets. These hide what the cluster still holds."""
    if is_missing_right(error):
        return []
    maskers = []
    if change.live:
        maskers.append(
            await asyncio.to_thread(masker_for_quotes, error, change.live, change.desired)
        )
    if is_verdict(error) and (uid := labels_of(change.desired).get(INSTANCE_UID_LABEL)):
        # A webhook or a policy may also have read a Secret that the object refers to.
        own = Selection("v1", "Secret", change.ref.namespace or None, f"{INSTANCE_UID_LABEL}={uid}")
        with suppress(KubeError):
            values = await asyncio.to_thread(secret_values, await kube.list(own))
            maskers.append(masker_for([change.desired], values))
    return maskers


async def _orphan_guard(kube: Client, message: str, orphans: list[ObjectRef]) -> ObjectRef | None:
    for orphan in (
        each for each in orphans if each.api_version.startswith("admissionregistration.")
    ):
        with suppress(KubeError):
            if (live := await kube.find(orphan)) and is_named_in(live, message):
                return orphan
    return None


async def _orphan_in_the_way(
    kube: Client, change: Change, error: KubeError, orphans: list[ObjectRef]
) -> tuple[ObjectRef, str] | None:
    """Orphans go only after the apply, so what one of them holds stays taken for good."""
    if isinstance(error, QuotaExceeded) and change.live is None:
        first = orphans[0]
        return first, f"{first} is no longer rendered, but counts until the apply succeeds"
    wanted = _allocations(change.desired) if isinstance(error, Invalid) else set()
    for orphan in orphans if wanted else []:
        with suppress(KubeError):
            if (live := await kube.find(orphan)) and (taken := wanted & _allocations(live)):
                return orphan, (
                    f"{min(taken)} is held by {orphan}, which is no longer rendered but is"
                    " pruned only after a successful apply"
                )
    return None


def _allocations(obj: Json) -> set[str]:
    """What only one Service in the cluster can have."""
    if ObjectRef.of(obj).group_kind != ("", "Service"):
        return set()
    ports = at(obj, "spec", "ports")
    node_ports = [at(port, "nodePort") for port in ports] if isinstance(ports, list) else []
    node_ports.append(at(obj, "spec", "healthCheckNodePort"))
    held = {f"Node port {port}" for port in node_ports if port}
    address = at(obj, "spec", "clusterIP")
    return held | ({f"Cluster IP {address}"} if address not in (None, "", "None") else set())
