"""Where an untrusted Template can make the operator pull from."""

import hashlib
import json
import ssl
from pathlib import Path

import pytest

from crds.template import ChartRepository
from rendering.allowed_urls import ANY_WITH_TLS, LOOPBACK, AllowedUrls
from rendering.charts import ChartCache
from rendering.errors import RenderError
from template_operator.stack.certificates import write_serving_certificate
from template_operator.tools import program
from tests.cluster.support import Tenant
from tests.identity.support import Author
from tests.support.helm_repositories import (
    LOGIN,
    HttpRepository,
    OciRegistry,
    login_secret,
    package_chart,
)
from tests.support.manifests import config_map, stream

WITH_LOOPBACK = AllowedUrls((*ANY_WITH_TLS.prefixes, *LOOPBACK))


@pytest.fixture
def archive(tmp_path):
    return package_chart(tmp_path, "app", {"templates/a.yaml": stream(config_map("a"))})


@pytest.fixture
def plain(archive):
    with HttpRepository() as repository:
        repository.add(archive)
        yield repository


@pytest.fixture
def secure(tmp_path, monkeypatch):
    write_serving_certificate(tmp_path / "crt", tmp_path / "key")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "crt"))
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(tmp_path / "crt", tmp_path / "key")
    with HttpRepository(tls=tls) as repository:
        yield repository


@pytest.fixture
def pull(tmp_path):
    async def run(url, allowed=ANY_WITH_TLS, login=None, version="1.0.0"):
        auth = {"secretRef": {"name": "login"}} if login else None
        chart = ChartRepository(url=url, name="app", version=version, auth=auth)
        secret = login and login_secret("login", "any", login)
        cache = ChartCache(tmp_path / "cache")
        return Path(
            await cache.archive(chart, secret, program("helm3"), "any", allowed)
        ).read_bytes()

    return run


def as_registry(served, archive):
    digest = f"sha256:{hashlib.sha256(archive.read_bytes()).hexdigest()}"
    layer = {"mediaType": "application/vnd.cncf.helm.chart.content.v1.tar+gzip", "digest": digest}
    served.files["/v2/app/manifests/1.0.0"] = json.dumps({"layers": [layer]}).encode()
    served.files[blob := f"/v2/app/blobs/{digest}"] = archive.read_bytes()
    return blob


async def test_a_chart_comes_over_tls(pull, secure, archive):
    secure.add(archive)
    assert await pull(secure.url) == archive.read_bytes()
    with pytest.raises(RenderError, match="lacks this chart or version"):
        await pull(secure.url, version="2.0.0")


@pytest.mark.parametrize("way", ["url", "index", "redirect", "second redirect", "blob", "login"])
async def test_nothing_leads_to_plain_http(pull, secure, plain, archive, way):
    url = {"url": plain.url}.get(way, secure.url)
    secure.add(archive, served_by=plain if way == "index" else None)
    if way == "redirect":
        secure.redirects["/index.yaml"] = f"{plain.url}/index.yaml"
    if way == "second redirect":
        secure.redirects |= {f"/{archive.name}": "/next", "/next": f"{plain.url}/{archive.name}"}
    if way in ("blob", "login"):
        url, blob = f"oci://{secure.host}", as_registry(secure, archive)
        secure.redirects[blob] = f"{plain.url}/{archive.name}"
        secure.token_service = f"{plain.url}/token" if way == "login" else None

    with pytest.raises(RenderError, match=f"{plain.url}.* is not allowed.*--chart-repositories"):
        await pull(url)
    assert plain.requests == []


async def test_a_registry_with_a_token_service(pull, secure, plain, archive):
    secure.redirects[as_registry(secure, archive)] = f"{plain.url}/{archive.name}"
    secure.token_service, secure.files["/token"] = f"{secure.url}/token", b'{"token": "granted"}'
    assert await pull(f"oci://{secure.host}", WITH_LOOPBACK, LOGIN) == archive.read_bytes()
    assert plain.requests == [(f"/{archive.name}", None)]


@pytest.mark.parametrize("kind", ["index", "registry"])
async def test_a_private_repository(pull, archive, tmp_path, kind):
    with HttpRepository(LOGIN) if kind == "index" else OciRegistry(tmp_path / "r", LOGIN) as served:
        served.add(archive)
        assert await pull(served.url, WITH_LOOPBACK, LOGIN) == archive.read_bytes()
        with pytest.raises(RenderError, match="answers 401"):
            await pull(served.url, WITH_LOOPBACK, ("reader", "wrong"))


async def test_a_login_goes_to_no_other_host(pull, plain, archive):
    with HttpRepository(LOGIN) as private:
        private.add(archive, served_by=plain)
        await pull(private.url, WITH_LOOPBACK, LOGIN)
    assert plain.requests == [(f"/{archive.name}", None)]


async def test_what_a_trusted_template_has_pulled_opens_no_way(pull, secure, plain, archive):
    secure.add(archive, served_by=plain)
    await pull(secure.url, allowed=None)
    with pytest.raises(RenderError, match="is not allowed"):
        await pull(secure.url)


@pytest.mark.parametrize(
    ("url", "is_allowed"),
    [
        ("https://charts.example.com/stable/index.yaml", True),
        ("https://CHARTS.example.com:8443/stable", True),
        ("https://charts.example.com/stable-too", False),
        ("https://charts.example.com/stable/../private", False),
        ("https://charts.example.com/stable/%2e%2e/private", False),
        ("https://charts.example.com.example.org/stable", False),
        ("https://charts.example.com@example.org/stable", False),
        ("https://example.org\\@charts.example.com/stable", False),
        ("http://charts.example.com/stable", False),
        ("http://mirror:8080/a", True),
        ("http://mirror/a", False),
        ("http://mirror:port/a", False),
    ],
)
def test_a_prefix_ends_with_a_whole_host_or_folder(url, is_allowed):
    allowed = AllowedUrls.parse("https://charts.example.com/stable/, http://mirror:8080")
    assert allowed.allow(url) == is_allowed


def test_a_prefix_needs_a_scheme(bare_cli):
    result = bare_cli("run", "--chart-repositories", "charts.example.com")
    assert result.code == 2 and "starts with https://" in result.err


def test_the_operator_goes_by_trust_and_by_its_flag(
    chart_role, cluster, namespace, new_operator, plain
):
    helm = {"chart": plain.chart("app")}
    strict = new_operator(env={"TEMPLATE_OPERATOR_CHART_REPOSITORIES": None})
    author = Author(cluster, namespace)
    author.publish(helm=helm)
    app = author.bind()
    assert "is not allowed" in author.fails(app, "TemplateExecutionFailed")
    assert plain.requests == []

    team = Tenant(cluster, namespace)
    team.publish(helm=helm)
    team.remove(cluster.wait_ready(team.bind(name="trusted")))
    strict.stop()
    new_operator("run", "--chart-repositories", plain.url)
    cluster.wait_ready(app)
