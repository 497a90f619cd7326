"""Words the API server's refusal of a rendered object: masked, and with a way out if any."""

import asyncio
import re
from collections.abc import Sequence
from contextlib import suppress

from activities.plan.admission import is_named_in
from activities.plan.decisions import Decision, Refuse
from activities.runtime.contracts.instances import Refusal
from activities.runtime.failure import Failure, is_outage, masked, masker_for
from crds.base import Json
from crds.conditions import Reason
from crds.names import INSTANCE_UID_LABEL
from crds.raw import at
from crds.refs import ObjectRef
from kube.client import Client, Selection
from kube.errors import (
    Immutable,
    Invalid,
    KubeError,
    QuotaExceeded,
    WebhookDown,
    is_from_admission,
    is_missing_right,
    is_verdict,
)
from kube.quotes import masker_for_quotes
from objects.ownership import labels_of
from rendering.masking import Masker
from rendering.objects import secret_values

_VALID_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?")
_ORPHANS_LOOKED_AT = 20
_WAY_OUT = "Delete it by hand, or first apply a version of the Template without either."


async def refusal_of(
    kube: Client, tried: Decision, error: KubeError, masker: Masker, orphans: Sequence[ObjectRef]
) -> Refuse:
    ref, about = tried.wanted.ref, str(tried.wanted.ref)
    fields = error.fields if isinstance(error, Invalid) else []
    # An object's name is public, but what could not become a name may be a secret.
    if tried.live is None and ("metadata.name" in fields or not _VALID_NAME.fullmatch(ref.name)):
        about = await masked(about, masker)
    text = await masked(str(error), masker, *await _maskers_of_live(kube, tried, error))
    rivals = [each for each in orphans if each.group_kind == ref.group_kind][:_ORPHANS_LOOKED_AT]
    in_the_way = ref if isinstance(error, Immutable) else None
    if rivals and (found := await _orphan_in_the_way(kube, tried, error, rivals)):
        in_the_way, explanation = found
        text += f". {explanation}. {_WAY_OUT}"
    elif is_from_admission(error) and (guard := await _orphan_guard(kube, str(error), orphans)):
        in_the_way = guard
        text += f". {guard} is no longer rendered, but is pruned only after an apply. Delete it."
    failure = Failure(Reason.APPLY_FAILED, f"{about}: {text}", outage=is_outage(error))
    # The refusal goes into Temporal's history, so it is left out if the name had to be masked.
    if about == str(ref) and (in_the_way or not failure.outage):
        failure.refusal = Refusal(ref, in_the_way)
    by_rule = is_verdict(error) or isinstance(error, WebhookDown)
    return Refuse(tried.wanted, tried.live, failure, type(error), is_from_admission(error), by_rule)


async def _maskers_of_live(kube: Client, tried: Decision, error: KubeError) -> list[Masker]:
    """The render's masker knows only today's secrets. These hide what the cluster still holds."""
    if is_missing_right(error):
        return []
    manifest, namespace, maskers = tried.wanted.manifest, tried.wanted.ref.namespace, []
    if tried.live:
        maskers.append(await asyncio.to_thread(masker_for_quotes, error, tried.live, manifest))
    if is_verdict(error) and (uid := labels_of(manifest).get(INSTANCE_UID_LABEL)):
        # A webhook or a policy may also have read a Secret that the object refers to.
        own = Selection("v1", "Secret", namespace or None, f"{INSTANCE_UID_LABEL}={uid}")
        with suppress(KubeError):
            values = await asyncio.to_thread(secret_values, await kube.list(own))
            maskers.append(masker_for([manifest], values))
    return maskers


async def _orphan_guard(
    kube: Client, message: str, orphans: Sequence[ObjectRef]
) -> ObjectRef | None:
    for orphan in (o for o in orphans if o.api_version.startswith("admissionregistration.")):
        with suppress(KubeError):
            if (live := await kube.find(orphan)) and is_named_in(live, message):
                return orphan
    return None


async def _orphan_in_the_way(
    kube: Client, tried: Decision, error: KubeError, orphans: list[ObjectRef]
) -> tuple[ObjectRef, str] | None:
    """Orphans go only after the apply, so what one of them holds stays taken for good."""
    if isinstance(error, QuotaExceeded) and tried.live is None:
        first = orphans[0]
        return first, f"{first} is no longer rendered, but counts until the apply succeeds"
    wanted = _allocations(tried.wanted.manifest) if isinstance(error, Invalid) else set()
    for orphan in orphans if wanted else []:
        with suppress(KubeError):
            if (live := await kube.find(orphan)) and (taken := wanted & _allocations(live)):
                return orphan, (
                    f"{min(taken)} is held by {orphan}, which is no longer rendered but is"
                    " pruned only after a successful apply"
                )
    return None


def _allocations(obj: Json) -> set[str]:
    """Returns what this Service has that no other in the cluster can have too."""
    if ObjectRef.of(obj).group_kind != ("", "Service"):
        return set()
    ports = at(obj, "spec", "ports")
    node_ports = [at(port, "nodePort") for port in ports] if isinstance(ports, list) else []
    node_ports.append(at(obj, "spec", "healthCheckNodePort"))
    held = {f"Node port {port}" for port in node_ports if port}
    address = at(obj, "spec", "clusterIP")
    return held | ({f"Cluster IP {address}"} if address not in (None, "", "None") else set())
