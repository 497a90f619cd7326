"""Downloads a chart for an untrusted Template, and checks each URL before it is called.

Helm can't do this: it follows an index, a redirect or a registry's login wherever that leads.
"""

import hashlib
import re
import ssl
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urljoin, urlsplit

import requests
import yaml
from requests.adapters import HTTPAdapter

from crds.raw import at
from rendering.allowed_urls import AllowedUrls, without_secrets
from rendering.engines.helm import Pull, keep_if_chart
from rendering.fault import Fault

_MOST_REDIRECTS = 10
_MANIFEST = "application/vnd.oci.image.manifest.v1+json"
_CHART_LAYERS = ("application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip")


def pull(job: Pull) -> None:
    download = _from_registry if job["url"].startswith("oci://") else _from_index
    archive = Path(job["scratch"]) / "chart.tgz"
    try:
        archive.write_bytes(download(job, AllowedUrls(tuple(job["allowed_urls"]))))
    except requests.JSONDecodeError:
        raise Fault("execution", "the registry's answer is not JSON") from None
    except (requests.RequestException, ValueError) as error:
        # Other errors may quote what the server has sent.
        cause = re.search(r"\[(Errno|SSL)[^\]]*\][^'\"(]*", str(error))
        raise Fault("execution", cause[0].strip() if cause else type(error).__name__) from None
    keep_if_chart(job, archive)


class _SystemTrust(HTTPAdapter):
    """Trusts the authorities that Helm would, including SSL_CERT_FILE and SSL_CERT_DIR."""

    def build_connection_pool_key_attributes(self, *arguments: Any, **options: Any) -> Any:
        host, pool = super().build_connection_pool_key_attributes(*arguments, **options)
        return host, pool | {"ssl_context": ssl.create_default_context()}


def _get(url: str, allowed: AllowedUrls, login: Any = None, **headers: str) -> requests.Response:
    """The login and the headers go only to the host and port of the first URL."""
    origin = urlsplit(url)[:2]
    with requests.Session() as session:
        session.mount("https://", _SystemTrust())
        for _ in range(_MOST_REDIRECTS):
            if not allowed.allow(url):
                raise Fault("execution", allowed.refusal(url))
            is_home = urlsplit(url)[:2] == origin
            answer = session.get(
                url,
                auth=(login if is_home else None) or _no_login,
                headers=headers if is_home else {},
                allow_redirects=False,
            )
            if not answer.is_redirect:
                return answer
            url = urljoin(url, answer.headers["Location"])
    raise Fault("execution", f"there are more than {_MOST_REDIRECTS} redirects")


def _no_login(request: requests.PreparedRequest) -> requests.PreparedRequest:
    """Keeps the library from looking for a login in this machine's .netrc."""
    return request


def _accepted(answer: requests.Response) -> requests.Response:
    if answer.status_code != requests.codes.ok:
        raise Fault("execution", f"{without_secrets(answer.url)} answers {answer.status_code}")
    return answer


def _login(job: Pull) -> tuple[bytes, ...] | None:
    return tuple(part.encode() for part in job["credentials"] or ()) or None


def _from_index(job: Pull, allowed: AllowedUrls) -> bytes:
    base = urlsplit(job["url"])
    index = base._replace(path=f"{base.path.rstrip('/')}/index.yaml").geturl()
    text = _accepted(_get(index, allowed, _login(job))).content
    try:
        entries = list(_entries(text, job["name"]))
    except yaml.YAMLError:
        raise Fault("execution", "the repository's index.yaml is not YAML") from None
    wanted = _plain(job["version"])
    found = [each for each in entries if at(each, "version") == job["version"]]
    found += [each for each in entries if _plain(str(at(each, "version"))) == wanted]
    urls = at(found[0], "urls") if found else None
    if not (isinstance(urls, list) and urls and isinstance(urls[0], str)):
        raise Fault("execution", "the repository's index lacks this chart or version")
    if urls[0].startswith("oci://"):
        url, _, name = re.sub(r":[^/:]*$", "", urls[0]).rpartition("/")
        return _from_registry(job | {"url": url, "name": name, "credentials": None}, allowed)
    url = urljoin(index, urls[0])
    login = _login(job) if urlsplit(url)[:2] == base[:2] else None
    return _accepted(_get(url, allowed, login)).content


def _plain(version: str) -> str:
    return version.removeprefix("v").partition("+")[0]


def _entries(index: bytes, name: str) -> Iterator[Any]:
    """Yields the versions of one chart. A large index would not fit into memory as a whole."""
    events, depth, is_next = yaml.parse(index, yaml.CBaseLoader), 0, False
    for event in events:
        if is_next and isinstance(event, yaml.SequenceStartEvent):
            yield from _value(event, events)
            return
        is_next = depth == 2 and isinstance(event, yaml.ScalarEvent) and event.value == name
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)


def _value(first: yaml.Event, events: Iterator[yaml.Event]) -> Any:
    """Builds the node that begins with this event. An alias counts as null."""
    if not isinstance(first, yaml.CollectionStartEvent):
        return getattr(first, "value", None)
    items = []
    while not isinstance(event := next(events), yaml.CollectionEndEvent):
        items.append(_value(event, events))
    is_list = isinstance(first, yaml.SequenceStartEvent)
    return items if is_list else dict(zip(map(str, items[::2]), items[1::2], strict=True))


def _from_registry(job: Pull, allowed: AllowedUrls) -> bytes:
    reference = f"{job['url'].rstrip('/')}/{job['name']}"
    if not allowed.allow(reference):
        raise Fault("execution", allowed.refusal(reference))
    _, host, path, *_ = urlsplit(reference)
    host = "registry-1.docker.io" if host == "docker.io" else host
    allowed, tag = AllowedUrls((*allowed.prefixes, f"https://{host}")), job["version"]
    root, manifest = f"https://{host}/v2{path}", f"manifests/{tag.replace('+', '_')}"
    try:
        answer = _get(f"{root}/{manifest}", allowed, Accept=_MANIFEST)
    except requests.exceptions.SSLError:
        if not allowed.allow(root := f"http://{host}/v2{path}"):
            raise
        answer = _get(f"{root}/{manifest}", allowed, Accept=_MANIFEST)
    login, headers = None, {"Accept": _MANIFEST}
    if answer.status_code == requests.codes.unauthorized:
        challenge = answer.headers.get("WWW-Authenticate", "")
        if challenge.lower().startswith("bearer "):
            headers["Authorization"] = f"Bearer {_token(challenge, job, allowed)}"
        else:
            login = _login(job)
        answer = _get(f"{root}/{manifest}", allowed, login, **headers)
    layers = at(_accepted(answer).json(), "layers")
    charts = (
        [e for e in layers if at(e, "mediaType") in _CHART_LAYERS]
        if isinstance(layers, list)
        else []
    )
    if not (charts and re.fullmatch(r"sha256:\w{64}", digest := str(at(charts[0], "digest")))):
        raise Fault("execution", "the registry's manifest is not that of a chart")
    content = _accepted(_get(f"{root}/blobs/{digest}", allowed, login, **headers)).content
    if digest != f"sha256:{hashlib.sha256(content).hexdigest()}":
        raise Fault("execution", "the registry's archive does not have the digest in its manifest")
    return content


def _token(challenge: str, job: Pull, allowed: AllowedUrls) -> str:
    fields = dict(re.findall(r'(\w+)="([^"]*)"', challenge))
    realm = fields.get("realm", "")
    query = urlencode({key: fields[key] for key in ("service", "scope") if key in fields})
    url = f"{realm}{'&' if '?' in realm else '?'}{query}"
    granted = _accepted(_get(url, allowed, _login(job))).json()
    return str(at(granted, "token") or at(granted, "access_token"))
