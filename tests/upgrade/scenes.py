"""The states in which the release leaves its instances. Each has a namespace of its name."""

from template_operator.instance_policies import NAME_PREFIX
from tests.cluster.support import output
from tests.support.cluster import ApiError
from tests.support.manifests import GROUP, config_map, instance, manifest, service, template
from tests.support.temporal_view import workflow_id

NAMES = ("frozen", "strict", "polling", "blocked", "deleting")
ADMISSION = "admissionregistration.k8s.io/v1"

_PASSWORD = f"""
apiVersion: v1
kind: Secret
metadata:
  name: password
  annotations: {{{GROUP}/apply-policy: CreateOnly}}
stringData:
  password: {{{{ randAlphaNum 16 | quote }}}}
"""
_ADDRESS = output("address", "v1", "Service", {"ip": "{.status.loadBalancer.ingress[*].ip}"}, "web")


def app_template(scene, edition, *, guarded=True):
    objects = [config_map("settings", data={"edition": edition}), _PASSWORD]
    if guarded:
        objects.append(config_map("guarded"))
    if scene == "polling":
        balancer = service("web", type="LoadBalancer")
        return template("app", scene, *objects, balancer, outputs=[_ADDRESS])
    mode = {"frozen": "off", "strict": "strict"}.get(scene, "revert")
    return template("app", scene, *objects, mode=mode)


def guard(scene):
    """While this binding exists, the ConfigMap `guarded` of that scene can't be deleted."""
    selector = {"matchLabels": {"kubernetes.io/metadata.name": scene}}
    spec = {
        "policyName": "guard",
        "validationActions": ["Deny"],
        "matchResources": {"namespaceSelector": selector},
    }
    return manifest(ADMISSION, "ValidatingAdmissionPolicyBinding", f"guard-{scene}", spec=spec)


def is_undeletable(cluster, name, namespace):
    try:
        path = f"/api/v1/namespaces/{namespace}/configmaps/{name}"
        cluster.request("DELETE", path, {"dryRun": ["All"]})
    except ApiError as error:
        return error.status == 403
    return False


def uids(cluster):
    """Of the scenes' objects, and of the admission policies."""
    rendered = [
        obj
        for kind in ("ConfigMap", "Secret", "Service")
        for obj in cluster.list(kind, labels=f"{GROUP}/instance-uid")
    ]
    return {
        (obj["metadata"].get("namespace"), obj["metadata"]["name"]): obj["metadata"]["uid"]
        for obj in (*rendered, *cluster.list("ValidatingAdmissionPolicy"))
        if not obj["metadata"]["name"].startswith(NAME_PREFIX)  # The releases have none of these.
    }


def set_all(cluster, temporal):
    """The instances by scene, once each is in its state."""
    cluster.apply(_guard_policy())
    made = {}
    for scene in NAMES:
        cluster.apply(manifest("v1", "Namespace", scene))
        cluster.apply(app_template(scene, "first"))
        made[scene] = cluster.apply(instance("app", scene, "app"))
    for each in made.values():
        cluster.wait_ready(each)
    for scene in ("blocked", "deleting"):
        cluster.apply(guard(scene))
        cluster.wait_for(lambda scene=scene: is_undeletable(cluster, "guarded", scene))

    cluster.wait_reason(made["frozen"], "Frozen", "Synced")
    cluster.apply(app_template("frozen", "never applied", guarded=False))
    cluster.apply(app_template("blocked", "first", guarded=False))
    cluster.delete(made["deleting"])

    cluster.wait_for(lambda: is_undeletable(cluster, "settings", "strict"))
    cluster.wait_for(lambda: temporal.events(workflow_id(made["polling"]), "timer_fired"))
    for scene, reason in {"blocked": "DisposalFailed", "deleting": "DeletionBlocked"}.items():
        cluster.wait_reason(made[scene], reason)
        id_ = workflow_id(made[scene])
        cluster.wait_for(lambda id_=id_: temporal.describe(id_).raw_description.pending_activities)
    return {scene: cluster.get(each) for scene, each in made.items()}


def _guard_policy():
    rule = {
        "apiGroups": [""],
        "apiVersions": ["v1"],
        "resources": ["configmaps"],
        "resourceNames": ["guarded"],
        "operations": ["DELETE"],
    }
    spec = {
        "matchConstraints": {"resourceRules": [rule]},
        "validations": [{"expression": "false", "message": "guarded", "reason": "Forbidden"}],
    }
    return manifest(ADMISSION, "ValidatingAdmissionPolicy", "guard", spec=spec)
