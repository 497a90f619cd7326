"""Charts from real repositories, through the operator."""

import pytest

from tests.support.cluster import condition, inventory
from tests.support.helm_repositories import (
    LOGIN,
    HttpRepository,
    OciRegistry,
    login_secret,
    package_chart,
)
from tests.support.manifests import config_map, stream

FACTS = {
    "release": "{{ .Release.Name }} in {{ .Release.Namespace }}",
    "size": "is {{ .Values.size }}",
    "helm": "{{ .Capabilities.HelmVersion.Version | trunc 2 }}",
    "kubernetes": "{{ .Capabilities.KubeVersion.Version }}",
    "ours": 'is {{ .Capabilities.APIVersions.Has "templates.v2.stakater.com/v2alpha1/Template" }}',
}
FILES = {
    "templates/facts.yaml": stream(config_map("facts", data=FACTS)),
    "templates/hook.yaml": stream(config_map("hook", annotations={"helm.sh/hook": "test"})),
}


def publish(team, chart, **helm):
    helm |= {"chart": chart, "valuesTemplate": "size: {{ .parameters.size | quote }}"}
    return team.publish(helm=helm, parameters=[{"name": "size", "value": "small"}])


@pytest.mark.parametrize(("protocol", "version"), [("http", "v3"), ("oci", "v4")])
def test_a_private_chart_renders_once_its_credentials_exist(
    team, cluster, tmp_path, protocol, version
):
    private = HttpRepository(LOGIN) if protocol == "http" else OciRegistry(tmp_path, LOGIN)
    with private as repository:
        repository.add(package_chart(tmp_path, "app", FILES))
        published = publish(team, repository.chart("app", secret=team.namespace), version=version)
        app = team.bind({"size": "large"})
        assert "credentials" in team.fails(app, "TemplateExecutionFailed")
        team.fails(published, "RepositoryUnreachable", "SourceAccessible")
        assert cluster.get(published)["status"]["phase"] == "Error"

        cluster.apply(login_secret(team.namespace, "platform"))
        assert list(inventory(cluster.wait_ready(app))) == [("ConfigMap", "facts")]
        live = cluster.wait_reason(published, "RepositoryReachable", "SourceAccessible")
        assert live["status"]["phase"] == "Valid"
    assert team.data("facts") == {
        "release": f"app in {team.namespace}",
        "size": "is large",
        "helm": version,
        "kubernetes": cluster.request("GET", "/version")["gitVersion"],
        "ours": "is true",
    }


def test_a_cached_chart_outlasts_its_repository_and_a_missing_one_prunes_nothing(
    team, cluster, tmp_path
):
    with HttpRepository() as repository:
        repository.add(package_chart(tmp_path, "app", FILES))
        publish(team, repository.chart("app"), releaseName="named")
        cluster.wait_ready(team.bind())
        repository.down = True
        app = cluster.wait_ready(team.bind({"size": "large"}))

        publish(team, repository.chart("app", "2.0.0"))
        team.fails(app, "TemplateExecutionFailed")
    assert (
        team.data("facts").items()
        >= {"release": f"named in {team.namespace}", "size": "is large"}.items()
    )


def test_a_chart_that_fails_to_render_is_an_error(team, cluster, tmp_path):
    with HttpRepository() as repository:
        repository.add(package_chart(tmp_path, "app", {"templates/a.yaml": '{{ fail "broken" }}'}))
        published = publish(team, repository.chart("app"))
        assert "broken" in team.fails(published, "RenderFailed", "DryRunRendered")
    live = cluster.get(published)
    assert (live["status"]["phase"], condition(live, "Valid")["status"]) == ("Error", "True")
