"""The accounts that the campaign's Templates write as. All else is the operator or the tenant."""

from tests.chaos.model import ACCOUNT, HOME, NAMESPACES, WIDGETS
from tests.cluster.support import RBAC, binding, rule
from tests.support.manifests import manifest

APPLY_AS = {
    "operator": {},
    "publisher": {"applyAs": {"serviceAccount": ACCOUNT}},
    "tenant's account": {"applyAs": {"instanceServiceAccount": ACCOUNT}},
}
# A tenant's account has all rights in its namespace, and outside of it only those for the CRD.
_DEFINES_WIDGETS = manifest(
    RBAC,
    "ClusterRole",
    "defines-widgets",
    rules=[
        rule("apiextensions.k8s.io", "customresourcedefinitions", "*"),
        rule(WIDGETS.partition(".")[2], "widgets", "list"),
    ],
)


def account(namespace):
    return manifest("v1", "ServiceAccount", ACCOUNT, namespace)


def rights(namespace):
    """The binding that gives that namespace's account nearly all of its rights."""
    made = _binding("cluster-admin", namespace)
    if namespace != HOME:
        made["kind"], made["metadata"]["namespace"] = "RoleBinding", namespace
    return made


def all_objects():
    yield _DEFINES_WIDGETS
    for namespace in (HOME, *NAMESPACES):
        yield from (account(namespace), rights(namespace), _binding("defines-widgets", namespace))


def _binding(role, namespace):
    return binding(role, namespace, ACCOUNT) | {"metadata": {"name": f"{namespace}-{role}"}}
