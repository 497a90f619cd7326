"""The guide `tenants`, followed under the chart's role."""

from tests.support.pages import ROOT, follow


def test_onboarding_tenants(stack, team, cluster, tmp_path, chart_role):
    follow("docs/guides/tenants.md", stack, team.namespace, tmp_path)

    assert cluster.get("ResourceQuota", "compute", "payments")["spec"]["hard"]["cpu"] == "32"
    example = ROOT / "examples" / "namespace-defaults"
    assert sum(len(path.read_text().splitlines()) for path in example.glob("[12]-*")) <= 60
    the_set = cluster.get("TemplateInstanceSet", "defaults", "platform")
    team.remove(cluster.patch(the_set, {"spec": {"deletionPolicy": "Delete"}}))
    assert cluster.find("ResourceQuota", "compute", "payments") is None
