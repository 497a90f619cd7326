"""Tells each set's workflow in which namespaces to look, and counts its members for the status."""

import asyncio
from collections import defaultdict
from collections.abc import Callable

from crds.base import Json
from crds.conditions import Reason
from crds.instance_set import TemplateInstanceSet
from crds.rollout import FAILURES_LISTED, Phase
from sets.members import Generators, Namespace
from sets.tally import Tally
from watcher.directory import Directory
from watcher.known import KnownInstance, KnownSet
from watcher.reporter import Reporter
from workflows.signals import Cause

# A tally costs in proportion to the members, so those of a large set come further apart.
_LEAST_SECONDS_APART = 0.2
_MEMBERS_PER_SECOND_APART = 2000
_NOT_ADMITTED = "the Template's spec.targetNamespaces don't admit this namespace"


class Sets:
    def __init__(self, directory: Directory, reporter: Reporter, trusts: Callable[[str], bool]):
        self._directory = directory
        self._reporter = reporter
        self._trusts = trusts
        self._due: dict[str, set[str]] = {}
        """Each set that is about to get a tally is to look at these namespaces then."""

    def summarize(self, obj: Json) -> KnownSet:
        """A long list of elements is parsed once for each generation."""
        metadata = obj["metadata"]
        known = self._directory.sets.get(metadata["uid"])
        if known and known.generation == metadata["generation"]:
            return KnownSet.of(obj, known.generators)
        model = TemplateInstanceSet.model_validate(obj | {"status": {}})
        return KnownSet.of(obj, Generators(model, is_trusted=self._trusts(metadata["namespace"])))

    def set_changed(self, old: KnownSet | None, new: KnownSet | None) -> None:
        """Each set gets a survey when a watcher starts, which covers all that nobody has seen."""
        directory, the_set = self._directory, new or old
        assert the_set is not None
        if new:
            directory.sets[new.subject.uid] = directory.sets_by_place[new.place] = new
        else:
            del directory.sets[the_set.subject.uid]
            if directory.sets_by_place.get(the_set.place) is the_set:
                del directory.sets_by_place[the_set.place]
        self._reporter.subject_changed(old, new)
        if old is None or new is None or _needs_survey(old, new):
            directory.signal_set(the_set.subject, Cause.CHANGE, "the set changed")

    def namespace_changed(self, old: Namespace | None, new: Namespace | None) -> None:
        either = new or old
        assert either is not None
        for the_set in self._directory.sets.values():
            before, after = (the_set.generators.members_in(either.name, n) for n in (old, new))
            if before or after:
                reason = "a namespace changed"
                self._directory.signal_set(the_set.subject, Cause.SOURCE, reason, [either.name])
                self._tally_soon(the_set)
                if before.keys() != after.keys():
                    self._reporter.members_changed(the_set)

    def instance_changed(self, old: KnownInstance | None, new: KnownInstance | None) -> None:
        """The set also hears of its own writes, so that it undoes those of a superseded step."""
        is_edited = not (old and new) or _as_written(old) != _as_written(new)
        if is_edited or _state(old) != _state(new):
            for known in filter(None, (old, new)):
                if the_set := self._directory.set_of(known):
                    self._tally_soon(the_set, *[known.subject.namespace] * is_edited)

    def tally(self, uid: str, version: str) -> Tally | None:
        directory = self._directory
        if (the_set := directory.sets.get(uid)) is None:
            return None
        owned = (directory.instances[each] for each in directory.by_set[the_set.place])
        instances = {str(known.subject): known for known in owned if directory.set_of(known)}
        places: dict[str, list[str]] = defaultdict(list)
        members = [each.place for each in the_set.generators.all_members(directory.namespaces)]
        for place in members:
            places[_state(instances.get(place))[0]].append(place)
        blocked = (p for p, known in instances.items() if self._is_blocked_leaver(known))
        failed = sorted({*places["failed"], *blocked})
        failures = tuple(
            (place, *_state(instances[place])[1:]) for place in failed[:FAILURES_LISTED]
        )
        counts = len(members), len(places["ready"]), len(failed), len(places["suspended"])
        awaited, known = min(places[""], default=""), filter(None, map(instances.get, members))
        pinned = sum(bool(each.member and each.member.pin) for each in known)
        return Tally(the_set.generation, version, *counts, failures, awaited, pinned)

    def _is_blocked_leaver(self, known: KnownInstance) -> bool:
        home = self._directory.namespaces.get(known.subject.namespace)
        return known.reason == Reason.DELETION_BLOCKED and bool(home and not home.is_terminating)

    def _tally_soon(self, the_set: KnownSet, *namespaces: str) -> None:
        def post() -> None:
            listed = sorted(self._due.pop(uid))
            if uid in self._directory.sets:
                self._directory.signal_set(
                    the_set.subject, Cause.STATUS, "a member changed", listed
                )

        if (uid := the_set.subject.uid) not in self._due:
            size = len(self._directory.by_set[the_set.place])
            delay = max(_LEAST_SECONDS_APART, size / _MEMBERS_PER_SECOND_APART)
            asyncio.get_running_loop().call_later(delay, post)
        self._due.setdefault(uid, set()).update(namespaces)


def _needs_survey(old: KnownSet, new: KnownSet) -> bool:
    """A rollout tells only the members that it waits for, and the others must follow too."""

    def stable_of(known: KnownSet) -> object:
        rollout = known.rollout
        return rollout and (rollout.stable_revision, rollout.phase == Phase.ROLLING_BACK)

    has_lost_finalizer = old.protected and not new.protected
    return old.inputs != new.inputs or has_lost_finalizer or stable_of(old) != stable_of(new)


def _as_written(known: KnownInstance | None) -> object:
    return known and (known.inputs, known.in_set and known.in_set._replace(observed_turn=""))


def _state(known: KnownInstance | None) -> tuple[str, str, str]:
    """Returns the count that the instance is in, if any, and the cause of a failure."""
    if known is None:
        return "", "", ""
    if known.member and known.member.is_suspended and not known.deleting:
        return "suspended", "", ""
    if known.phase == "Failed":
        return "failed", known.reason, known.member.lack if known.member else _NOT_ADMITTED
    is_ready = known.phase == "Ready" and not (known.behind or known.deleting)
    return "ready" * is_ready, "", ""
