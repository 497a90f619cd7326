"""Gives the tenant identity its rights where no chart has, if the operator may hand them out."""

import asyncio
from contextlib import suppress

import structlog

from crds.base import Json
from crds.names import GROUP
from crds.principals import TENANT
from crds.refs import RBAC_GROUP
from kube.client import BOOKKEEPER, Client
from kube.errors import KubeError, Rejected

DEFAULT_ROLE = "template-operator-default-tenant"
DEFAULT_BINDINGS = {f"{DEFAULT_ROLE}-edit": "edit", DEFAULT_ROLE: DEFAULT_ROLE}
INSTANCES_RULE = {
    "apiGroups": [GROUP],
    "resources": ["templateinstances"],
    "verbs": ["get", "list", "watch", "create", "patch", "delete"],
}
_PATIENCE_SECONDS = 5

log = structlog.get_logger()


async def ensure_tenant_role(kube: Client) -> None:
    """Never fails, since trusted Templates and those with an account do without it."""
    with suppress(KubeError, TimeoutError):
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                if not await _has_rights(kube):
                    for obj in _objects():
                        await kube.apply(obj, manager=BOOKKEEPER)
                    log.info("gave the tenant identity its default rights", role=DEFAULT_ROLE)
        except Rejected as error:
            log.warning("untrusted Templates need applyAs", user=TENANT.user, error=str(error))


async def _has_rights(kube: Client) -> bool:
    spec = {"resourceAttributes": {"verb": "create", "resource": "configmaps"}}
    review = {"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectAccessReview"}
    answer = await kube.writing_as(TENANT.user).create(review | {"spec": spec})
    return bool(answer["status"]["allowed"])


def _objects() -> list[Json]:
    def rbac(kind: str, name: str, **fields: object) -> Json:
        return {"apiVersion": f"{RBAC_GROUP}/v1", "kind": kind, "metadata": {"name": name}} | fields

    subjects = [{"apiGroup": RBAC_GROUP, "kind": "User", "name": TENANT.user}]
    role = {"apiGroup": RBAC_GROUP, "kind": "ClusterRole"}
    bindings = [
        rbac("ClusterRoleBinding", name, roleRef=role | {"name": bound}, subjects=subjects)
        for name, bound in DEFAULT_BINDINGS.items()
    ]
    # The binding to `edit` comes last, since it is what the next start looks for.
    return [rbac("ClusterRole", DEFAULT_ROLE, rules=[INSTANCES_RULE]), *reversed(bindings)]
