"""The guides, followed command by command, with real controllers writing the status."""

import json
import re

import pytest

from tests.support.pages import follow
from tests.support.prometheus import Prometheus
from tests.support.receiver import Receiver

pytestmark = pytest.mark.usefixtures("nodes")


@pytest.mark.parametrize(
    "name", ["tutorial", "moving-objects", "jobs", "backup", "gitops", "stateful", "outputs"]
)
def test_a_guide_works_as_written(stack, team, tmp_path, name):
    assert len(follow(f"docs/guides/{name}.md", stack, team.namespace, tmp_path)) > 1


def test_a_template_is_tested_as_written(stack, tmp_path):
    assert len(follow("docs/testing.md", stack, "default", tmp_path)) == 1


def test_a_pipeline_previews_with_the_rights_that_its_guide_gives(stack, team, cluster, tmp_path):
    follow("docs/guides/ci.md", stack, team.namespace, tmp_path)

    assert (tmp_path / "build" / "templates.xml").read_text().count("<testcase ") == 2
    assert cluster.list("TemplateInstance", team.namespace) == []


def test_a_tenant_needs_only_the_rights_that_the_page_gives(stack, team, cluster, tmp_path):
    follow("docs/self-service.md", stack, team.namespace, tmp_path)

    assert cluster.get("ConfigMap", "carts", "web-team")["data"] == {"size": "small"}
    team.remove(cluster.get("TemplateInstance", "carts", "web-team"))
    team.remove(cluster.get("Template", "cache", "offers"))


@pytest.mark.early
def test_a_rollout_for_production(stack, team, tmp_path, monkeypatch):
    with Receiver() as chat, Prometheus(tmp_path) as prometheus:
        monkeypatch.setenv("CHAT_URL", chat.url)
        monkeypatch.setenv("PROMETHEUS_URL", prometheus.url)

        follow("docs/guides/production-rollout.md", stack, team.namespace, tmp_path)

        team.cluster.wait_for(lambda: len(chat.posts) > 1)
    told = [json.loads(body)["phase"] for _, body, _ in chat.posts]
    assert told == ["WaitingForApproval", "Complete"]


@pytest.mark.early
def test_from_one_template_to_a_staged_fleet(stack, team, cluster, tmp_path):
    said = follow("docs/rollouts.md", stack, team.namespace, tmp_path)

    assert re.search(r"(?s)Revision 2: RolledBack.*/shop-staff +Degraded", said[2])
    assert "Revision 3: Complete" in said[3]
    pods = [each["spec"]["template"]["spec"] for each in cluster.list("Deployment", team.namespace)]
    assert [pod["containers"][0]["image"][-4:] for pod in pods] == [":1.1"] * 5
