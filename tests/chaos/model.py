"""What should exist, worked out from the campaign's own edits. Imports nothing of the operator.

The operator lags behind the edits, so the model keeps all that it may have seen since the last
quiet point. Moments are resourceVersions, which one etcd puts in one order.
"""

import itertools
import math
from dataclasses import dataclass, field
from typing import NamedTuple

HOME = "platform"
NAMESPACES = ("team-a", "team-b")
BASE = "base"  # In each namespace: an instance that renders nothing, on which others depend.
ACCOUNT = "deployer"  # In each namespace.
WIDGETS = "widgets.chaos.example.com"

# What a Template may render besides its anchor: the kind, and how many of its versions have it.
PARTS = {
    "settings": ("ConfigMap", 0.65),
    "token": ("Secret", 0.8),  # It holds a generated value.
    "password": ("Secret", 0.8),  # Generated too, and CreateOnly.
    "claim": ("PersistentVolumeClaim", 0.6),
    "scratch": ("PersistentVolumeClaim", 0.4),  # It has the deletion policy Delete.
    "notice": ("Secret", 0.4),  # Nothing in it is generated, so it holds no data.
    "runner": ("ServiceAccount", 0.65),
    "note": ("Event", 0.3),  # It moves between the two API groups that serve Events.
    "sub": ("TemplateInstance", 0.3),  # A child, which renders a leaf.
    "widget": ("Widget", 0.8),  # With its CRD, for the one instance that defines it.
}
# For each way to break a Template: its own phase, and its instances' reason.
FLAWS = {
    "syntax": ("Invalid", "TemplateExecutionFailed"),
    "field": ("Valid", "ApplyFailed"),
    "kind": ("Valid", "ApplyFailed"),
}
CHART_FLAWS = FLAWS | dict.fromkeys(("syntax", "unpublished"), ("Error", "TemplateExecutionFailed"))
EDITED = "by-hand"
RESTORABLE = ("ConfigMap", "Secret", "ServiceAccount", "PersistentVolumeClaim")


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

    @property
    def needs_consent(self):
        """It may hold data, and lacks the deletion policy Delete."""
        return self.name == WIDGETS or self.name.endswith(("-token", "-password", "-claim"))

    @property
    def is_leaf(self):
        """A child's object. The model counts it as the parent's."""
        return self.name.endswith("-sub-leaf")

    @property
    def is_plain(self):
        """Of a kind that has no controller, and holds no other objects."""
        return self.kind in ("ConfigMap", "Secret", "ServiceAccount") and not self.is_leaf


class Content(NamedTuple):
    revision: str
    inputs: str


CREATED_ONCE = Content("once", "once")


class Inputs(NamedTuple):
    count: int
    """A literal parameter: how many items."""
    tier: str
    """A label of the instance: `premium` adds an object."""
    peers: tuple[str, ...]
    """Read from the namespace's Services: each adds a CreateOnly Secret that may be deleted."""

    def __str__(self):
        return f"{self.count}/{self.tier}/{','.join(self.peers)}"


@dataclass(frozen=True)
class Version:
    """One text of a Template. A later one has a higher revision."""

    revision: int
    parts: tuple[str, ...]
    keepsake: int | None = None
    flaw: str | None = None
    has_waves: bool = False
    """The settings go first and the anchor last, so the anchor waits for a child."""


class Confirmation(NamedTuple):
    """From the moment `at` on, the operator has no excuse to act on inputs older than `since`."""

    since: int
    at: int
    only: Ref | None = None


class Approval(NamedTuple):
    """An `approve-prune`, with the orphans that the instance listed when it was given."""

    at: int
    refs: frozenset


@dataclass
class Values:
    """What may become of an instance's generated values, since it was last seen in sync."""

    renewals: list = field(default_factory=list)
    """The moments from which the token may get a new value, once for each."""
    remembered: frozenset = frozenset()
    """The objects that must come back with their value if someone deletes them."""
    record_lost: bool = False
    """The saved render may be missing, so the live objects are all that the operator has."""
    was_dropped: bool = False
    """The token may have been held. Then it keeps its value on its return, even in a chart."""
    request: str | None = None
    """The annotation of the last `rotate`."""
    outdated: frozenset = frozenset()
    """The token's values that a `rotate` has to replace."""
    chart_inputs: tuple | None = None

    def lose_record(self):
        """New values that were saved but not yet applied are lost with it."""
        self.record_lost, self.remembered, self.outdated = True, frozenset(), frozenset()


@dataclass(eq=False)
class Template:
    name: str
    mode: str
    version: Version
    last_good: Version
    is_chart: bool = False
    identity: str = "operator"
    live: dict | None = None
    """As the API server answered our last write."""
    generations: dict = field(default_factory=dict)
    """The moment and the Version of each."""

    @property
    def verdicts(self):
        """Its own phase, and its instances' reason."""
        flaws = CHART_FLAWS if self.is_chart else FLAWS
        return flaws.get(self.version.flaw, ("Valid", "Reconciled"))


@dataclass(eq=False)
class Instance:
    namespace: str
    name: str
    serial: int
    template: Template
    inputs: Inputs
    has_source: bool = False
    defines_widgets: bool = False
    depends_on_base: bool = False
    live: dict | None = None
    former_uids: frozenset = frozenset()
    """Those that it had before it was restored. Its objects may still name them."""
    generations: dict = field(default_factory=dict)
    """The moment and the count of each."""

    deleted_at: float = math.inf
    suspended: bool = False
    reserved: bool = False
    """A slow fault is aimed at it, so random edits of instances leave it alone."""
    inventory_wiped: bool = False
    was_applied: bool = False
    """It was seen in sync, so there is a render to repair drift to."""
    has_read_source: bool = False
    may_use_default: bool = False
    """The operator may not read its source, and may never have."""
    frozen: dict | None = None
    """Once it is known to be frozen: each rendered object's Content, or None if deleted by hand."""
    standing: dict | None = None
    """Once it is known to be suspended: each object's Content."""

    versions: frozenset = frozenset()
    seen: frozenset = frozenset()
    """The Inputs."""
    timeline: list = field(default_factory=list)
    """From which moment on which objects were wanted."""
    confirmations: list = field(default_factory=list)
    approvals: list = field(default_factory=list)
    held: dict = field(default_factory=dict)
    """The Content of each orphan that waited for consent when it was last seen in sync."""
    values: Values = field(default_factory=Values)

    def __str__(self):
        return f"instance {self.namespace}/{self.name} ({self.template.name}, {self.template.mode})"

    @property
    def uid(self):
        return self.live["metadata"]["uid"]

    @property
    def uids(self):
        return self.former_uids | {self.uid}

    @property
    def deleted(self):
        return self.deleted_at != math.inf

    @property
    def token(self):
        return self.ref("Secret", "token")

    @property
    def anchor(self):
        return self.ref("ConfigMap", "anchor")

    @property
    def wanted(self):
        return self.render(self.template.last_good, self.inputs)

    @property
    def possible_renders(self):
        """The inputs are read one after the other, so any mix of them may have met."""
        mixes = list(itertools.product(*map(set, zip(*self.seen, strict=True))))
        return [self.render(version, Inputs(*mix)) for version in self.versions for mix in mixes]

    def ref(self, kind, suffix):
        return Ref(kind, self.namespace, f"{self.name}-{suffix}")

    def render(self, version, inputs):
        parts = [part for part in version.parts if part != "widget" or self.defines_widgets]
        refs = [self.anchor, *(self.ref(PARTS[part][0], part) for part in parts)]
        refs += [self.ref("ConfigMap", f"item-{index}") for index in range(inputs.count)]
        if version.keepsake:
            refs.append(self.ref("ConfigMap", f"keepsake-{version.keepsake}-{self.serial}"))
        if inputs.tier == "premium":
            refs.append(self.ref("ServiceAccount", "premium"))
        if "sub" in parts:
            refs.append(self.ref("ConfigMap", "sub-leaf"))
        if "widget" in parts:
            refs.append(Ref("CustomResourceDefinition", "", WIDGETS))
        once = [f"peer-{peer}" for peer in inputs.peers] + ["password"] * ("password" in parts)
        rendered = dict.fromkeys(refs, Content(str(version.revision), str(inputs)))
        return rendered | {self.ref("Secret", suffix): CREATED_ONCE for suffix in once}

    def inputs_changed(self, moment):
        if self.template.mode != "off":
            self.frozen = None
        if not self.inputs.peers:
            self.has_read_source = False
        if self.frozen is not None:
            return
        version = self.template.last_good
        least = self.inputs._replace(peers=()) if self.may_use_default else self.inputs
        self.versions |= {version}
        self.seen |= {self.inputs, least}
        self.timeline.append((moment, wanted := set(self.render(version, least))))
        values = self.values
        values.remembered &= wanted
        if self.token not in wanted:
            values.outdated, values.was_dropped = frozenset(), True
        if self.template.is_chart and values.chart_inputs != (version, self.inputs, least):
            values.chart_inputs = version, self.inputs, least
            values.renewals.append(moment)

    def rotated(self, moment, request, *, renews_token, token_value):
        """A CreateOnly object keeps its value for as long as it exists, but no longer."""
        values = self.values
        values.request = request
        values.remembered &= {self.token}
        if renews_token:
            values.renewals.append(moment)
            values.outdated |= {token_value} if token_value and self.token in self.wanted else set()

    def delete(self, moment):
        self.deleted_at = moment
        self.timeline.append((moment, set()))

    def settled(self, objects, *, frozen, has_saved_render):
        """Called at a quiet point, with the Contents found right there."""
        if frozen and self.frozen is None:
            self.frozen = {ref: content for ref, content in objects.items() if ref not in self.held}
            self.was_applied = False
        if self.frozen is not None:
            self.timeline = [(0, set(self.frozen))]
            return
        self.timeline = self.timeline[-1:]
        if self.suspended:
            self.standing = dict(objects)
        elif not self.template.version.flaw:
            self.versions, self.seen = frozenset([self.template.version]), frozenset([self.inputs])
            self.inventory_wiped, self.has_read_source = False, bool(self.inputs.peers)
            self.held = {ref: objects[ref] for ref in objects.keys() - self.wanted.keys()}
            values = self.values
            # A lost render is saved again by the next pass, and there may not have been one.
            values.record_lost &= not has_saved_render
            self.was_applied = not values.record_lost
            values.remembered = frozenset(() if values.record_lost else self.wanted)
            values.outdated = frozenset()
            if self.token in self.wanted:
                values.renewals, values.was_dropped = [], False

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
    fixed_templates: list = field(default_factory=list)
    """Those of the children and of the bases, which never change."""
    bases: dict = field(default_factory=dict)
    """By namespace."""
    base_outages: list = field(default_factory=list)
    """For each time that a base failed: its namespace, and the moments from and until."""
    peers: dict = field(default_factory=lambda: dict.fromkeys(NAMESPACES, ()))
    """The names of each namespace's Services."""
    sources_denied: bool = False
    bystanders: dict = field(default_factory=dict)
    """The resourceVersion of each object that is not the operator's, by Ref."""
    deleted_by_hand: set = field(default_factory=set)
    """UIDs."""
    restored: set = field(default_factory=set)
    """The UIDs of the objects that were made from a backup."""
    moment: int = 0
    """That of our last write."""

    @property
    def living(self):
        return [instance for instance in self.instances if not instance.deleted]

    def users_of(self, template):
        return [instance for instance in self.living if instance.template is template]

    def by_uid(self):
        """A restored instance answers to its former UIDs once its predecessor is forgotten."""
        former = {uid: each for each in self.instances for uid in each.former_uids}
        return former | {each.uid: each for each in self.instances}

    def note(self, written):
        self.moment = max(self.moment, int(written["metadata"]["resourceVersion"]))
        return written

    def deny_sources(self, denied):
        self.sources_denied = denied
        for each in self.living:
            self.refresh_source(each)

    def refresh_source(self, instance):
        if not instance.has_source:
            return
        peers = self.peers[instance.namespace]
        doubt = self.sources_denied and not (instance.has_read_source and peers)
        if (peers, doubt) != (instance.inputs.peers, instance.may_use_default):
            instance.inputs, instance.may_use_default = instance.inputs._replace(peers=peers), doubt
            instance.inputs_changed(self.moment)
