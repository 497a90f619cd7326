"""Finds the instances that read a ConfigMap or a Secret which the files would change."""

from contextlib import suppress

from crds.base import Json
from crds.names import API_VERSION, INSTANCE_KIND
from crds.refs import ObjectRef
from kube.client import Client, Selection
from template_operator import terminal
from template_operator.preview.client import MissingRight, PreviewClient
from watcher.known import KnownInstance, Source


async def readers_of(kube: PreviewClient) -> list[Json]:
    """Only a source that is read by name counts, since the files stand in for no list."""
    changed = [ref for ref, obj in kube.sources.items() if await _differs(kube, ref, obj)]
    wanted = {Source(ref.gvk, ref.namespace, ref.name) for ref in changed}
    instances = await _instances(kube, {ref.namespace for ref in changed}) if changed else []
    return [raw for raw in instances if not wanted.isdisjoint(KnownInstance.of(raw).sources)]


async def _differs(kube: PreviewClient, ref: ObjectRef, proposed: Json) -> bool:
    with suppress(MissingRight):
        if live := await kube.get_if_exists(ref):
            return any(
                (live.get(p) or {}) != (proposed.get(p) or {}) for p in ("data", "binaryData")
            )
    return True


async def _instances(kube: Client, homes: set[str]) -> list[Json]:
    with suppress(MissingRight):
        return await kube.list(Selection(API_VERSION, INSTANCE_KIND))
    found, searched = [], []
    for home in sorted(homes):
        with suppress(MissingRight):
            found += await kube.list(Selection(API_VERSION, INSTANCE_KIND, home))
            searched.append(home)
    where = ", ".join(searched) or "no namespace"
    terminal.tell(f"note: with your rights, the readers of the sources are looked for in {where}")
    return found
