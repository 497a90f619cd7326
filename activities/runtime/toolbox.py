"""Holds what the steps work with."""

from dataclasses import dataclass, field

from cachetools import LRUCache

from crds.base import Json
from kube.client import Client
from rendering.renderer import Renderer


@dataclass(frozen=True)
class Toolbox:
    kube: Client
    renderer: Renderer
    trusted_namespaces: frozenset[str]
    adopt_existing: bool = False
    namespace: str = ""
    """Renders are saved in this namespace, which is the operator's own. Without it, none are."""
    prune_limit: int | str | None = None
    kept_generations: LRUCache[str, int] = field(default_factory=lambda: LRUCache(10_000))
    """For each Template's UID, this worker knows the content of this generation to be kept."""
    contents: LRUCache[str, Json] = field(default_factory=lambda: LRUCache(32), repr=False)
    """This worker has read these revisions last. The keys are their digests."""

    def trusts(self, namespace: str) -> bool:
        return not self.trusted_namespaces.isdisjoint((namespace, "*"))
