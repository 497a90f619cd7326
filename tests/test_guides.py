"""The guides, followed command by command, with real controllers writing the status."""

import json
import re

import pytest

from tests.support.pages import ROOT, follow
from tests.support.prometheus import Prometheus
from tests.support.receiver import Receiver

pytestmark = pytest.mark.usefixtures("nodes")


@pytest.mark.parametrize("name", ["tutorial", "moving-objects", "jobs", "backup", "gitops"])
def test_a_guide_works_as_written(stack, team, tmp_path, name):
    assert len(follow(f"docs/guides/{name}.md", stack, team.namespace, tmp_path)) > 1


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


def test_no_guide_is_left_out():
    tested = "".join(path.read_text() for path in ROOT.glob("tests/**/test_guide*.py"))
    assert [page.name for page in ROOT.glob("docs/guides/*.md") if page.stem not in tested] == []
