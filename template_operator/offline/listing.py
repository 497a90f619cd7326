"""The text that `render` prints."""

from collections.abc import Iterator

from crds import names
from crds.base import Json
from crds.instance_set import TemplateInstanceSet
from crds.refs import ObjectRef
from crds.template import Template
from objects.ordering import waves_of
from objects.ownership import annotations_of
from rendering import yaml
from template_operator.manifest_files import Manifest

_ROLLED: tuple[type[Template | TemplateInstanceSet], ...] = Template, TemplateInstanceSet


def digests_in(manifests: list[Manifest], namespace: str) -> Iterator[tuple[str, bool]]:
    """Yields a line for each Template and set, and whether it has a rollout."""
    for manifest in manifests:
        for model in _ROLLED:
            if manifest.is_ours(kind := model.__name__):
                metadata = manifest.parse(model, namespace).metadata
                line = f"{manifest.digest} {kind} {metadata.namespace}/{metadata.name}"
                yield line, manifest.content["spec"].get("rollout") is not None


def as_yaml(objects: list[Json]) -> Iterator[str]:
    """One instance's documents. Where it has several waves, a comment names each object's."""
    waves = waves_of(objects)
    has_waves = len(set(waves.values())) > 1
    for obj in objects:
        notes = [f"Wave {waves[ObjectRef.of(obj).identity]}."] if has_waves else []
        if annotations_of(obj).get(names.APPLY_POLICY_ANNOTATION) == "Recreate":
            notes.append("Recreated when an immutable field changes.")
        yield (f"# {' '.join(notes)}\n" if notes else "") + yaml.dump(obj)
