"""Where the campaign's objects are served, and how the model reads one."""

import base64

from tests.chaos.manifests import NOTE
from tests.chaos.model import ACCOUNT, EDITED, NAMESPACES, WIDGETS, Content, Ref
from tests.support.manifests import API_VERSION, GROUP

# For each kind: the path of its list, and a label selector.
LISTS = {
    "ConfigMap": ("/api/v1/configmaps", ""),
    "Secret": ("/api/v1/secrets", ""),
    "ServiceAccount": ("/api/v1/serviceaccounts", ""),
    "PersistentVolumeClaim": ("/api/v1/persistentvolumeclaims", ""),
    "Event": ("/api/v1/events", NOTE),
    "TemplateInstance": (f"/apis/{API_VERSION}/templateinstances", ""),
    "Widget": (f"/apis/{WIDGETS.partition('.')[2]}/v1/widgets", ""),
    "CustomResourceDefinition": (
        "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
        f"{GROUP}/instance-uid",
    ),
}


def ref_of(kind, obj, namespaces=(*NAMESPACES, "")):
    """None if it is outside the teams' namespaces, their account, or an instance without parent."""
    metadata = obj["metadata"]
    namespace = metadata.get("namespace", "")
    if (kind, metadata["name"]) == ("ServiceAccount", ACCOUNT):
        return None
    if namespace not in namespaces or (kind == "TemplateInstance" and not owner_of(obj)):
        return None
    return Ref(kind, namespace, metadata["name"])


def path_of(ref):
    """For a plain object."""
    return f"/api/v1/namespaces/{ref.namespace}/{ref.kind.lower()}s/{ref.name}"


def owner_of(obj):
    return obj["metadata"].get("labels", {}).get(f"{GROUP}/instance-uid")


def content_of(obj):
    annotations = obj["metadata"].get("annotations", {})
    overwritten = obj.get("data", {}).get("key") == base64.b64encode(EDITED.encode()).decode()
    return Content(
        EDITED if overwritten else annotations.get("revision"), annotations.get("inputs")
    )


def generated_in(obj):
    return obj["metadata"].get("annotations", {}).get("generated")


def moment_of(obj):
    return int(obj["metadata"]["resourceVersion"])
