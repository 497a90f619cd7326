"""What Helm takes for a cluster: a read-only server on loopback, which lives for one render.

Only when it talks to a server does Helm give a chart `lookup`, and capabilities without its own
defaults. It gets no credentials: this server answers from a list of APIs and a SourceReader.
"""

import asyncio
import re
import secrets
from collections import Counter
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Self

import orjson
from aiohttp import web

from crds.base import Json
from crds.conditions import Reason
from rendering import limits
from rendering.errors import RenderError
from rendering.objects import secret_values
from rendering.offload import in_thread_if, is_large
from rendering.sources import SourceDenied, SourceMissing, SourceReader

_HOST = "127.0.0.1"
_LISTS_REMEMBERED = 16  # Most renders are given the same APIs.
_DISCOVERY = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
_PATH = re.compile(
    r"/(?:api/(?P<core>v1)|apis/(?P<group>[^/]+/[^/]+))"
    r"(?:/namespaces/(?P<namespace>[^/]+)(?=/))?(?:/(?P<plural>[^/]+)(?:/(?P<name>[^/]+))?)?"
)


class HelmServer:
    """An async context manager. Each run of Helm adds a path segment of its own to `url`.

    `api_versions` are as Helm lists them: `apps/v1` and `apps/v1/Deployment`.
    """

    def __init__(
        self,
        kube_version: str,
        api_versions: Iterable[str],
        reader: SourceReader | None,
        readable: Iterable[str] = (),
        as_seen: Callable[[Json], Json] = lambda obj: obj,
    ) -> None:
        """`as_seen` gives each object that a lookup finds as the chart is to see it."""
        self.url = ""
        self.served = frozenset(api_versions)
        self.brought: frozenset[str] = frozenset()
        """What the chart's own CRDs add. `helm install` creates those before it renders."""
        self.rendered: frozenset[str] = frozenset()
        """Unserved kinds in the render. Helm must find them when it asks again afterwards."""
        self.secrets: list[str] = []
        self.error: Exception | None = None
        """A read that failed. The render is void, whatever Helm made of it."""
        self._kube_version = kube_version
        self._reader = reader
        self._as_seen = as_seen
        self._readable = self.served | frozenset(readable)
        self._token = secrets.token_hex(16)
        self._discoveries: Counter[tuple[str, str]] = Counter()
        self._looking_up: set[str] = set()
        self._bytes_read = 0

    async def __aenter__(self) -> Self:
        self._handler = web.Server(self._handle, access_log=None)
        self._server = await asyncio.get_running_loop().create_server(self._handler, _HOST, 0)
        self.url = f"http://{_HOST}:{self._server.sockets[0].getsockname()[1]}/{self._token}"
        return self

    async def __aexit__(self, *_: object) -> None:
        self._server.close()
        await self._handler.shutdown(0.1)

    async def _handle(self, request: web.BaseRequest) -> web.Response:
        _, token, run, rest = [*request.path.split("/", 3), "", ""][:4]
        if request.method != "GET" or not secrets.compare_digest(
            token.encode(), self._token.encode()
        ):
            return _status(403, "Forbidden")
        if rest == "version":
            major, minor, *_ = [*re.findall(r"\d+", self._kube_version), "", ""]
            return _json({"gitVersion": self._kube_version, "major": major, "minor": minor})
        follows_lookup = run in self._looking_up
        self._looking_up.discard(run)
        # A list of a kind that is not served asks for this path too.
        if rest in ("api", "apis") and not follows_lookup:
            self._discoveries[run, rest] += 1
            has_rendered = self._discoveries[run, rest] > 1
            known = self.served | self.brought | (self.rendered if has_rendered else set())
            body = _discovery(known, is_core=rest == "api")
            return web.Response(body=body, headers={"Content-Type": _DISCOVERY})
        if found := _PATH.fullmatch(f"/{rest}"):
            # After the render, Helm looks for objects to adopt, which is no read of the chart's.
            return await self._resource(run, found, is_lookup=follows_lookup)
        return _status(404, "NotFound")

    async def _resource(self, run: str, path: re.Match[str], *, is_lookup: bool) -> web.Response:
        api_version = path["core"] or path["group"]
        kinds = {
            _plural(kind): kind for kind in _kinds_by_version(self._readable).get(api_version, [])
        }
        if not path["plural"]:  # Each `lookup` begins with this request.
            self._looking_up.add(run)
            listed = [
                {"name": plural, "kind": kind, "namespaced": True} for plural, kind in kinds.items()
            ]
            return _json(
                {"kind": "APIResourceList", "groupVersion": api_version, "resources": listed}
            )
        if self._reader is None or not is_lookup or path["plural"] not in kinds:
            return _status(404, "NotFound")
        try:
            return await self._read(
                self._reader, api_version, kinds[path["plural"]], path["namespace"], path["name"]
            )
        except (SourceMissing, SourceDenied):
            return _status(404, "NotFound")
        except Exception as error:
            self.error = self.error or error
            return _status(400, "BadRequest")

    async def _read(
        self,
        reader: SourceReader,
        api_version: str,
        kind: str,
        namespace: str | None,
        name: str | None,
    ) -> web.Response:
        if name:
            answer = self._as_seen(await reader.get(api_version, kind, namespace or "", name))
            found = [answer]
        else:
            found = list(map(self._as_seen, await reader.list(api_version, kind, namespace)))
            answer = {
                "apiVersion": api_version,
                "kind": f"{kind}List",
                "metadata": {},
                "items": found,
            }
        self.secrets += await in_thread_if(is_large(found), secret_values, found)
        body = orjson.dumps(answer)
        self._bytes_read += len(body)
        if self._bytes_read > limits.LOOKUP_BYTES:
            problem = f"the chart's lookups read more than {limits.LOOKUP_BYTES // limits.MIB} MiB"
            raise RenderError(Reason.TEMPLATE_EXECUTION_FAILED, problem)
        return web.Response(body=body, content_type="application/json")


@lru_cache(maxsize=_LISTS_REMEMBERED)
def _kinds_by_version(listed: frozenset[str]) -> dict[str, list[str]]:
    kinds: dict[str, list[str]] = {}
    for entry in sorted(listed):
        api_version, _, last = entry.rpartition("/")
        if api_version and last[:1].isupper():
            kinds.setdefault(api_version, []).append(last)
        else:
            kinds.setdefault(entry, [])
    return kinds


def _plural(kind: str) -> str:
    """Helm only hands it back to us, so it need not be the real one."""
    return f"{kind.lower()}-objects"


@lru_cache(maxsize=_LISTS_REMEMBERED)
def _discovery(listed: frozenset[str], *, is_core: bool) -> bytes:
    groups: dict[str, list[Json]] = {}
    for api_version, kinds in _kinds_by_version(listed).items():
        group, _, version = api_version.rpartition("/")
        resources = [
            {
                "resource": _plural(kind),
                "responseKind": {"group": group, "version": version, "kind": kind},
                "scope": "Namespaced",
                "verbs": ["get", "list"],
            }
            for kind in kinds
        ]
        if is_core == (not group):
            groups.setdefault(group, []).append({"version": version, "resources": resources})
    items = [
        {"metadata": {"name": name}, "versions": versions} for name, versions in groups.items()
    ]
    of_list = {"apiVersion": "apidiscovery.k8s.io/v2", "kind": "APIGroupDiscoveryList"}
    return orjson.dumps(of_list | {"items": items})


def _json(body: Json, status: int = 200) -> web.Response:
    return web.Response(body=orjson.dumps(body), status=status, content_type="application/json")


def _status(code: int, reason: str) -> web.Response:
    body = {
        "apiVersion": "v1",
        "kind": "Status",
        "status": "Failure",
        "reason": reason,
        "code": code,
    }
    return _json(body, status=code)
