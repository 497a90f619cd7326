"""Holds what the steps work with."""

from dataclasses import dataclass, field

from cachetools import LRUCache

from crds.base import Json
from kube.client import Client
from rendering.renderer import Renderer
from rollouts.ledger import Ledger


@dataclass(frozen=True)
class Toolbox:
    kube: Client
    renderer: Renderer
    trusted_namespaces: frozenset[str]
    adopt_existing: bool = False
    namespace: str = ""
    """Renders are saved in this namespace, which is the operator's own. Without it, none are."""
    prune_limit: int | str | None = None
    kept_baselines: LRUCache[str, tuple[int, str]] = field(default_factory=lambda: LRUCache(10_000))
    """For each Template's UID, this worker knows this generation and content to be kept."""
    ledgers: LRUCache[str, tuple[str, Ledger]] = field(
        default_factory=lambda: LRUCache(16), repr=False
    )
    """This worker has read these large ledgers last. Each is kept with its version."""
    contents: LRUCache[str, Json] = field(default_factory=lambda: LRUCache(32), repr=False)
    """This worker has read these revisions last. The keys are their digests."""

    def trusts(self, namespace: str) -> bool:
        return not self.trusted_namespaces.isdisjoint((namespace, "*"))
