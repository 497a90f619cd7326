"""The operator's role: all rights, but for those that a fault has taken away."""

from template_operator.stack.local import OPERATOR_ACCOUNT, OPERATOR_NAMESPACE
from tests.chaos.model import WIDGETS
from tests.cluster.support import RBAC, binding, rule
from tests.support.manifests import manifest

VERBS = ("get", "list", "watch", "create", "update", "patch", "delete", "deletecollection")

_NAME = "campaign"


class Role:
    def __init__(self, cluster, users):
        self._cluster = cluster
        self._users = users
        self._taken = []
        self._core = [each["name"] for each in cluster.request("GET", "/api/v1")["resources"]]
        self._groups = [each["name"] for each in cluster.request("GET", "/apis")["groups"]]
        self._groups += [WIDGETS.partition(".")[2]]

    def install(self):
        """In place of the local stack's, which allows everything."""
        self._write()
        self._cluster.apply(binding(_NAME, OPERATOR_NAMESPACE, OPERATOR_ACCOUNT))
        self._cluster.delete("ClusterRoleBinding", "template-operator-dev")

    def take(self, resource, verbs):
        """`resource` is in the core group. Returns once the API server goes by the change."""
        self._taken.append((resource, verbs))
        self._write()
        self._wait_in_force(resource, verbs[0])

    def give_back(self, resource, verbs):
        self._taken.remove((resource, verbs))
        self._write()
        self._wait_in_force(resource, verbs[0])

    def _verbs(self, resource):
        taken = {verb for name, verbs in self._taken if name == resource for verb in verbs}
        return [verb for verb in VERBS if verb not in taken]

    def _write(self):
        rules = [{"apiGroups": self._groups, "resources": ["*"], "verbs": ["*"]}]
        rules.append(rule("", "users serviceaccounts", "impersonate"))
        rules += [
            {"apiGroups": [""], "resources": [resource], "verbs": verbs}
            for resource in self._core
            if (verbs := self._verbs(resource))
        ]
        self._users.apply(manifest(RBAC, "ClusterRole", _NAME, rules=rules))

    def _wait_in_force(self, resource, verb):
        spec = {
            "user": f"system:serviceaccount:{OPERATOR_NAMESPACE}:{OPERATOR_ACCOUNT}",
            "resourceAttributes": {"resource": resource, "verb": verb},
        }
        review = manifest("authorization.k8s.io/v1", "SubjectAccessReview", None, spec=spec)
        allowed = verb in self._verbs(resource)
        self._cluster.wait_for(lambda: self._cluster.create(review)["status"]["allowed"] == allowed)
