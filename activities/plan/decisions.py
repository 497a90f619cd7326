"""Defines a rendered object as the planner sees it, and the decisions that it can take on one."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from activities.runtime.failure import Failure
from activities.store.inventory import Inventory
from crds.base import Json
from crds.instance import RenderedResource
from crds.names import APPLY_POLICY_ANNOTATION, FIELD_MANAGER, SHARED_MANAGER
from crds.refs import Identity, ObjectRef
from objects.gate import is_custom
from objects.jobs import has_ttl, outcome_of, render_digest
from objects.ordering import needs_among, tier, waves_of
from objects.ownership import annotations_of, is_terminating
from rendering.chart_crds import is_shared
from rendering.object_rules import IgnoredFields


@dataclass(frozen=True, eq=False)
class Wanted:
    manifest: Json = field(repr=False)
    ref: ObjectRef
    wave: int = 0
    entry: RenderedResource | None = None
    """The inventory had this entry for it when the step began."""
    needs: Sequence[Identity] = ()
    """These objects of the same render must exist before it can be validated."""
    ignored: Sequence[str] = ()
    """The fields at these paths keep their live values."""
    was_applied: bool = False
    """According to the saved render, this very manifest was the last that we wrote."""
    on_trial: int | None = None
    """This revision renders it, and is not the stable one."""
    is_returning: bool = False
    """It was last written by a revision that has been rolled back."""
    kept_fields: Sequence[str] = ()
    """These of the ignored paths are so only because they can't go back."""
    stray_fields: Sequence[str] = ()
    """These fields have been left out of the manifest, since its kind lacks them."""
    is_placeholder: bool = False
    """A hook has the same name, and its content stays once it has taken the object's place."""

    @property
    def may_keep_fields(self) -> bool:
        """What could not go back may stay so for as long as the manifest is the same."""
        return self.is_returning or bool(self.was_applied and self.entry and self.entry.kept_fields)

    @property
    def is_shared(self) -> bool:
        """It is from a chart's `crds` folder, which no instance owns."""
        return is_shared(self.manifest)

    @property
    def is_custom(self) -> bool:
        return is_custom(self.ref.group_kind[0])

    @property
    def manager(self) -> str:
        return SHARED_MANAGER if self.is_shared else FIELD_MANAGER

    @property
    def policy(self) -> str | None:
        return annotations_of(self.manifest).get(APPLY_POLICY_ANNOTATION)

    def has_run(self, live: Json | None) -> bool:
        """Tells whether it is a Job with a TTL that has finished as it is now rendered."""
        if not has_ttl(self.manifest) or self.entry is None:
            return False
        outcome = outcome_of(live) if live else self.entry.outcome
        return bool(outcome) and self.entry.render_digest == render_digest(self.manifest)

    def awaits_deletion(self, live: Json | None) -> bool:
        """Tells whether it is to be recreated, and its old version has yet to go."""
        is_leaving = live is not None and is_terminating(live)
        return is_leaving and self.policy == "Recreate" and not self.has_run(live)


def in_apply_order(
    objects: Sequence[Json],
    inventory: Inventory,
    ignored: IgnoredFields,
    last_applied: Collection[Json],
    on_trial: int | None = None,
    returning: Collection[Identity] = (),
    hooks: Collection[Json] = (),
) -> list[Wanted]:
    waves, needs, wanted = waves_of(objects), needs_among(objects), []
    earlier = {ObjectRef.of(obj).identity: obj for obj in last_applied}
    taken = {ObjectRef.of(hook).identity for hook in hooks}
    for obj in objects:
        key = (ref := ObjectRef.of(obj)).identity
        place = ref, waves[key], inventory.get(ref), needs[key]
        history = earlier.get(key) == obj, on_trial, key in returning
        wanted.append(
            Wanted(obj, *place, ignored.paths_in(ref), *history, is_placeholder=key in taken)
        )
    return sorted(wanted, key=lambda each: (each.wave, tier(each.ref)))


@dataclass(frozen=True, eq=False)
class Decision:
    wanted: Wanted
    live: Json | None = field(repr=False)
    """The decision holds only for this version of the object."""

    @property
    def key(self) -> Identity:
        return self.wanted.ref.identity

    @property
    def is_in_doubt(self) -> bool:
        """An earlier step may still write or delete the object."""
        entry, is_ours = self.wanted.entry, self.live is not None and not self.wanted.is_shared
        return is_ours and (entry is None or bool(entry.pending_write))

    @property
    def writes(self) -> bool:
        return not isinstance(self, Leave) or self.is_in_doubt


class Create(Decision):
    """The object does not exist, and is created."""


@dataclass(frozen=True, eq=False)
class Update(Decision):
    predicted: Json | None = field(default=None, repr=False)
    """The dry run gave this."""
    invalid_fields: Sequence[str] = ()
    """Someone's edit of these fields has to be reset before the update."""


class Stamp(Decision):
    """A CreateOnly object gets our labels and its deletion policy, and nothing else."""


class Recreate(Decision):
    """An immutable field changes, so the object is deleted and created again."""


@dataclass(frozen=True, eq=False)
class Leave(Decision):
    fingerprint: str | None = None
    """This is set if the live object is known to be as rendered."""


@dataclass(frozen=True, eq=False)
class Defer(Decision):
    """The object can't be validated until what it needs has been written."""

    awaits_wave: bool = False
    """It also needs something that only the earlier waves or hooks can bring."""
    governors: Sequence[Identity] = ()
    """Admission has refused it, and these objects change the rules, so they are written first."""


@dataclass(frozen=True, eq=False)
class Refuse(Decision):
    failure: Failure
    cause: type[Exception] = Failure
    """The type of the error tells the planner what could still mend it. Its text is masked."""
    is_by_admission: bool = False
    is_by_webhook_or_policy: bool = False
