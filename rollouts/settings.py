"""Defines what the subject of a rollout asks for: its content, its rules and people's requests."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from crds.rollout import Rollout


@dataclass(frozen=True)
class Content:
    """Describes the content of a revision, which the rules never see."""

    digest: str
    mark: str
    """A member that runs the content shows this in its status."""
    parameters: tuple[str, ...] = ()
    has_shared_objects: bool = False
    """It may change objects that all members share, as a chart does with its CRDs."""


@dataclass(frozen=True)
class Settings:
    rollout: Rollout
    content: Content
    generation: int
    edition: str
    requests: Mapping[str, str] = field(default_factory=dict)
    """These are the subject's annotations, by which people approve, pause, abort and retry."""
    freezes: bool = False
    baseline: Content | None = None
    """A member has last applied this content before there was a rollout."""
    noun: str = "Template"
    """Messages call the subject this."""
    decided_at: float = 0
    """This time can only keep a window closed. It ends no wait."""
