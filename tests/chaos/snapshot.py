"""The cluster as it is now, sorted by whose each object is."""

from template_operator.stack.local import OPERATOR_NAMESPACE
from tests.chaos.model import HOME
from tests.chaos.objects import LISTS, content_of, moment_of, owner_of, ref_of
from tests.chaos.rollouts import STAGED
from tests.chaos.sets import MEMBERS, SETS_HOME
from tests.support.cluster import ApiError
from tests.support.manifests import GROUP

_POLICY_KINDS = ("ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding")


class Snapshot:
    def __init__(self, cluster, world):
        listed = {kind: _list(cluster, kind) for kind in LISTS}
        self.objects = {
            ref: obj for kind in LISTS for obj in listed[kind] if (ref := ref_of(kind, obj))
        }
        self.claimed = {
            ref: obj for ref, obj in self.objects.items() if ref not in world.bystanders
        }
        self.templates = _by_uid(cluster.list("Template", HOME))
        tops = [obj for obj in listed["TemplateInstance"] if not owner_of(obj)]
        apart = [obj for obj in tops if obj["metadata"]["namespace"] in (STAGED, *MEMBERS)]
        self.instances = _by_uid(obj for obj in tops if obj not in apart)
        self.sets = _by_uid(cluster.list("TemplateInstanceSet"))
        templates = [*cluster.list("Template", STAGED), *cluster.list("Template", SETS_HOME)]
        self.staged = _by_uid([*templates, *apart]) | self.sets
        """These have models of their own."""
        self.children = _by_uid(obj for obj in listed["TemplateInstance"] if owner_of(obj))
        self.policies = {kind: cluster.list(kind) for kind in _POLICY_KINDS}
        self.records = [
            obj for obj in listed["Secret"] if obj["metadata"]["namespace"] == OPERATOR_NAMESPACE
        ]

    @property
    def moments(self):
        """That of each object's last write, by UID."""
        return {obj["metadata"]["uid"]: moment_of(obj) for obj in self.objects.values()}

    def top_owner(self, obj):
        """For a child's object, the parent."""
        owner = owner_of(obj)
        return owner_of(self.children[owner]) if owner in self.children else owner

    def owned_by(self, instance):
        uids = instance.uids
        return {ref: obj for ref, obj in self.claimed.items() if self.top_owner(obj) in uids}

    def contents(self, instance):
        return {ref: content_of(obj) for ref, obj in self.owned_by(instance).items()}

    def released(self):
        return {ref: obj for ref, obj in self.claimed.items() if _is_released(ref, obj)}

    def has_saved_render(self, instance):
        labels = (each["metadata"].get("labels", {}) for each in self.records)
        return any(each.get(f"{GROUP}/saved-render") == instance.uid for each in labels)

    def is_frozen(self, instance):
        status = self.instances[instance.uid].get("status", {})
        return instance.template.mode == "off" and "firstAppliedAt" in status


def _list(cluster, kind):
    path, labels = LISTS[kind]
    try:
        items = cluster.request("GET", path, labelSelector=labels)["items"]
    except ApiError as error:
        # Widgets come and go with their CRD, and are throttled while their cache fills.
        if kind != "Widget" or error.status not in (404, 429):
            raise
        return []
    return [{"kind": kind} | item for item in items]


def _is_released(ref, obj):
    marks = {*obj["metadata"].get("labels", {}), *obj["metadata"].get("annotations", {})}
    return ref.is_keepsake and not any(mark.startswith(f"{GROUP}/instance") for mark in marks)


def _by_uid(objects):
    return {obj["metadata"]["uid"]: obj for obj in objects}
