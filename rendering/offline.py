"""A set of objects standing in for a cluster, for rendering without one."""

import builtins
import copy
import re
from collections.abc import Iterable

from crds import names
from crds.base import Json, LabelRequirement, LabelSelector
from rendering import selectors
from rendering.objects import fold_string_data, is_secret, scopes_defined_by
from rendering.sources import SourceMissing

_NAME_LABEL = "kubernetes.io/metadata.name"
_BUILT_IN_GROUP = re.compile(r"|.*\.k8s\.io")
_CLUSTER_SCOPED = re.compile(
    r"Namespace|Node|PersistentVolume|ComponentStatus|CustomResourceDefinition|APIService"
    r"|(Mutating|Validating)(WebhookConfiguration|AdmissionPolicy(Binding)?)"
    r"|(Storage|Priority|Runtime|Ingress|Gateway|Device|VolumeAttributes|VolumeSnapshot)Class"
    r"|CSIDriver|CSINode|VolumeAttachment|VolumeSnapshotContent|CertificateSigningRequest"
    r"|FlowSchema|PriorityLevelConfiguration|IPAddress|ServiceCIDR|ResourceSlice"
    r"|Cluster(Role|RoleBinding|TrustBundle)"
)
_TERM = re.compile(r"(!?)([^\s=,]+)(?:=([^,]*)| (in|notin) \(([^)]*)\))?")


class OfflineCluster:
    """A SourceReader. A custom kind is namespaced unless its CRD is given and says otherwise."""

    def __init__(self, objects: Iterable[Json], default_namespace: str) -> None:
        named = [copy.deepcopy(obj) for obj in objects if _has_name(obj)]
        self._scopes = scopes_defined_by(named)
        self._objects: dict[tuple[str, str], dict[tuple[str, str], Json]] = {}
        for obj in named:
            self._store(obj, default_namespace)

    def add(self, rendered: Iterable[Json]) -> None:
        for obj in rendered:
            self._store(copy.deepcopy(obj), "")

    def namespaced(self, api_version: str, kind: str) -> bool:
        group = names.group_of(api_version)
        built_in = _BUILT_IN_GROUP.fullmatch(group) and _CLUSTER_SCOPED.fullmatch(kind)
        return self._scopes.get((group, kind), not built_in)

    @property
    def kinds(self) -> tuple[str, ...]:
        """As Helm lists them."""
        found = (obj for objects in self._objects.values() for obj in objects.values())
        return tuple({f"{obj['apiVersion']}/{obj['kind']}" for obj in found})

    @property
    def all_namespaces(self) -> builtins.list[Json]:
        return list(self._of_kind("v1", "Namespace").values())

    def namespace_labels(self, name: str) -> dict[str, str] | None:
        namespace = self._of_kind("v1", "Namespace").get(("", name))
        return None if namespace is None else dict(namespace["metadata"]["labels"])

    async def is_namespaced(self, api_version: str, kind: str) -> bool:
        return self.namespaced(api_version, kind)

    async def get(self, api_version: str, kind: str, namespace: str, name: str) -> Json:
        key = (namespace if self.namespaced(api_version, kind) else "", name)
        found = self._of_kind(api_version, kind).get(key)
        if found is None:
            raise SourceMissing(f"{kind} {'/'.join(filter(None, key))} is not in the files")
        return found

    async def list(
        self, api_version: str, kind: str, namespace: str | None, label_selector: str = ""
    ) -> builtins.list[Json]:
        selector = _parse_selector(label_selector)
        return [
            obj
            for (home, _), obj in self._of_kind(api_version, kind).items()
            if (not home or namespace in (None, home))
            and selectors.matches(selector, obj["metadata"].get("labels") or {})
        ]

    async def namespaces(self, label_selector: str) -> builtins.list[Json]:
        return await self.list("v1", "Namespace", None, label_selector)

    def _of_kind(self, api_version: str, kind: str) -> dict[tuple[str, str], Json]:
        return self._objects.setdefault((names.group_of(api_version), kind), {})

    def _store(self, obj: Json, default_namespace: str) -> None:
        """Makes the changes that the API server would."""
        metadata = obj["metadata"]
        if self.namespaced(obj["apiVersion"], obj["kind"]):
            metadata["namespace"] = metadata.get("namespace") or default_namespace
        else:
            metadata.pop("namespace", None)
        if is_secret(obj):
            fold_string_data(obj)
        if (obj["apiVersion"], obj["kind"]) == ("v1", "Namespace"):
            metadata["labels"] = (metadata.get("labels") or {}) | {_NAME_LABEL: metadata["name"]}
        key = (metadata.get("namespace", ""), metadata["name"])
        self._of_kind(obj["apiVersion"], obj["kind"])[key] = obj


def _has_name(obj: Json) -> bool:
    return isinstance(obj.get("metadata"), dict) and bool(obj["metadata"].get("name"))


def _parse_selector(text: str) -> LabelSelector:
    """The inverse of `selector_string`."""
    selector = LabelSelector()
    for term in _TERM.finditer(text):
        negated, key, value, operator, values = term.groups()
        if value is not None:
            selector.match_labels[key] = value
        elif operator:
            selector.match_expressions.append(
                LabelRequirement(
                    key=key,
                    operator="In" if operator == "in" else "NotIn",
                    values=values.split(","),
                )
            )
        else:
            selector.match_expressions.append(
                LabelRequirement(key=key, operator="DoesNotExist" if negated else "Exists")
            )
    return selector
