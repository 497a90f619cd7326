"""Holds what the steps work with."""

from dataclasses import dataclass, field
from functools import cached_property

from cachetools import LRUCache

from activities.runtime.seals import Seals
from crds.base import Json
from crds.principals import is_trusted
from kube.client import Client
from rendering.allowed_urls import AllowedUrls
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
    chart_repositories: AllowedUrls | None = None
    """A Template outside the trusted namespaces pulls only from these. `diff` has no bounds."""
    kept_baselines: LRUCache[str, tuple[int, str]] = field(default_factory=lambda: LRUCache(10_000))
    """For each Template's UID, this worker knows this generation and content to be kept."""
    ledgers: LRUCache[str, tuple[str, Ledger]] = field(
        default_factory=lambda: LRUCache(16), repr=False
    )
    """This worker has read these large ledgers last. Each is kept with its version."""
    contents: LRUCache[str, Json] = field(default_factory=lambda: LRUCache(32), repr=False)
    """This worker has read these revisions last. The keys are their digests."""

    @cached_property
    def seals(self) -> Seals:
        return Seals(self.kube, self.namespace)

    def trusts(self, namespace: str) -> bool:
        return is_trusted(self.trusted_namespaces, namespace)

    def urls_allowed_in(self, namespace: str) -> AllowedUrls | None:
        """Returns what an author in that namespace may have us call, or None for any URL."""
        return None if self.trusts(namespace) else self.chart_repositories
