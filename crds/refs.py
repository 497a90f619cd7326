"""References to objects: all that Temporal's history ever holds of them."""

import sys
from dataclasses import dataclass
from typing import NamedTuple, Self

from crds.names import API_VERSION, INSTANCE_KIND, SET_KIND, TEMPLATE_KIND, group_of, tracked_gvk
from crds.raw import Json, at


class Identity(NamedTuple):
    """What makes two references the same object. The version is no part of it."""

    group: str
    kind: str
    namespace: str
    name: str


@dataclass(frozen=True, slots=True)
class ObjectRef:
    api_version: str
    kind: str
    namespace: str
    name: str

    @classmethod
    def of(cls, obj: Json) -> Self:
        metadata = obj["metadata"]
        return cls(obj["apiVersion"], obj["kind"], metadata.get("namespace", ""), metadata["name"])

    @classmethod
    def instance(cls, namespace: str, name: str) -> Self:
        return cls(API_VERSION, INSTANCE_KIND, namespace, name)

    @classmethod
    def template(cls, namespace: str, name: str) -> Self:
        return cls(API_VERSION, TEMPLATE_KIND, namespace, name)

    @classmethod
    def instance_set(cls, namespace: str, name: str) -> Self:
        return cls(API_VERSION, SET_KIND, namespace, name)

    @property
    def group_kind(self) -> tuple[str, str]:
        return group_of(self.api_version), self.kind

    @property
    def identity(self) -> Identity:
        return Identity(*self.group_kind, self.namespace, self.name)

    @property
    def gvk(self) -> str:
        return tracked_gvk(self.api_version, self.kind)

    def __str__(self) -> str:
        place = f"{self.namespace}/{self.name}" if self.namespace else self.name
        return f"{self.kind} {place}"


@dataclass(frozen=True, slots=True)
class Subject:
    """The Template, instance or set that a workflow is for. One made again has another UID."""

    namespace: str
    name: str
    uid: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


def subject_of(obj: Json) -> Subject:
    metadata = obj["metadata"]
    return Subject(sys.intern(metadata["namespace"]), metadata["name"], metadata["uid"])


def template_ref_of(instance: Json) -> ObjectRef:
    wanted = instance["spec"]["templateRef"]
    namespace = wanted.get("namespace") or instance["metadata"]["namespace"]
    return ObjectRef.template(namespace, wanted["name"])


def dependencies_of(instance: Json) -> list[ObjectRef]:
    """Returns those in `dependsOn`, and those whose outputs it reads."""
    home, spec = instance["metadata"]["namespace"], instance["spec"]
    read = filter(None, (at(each, "valueFrom", "outputRef") for each in spec.get("parameters", ())))
    listed = (*spec.get("dependsOn", ()), *(each | {"name": each["instance"]} for each in read))
    refs = (ObjectRef.instance(each.get("namespace") or home, each["name"]) for each in listed)
    return list(dict.fromkeys(refs))


NAMESPACE = ("", "Namespace")
SECRET = ("", "Secret")
CLAIM = ("", "PersistentVolumeClaim")
VOLUME = ("", "PersistentVolume")
POD = ("", "Pod")
JOB = ("batch", "Job")
DEPLOYMENT = ("apps", "Deployment")
STATEFUL_SET = ("apps", "StatefulSet")
DAEMON_SET = ("apps", "DaemonSet")
REPLICA_SET = ("apps", "ReplicaSet")
ACCOUNT = ("", "ServiceAccount")
RBAC_GROUP = "rbac.authorization.k8s.io"
ROLES = ((RBAC_GROUP, "Role"), (RBAC_GROUP, "ClusterRole"))
BINDINGS = ((RBAC_GROUP, "RoleBinding"), (RBAC_GROUP, "ClusterRoleBinding"))
CRD = ("apiextensions.k8s.io", "CustomResourceDefinition")
INSTANCE = (group_of(API_VERSION), INSTANCE_KIND)
INSTANCE_SET = (group_of(API_VERSION), SET_KIND)
TEMPLATE = (group_of(API_VERSION), TEMPLATE_KIND)
CRD_API_VERSION = "apiextensions.k8s.io/v1"
