"""Decides on one object by its manifest, its live version and its dry run. It does no I/O."""

from contextlib import suppress

from activities.plan.decisions import Create, Decision, Leave, Refuse, Stamp, Update, Wanted
from activities.runtime.failure import Failure
from activities.store.instance import Instance
from crds.base import Json
from crds.conditions import Reason
from crds.names import CHART_ANNOTATION, CHART_VERSION_ANNOTATION
from objects.co_owners import sole_ownership_patch
from objects.fields import content_of
from objects.ownership import annotations_of, is_terminating, owned_fields, owner_uid
from objects.stamp import missing_stamp
from rendering.hooks import is_hook


def first_decision(wanted: Wanted, live: Json | None, owner: Instance, conflict: str) -> Decision:
    """Decides without a dry run, which can still turn a Create or an Update into something else.

    `conflict` says why the instance may not take the live object, if that is so.
    """
    if live is None:
        return Leave(wanted, None) if wanted.has_run(None) else Create(wanted, None)
    if conflict:
        return Refuse(wanted, live, Failure(Reason.OWNERSHIP_CONFLICT, conflict))
    if is_terminating(live):
        # If the first pass went on without the object, a frozen instance would never create it.
        may_go_on = wanted.is_shared or wanted.has_run(live) or wanted.awaits_deletion(live)
        if owner.first_applied or may_go_on:
            return Leave(wanted, live)
        message = f"{wanted.ref} is terminating; it is created again once it is gone"
        return Refuse(wanted, live, Failure(Reason.APPLY_FAILED, message))
    if wanted.is_shared:
        return (Update if _updates_shared(wanted, live, owner) else Leave)(wanted, live)
    if wanted.is_placeholder and is_hook(live):
        return Leave(wanted, live)
    if wanted.policy == "CreateOnly":
        return (Stamp if missing_stamp(wanted.manifest, live) else Leave)(wanted, live)
    return Update(wanted, live)


def changes_nothing(wanted: Wanted, live: Json, predicted: Json) -> bool:
    """Compares the managed fields as well as the values, since drift shows only in our fields."""
    if content_of(live) != content_of(predicted) or ousting_patch(wanted, live):
        return False
    return owned_fields(live, wanted.ignored) == owned_fields(predicted, wanted.ignored)


def ousting_patch(wanted: Wanted, live: Json) -> Json:
    """Returns the patch that takes our fields from others who manage them too, if any do."""
    return {} if wanted.is_shared else sole_ownership_patch(live, wanted.ignored)


def _updates_shared(wanted: Wanted, live: Json, owner: Instance) -> bool:
    """Only a later version of the same chart updates a shared CRD, so instances never fight."""
    ours, theirs = annotations_of(wanted.manifest), annotations_of(live)
    if CHART_ANNOTATION not in theirs:  # A CRD that the instance has owned so far becomes shared.
        return owner_uid(live) == owner.subject.uid
    if wanted.policy != "CreateOnly" and ours[CHART_ANNOTATION] == theirs[CHART_ANNOTATION]:
        with suppress(KeyError, ValueError):
            new, old = (_precedence(each[CHART_VERSION_ANNOTATION]) for each in (ours, theirs))
            return new > old
    return False


def _precedence(version: str) -> tuple[object, ...]:
    """Returns a key that sorts as SemVer does. Raises ValueError."""
    core, _, prerelease = version.removeprefix("v").partition("+")[0].partition("-")
    parts = [
        (0, int(part), "") if part.isdecimal() else (1, 0, part) for part in prerelease.split(".")
    ]
    return list(map(int, core.split("."))), not prerelease, parts
