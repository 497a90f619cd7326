"""Writes the accounts, roles and bindings that the renders of some files need."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import product

from crds.base import Json
from crds.names import GROUP, WATCH_ROLE_LABEL
from crds.principals import Principal, named_account
from crds.refs import BINDINGS, CRD, NAMESPACE, RBAC_GROUP, ROLES, ObjectRef
from template_operator.offline.render import RenderedInstance
from template_operator.rights.needs import Plurals, needs_of, plurals_in, resource_of, rule

_VERBS = ("get", "list", "watch", "create", "patch", "delete")
# The chart lets the operator watch the namespaced kinds of these groups.
_WATCHED_GROUPS = ("", "apps", "autoscaling", "batch", "networking.k8s.io", "policy", GROUP)


def account_of(rendered: RenderedInstance) -> ObjectRef:
    """For a Template without `applyAs`, this is a new account of the Template's name."""
    template, instance = rendered.template, rendered.instance
    apply_as, own = template.spec.apply_as, instance.spec.service_account_ref
    homes = template.metadata.namespace, instance.metadata.namespace
    named = named_account(
        apply_as.to_json() if apply_as else None, *homes, own.name if own else None
    )
    account = (named or Principal.of_account(homes[0], template.metadata.name)).account
    assert account is not None
    return account


def rbac_objects(
    renders: Sequence[RenderedInstance], known: Sequence[Json], *, is_cluster_wide: bool
) -> Iterator[Json]:
    """`known` are the objects in the files, whose CRDs name the resources of their kinds."""
    plurals = plurals_in([*known, *(obj for each in renders for obj in each.objects)])
    rules: dict[tuple[str, ObjectRef, str], list[Json]] = defaultdict(list)
    unwatched: dict[str, list[Json]] = defaultdict(list)
    for each in renders:
        template, account = each.template.metadata, account_of(each)
        name = f"template-operator:{template.namespace}:{template.name}"
        for namespace, need in needs_of(each.objects, plurals):
            rules[name, account, "" if is_cluster_wide else namespace].append(need)
        unwatched[f"{name}:watch"] += _watch_rules(each.objects, plurals)
    for account in dict.fromkeys(map(account_of, renders)):
        yield _object(account.api_version, account.kind, account.namespace, account.name)
    for (name, account, namespace), needed in rules.items():
        yield from _role_with_binding(
            f"{name}:{account.namespace}:{account.name}", namespace, needed, account
        )
    for name, needed in unwatched.items():
        if needed:
            role = _object(f"{RBAC_GROUP}/v1", "ClusterRole", "", name, rules=_merged(needed))
            role["metadata"]["labels"] = {WATCH_ROLE_LABEL: "true"}
            yield role


def _watch_rules(objects: Iterable[Json], plurals: Plurals) -> Iterator[Json]:
    for ref in map(ObjectRef.of, objects):
        is_common = ref.namespace and ref.group_kind[0] in _WATCHED_GROUPS
        if not (is_common or ref.group_kind in (NAMESPACE, CRD, *ROLES, *BINDINGS)):
            yield rule(ref.group_kind[0], resource_of(*ref.group_kind, plurals), "list watch")


def _role_with_binding(
    name: str, namespace: str, rules: list[Json], account: ObjectRef
) -> Iterator[Json]:
    api_version, kind = f"{RBAC_GROUP}/v1", "Role" if namespace else "ClusterRole"
    yield _object(api_version, kind, namespace, name, rules=_merged(rules))
    role = {"apiGroup": RBAC_GROUP, "kind": kind, "name": name}
    subject = {"kind": account.kind, "namespace": account.namespace, "name": account.name}
    yield _object(api_version, f"{kind}Binding", namespace, name, roleRef=role, subjects=[subject])


def _merged(rules: Iterable[Json]) -> list[Json]:
    """Gives one rule to all resources of a group that have the same names and verbs."""
    verbs: dict[tuple[str, str, tuple[str, ...]], set[str]] = defaultdict(set)
    merged = []
    for each in rules:
        if each.get("nonResourceURLs") and each not in merged:
            merged.append(each)
        for group, resource in product(each.get("apiGroups") or (), each.get("resources") or ()):
            names = tuple(each.get("resourceNames") or ())
            verbs[group, resource, names].update(each.get("verbs") or ())
    resources = defaultdict(list)
    for (group, resource, names), needed in sorted(verbs.items()):
        in_order = [v for v in _VERBS if v in needed] + sorted(needed.difference(_VERBS))
        resources[group, names, tuple(in_order)].append(resource)
    return merged + [
        {"apiGroups": [group], "resources": listed}
        | ({"resourceNames": list(names)} if names else {})
        | {"verbs": list(allowed)}
        for (group, names, allowed), listed in resources.items()
    ]


def _object(api_version: str, kind: str, namespace: str, name: str, **fields: object) -> Json:
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}
