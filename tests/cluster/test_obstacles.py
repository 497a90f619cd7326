"""The runbook tells obstacles apart by words that their messages really have."""

from pathlib import Path

from tests.support.cluster import ApiError, condition
from tests.support.manifests import annotated, claim, config_map, manifest

RUNBOOK = (Path(__file__).parents[2] / "docs" / "runbook.md").read_text()
ADMISSION = "admissionregistration.k8s.io/v1"


def is_in_runbook(clue, message):
    return f"| `{clue}`" in RUNBOOK and all(part in message for part in clue.split("..."))


def forbid_deletes(cluster, namespace):
    rule = {
        "apiGroups": [""],
        "apiVersions": ["v1"],
        "operations": ["DELETE"],
        "resources": ["configmaps"],
    }
    scope = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}}}
    spec = {
        "matchConstraints": {"resourceRules": [rule]} | scope,
        "validations": [{"expression": "false"}],
    }
    binding = {"policyName": namespace, "validationActions": ["Deny"]}
    return [
        cluster.apply(manifest(ADMISSION, "ValidatingAdmissionPolicy", namespace, spec=spec)),
        cluster.apply(
            manifest(ADMISSION, "ValidatingAdmissionPolicyBinding", namespace, spec=binding)
        ),
    ]


def test_a_claim_in_use_and_an_admission_policy(team, cluster):
    def is_refused():
        try:
            cluster.request("DELETE", f"{home}/configmaps/guarded", dryRun="All")
        except ApiError:
            return True
        return False

    def obstacles():
        message = condition(cluster.get(app))["message"]
        return message.count("can't be deleted") == 2 and message

    app, home = (
        team.run(annotated(claim("data"), deletion_policy="Delete"), config_map("guarded")),
        f"/api/v1/namespaces/{team.namespace}",
    )
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    pod = {
        "nodeName": "elsewhere",
        "containers": [{"name": "main", "image": "db:1"}],
        "volumes": volumes,
    }
    cluster.wait_exists("ServiceAccount", "default", team.namespace)
    cluster.create(manifest("v1", "Pod", "user", team.namespace, spec=pod))
    policy = forbid_deletes(cluster, team.namespace)
    try:
        cluster.wait_for(is_refused)
        team.publish(config_map("other"))
        message = cluster.wait_for(obstacles, 60)
    finally:
        cluster.request("DELETE", f"{home}/pods/user", {"gracePeriodSeconds": 0})
        for each in policy:
            cluster.delete(each)

    assert is_in_runbook("held by the finalizer kubernetes.io/pvc-protection", message)
    assert is_in_runbook(
        "ValidatingAdmissionPolicy '...' with binding '...' denied request", message
    )
