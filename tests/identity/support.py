"""A team that writes its own Template, in a namespace that the operator does not trust."""

from tests.cluster.support import RBAC, Tenant, binding, rule
from tests.support.manifests import instance, manifest, template

ALL = "get list create patch delete"
PLAIN = rule("", "configmaps secrets", ALL)
TENANT = "template-operator:tenant"
AS_DEPLOYER = {"serviceAccount": "deployer"}


def user_of(namespace, account="deployer"):
    return f"system:serviceaccount:{namespace}:{account}"


def quota(name="compute"):
    return manifest("v1", "ResourceQuota", name, spec={"hard": {"pods": "5"}})


def role_binding(name, role, account="default", kind="ClusterRole"):
    role_ref = {"apiGroup": RBAC.partition("/")[0], "kind": kind, "name": role}
    subjects = [{"kind": "ServiceAccount", "name": account}]
    return manifest(RBAC, "RoleBinding", name, roleRef=role_ref, subjects=subjects)


class Author(Tenant):
    def publish(self, *documents, name="own", **spec):
        return self.cluster.apply(template(name, self.namespace, *documents, **spec))

    def bind(self, values=None, name="app", **spec):
        return self.cluster.apply(instance(name, self.namespace, "own", values, **spec))

    def give(self, *rules, account="deployer", within=None):
        """Makes the account, and replaces its Role in its own namespace or `within` another."""
        place = within or self.namespace
        self.cluster.apply(manifest("v1", "ServiceAccount", account, self.namespace))
        marker = f"marker{len(str(rules))}"
        role = manifest(RBAC, "Role", account, place, rules=[*rules, rule("", marker, "get")])
        self.cluster.apply(role)
        self.cluster.apply(binding(account, self.namespace, account, place))
        self.cluster.wait_for(lambda: self._may(account, marker, place))

    def revoke(self, account="deployer", within=None):
        place = within or self.namespace
        self.cluster.delete("RoleBinding", account, place)
        self.cluster.wait_for(lambda: not self._may(account, "configmaps", place))

    def _may(self, account, resource, namespace):
        asked = {"verb": "get", "resource": resource, "namespace": namespace}
        spec = {"user": user_of(self.namespace, account), "resourceAttributes": asked}
        review = manifest("authorization.k8s.io/v1", "SubjectAccessReview", None, spec=spec)
        return self.cluster.create(review)["status"]["allowed"]
