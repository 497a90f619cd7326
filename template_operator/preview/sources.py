"""The ConfigMaps and Secrets in the files, which parameters will read once they are applied."""

from crds.base import Json
from crds.refs import ObjectRef
from rendering.errors import RenderError
from rendering.manifests import checked_object
from rendering.objects import fold_string_data, is_secret
from template_operator.errors import CommandError
from template_operator.manifest_files import Manifest


def is_source(manifest: Manifest) -> bool:
    content = manifest.content
    return content["apiVersion"] == "v1" and content["kind"] in ("ConfigMap", "Secret")


def sources_in(manifests: list[Manifest], namespace: str) -> dict[ObjectRef, Json]:
    stored = [_as_stored(manifest, namespace) for manifest in filter(is_source, manifests)]
    return {ObjectRef.of(obj): obj for obj in stored}


def _as_stored(manifest: Manifest, namespace: str) -> Json:
    try:
        obj = checked_object(manifest.content)
        if is_secret(obj):
            fold_string_data(obj)
    except (ValueError, RenderError) as error:
        raise CommandError(f"{manifest.location()}: {error}") from None
    for part in ("data", "binaryData"):
        data = obj.get(part) or {}
        if not isinstance(data, dict) or not all(isinstance(v, str | None) for v in data.values()):
            raise CommandError(f"{manifest.location([part])}: {part} must map keys to strings")
    metadata = obj["metadata"]
    return obj | {"metadata": metadata | {"namespace": metadata.get("namespace") or namespace}}
