"""Eight kinds of trouble at once: `stuck -A` names each, and a real Prometheus alerts on each."""

import json
import re
from pathlib import Path

import pytest
import yaml

from tests.cluster.support import HOLD
from tests.support.chart import rendered
from tests.support.manifests import (
    config_map,
    deployment,
    instance,
    instance_set,
    manifest,
    template,
)
from tests.support.prometheus import Prometheus
from watcher.metrics import MOST_GROUPS, counts_by

ROOT = Path(__file__).parents[2]
RUNBOOK = "https://wiki.example.com/runbook"
PATIENCE = 90
APPROVAL = {"stages": [{"name": "all", "approval": True}], "minSoak": "0s"}


def shipped_rules():
    settings = "metrics.prometheusRule=true", f"metrics.runbookUrl={RUNBOOK}"
    [rule] = rendered("PrometheusRule", *settings)
    return rule["spec"]


def impatient(rules):
    """The same rules, but that none waits for the trouble to last."""
    for rule in rules["groups"][0]["rules"]:
        rule.pop("for", None)
        rule["expr"] = rule["expr"].replace("age_seconds) > 600", "age_seconds) > 0")
    return rules


def dashboard_queries():
    [shipped] = rendered("ConfigMap", "metrics.dashboard=true")
    panels = json.loads(shipped["data"]["template-operator.json"])["panels"]
    return [target["expr"] for panel in panels for target in panel["targets"]]


def cause_trouble(cluster, home, tight, webhook):
    def run(name, *documents, namespace=home, parameters=(), **spec):
        declared = [{"name": each["name"]} for each in parameters]
        cluster.apply(template(name, namespace, *documents, parameters=declared, **spec))
        return cluster.apply(instance(name, namespace, name, parameters=list(parameters)))

    absent = {"name": "token", "valueFrom": {"secretKeyRef": {"name": "absent", "key": "token"}}}
    run("sourced", config_map("sourced"), parameters=[absent])
    run("crashing", deployment("crashing", replicas=1, image="web:broken"))
    quota = cluster.apply(manifest("v1", "ResourceQuota", "q", tight, spec={"hard": {"pods": "0"}}))
    cluster.wait_until(quota, lambda live: live["status"]["used"])
    run("limited", deployment("limited", replicas=1), namespace=tight)
    webhook.reject_writes("refused")
    run("refused", config_map("refused"))
    held = run("held", config_map("held"))
    staged = run("staged", config_map("staged"), rollout=APPROVAL)
    finalized = cluster.wait_ready(run("finalized", config_map("finalized")))
    cluster.patch(cluster.get("ConfigMap", "finalized", home), {"metadata": {"finalizers": [HOLD]}})
    cluster.delete(finalized)
    cluster.wait_ready(held)
    run("held", "{{/* nothing */}}")
    cluster.wait_ready(staged)
    cluster.wait_reason(cluster.get("Template", "staged", home), "Complete", "RolledOut")
    run("staged", config_map("staged", data={"new": "value"}), rollout=APPROVAL)
    nobody = [{"namespaces": {"selector": {"matchLabels": {"typo": "true"}}}}]
    return cluster.apply(instance_set("empty", home, "staged", generators=nobody))


@pytest.mark.early
@pytest.mark.timeout(500)
def test_stuck_and_the_alerts_name_each_trouble(
    spare_temporal,
    stack,
    cluster,
    nodes,
    new_operator,
    cli,
    namespace,
    new_namespace,
    webhook,
    tmp_path,
):
    operator = new_operator("run", env={"TEMPORAL_ADDRESS": spare_temporal.address})
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump(impatient(shipped_rules())))
    target = {"job_name": "operator", "static_configs": [{"targets": [operator.url[7:]]}]}
    config = {"rule_files": [str(tmp_path / "rules.yaml")], "scrape_configs": [target]}
    tight = new_namespace()
    troubles = [
        (
            f"Secret {namespace}/absent not found",
            "Create the source",
            "InstancesFailing",
            'reason="ParameterResolutionFailed"',
        ),
        (
            "limited has Pods that a quota refuses",
            "Raise the quota",
            "InstancesUnhealthy",
            'template_name="limited"',
        ),
        (
            "keeps crashing in container",
            "Read the Pod's log",
            "InstancesUnhealthy",
            'template_name="crashing"',
        ),
        (
            f"held by the finalizer {HOLD}",
            "Mend the controller",
            "CleanupBlocked",
            'instance_name="finalized"',
        ),
        (
            "denied the request",
            "Meet the webhook's demand",
            "InstancesFailing",
            'reason="ApplyFailed"',
        ),
        (
            f"ConfigMap {namespace}/held",
            "approve-prune -n",
            "CleanupBlocked",
            'instance_name="held"',
        ),
        ("tpl/staged", "rollout approve -n", "RolloutWaiting", 'template_name="staged"'),
    ]

    def require(cause, step, alert, labels):
        def is_named():
            items = cli("stuck", "-A", "-o", "json", env={"TEMPORAL_ADDRESS": None}).json["items"]
            own = [
                e for e in items if e["namespace"] in (namespace, tight) or e["kind"] == "Operator"
            ]
            assert [each for each in own if cause in flat(each) and step in each["next"]], own
            return True

        cluster.wait_for(is_named, PATIENCE)
        firing = f'ALERTS{{alertname="TemplateOperator{alert}", alertstate="firing", {labels}}}'
        cluster.wait_for(lambda: prometheus.query(firing), PATIENCE)

    with Prometheus(tmp_path, **config) as prometheus:
        the_set = cause_trouble(cluster, namespace, tight, webhook)
        for trouble in troubles:
            require(*trouble)
        text = cli("stuck", "-n", namespace, env={"TEMPORAL_ADDRESS": None}).out
        assert re.search(
            r"WaitingForApproval: 1 Template\n.*\n +tpl/staged .*\n  Next: To go", text
        )
        for query in dashboard_queries():
            cluster.wait_for(lambda query=query: prometheus.query(query))

        spare_temporal.stop(grace=0)
        require("Temporal fails", "Bring Temporal back", "TemporalDown", "")
        assert cli("stuck", "-A").out.startswith("TemporalUnavailable\n")

    operator.stop()
    assert cli("stuck", "-A").out.startswith("NoActiveWatcher\n")
    cluster.patch(
        cluster.get("ConfigMap", "finalized", namespace), {"metadata": {"finalizers": None}}
    )
    cluster.delete(the_set)


def flat(item):
    objects = (
        f"{o.get('kind')} {o.get('namespace')}/{o.get('name')} {o['obstacle']}"
        for o in item["objects"]
    )
    return " ".join([f"tpl/{item['name']}" * (item["kind"] == "Template"), *objects])


def test_many_instances_with_one_cause_are_one_group(team, cluster, cli, namespace):
    made = [cluster.apply(instance(f"app-{n}", namespace, "absent")) for n in range(12)]
    broken = cluster.apply(template("broken", namespace, "{{ if }}"))
    for each in made:
        cluster.wait_reason(each, "TemplateNotFound")
    cluster.wait_reason(broken, "ValidationFailed", "Valid")

    text = cli("stuck", "-n", namespace).out

    assert "TemplateNotFound: 12 instances\n" in text and "and 2 more, which -o json lists" in text
    assert "ValidationFailed: 1 Template\n" in text and text.count("Next:") == 2


def test_each_alert_links_to_the_section_that_names_it():
    runbook = ROOT / "docs" / "runbook.md"
    sections = re.split(r"(?m)^## ", runbook.read_text())
    for rule in shipped_rules()["groups"][0]["rules"]:
        base, _, anchor = rule["annotations"]["runbook_url"].partition("#")
        assert base == RUNBOOK
        [section] = [
            s for s in sections if s.partition("\n")[0].lower().replace(" ", "-") == anchor
        ]
        assert f"`{rule['alert']}`" in section


def test_the_series_by_namespace_are_bounded_and_keep_those_in_trouble():
    states = [((f"ns-{n}",), "Ready", "AllHealthy") for n in range(5 * MOST_GROUPS)]
    states.append((("zz",), "Failed", ""))

    samples = counts_by("instances", ["namespace"], states).samples

    by_name = {each.labels["namespace"]: each.value for each in samples}
    assert (len(samples), by_name["zz"]) == (MOST_GROUPS + 1, 1)
    assert sum(by_name.values()) == len(states)
