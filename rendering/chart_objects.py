"""Sorts what Helm printed into ordinary objects, shared ones and hooks, and marks them for it."""

import itertools
from typing import Any

from crds.names import INSTANCE_REF_ANNOTATION
from crds.raw import Json
from rendering.chart_crds import with_shared_marked
from rendering.engines.helm import Release
from rendering.hooks import events_of, is_hook, with_hooks_marked, with_name
from rendering.manifests import checked_object, parse_objects
from rendering.patches import apply_patches


def chart_objects(text: str, release: Release, patches: list[Json]) -> list[Json]:
    """A patch comes first, so that it can make a hook an ordinary object."""
    positions = itertools.count()

    def screen(item: Any) -> Any:
        """A hook that will not run need not be sound."""
        events = events_of(item)
        if events is None:
            return item
        item = with_name(item, next(positions))
        if events and release.get("runs_hooks"):
            return item
        try:
            return checked_object(item)
        except ValueError:
            return None

    objects = apply_patches(parse_objects(text, screen), patches)
    origin, policy = release.get("origin", ("", "")), release.get("crds", "Update")
    return with_hooks_marked(with_shared_marked(objects, release["chart"], origin, policy))


def with_helms_marks(release: Release, instance: str, live: Json) -> Json:
    """Shows an object of the instance as Helm would have left it. Charts know their own by that."""
    metadata = live["metadata"]
    annotations = metadata.get("annotations") or {}
    if annotations.get(INSTANCE_REF_ANNOTATION) != instance or is_hook(live):
        return live
    annotations = annotations | {
        "meta.helm.sh/release-name": release["name"],
        "meta.helm.sh/release-namespace": release["namespace"],
    }
    labels = (metadata.get("labels") or {}) | {"app.kubernetes.io/managed-by": "Helm"}
    return live | {"metadata": metadata | {"annotations": annotations, "labels": labels}}
