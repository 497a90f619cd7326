"""What should exist, worked out from the campaign's own edits. Imports nothing of the operator.

The operator lags behind the edits, so the model keeps all that it may have seen since the last
quiet point. Moments are resourceVersions, which one etcd puts in one order.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

PARTS = {
    "settings": "ConfigMap",
    "routes": "ConfigMap",
    "token": "Secret",
    "runner": "ServiceAccount",
}
KINDS = sorted(set(PARTS.values()))
# For each way to break a Template: its own phase, and its instances' reason.
FLAWS = {
    "syntax": ("Invalid", "TemplateExecutionFailed"),
    "field": ("Valid", "ApplyFailed"),
    "kind": ("Valid", "ApplyFailed"),
}
EDITED = "by-hand"


class Ref(NamedTuple):
    kind: str
    namespace: str
    name: str

    def __str__(self):
        return f"{self.kind} {self.namespace}/{self.name}"

    @property
    def is_keepsake(self):
        """Rendered with the deletion policy Orphan, so the operator may never delete it."""
        return "-keepsake-" in self.name


class Content(NamedTuple):
    revision: str
    count: str


@dataclass(frozen=True)
class Version:
    """One text of a Template. Besides its parts it renders an anchor, and `count` items."""

    revision: int
    parts: tuple[str, ...]
    keepsake: int | None = None
    flaw: str | None = None


@dataclass(eq=False)
class Template:
    name: str
    mode: str
    version: Version
    last_good: Version
    live: dict | None = None
    """As the API server answered our last write."""


@dataclass(eq=False)
class Instance:
    namespace: str
    name: str
    serial: int
    template: Template
    count: int
    live: dict | None = None
    deleted: bool = False
    inventory_wiped: bool = False
    frozen: dict | None = None
    """Once it is known to be frozen: each object's Content, or None if deleted by hand."""
    versions: set = field(default_factory=set)
    counts: set = field(default_factory=set)
    timeline: list = field(default_factory=list)
    """From which moment on which objects were wanted."""

    def __str__(self):
        return f"instance {self.namespace}/{self.name} ({self.template.name}, {self.template.mode})"

    @property
    def uid(self):
        return self.live["metadata"]["uid"]

    @property
    def anchor(self):
        return Ref("ConfigMap", self.namespace, f"{self.name}-anchor")

    @property
    def wanted(self):
        return self.render(self.template.last_good, self.count)

    @property
    def possible_renders(self):
        """Template and instance are read one after the other, so any pair may have met."""
        return [self.render(version, count) for version in self.versions for count in self.counts]

    def render(self, version, count):
        suffixes = {"anchor": "ConfigMap"} | {part: PARTS[part] for part in version.parts}
        suffixes |= {f"item-{index}": "ConfigMap" for index in range(count)}
        if version.keepsake:
            suffixes[f"keepsake-{version.keepsake}-{self.serial}"] = "ConfigMap"
        content = Content(str(version.revision), str(count))
        return {
            Ref(kind, self.namespace, f"{self.name}-{suffix}"): content
            for suffix, kind in suffixes.items()
        }

    def inputs_changed(self, moment):
        if self.template.mode != "off":
            self.frozen = None
        if self.frozen is None:
            self.versions.add(self.template.last_good)
            self.counts.add(self.count)
            self.timeline.append((moment, set(self.wanted)))

    def delete(self, moment):
        self.deleted = True
        self.timeline.append((moment, set()))

    def settled(self, objects, *, frozen):
        """Called at a quiet point, with the Contents found right there."""
        if frozen and self.frozen is None:
            self.frozen = dict(objects)
        if self.frozen is not None:
            self.timeline = [(0, set(self.frozen))]
            return
        self.timeline = self.timeline[-1:]
        if not self.template.version.flaw:
            self.versions, self.counts = {self.template.version}, {self.count}
            self.inventory_wiped = False

    def wanted_throughout(self, ref, start, end):
        ends = [moment for moment, _ in self.timeline[1:]] + [math.inf]
        return all(
            ref in wanted
            for (since, wanted), until in zip(self.timeline, ends, strict=True)
            if since <= end and until >= start
        )


@dataclass
class World:
    templates: list = field(default_factory=list)
    instances: list = field(default_factory=list)
    """Deleted ones stay until the next quiet point."""
    bystanders: dict = field(default_factory=dict)
    """The resourceVersion of each object that is not the operator's, by Ref."""
    deleted_by_hand: set = field(default_factory=set)
    """UIDs."""
    moment: int = 0
    """That of our last write."""

    @property
    def living(self):
        return [instance for instance in self.instances if not instance.deleted]

    def users_of(self, template):
        return [instance for instance in self.living if instance.template is template]
