"""An API server that answers a burst with 429 slows an instance down, and fails nothing."""

from tests.support.manifests import config_map, manifest

FLOW_CONTROL = "flowcontrol.apiserver.k8s.io/v1"


def test_retry_after_is_honoured_for_each_request(cluster, team):
    def rejections():
        lines = cluster.kubectl("get", "--raw", "/metrics").splitlines()
        own = (line for line in lines if f'flow_schema="{name}"' in line)
        return sum(float(line.split()[-1]) for line in own if "rejected_requests_total" in line)

    name = team.namespace
    limited = {"nominalConcurrencyShares": 1, "borrowingLimitPercent": 0}
    limited["limitResponse"] = {"type": "Reject"}
    rule = {
        "subjects": [{"kind": "Group", "group": {"name": "system:serviceaccounts"}}],
        "resourceRules": [
            {"verbs": ["*"], "apiGroups": [""], "resources": ["configmaps"], "namespaces": [name]}
        ],
    }
    level = {"type": "Limited", "limited": limited}
    flow = {
        "matchingPrecedence": 500,
        "priorityLevelConfiguration": {"name": name},
        "rules": [rule],
    }
    made = [
        cluster.create(manifest(FLOW_CONTROL, "PriorityLevelConfiguration", name, spec=level)),
        cluster.create(manifest(FLOW_CONTROL, "FlowSchema", name, spec=flow)),
    ]
    try:
        cluster.wait_until(
            made[1], lambda live: live["status"]["conditions"][0]["status"] == "False"
        )
        team.publish(*(config_map(f"part-{number}") for number in range(40)))
        cluster.wait_ready(team.bind(), timeout=120)
        assert rejections() > 0
        assert team.events("ApplyFailed") == []
    finally:
        for each in reversed(made):
            cluster.delete(each)
