"""A real Prometheus scrapes real Pods, and a rollout goes by what it finds."""

import pytest

from tests.e2e.support import PATIENCE, container, workload
from tests.support.prometheus import Prometheus

QUERY = """\
sum(rate(errors_total{
  namespace=~"{{ .stage.namespaces }}", app=~"{{ .stage.instances }}", revision="{{ .revision }}"
}[10s]))"""
SERVER = """\
trap exit TERM; mkdir /www; httpd -p 8080 -h /www; errors=0
while :; do
  echo "errors_total{revision=\\"%d\\"} $errors" > /www/next.txt; mv /www/next.txt /www/metrics.txt
  errors=$((errors + %d)); sleep 1
done"""


@pytest.fixture
def prometheus(stack, namespace, tmp_path):
    def label(source, target):
        return {"source_labels": [f"__meta_kubernetes_{source}"], "target_label": target}

    pods = {"role": "pod", "namespaces": {"names": [namespace]}}
    job = {
        "job_name": "pods",
        "metrics_path": "/metrics.txt",
        "kubernetes_sd_configs": [pods | {"kubeconfig_file": str(stack.kubeconfig)}],
        "relabel_configs": [label("namespace", "namespace"), label("pod_label_app", "app")],
    }
    with Prometheus(tmp_path, scrape_configs=[job]) as running:
        yield running


@pytest.mark.timeout(500)
def test_errors_roll_back_a_sound_revision_completes_and_an_outage_holds(team, prometheus):
    def publish(revision, errors_a_second):
        main = container(SERVER % (revision, errors_a_second), ports=[{"containerPort": 8080}])
        return team.publish(workload("Deployment", main), rollout=rollout)

    def reaches(phase, revision):
        def is_there(live):
            status = live["status"]["rollout"]
            return (status["phase"], status["revision"]) == (phase, revision) and status

        return is_there(team.cluster.wait_until(published, is_there, PATIENCE))

    server = {"address": prometheus.url, "query": QUERY}
    metric = {"name": "errors", "prometheus": server, "thresholdRange": {"max": 0.01}}
    canary = {"name": "canary", "count": 1, "analysis": [metric | {"interval": "3s"}]}
    rollout = {"stages": [canary], "minSoak": "1s"}
    published = publish(1, 0)
    for app in [team.bind(name=name) for name in ("canary", "other")]:
        team.passes(app)

    publish(2, 5)
    status = reaches("RolledBack", 2)
    assert "failed the analysis" in status["message"] and status["failed"] == 0
    assert team.get("Deployment", "other")["metadata"]["generation"] == 1

    publish(3, 0)
    assert reaches("Complete", 3)["analysis"][0]["values"] == ["0.0"]

    prometheus.stop()
    publish(4, 0)
    assert "can't be reached" in reaches("WaitingForApproval", 4)["message"]
    assert team.get("Deployment", "other")["metadata"]["generation"] == 2
    prometheus.start()
    reaches("Complete", 4)
