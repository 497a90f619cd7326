"""Lists the rights that it takes to apply, judge and delete some rendered objects."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from crds.base import Json
from crds.raw import at
from crds.refs import (
    BINDINGS,
    CLAIM,
    CRD,
    DEPLOYMENT,
    JOB,
    NAMESPACE,
    POD,
    RBAC_GROUP,
    ROLES,
    STATEFUL_SET,
    ObjectRef,
)
from objects.ordering import defined_kind, role_of
from objects.ownership import asks_to_be_kept
from objects.workloads import WITH_PODS
from rendering.chart_crds import is_shared

Plurals = Mapping[tuple[str, str], str]
"""This has the resource of each kind whose CRD is known, by group and kind."""


class Need(NamedTuple):
    namespace: str
    """This is empty if the right is needed in all namespaces, or outside of them."""
    rule: Json


def plurals_in(objects: Sequence[Json]) -> Plurals:
    crds = (obj for obj in objects if obj["kind"] == CRD[1])
    return {defined_kind(c): name for c in crds if (name := at(c, "spec", "names", "plural"))}


def resource_of(group: str, kind: str, plurals: Plurals) -> str:
    """Without its CRD, the name is formed as Kubernetes forms those of its own kinds."""
    name = kind.lower()
    if (group, kind) in plurals or name == "endpoints":
        return plurals.get((group, kind), name)
    if name.endswith(("s", "x", "ch", "sh")):
        return f"{name}es"
    is_like_policy = name.endswith("y") and name[-2:-1] not in "aeiou"
    return f"{name[:-1]}ies" if is_like_policy else f"{name}s"


def needs_of(objects: Sequence[Json], plurals: Plurals) -> Iterator[Need]:
    """No Role can wait in a namespace that the render creates, so its rights are cluster-wide."""
    refs = list(map(ObjectRef.of, objects))
    created = {ref.name for ref in refs if ref.group_kind == NAMESPACE}
    rendered = {ref.identity: obj for ref, obj in zip(refs, objects, strict=True)}
    for ref, obj in zip(refs, objects, strict=True):
        rules = [*_own_rules(ref, obj, plurals), *_rules_for_pods(ref)]
        if ref.group_kind in ROLES:
            rules += _rules_to_grant(ref, obj)
        if ref.group_kind in BINDINGS:
            role = role_of(obj)
            if role not in rendered or "aggregationRule" in rendered[role]:
                rules.append(rule(RBAC_GROUP, f"{role.kind.lower()}s", "bind", role.name))
        yield from (Need("" if ref.namespace in created else ref.namespace, r) for r in rules)


def rule(group: str, resource: str, verbs: str, name: str = "") -> Json:
    names = {"resourceNames": [name]} if name else {}
    return {"apiGroups": [group], "resources": [resource], **names, "verbs": verbs.split()}


def _own_rules(ref: ObjectRef, obj: Json, plurals: Plurals) -> Iterator[Json]:
    is_deleted = not (asks_to_be_kept(obj) or is_shared(obj))
    verbs = "get list create patch" + " delete" * is_deleted
    yield rule(ref.group_kind[0], resource_of(*ref.group_kind, plurals), verbs)
    # A Namespace or a CRD is deleted only after a look at what it holds.
    if is_deleted and ref.group_kind == NAMESPACE:
        yield rule("*", "*", "list")
    if is_deleted and ref.group_kind == CRD:
        yield rule(defined_kind(obj)[0], resource_of(*defined_kind(obj), plurals), "list")


def _rules_for_pods(ref: ObjectRef) -> Iterator[Json]:
    if ref.group_kind in {*WITH_PODS, JOB} - {POD}:
        yield rule("", "pods", "list")
    if ref.group_kind == DEPLOYMENT:
        yield rule("apps", "replicasets", "list")
    if ref.group_kind == STATEFUL_SET:
        yield rule("", "pods", "delete")
        yield rule("", resource_of(*CLAIM, {}), "list")


def _rules_to_grant(ref: ObjectRef, role: Json) -> Iterator[Json]:
    """RBAC lets an account write a role only if it has all that the role gives."""
    if "aggregationRule" in role:
        yield rule(RBAC_GROUP, "clusterroles", "escalate", ref.name)
    listed = role.get("rules")
    yield from (each for each in (listed if isinstance(listed, list) else ()) if _is_rule(each))


def _is_rule(value: object) -> bool:
    """The API server refuses the role otherwise, and says why."""
    parts = [part for part in value.values() if part] if isinstance(value, dict) else [None]
    return all(isinstance(p, list) and all(isinstance(s, str) for s in p) for p in parts)
