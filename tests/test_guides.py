"""The guides, followed command by command, with real controllers writing the status."""

import re

import pytest

from tests.support.pages import ROOT, follow

pytestmark = pytest.mark.usefixtures("nodes")


@pytest.mark.parametrize("name", ["tutorial", "moving-objects", "jobs", "backup", "gitops"])
def test_a_guide_works_as_written(stack, team, tmp_path, name):
    assert len(follow(f"docs/guides/{name}.md", stack, team.namespace, tmp_path)) > 1


def test_onboarding_tenants(stack, team, cluster, tmp_path):
    follow("docs/guides/tenants.md", stack, team.namespace, tmp_path)

    parent = cluster.get("TemplateInstance", "sized-namespaces", "platform")
    expected = {"ready": {"payments": '["True"]', "search": '["True"]'}}
    cluster.wait_until(parent, lambda live: live["status"]["outputs"] == expected)
    assert cluster.get("ResourceQuota", "compute", "payments")["spec"]["hard"]["cpu"] == "32"
    assert cluster.find("Secret", "registry", "billing") is None
    team.remove(parent)
    assert cluster.find("ResourceQuota", "compute", "payments") is None


@pytest.mark.early
def test_from_one_template_to_a_staged_fleet(stack, team, cluster, tmp_path):
    said = follow("docs/rollouts.md", stack, team.namespace, tmp_path)

    assert re.search(r"(?s)Revision 2: RolledBack.*/shop-staff +Degraded", said[2])
    assert "Revision 3: Complete" in said[3]
    pods = [each["spec"]["template"]["spec"] for each in cluster.list("Deployment", team.namespace)]
    assert [pod["containers"][0]["image"][-4:] for pod in pods] == [":1.1"] * 5


def test_no_guide_is_left_out():
    tested = (ROOT / "tests" / "test_guides.py").read_text()
    assert [page.name for page in ROOT.glob("docs/guides/*.md") if page.stem not in tested] == []
