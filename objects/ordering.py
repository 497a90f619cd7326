"""What others depend on is applied first, and deleted last."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import groupby
from typing import TypeVar

from crds.base import Json
from crds.raw import at
from crds.refs import (
    ACCOUNT,
    BINDINGS,
    CLAIM,
    CRD,
    INSTANCE,
    NAMESPACE,
    RBAC_GROUP,
    ROLES,
    VOLUME,
    Identity,
    ObjectRef,
)
from objects.gate import is_custom
from rendering.objects import declared_wave

Item = TypeVar("Item")

_TIERS = [
    "CustomResourceDefinition Namespace",
    "ServiceAccount Role ClusterRole ResourceQuota LimitRange NetworkPolicy"
    " PriorityClass RuntimeClass StorageClass IngressClass PersistentVolume",
    "RoleBinding ClusterRoleBinding Secret ConfigMap PersistentVolumeClaim Service Template",
    "Deployment StatefulSet DaemonSet ReplicaSet Pod Job CronJob",
    "*",
    # These put their backend in the way of other requests.
    "APIService MutatingWebhookConfiguration ValidatingWebhookConfiguration"
    " ValidatingAdmissionPolicyBinding",
]
_TIER_OF = {kind: tier for tier, kinds in enumerate(_TIERS) for kind in kinds.split()}


def tier(ref: ObjectRef) -> int:
    return _TIER_OF.get(ref.kind, _TIER_OF["*"])


def in_tiers(items: Iterable[Item], ref_of: Callable[[Item], ObjectRef]) -> list[list[Item]]:
    """Groups them in apply order. The items of one tier may be handled at the same time."""

    def tier_of(item: Item) -> int:
        return tier(ref_of(item))

    return [list(group) for _, group in groupby(sorted(items, key=tier_of), tier_of)]


def waves_of(objects: Sequence[Json]) -> dict[Identity, int]:
    """Goes by the annotations, but a prerequisite moves to the wave of its earliest user."""
    waves = {ObjectRef.of(obj).identity: declared_wave(obj) for obj in objects}
    if len(set(waves.values())) > 1:
        uses = [(user, need) for user, needed in needs_among(objects).items() for need in needed]
        while late := [(user, need) for user, need in uses if waves[need] > waves[user]]:
            for user, need in late:
                waves[need] = min(waves[need], waves[user])
    return waves


def in_cleanup_order(
    refs: Sequence[ObjectRef], waves: Mapping[Identity, int]
) -> list[list[ObjectRef]]:
    """Returns groups, of which each must be gone before the next is deleted.

    Claims go last, since a Pod of any wave may hold one, and volumes with them. Within a wave,
    custom resources go before workloads, one of which may have to remove their finalizers.
    Accounts and their rights outlast child instances, which may need them for their own cleanup.
    """
    last = {ref for ref in refs if ref.group_kind in (ACCOUNT, *ROLES, *BINDINGS)}
    if not (last and any(ref.group_kind == INSTANCE for ref in refs)):
        return _by_wave(refs, waves)
    last |= {ref for ref in refs if ref.group_kind == NAMESPACE}  # It would take them along.
    first = _by_wave([ref for ref in refs if ref not in last], waves)
    return [*first, [ref for ref in refs if ref in last]]


def _by_wave(refs: Sequence[ObjectRef], waves: Mapping[Identity, int]) -> list[list[ObjectRef]]:
    has_waves = len({waves.get(ref.identity, 0) for ref in refs}) > 1

    def rank(ref: ObjectRef) -> float:
        is_last = has_waves and ref.group_kind in (CLAIM, VOLUME)
        return math.inf if is_last else -waves.get(ref.identity, 0)

    by_wave = (list(group) for _, group in groupby(sorted(refs, key=rank), rank))
    return [group for wave in by_wave for group in _custom_first(wave)]


def _custom_first(refs: list[ObjectRef]) -> list[list[ObjectRef]]:
    """Webhooks go with the first group, or one whose backend is broken could block it for ever."""
    workloads, others = _TIER_OF["Deployment"], _TIER_OF["*"]
    first = {ref for ref in refs if tier(ref) == others and is_custom(ref.group_kind[0])}
    if not (first and any(tier(ref) == workloads for ref in refs)):
        return [refs]
    first |= {ref for ref in refs if tier(ref) > others}
    return [[ref for ref in refs if (ref in first) == is_first] for is_first in (True, False)]


def needs_among(objects: Sequence[Json]) -> dict[Identity, list[Identity]]:
    """Gives each object the others that must exist before the API server can validate it."""
    by_identity = {ObjectRef.of(obj).identity: obj for obj in objects}
    definitions = {defined_kind(obj): key for key, obj in by_identity.items() if key[:2] == CRD}
    return {
        key: [need for need in needs(obj, definitions) if need in by_identity]
        for key, obj in by_identity.items()
    }


def defined_kind(crd: Json) -> tuple[str, str]:
    return _text(crd, "spec", "group"), _text(crd, "spec", "names", "kind")


def needs(obj: Json, definitions: dict[tuple[str, str], Identity]) -> list[Identity]:
    """Returns the objects that must exist before the API server can validate this one."""
    ref = ObjectRef.of(obj)
    needed = [Identity(*NAMESPACE, "", ref.namespace)]
    if ref.group_kind in definitions and ref.group_kind != CRD:
        needed.append(definitions[ref.group_kind])
    if ref.group_kind in BINDINGS:
        needed.append(role_of(obj))
    if ref.group_kind == ("", "Pod"):
        needed += [
            Identity("", "ServiceAccount", ref.namespace, _text(obj, "spec", "serviceAccountName")),
            Identity(
                "scheduling.k8s.io", "PriorityClass", "", _text(obj, "spec", "priorityClassName")
            ),
            Identity("node.k8s.io", "RuntimeClass", "", _text(obj, "spec", "runtimeClassName")),
        ]
    return needed


def role_of(binding: Json) -> Identity:
    kind = _text(binding, "roleRef", "kind")
    namespace = ObjectRef.of(binding).namespace if kind == "Role" else ""
    return Identity(RBAC_GROUP, kind, namespace, _text(binding, "roleRef", "name"))


def _text(value: object, *path: str) -> str:
    """The object is not validated yet, so any part of it may have any type."""
    value = at(value, *path)
    return value if isinstance(value, str) else ""
