"""Both versions of Helm, against real repositories on loopback."""

import asyncio

import pytest

from crds.conditions import Reason
from rendering.errors import ChartUnavailable, RenderError
from rendering.helm_environment import HelmEnvironment
from rendering.renderer import Renderer
from template_operator.tools import program
from tests.rendering.builders import config_map, instance, obj, render, template
from tests.support.helm_repositories import (
    LOGIN,
    HttpRepository,
    OciRegistry,
    docker_secret,
    login_secret,
    package_chart,
)

FILES = {
    "values.yaml": "greeting: hello\nverbatim: plain\n",
    "crds/widgets.yaml": (
        "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: w}}"
    ),
    "templates/NOTES.txt": "Thank you.",
    "templates/hook.yaml": (
        "{apiVersion: v1, kind: Pod, metadata: {name: hook, annotations: {helm.sh/hook: test}}}"
    ),
    "templates/config.yaml": config_map(
        """greeting: {{ .Values.greeting | quote }}
  release: {{ .Release.Namespace }}/{{ .Release.Name }}
  kubernetes: {{ .Capabilities.KubeVersion.Version }}
  widgets: {{ .Capabilities.APIVersions.Has "example.com/v1/Widget" | quote }}
  verbatim: {{ .Values.verbatim }}
  {{- if .Values.refuse }}{{ fail (printf "refused %s" .Values.refuse) }}{{ end }}
  {{- if .Values.grow }}{{ $all := list }}
  {{- range 500 }}{{ $all = append $all (repeat 4000000 "x") }}{{ end }}{{ end }}"""
    ),
}
WRONG_LOGIN = ("reader", "wrong-horse-battery")
both_versions = pytest.mark.parametrize("version", ["v3", "v4"])


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    return package_chart(tmp_path_factory.mktemp("chart"), "app", FILES)


@pytest.fixture
def public(archive):
    with HttpRepository() as repository:
        repository.add(archive)
        yield repository


@pytest.fixture(scope="module", params=["http", "oci"])
def private(request, archive, tmp_path_factory):
    folder = tmp_path_factory.mktemp("registry")
    with HttpRepository(LOGIN) if request.param == "http" else OciRegistry(folder, LOGIN) as served:
        served.add(archive)
        yield served


def chart_template(repository, secret=None, **helm):
    chart = repository.chart("app", secret=secret and secret["metadata"]["name"])
    return template(helm={"chart": chart, **helm}, parameters=[{"name": "p"}])


def environment(secret=None):
    return HelmEnvironment("v1.34.3", ("example.com/v1", "example.com/v1/Widget"), secret)


@both_versions
async def test_a_chart_renders_with_crds_without_hooks(renderer, public, version):
    source = chart_template(
        public, version=version, valuesTemplate="greeting: {{ quote .parameters.p }}"
    )
    crd, config = await render(renderer, source, instance(p="no\n😀"), helm=environment())
    assert crd["kind"] == "CustomResourceDefinition"
    assert config["data"] == {
        "greeting": "no\n😀",
        "release": "team/app",
        "kubernetes": "v1.34.3",
        "widgets": "true",
        "verbatim": "plain",
    }


async def test_the_release_name(renderer, public):
    long_name = instance(name="a" * 54)
    *_, config = await render(renderer, chart_template(public, releaseName="fixed"), long_name)
    assert config["data"]["release"] == "team/fixed"
    with pytest.raises(RenderError, match=r"set helm\.releaseName"):
        await render(renderer, chart_template(public), long_name)


async def test_a_chart_is_pulled_once(renderer, public):
    source = chart_template(public)
    await asyncio.gather(*(renderer.fetch_chart(source, environment()) for _ in range(5)))
    public.down = True
    await renderer.trial_render(source, {"p": ""}, environment())
    assert [path for path, _ in public.requests] == ["/index.yaml", "/app-1.0.0.tgz"]


@both_versions
async def test_a_failed_pull_says_why_and_is_not_cached(renderer, public, archive, version):
    source = chart_template(public, version=version)
    public.down = True
    with pytest.raises(ChartUnavailable, match=f"app 1.0.0 from {public.url}: .*503"):
        await renderer.fetch_chart(source, environment())
    public.down = False
    public.files["/app-1.0.0.tgz"] = b"<html>Please log in</html>"
    with pytest.raises(ChartUnavailable):
        await renderer.fetch_chart(source, environment())
    public.add(archive)
    assert await render(renderer, source)
    absent = template(helm={"chart": public.chart("app", "2.0.0"), "version": version})
    with pytest.raises(ChartUnavailable, match=r"2\.0\.0"):
        await renderer.fetch_chart(absent, environment())


@both_versions
async def test_a_private_chart_is_only_for_those_with_the_login(renderer, private, version):
    secret = login_secret("login", "provider")
    source = chart_template(private, secret, version=version)
    assert await render(renderer, source, helm=environment(secret))
    with pytest.raises(ChartUnavailable, match=r"401|credential") as caught:
        await render(
            renderer, source, helm=environment(login_secret("login", "other", WRONG_LOGIN))
        )
    assert WRONG_LOGIN[1] not in caught.value.message
    with pytest.raises(ChartUnavailable, match=r"401|credential"):
        await render(renderer, chart_template(private, version=version))


async def test_a_docker_config_is_used_for_its_own_host_only(renderer, private):
    secret = docker_secret("login", "provider", f"https://{private.host}/v2/")
    source = chart_template(private, secret)
    assert await render(renderer, source, helm=environment(secret))
    with pytest.raises(ChartUnavailable, match=f"dockerconfigjson for {private.host}"):
        foreign = docker_secret("login", "provider", "registry.invalid")
        await render(renderer, source, helm=environment(foreign))
    with pytest.raises(ChartUnavailable, match="Secret login does not exist"):
        await render(renderer, source, helm=environment())


async def test_a_public_registry(renderer, archive, tmp_path):
    with OciRegistry(tmp_path / "registry") as registry:
        registry.add(archive)
        assert len(await render(renderer, chart_template(registry))) == 2


@both_versions
async def test_credentials_stay_out_of_arguments_and_other_hosts(archive, tmp_path, version):
    log, spy = tmp_path / "arguments", tmp_path / "helm"
    spy.write_text(f'#!/bin/sh\necho "$@" >> {log}\nexec {program(f"helm{version[1:]}")} "$@"\n')
    spy.chmod(0o755)
    secret = login_secret("login", "provider")
    with HttpRepository(LOGIN) as index, HttpRepository() as other:
        index.add(archive, served_by=other)
        async with Renderer(lambda _: spy, tmp_path / "cache") as renderer:
            assert await render(renderer, chart_template(index, secret), helm=environment(secret))
    assert other.requests == [("/app-1.0.0.tgz", None)]
    assert "pull" in log.read_text()
    assert LOGIN[1] not in log.read_text()
    assert [path.suffix for path in (tmp_path / "cache/charts").rglob("*")] == [".tgz"]


async def test_credentials_in_the_url_are_refused_and_not_repeated(renderer, public):
    public.url = f"http://reader:hunter2@{public.host}"
    with pytest.raises(ChartUnavailable, match=r"auth\.secretRef") as caught:
        await render(renderer, chart_template(public))
    assert "hunter2" not in caught.value.message
    assert public.requests == []


async def test_errors_of_a_chart(renderer, public):
    login = obj("Secret", "login", stringData={"password": "hunter2"})
    bound = instance(
        {"name": "p", "valueFrom": {"secretKeyRef": {"name": "login", "key": "password"}}}
    )
    for values, problem in {
        "refuse: {{ .parameters.p }}": r"helm: .*config\.yaml:10.*refused \*\*\*$",
        "- a list": "line 1 of the rendered valuesTemplate: it must be one mapping",
        "\n{{ .absent }}": "valuesTemplate line 2",
        "grow: true": "512 MiB",
    }.items():
        with pytest.raises(RenderError, match=problem) as caught:
            await render(
                renderer, chart_template(public, valuesTemplate=values), bound, objects=[login]
            )
        assert not isinstance(caught.value, ChartUnavailable)


async def test_line_breaks_add_structure_neither_to_values_nor_through_the_chart(renderer, public):
    for values, value in [
        ("greeting: {{ .parameters.p }}", "x\nunused: true"),
        ("verbatim: {{ .parameters.p | quote }}", "x\n  added: key"),
        ("verbatim: {{ .parameters.p | quote }}", "x\nnot: [yaml"),
    ]:
        with pytest.raises(RenderError) as caught:
            await render(renderer, chart_template(public, valuesTemplate=values), instance(p=value))
        assert caught.value.reason is Reason.UNSAFE_PARAMETER
