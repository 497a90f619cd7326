"""Finds Templates that work with the operator's rights, and would not as the tenant identity."""

from collections import defaultdict
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import suppress

from crds.base import Json
from crds.names import API_VERSION, INSTANCE_KIND, TEMPLATE_KIND, split_tracked_gvk
from crds.principals import TENANT, is_trusted
from crds.raw import at
from crds.refs import INSTANCE, RBAC_GROUP, TEMPLATE, ObjectRef, template_ref_of
from kube.client import Client, Selection
from kube.errors import KindNotServed
from rendering.allowed_urls import AllowedUrls, without_secrets
from template_operator.tenant_role import INSTANCES_RULE

_VERBS = ("get", "list", "create", "patch", "delete")


async def refused_templates(
    kube: Client, trusted: frozenset[str], allowed: AllowedUrls
) -> dict[ObjectRef, list[str]]:
    """Gives the causes for each. It goes by what the instances have now, and only reads."""
    rules = [INSTANCES_RULE, *[each async for each in _tenant_rules(kube)]]
    templates = {ObjectRef.of(t): t for t in await kube.list(Selection(API_VERSION, TEMPLATE_KIND))}
    untrusted = {
        ref: each for ref, each in templates.items() if not is_trusted(trusted, ref.namespace)
    }
    causes: dict[ObjectRef, set[str]] = defaultdict(set)
    for ref, template in untrusted.items():
        causes[ref].update(_refused_chart(template, allowed))
    for instance in await kube.list(Selection(API_VERSION, INSTANCE_KIND)):
        ref, home = template_ref_of(instance), instance["metadata"]["namespace"]
        if ref not in untrusted or "applyAs" in untrusted[ref]["spec"]:
            continue
        for gvk in at(instance, "status", "trackedGVKs") or ():
            with suppress(KindNotServed):
                kind = await kube.discovery.any_version(*split_tracked_gvk(gvk))
                group = gvk.partition("/")[0]
                if not all(_allows(rules, group, kind.plural, verb) for verb in _VERBS):
                    causes[ref].add(f"writes {f'{kind.plural}.{group}'.rstrip('.')}")
                elif (group, kind.kind) in (INSTANCE, TEMPLATE) and is_trusted(trusted, home):
                    causes[ref].add(f"writes {kind.plural} in the trusted namespace {home}")
    return {ref: sorted(causes[ref]) for ref in sorted(causes, key=str) if causes[ref]}


def _refused_chart(template: Json, allowed: AllowedUrls) -> Iterator[str]:
    chart = at(template, "spec", "helm", "chart", "repository")
    if chart and not allowed.allow_chart(chart["url"], chart["name"]):
        yield f"pulls from {without_secrets(chart['url'])}"


async def _tenant_rules(kube: Client) -> AsyncIterator[Json]:
    """Yields those of `edit`, and of any ClusterRole that is bound to the identity already."""
    api_version, roles = f"{RBAC_GROUP}/v1", {"edit"}
    for binding in await kube.list(Selection(api_version, "ClusterRoleBinding")):
        if any(
            (s["kind"], s["name"]) == ("User", TENANT.user) for s in binding.get("subjects") or ()
        ):
            roles.add(binding["roleRef"]["name"])
    for name in roles:
        role = await kube.get_if_exists(ObjectRef(api_version, "ClusterRole", "", name))
        for each in at(role, "rules") or ():
            yield each


def _allows(rules: Sequence[Json], group: str, resource: str, verb: str) -> bool:
    asked = {"apiGroups": group, "resources": resource, "verbs": verb}
    return any(
        all({value, "*"} & set(each.get(key, ())) for key, value in asked.items())
        for each in rules
        if not each.get("resourceNames")
    )
