"""The names and marks of the admission policies behind `strict`."""

from crds import names
from crds.refs import ObjectRef, Subject

POLICY_API_VERSION = "admissionregistration.k8s.io/v1"
POLICY_KINDS = ("ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding")
MANAGED_BY = ("app.kubernetes.io/managed-by", names.FIELD_MANAGER)


def policy_refs(template: Subject) -> list[ObjectRef]:
    name = f"{names.FIELD_MANAGER}-{template.uid}"
    return [ObjectRef(POLICY_API_VERSION, kind, "", name) for kind in POLICY_KINDS]
