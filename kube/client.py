"""Gives the API's verbs, on plain dicts."""

from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeVar

from crds.base import Json
from crds.names import FIELD_MANAGER, group_of
from crds.refs import CRD, CRD_API_VERSION, ObjectRef
from kube.discovery import Discovery, Resource, is_path_segment
from kube.errors import Forbidden, KindNotServed, NotFound, Unavailable
from kube.impersonation import MARK_HEADER
from kube.quotes import hiding_values_of
from kube.transport import Headers, Query, Transport

T = TypeVar("T")

# For all writes but those of rendered content, so that FIELD_MANAGER proves ownership.
BOOKKEEPER = f"{FIELD_MANAGER}-bookkeeping"

_PAGE_SIZE = 250


Propagation = Literal["Background", "Foreground", "Orphan"]


def metadata_only(as_kind: str) -> str:
    """Returns an Accept header. An aggregated API may ignore it and send whole objects."""
    return f"application/json;as={as_kind};g=meta.k8s.io;v=v1,application/json"


@dataclass(frozen=True)
class Selection:
    """Which objects of a kind to list or watch, and how much of each."""

    api_version: str
    kind: str
    namespace: str | None = None
    labels: str = ""
    metadata_only: bool = False
    cached: bool = False
    """Served from the API server's memory: far cheaper, and possibly a moment old."""


@dataclass(frozen=True)
class Client:
    transport: Transport
    discovery: Discovery
    user: str | None = None
    is_marked: bool = False
    """The requests bear OPERATOR_EXTRA, by which a strict policy knows them for ours."""

    def impersonating(self, namespace: str, service_account: str) -> "Client":
        return replace(self, user=f"system:serviceaccount:{namespace}:{service_account}")

    def writing_as(self, user: str) -> "Client":
        return replace(self, user=user, is_marked=True)

    @property
    def as_itself(self) -> "Client":
        """Gives the client for facts about the cluster, such as its CRDs, which all may know."""
        return replace(self, user=None, is_marked=False)

    async def get(self, ref: ObjectRef) -> Json:
        """Returns the object at exactly this version. Raises NotFound or KindNotServed."""
        return await self._request("GET", ref)

    async def get_metadata(self, ref: ObjectRef) -> Json:
        """Returns the object without its content. Raises NotFound or KindNotServed."""
        resource = await self.discovery.resource(ref.api_version, ref.kind)
        headers = self._headers() | {"Accept": metadata_only("PartialObjectMetadata")}
        return await self._send("GET", resource.path(ref.namespace, ref.name), None, headers)

    async def get_if_exists(self, ref: ObjectRef) -> Json | None:
        try:
            return await self.get(ref)
        except NotFound:
            return None

    async def find(self, ref: ObjectRef) -> Json | None:
        """Returns the object at any served version, and None only if it is certainly gone."""

        async def read(resource: Resource) -> Json | None:
            if resource.namespaced and not is_path_segment(ref.namespace):
                return None
            return await self.get_if_exists(replace(ref, api_version=resource.api_version))

        if not is_path_segment(ref.name):
            return None
        return await self._at_any_version(ref.api_version, ref.kind, read)

    async def find_all(self, selection: Selection) -> list[Json]:
        """As `list`, at any served version. Empty only if there certainly are none."""

        async def read(resource: Resource) -> list[Json]:
            return await self.list(replace(selection, api_version=resource.api_version))

        return await self._at_any_version(selection.api_version, selection.kind, read) or []

    async def pages(
        self, selection: Selection, size: int = _PAGE_SIZE, *, not_older_than: str = ""
    ) -> AsyncGenerator[Json, None]:
        """With a resourceVersion, the API server may answer from its memory."""
        resource = await self.discovery.resource(selection.api_version, selection.kind)
        query = {"resourceVersion": "0"} if selection.cached else {"limit": str(size)}
        if selection.labels:
            query["labelSelector"] = selection.labels
        start = {"resourceVersion": not_older_than, "resourceVersionMatch": "NotOlderThan"}
        start = start if not_older_than else {}
        headers = self._headers()
        if selection.metadata_only:
            headers["Accept"] = metadata_only("PartialObjectMetadataList")
        while True:
            page = await self._send(
                "GET", resource.path(selection.namespace), query | start, headers
            )
            page["items"] = page.get("items") or []
            for item in page["items"]:
                item["apiVersion"], item["kind"] = resource.api_version, resource.kind
            token = page["metadata"].get("continue")
            yield page
            if not token:
                return
            start = {"continue": token}

    async def apply(
        self, obj: Json, *, dry_run: bool = False, manager: str = FIELD_MANAGER
    ) -> Json:
        """Server-side and forced. A uid or resourceVersion in `obj` is a precondition."""
        query = _write_options(manager, dry_run) | {"force": "true"}
        return await self._request(
            "PATCH", ObjectRef.of(obj), query, "application/apply-patch+yaml", obj
        )

    async def merge(
        self, ref: ObjectRef, patch: Json, *, dry_run: bool = False, manager: str = BOOKKEEPER
    ) -> Json:
        """Sends a JSON merge patch. A resourceVersion in it is a precondition."""
        query = _write_options(manager, dry_run)
        return await self._request("PATCH", ref, query, "application/merge-patch+json", patch)

    async def merge_metadata(self, live: Json, patch: Json, *, manager: str = BOOKKEEPER) -> Json:
        """Patches the metadata. Conflict if the object has changed since `live` was read."""
        precondition = {"resourceVersion": live["metadata"]["resourceVersion"]}
        patch = {"metadata": patch | precondition}
        async with hiding_values_of(live):
            return await self.merge(ObjectRef.of(live), patch, manager=manager)

    async def replace_status(self, live: Json, status: Json, *, manager: str = BOOKKEEPER) -> Json:
        """Conflict if the object has changed since `live` was read."""
        version = live["metadata"]["resourceVersion"]
        patch = [
            {"op": "replace", "path": "/metadata/resourceVersion", "value": version},
            {"op": "add", "path": "/status", "value": status},
        ]
        # Looking for unknown fields costs the API server time, and would only yield a warning.
        query = {"fieldManager": manager, "fieldValidation": "Ignore"}
        content_type = "application/json-patch+json"
        async with hiding_values_of(live):
            return await self._request(
                "PATCH", ObjectRef.of(live), query, content_type, patch, "/status"
            )

    async def create(self, obj: Json, *, dry_run: bool = False, manager: str = BOOKKEEPER) -> Json:
        resource = await self.discovery.resource(obj["apiVersion"], obj["kind"])
        path = resource.path(obj.get("metadata", {}).get("namespace"))
        headers = self._headers() | {"Content-Type": "application/json"}
        strict = {"fieldValidation": "Strict"} if dry_run else {}  # As an apply always is.
        return await self._send(
            "POST", path, _write_options(manager, dry_run) | strict, headers, obj
        )

    async def delete(self, live: Json, *, propagation: Propagation = "Background") -> Json:
        """Conflict if the object has changed since `live` was read. Returns it, or a Status."""
        options = {
            "preconditions": {key: live["metadata"][key] for key in ("uid", "resourceVersion")},
            # Some kinds, Jobs for one, would leave their children behind by default.
            "propagationPolicy": propagation,
        }
        async with hiding_values_of(live):
            return await self._request(
                "DELETE", ObjectRef.of(live), None, "application/json", options
            )

    async def definition_of(self, api_version: str, kind: str) -> str | None:
        """Returns the name of the kind's CRD, served or not, if we may read CRDs."""
        with suppress(Forbidden):
            kube = self.as_itself
            for listed in await kube.list(Selection(CRD_API_VERSION, CRD[1], metadata_only=True)):
                name: str = listed["metadata"]["name"]
                if name.partition(".")[2] != group_of(api_version):
                    continue
                crd = await kube.get_if_exists(ObjectRef.of(listed))
                if crd and crd["spec"]["names"]["kind"] == kind:
                    return name
        return None

    async def username(self) -> str:
        review = await self.create(
            {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
        )
        return str(review["status"]["userInfo"]["username"])

    async def _at_any_version(
        self, api_version: str, kind: str, read: Callable[[Resource], Awaitable[T]]
    ) -> T | None:
        for _ in range(2):  # The first try may go by an outdated cache, which it refreshes.
            try:
                resource = await self.discovery.any_version(api_version, kind)
            except KindNotServed:
                # A CRD keeps its objects while no version is served, as when the server starts.
                if crd := await self.definition_of(api_version, kind):
                    raise Unavailable(f"the CRD {crd} exists but serves no version") from None
                return None
            try:
                return await read(resource)
            except KindNotServed:
                continue
        raise Unavailable(f"{kind} in {api_version} is announced by the cluster but not served")

    async def _request(
        self,
        method: str,
        ref: ObjectRef,
        query: Query | None = None,
        content_type: str | None = None,
        body: Any = None,
        subresource: str = "",
    ) -> Json:
        resource = await self.discovery.resource(ref.api_version, ref.kind)
        headers = self._headers()
        if content_type:
            headers["Content-Type"] = content_type
        path = resource.path(ref.namespace, ref.name) + subresource
        return await self._send(method, path, query, headers, body)

    async def _send(
        self, method: str, path: str, query: Query | None, headers: Headers, body: Any = None
    ) -> Json:
        try:
            return await self.transport.request(method, path, query, headers, body)
        except KindNotServed:
            await self.discovery.refresh()
            raise

    def _headers(self) -> dict[str, str]:
        headers = {"Accept": "application/json"}
        if self.user:
            headers["Impersonate-User"] = self.user
        if self.is_marked:
            headers[MARK_HEADER] = "true"
        return headers

    # Last, because below it the name `list` would mean this method.
    async def list(self, selection: Selection) -> list[Json]:
        return [item async for page in self.pages(selection) for item in page["items"]]


def _write_options(manager: str, dry_run: bool) -> dict[str, str]:
    return {"fieldManager": manager, "dryRun": "All"} if dry_run else {"fieldManager": manager}


@asynccontextmanager
async def connect(
    kubeconfig: str | None = None, context: str | None = None
) -> AsyncIterator[Client]:
    transport = await Transport.open(kubeconfig, context)
    try:
        yield Client(transport, Discovery(transport))
    finally:
        await transport.close()
