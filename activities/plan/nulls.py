"""A null in a manifest counts as absent, except where the kind's schema keeps it."""

from contextlib import suppress

from crds.base import Json
from crds.names import group_of
from crds.raw import at
from crds.refs import CRD, CRD_API_VERSION, ObjectRef
from kube.client import Client
from kube.errors import Forbidden
from objects.gate import is_custom
from rendering.normalizing import has_nulls, without_nulls
from rendering.offload import in_thread_if, is_large


class Nulls:
    """Reads a kind's CRD only for an object that has a null, and only once."""

    def __init__(self, kube: Client) -> None:
        self._kube = kube
        self._schemas: dict[tuple[str, str], Json] = {}

    async def settled(self, obj: Json) -> Json:
        heavy = is_large(obj)
        if not await in_thread_if(heavy, has_nulls, obj):
            return obj
        kind = obj["apiVersion"], obj["kind"]
        if kind not in self._schemas:
            self._schemas[kind] = await schema_of(self._kube, *kind)
        schema = self._schemas[kind]
        # Whatever the schema says, metadata is that of every object.
        schema = schema | {"properties": schema.get("properties", {}) | {"metadata": {}}}
        return dict(await in_thread_if(heavy, without_nulls, obj, schema))


async def schema_of(kube: Client, api_version: str, kind: str) -> Json:
    """Returns the schema in the kind's CRD. It is empty if there is none that we may read."""
    if not is_custom(group_of(api_version)):
        return {}
    resource = await kube.discovery.resource(api_version, kind)
    ref = ObjectRef(CRD_API_VERSION, CRD[1], "", f"{resource.plural}.{group_of(api_version)}")
    with suppress(Forbidden):
        for version in at(await kube.as_itself.get_if_exists(ref), "spec", "versions") or []:
            if version["name"] == api_version.rpartition("/")[2]:
                return dict(at(version, "schema", "openAPIV3Schema") or {})
    return {}
