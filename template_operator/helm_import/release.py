"""Reads a Helm release from Helm's own records, and writes it as a Template and an instance."""

import base64
import gzip
import json
import zlib
from dataclasses import dataclass, field

from crds.base import Json
from crds.names import API_VERSION, INSTANCE_KIND, TEMPLATE_KIND
from kube.client import Client, Selection
from objects.ownership import labels_of
from rendering import yaml
from rendering.manifests import unwrap_lists
from template_operator.errors import CommandError


@dataclass(frozen=True)
class HelmRelease:
    namespace: str
    name: str
    content: Json = field(repr=False)
    """The newest record, decoded."""
    records: list[Json] = field(repr=False)
    """The Secrets of all its revisions, the oldest first."""

    @property
    def values(self) -> Json:
        return self.content.get("config") or {}

    @property
    def objects(self) -> list[Json]:
        return _objects_in(self.content.get("manifest") or "")

    @property
    def hooks(self) -> list[Json]:
        return [
            o for hook in self.content.get("hooks") or () for o in _objects_in(hook["manifest"])
        ]

    def manifests(self, repository: str) -> list[Json]:
        chart = self.content["chart"]["metadata"]
        source = {"url": repository, "name": chart["name"], "version": chart["version"]}
        helm: Json = {"chart": {"repository": source}}
        if self.values:  # They are text to the Go template, even where they hold one for `tpl`.
            helm["valuesTemplate"] = yaml.dump(self.values).replace("{{", '{{ "{{" }}')
        specs = {
            TEMPLATE_KIND: {"sync": {"mode": "revert"}, "helm": helm},
            INSTANCE_KIND: {"templateRef": {"name": self.name}},
        }
        metadata = {"name": self.name, "namespace": self.namespace}
        return [
            {"apiVersion": API_VERSION, "kind": kind, "metadata": dict(metadata), "spec": spec}
            for kind, spec in specs.items()
        ]


async def read_release(kube: Client, namespace: str, name: str) -> HelmRelease:
    records = await kube.list(Selection("v1", "Secret", namespace, f"owner=helm,name={name}"))
    if not records:
        raise CommandError(f'Helm has no record of a release "{name}" in namespace {namespace}')
    try:
        records.sort(key=lambda each: int(labels_of(each)["version"]))
        packed = base64.b64decode(base64.b64decode(records[-1]["data"]["release"]))
        content = json.loads(gzip.decompress(packed))
        status = content["info"]["status"]
    except (ValueError, KeyError, OSError, EOFError, zlib.error):
        raise CommandError(f"Helm's record of {namespace}/{name} can't be read") from None
    if status != "deployed":
        raise CommandError(
            f"the Helm release is {status}; finish it or roll it back with Helm first"
        )
    return HelmRelease(namespace, name, content, records)


def _objects_in(text: str) -> list[Json]:
    return [obj for document in yaml.load_documents(text) for obj in unwrap_lists(document)]
