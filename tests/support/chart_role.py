"""The Helm chart's role for the operator, as `dev --chart-role` gives it."""

import json

from template_operator.stack.chart_role import use_chart_role
from template_operator.stack.local import ADMIN_BINDING, OPERATOR_ACCOUNT, OPERATOR_NAMESPACE
from tests.support.manifests import GROUP, manifest

_VERBS = ["get", "list", "watch", "create", "patch", "delete"]
# What a user adds for the kinds that the tests render. Widgets have a group for each test.
_RENDERED = [
    ("", ["namespaces", "persistentvolumeclaims", "events"]),
    ("apps", ["statefulsets"]),
    ("events.k8s.io", ["events"]),
    ("apiextensions.k8s.io", ["customresourcedefinitions"]),
    (GROUP, ["templates"]),
    ("*", ["widgets"]),
]


class ChartRole:
    """A context manager, after which the operator has every right again."""

    def __init__(self, stack, cluster, folder):
        self._stack = stack
        self._cluster = cluster
        self._values = folder / "values.json"

    def __enter__(self):
        admin = self._cluster.get("ClusterRoleBinding", ADMIN_BINDING)
        self._admin = admin | {"metadata": {"name": ADMIN_BINDING}}
        self.give()
        return self

    def __exit__(self, *_):
        self._cluster.create(self._admin)
        self._cluster.wait_for(lambda: self._may("delete", "nodes"))

    def give(self, looks_inside=True, tenant_rules=()):
        """Returns once the API server goes by it."""
        rules = [{"apiGroups": [g], "resources": names, "verbs": _VERBS} for g, names in _RENDERED]
        rbac = {"additionalRules": rules} | (
            {} if looks_inside else {"lookInsideNamespaces": False}
        )
        if tenant_rules:
            rbac["tenantRules"] = tenant_rules
        self._values.write_text(json.dumps({"rbac": rbac}))
        use_chart_role(self._stack, [self._values])
        self._cluster.wait_for(
            lambda: (
                (self._may("list", "nodes"), self._may("delete", "nodes")) == (looks_inside, False)
            )
        )

    def _may(self, verb, resource):
        spec = {
            "user": f"system:serviceaccount:{OPERATOR_NAMESPACE}:{OPERATOR_ACCOUNT}",
            "resourceAttributes": {"resource": resource, "verb": verb},
        }
        review = manifest("authorization.k8s.io/v1", "SubjectAccessReview", None, spec=spec)
        return self._cluster.create(review)["status"]["allowed"]
