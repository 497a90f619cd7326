"""Makes the objects in some files into the cluster that `valueFrom` and `lookup` see."""

from collections.abc import Iterable

from crds.base import Json
from rendering.errors import RenderError
from rendering.manifests import checked_object
from rendering.masking import plain_text
from rendering.objects import fold_string_data, is_secret
from rendering.offline import OfflineCluster
from template_operator.errors import CommandError
from template_operator.manifest_files import Manifest


def cluster_of(manifests: Iterable[Manifest], namespace: str) -> OfflineCluster:
    return OfflineCluster(map(_as_source, manifests), namespace)


def _as_source(manifest: Manifest) -> Json:
    """Files such as a kustomization have no name, and can't be a source."""
    obj = manifest.content
    if not isinstance(obj.get("metadata"), dict) or not obj["metadata"].get("name"):
        return obj
    try:
        checked_object(obj)
        if is_secret(obj):
            fold_string_data(obj)
        if obj["apiVersion"] == "v1" and obj["kind"] in ("ConfigMap", "Secret"):
            _check_data(obj)
    except (ValueError, RenderError) as error:
        raise CommandError(plain_text(f"{manifest.location()}: {error}")) from None
    return obj


def _check_data(obj: Json) -> None:
    for field in ("data", "binaryData"):
        data = obj.get(field) or {}
        if not isinstance(data, dict) or not all(isinstance(v, str | None) for v in data.values()):
            name = f"{obj['kind']} {obj['metadata']['name']}"
            raise ValueError(f"{name}: {field} must map keys to strings; quote the values")
