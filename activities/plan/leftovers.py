"""Finds what a deleted instance leaves in place, besides the objects that are to be kept.

Helm never deletes a hook on uninstall, so a hook that may hold data stays. And where claims stay,
so do the Secrets with generated values, since the data is of no use without its password.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from activities.plan.fates import Fate, fate_of
from activities.target.children import objects_below
from activities.target.target import Target
from crds.base import Json
from crds.instance import RenderedResource
from crds.names import RELEASED_BY_ANNOTATION
from crds.raw import at
from crds.refs import (
    CLAIM,
    INSTANCE,
    NAMESPACE,
    SECRET,
    STATEFUL_SET,
    VOLUME,
    Identity,
    ObjectRef,
    subject_of,
)
from kube.client import Selection
from kube.errors import Forbidden
from objects.claims import claim_prefixes, prefix_of
from objects.data import ObjectsOf, has_generated_value, why_may_hold_data, why_needs_consent
from objects.gate import is_custom
from objects.ownership import allows_deletion, annotations_of, asks_to_be_kept, is_terminating
from rendering.hooks import is_hook, states_delete_policy

_GOING = (Fate.DELETE, Fate.TERMINATING, Fate.WAIT_FOR_CONTENTS)


@dataclass(frozen=True)
class Leftovers:
    hooks: list[ObjectRef] = field(default_factory=list)
    secrets: list[ObjectRef] = field(default_factory=list)
    claims: list[str] = field(default_factory=list)
    """The Secrets stay for the sake of this data."""

    @property
    def to_release(self) -> list[ObjectRef]:
        return list(dict.fromkeys([*self.hooks, *self.secrets]))


async def find_leftovers(target: Target, entries: Sequence[RenderedResource]) -> Leftovers:
    """Call it before anything is deleted, as the objects are the evidence. Raises KubeError."""
    first = await _read(target, (e for e in entries if e.hook or e.ref.group_kind == SECRET))
    hook_entries = {e.ref.identity for e in entries if e.hook}
    hooks = [
        ObjectRef.of(live)
        for live in first
        if ObjectRef.of(live).identity in hook_entries and _stays_as_hook(live)
    ]
    secrets = [
        ObjectRef.of(live)
        for live in first
        if ObjectRef.of(live).group_kind == SECRET and has_generated_value(live)
        if not (allows_deletion(live) or states_delete_policy(live, "hook-succeeded"))
    ]
    claims = await _claims_left(target, entries, hooks) if secrets else []
    return Leftovers(hooks, secrets if claims else [], claims)


def _stays_as_hook(live: Json) -> bool:
    return bool(why_needs_consent(live, {})) and not states_delete_policy(live, "hook-succeeded")


async def _read(target: Target, entries: Iterable[RenderedResource]) -> list[Json]:
    return [live for live in await target.read_all(list(entries)) if not is_terminating(live)]


@dataclass
class _Family:
    """Collects what an instance and its descendants have that bears on claims."""

    instances: list[Json]
    objects: list[Json] = field(default_factory=list)
    doomed: set[Identity] = field(default_factory=set)
    unseen: list[ObjectRef] = field(default_factory=list)
    """We may not read the objects of these children."""

    def add(self, objects: Sequence[Json], below: ObjectsOf, *, stay: bool = False) -> None:
        for obj in objects:
            ref = ObjectRef.of(obj)
            stays = stay or asks_to_be_kept(obj) or (is_hook(obj) and _stays_as_hook(obj))
            self.objects.append(obj)
            (self.doomed.discard if stays else self.doomed.add)(ref.identity)
            if ref.group_kind == INSTANCE and ref not in map(ObjectRef.of, self.instances):
                self.instances.append(obj)
                self.unseen += [ref] * (ref.identity not in below)
                self.add(below.get(ref.identity, ()), below, stay=stays)

    @property
    def claim_prefixes(self) -> set[str]:
        past = (at(each, "status", "claimPrefixes") or [] for each in self.instances)
        return set().union(*past, *map(claim_prefixes, self.objects))

    def leaves(self, claim: Json) -> bool:
        """Tells whether it has released the claim, or a StatefulSet made it and will leave it."""
        if is_terminating(claim) or ObjectRef.of(claim).identity in self.doomed:
            return False
        released_by = annotations_of(claim).get(RELEASED_BY_ANNOTATION)
        if released_by in [str(subject_of(each)) for each in self.instances]:
            return True
        if prefix_of(claim) not in self.claim_prefixes:
            return False
        owners = {owner.get("uid") for owner in claim["metadata"].get("ownerReferences") or []}
        going = (o for o in self.objects if ObjectRef.of(o).identity in self.doomed)
        return not owners or not owners <= {obj["metadata"]["uid"] for obj in going}


async def _claims_left(
    target: Target, entries: Sequence[RenderedResource], hooks: Sequence[ObjectRef]
) -> list[str]:
    """Names the claims, and the like, that outlive the instance and its descendants."""
    refs = [entry.ref for entry in entries]
    objects = await _read(target, (e for e in entries if _bears_on_claims(e.ref.group_kind)))
    family = _Family(
        [target.owner.raw] * target.owner.protected, doomed={ref.identity for ref in refs}
    )
    for obj in objects:
        family.add([obj], await objects_below(target, obj))
    family.doomed -= {ref.identity for ref in hooks}

    left = [f"any claims of {ref}" for ref in family.unseen]
    left += [
        str(ObjectRef.of(obj))
        for obj in family.objects
        if ObjectRef.of(obj).identity not in family.doomed and _is_store(obj)
    ]
    namespaces = {ref.namespace for ref in (*refs, *map(ObjectRef.of, family.objects))}
    namespaces |= {prefix.partition("/")[0] for prefix in family.claim_prefixes}
    for namespace in sorted(namespaces - {""}):
        found = await _claims_left_in(target, namespace, family)
        if found and not await _goes(target, namespace, family):
            left += found
    return sorted(set(left))


def _bears_on_claims(kind: tuple[str, str]) -> bool:
    return kind in (CLAIM, VOLUME, STATEFUL_SET, NAMESPACE) or is_custom(kind[0])


def _is_store(live: Json) -> bool:
    """A custom resource counts, since its controller may keep claims for it."""
    kind = ObjectRef.of(live).group_kind
    if kind != INSTANCE and is_custom(kind[0]):
        return bool(why_may_hold_data(live, {}))
    return kind in (CLAIM, VOLUME)


async def _claims_left_in(target: Target, namespace: str, family: _Family) -> list[str]:
    try:
        claims = await target.kube.list(Selection("v1", CLAIM[1], namespace, metadata_only=True))
    except Forbidden:
        prefixes = (each for each in family.claim_prefixes if each.startswith(f"{namespace}/"))
        return [f"any {CLAIM[1]} {prefix}-*" for prefix in prefixes]
    return [str(ObjectRef.of(claim)) for claim in claims if family.leaves(claim)]


async def _goes(target: Target, namespace: str, family: _Family) -> bool:
    """Tells whether this cleanup deletes the Namespace, and so the claims in it."""
    identity = Identity(*NAMESPACE, "", namespace)
    live = next((obj for obj in family.objects if ObjectRef.of(obj).identity == identity), None)
    if live is None or identity not in family.doomed:
        return False
    return await fate_of(target, live, family.doomed) in _GOING
