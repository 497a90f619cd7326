"""Defines what a chart is given besides its values."""

from dataclasses import dataclass, field
from typing import Self

from crds.base import Json
from crds.template import Helm
from rendering.allowed_urls import AllowedUrls
from rendering.sources import SourceReader


@dataclass(frozen=True)
class ReleaseFacts:
    """Says which Helm release a chart is rendered for."""

    revision: int = 1
    is_upgrade: bool = False
    runs_hooks: bool = False

    @classmethod
    def of(cls, helm: Helm, number: int = 1, *, is_upgrade: bool | None = None) -> Self:
        """Without `is_upgrade`, the Helm release is one that a version before 0.3.0 has made.

        That is rendered as it was then, so that nothing runs anew: hooks run only on request.
        """
        if is_upgrade is None:
            runs_hooks = helm.hooks == "Run"
            return cls(1, runs_hooks and number > 1, runs_hooks)
        return cls(number, is_upgrade, helm.runs_hooks)


@dataclass(frozen=True)
class HelmEnvironment:
    """What a chart learns about the cluster, and the Secret that `auth.secretRef` names."""

    kube_version: str
    api_versions: tuple[str, ...]
    auth_secret: Json | None = field(repr=False)
    is_exact: bool = False
    """The two are a cluster's. Otherwise they only add to Helm's defaults."""
    reader: SourceReader | None = None
    """What `lookup` sees."""
    readable: tuple[str, ...] = ()
    """Kinds that the reader has, besides those in `api_versions`."""
    release: ReleaseFacts = ReleaseFacts()
    memory: str = field(default="", repr=False)
    """The generated values of the `valuesTemplate`, as `settle` has given them."""
    allowed_urls: AllowedUrls | None = None
    """If the Template is not trusted, its chart may come only from these."""
