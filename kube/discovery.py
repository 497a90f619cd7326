"""Which kinds the cluster serves. Keeps "not served" apart from "I could not look"."""

import asyncio
import time
from dataclasses import dataclass
from urllib.parse import quote

from crds.base import Json
from crds.names import group_of
from kube.errors import KindNotServed, Rejected, Unavailable
from kube.transport import Transport

_AGGREGATED = {"Accept": "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"}


@dataclass(frozen=True, slots=True)
class Resource:
    api_version: str
    kind: str
    plural: str
    namespaced: bool
    verbs: frozenset[str]
    has_status: bool = False
    """It has a status subresource."""
    subkinds: tuple[str, ...] = ()
    """Those of its subresources, such as Scale."""

    def path(self, namespace: str | None = None, name: str | None = None) -> str:
        path = (
            f"/apis/{self.api_version}" if "/" in self.api_version else f"/api/{self.api_version}"
        )
        if self.namespaced and namespace:
            path += f"/namespaces/{_segment(namespace)}"
        path += f"/{self.plural}"
        return path if name is None else f"{path}/{_segment(name)}"


def is_path_segment(name: str) -> bool:
    """The API server decodes a path before it routes it, so escaping can't save these."""
    return name not in ("", ".", "..") and "/" not in name and "%" not in name


def _segment(name: str) -> str:
    if not is_path_segment(name):
        raise Rejected(f"{name!r} is no valid name: it is empty, '.' or '..', or holds '/' or '%'")
    return quote(name, safe="")


class Discovery:
    """A cache that is refreshed whenever it lacks what is asked for."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._resources: dict[tuple[str, str], Resource] = {}
        self._preferred: dict[tuple[str, str], Resource] = {}
        self._stale: set[str] = set()
        self._fetched_at = 0.0
        self._version: str | None = None
        self._refreshing = asyncio.Lock()

    async def resource(self, api_version: str, kind: str) -> Resource:
        """The kind at exactly this version."""
        if (api_version, kind) not in self._resources:
            await self.refresh()
        if resource := self._resources.get((api_version, kind)):
            return resource
        if api_version in self._stale:
            raise _unreachable(api_version)
        raise KindNotServed(f"the cluster serves no kind {kind} in {api_version}")

    async def any_version(self, api_version: str, kind: str) -> Resource:
        """The kind at this version or, if that is not served, at the preferred one."""
        try:
            return await self.resource(api_version, kind)
        except KindNotServed:
            group = group_of(api_version)
            if resource := self._preferred.get((group, kind)):
                return resource
            for stale in self._stale:
                if group_of(stale) == group:
                    raise _unreachable(stale) from None
            raise

    async def listable(self) -> list[Resource]:
        """Every kind that can hold an object of ours, once each."""
        await self.refresh()
        if self._stale:
            raise _unreachable(min(self._stale))
        return [kind for kind in self._preferred.values() if {"list", "delete"} <= kind.verbs]

    async def api_versions(self, max_age: float) -> tuple[str, ...]:
        """As Helm lists them: `apps/v1` and `apps/v1/Deployment`."""
        if time.monotonic() - self._fetched_at > max_age:
            await self.refresh()
        versions = {api_version for api_version, _ in self._resources} | self._stale
        kinds = {
            f"{r.api_version}/{kind}"
            for r in self._resources.values()
            for kind in (r.kind, *r.subkinds)
        }
        return tuple(sorted(versions | kinds))

    async def server_version(self) -> str:
        """Is as fresh as the list of APIs."""
        if self._version is None:
            self._version = str((await self._transport.request("GET", "/version"))["gitVersion"])
        return self._version

    async def refresh(self) -> None:
        """Callers that wait together share one fetch, begun after each of them asked."""
        asked_at = time.monotonic()
        async with self._refreshing:
            if self._fetched_at >= asked_at:
                return
            started_at = time.monotonic()
            groups = [*await self._fetch("/api"), *await self._fetch("/apis")]
            self._store(groups)
            self._fetched_at, self._version = started_at, None

    async def _fetch(self, path: str) -> list[Json]:
        document = await self._transport.request("GET", path, headers=_AGGREGATED)
        if document.get("kind") != "APIGroupDiscoveryList":
            raise Unavailable("the API server has no aggregated discovery: 1.33 or later is needed")
        return list(document.get("items") or [])

    def _store(self, groups: list[Json]) -> None:
        resources: dict[tuple[str, str], Resource] = {}
        preferred: dict[tuple[str, str], Resource] = {}
        stale: set[str] = set()
        for group in groups:
            name = group.get("metadata", {}).get("name", "")
            for version in group.get("versions") or []:  # The preferred version comes first.
                api_version = f"{name}/{version['version']}".removeprefix("/")
                if version.get("freshness") == "Stale":
                    stale.add(api_version)
                for resource in _resources_of(api_version, version):
                    resources.setdefault((api_version, resource.kind), resource)
                    preferred.setdefault((name, resource.kind), resource)
        # A kind that we knew does not vanish because its server is down.
        for (api_version, kind), resource in self._resources.items():
            if api_version in stale:
                resources.setdefault((api_version, kind), resource)
        self._resources, self._preferred, self._stale = resources, preferred, stale


def _resources_of(api_version: str, version: Json) -> list[Resource]:
    return [
        Resource(
            api_version,
            entry["responseKind"]["kind"],
            entry["resource"],
            entry["scope"] == "Namespaced",
            frozenset(entry.get("verbs") or ()),
            any(each.get("subresource") == "status" for each in entry.get("subresources") or ()),
            tuple(
                kind
                for each in entry.get("subresources") or ()
                if (kind := (each.get("responseKind") or {}).get("kind"))
            ),
        )
        for entry in version.get("resources") or []
        if (entry.get("responseKind") or {}).get("kind")
    ]


def _unreachable(api_version: str) -> Unavailable:
    return Unavailable(f"the API {api_version} is registered but down; check its APIService")
