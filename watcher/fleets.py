"""Gives the members of a rollout, for a Template or a set, and says which of the two goes first."""

from collections.abc import Callable, Iterator

from crds.conditions import Reason
from crds.names import SET_KIND, TEMPLATE_KIND
from crds.rollout import Phase
from rollouts.member import Member, key_of
from watcher.directory import Directory
from watcher.known import KnownInstance, KnownSet, Rolled

_APPLIES_NOTHING = (Reason.FROZEN, Reason.SUSPENDED, Reason.AWAITING_TURN)


class Fleets:
    def __init__(self, directory: Directory, trusts: Callable[[str], bool]) -> None:
        self._directory = directory
        self._trusts = trusts

    def subjects_of(self, known: KnownInstance) -> Iterator[Rolled]:
        """Yields the instance's Template and its set, each only if it has a rollout."""
        both = self._directory.template_of(known), self._directory.set_of(known)
        return (each for each in both if each and each.rollout)

    def members(self, subject: Rolled) -> dict[str, Member]:
        found = ((known, self.member_in(subject, known)) for known in self._instances(subject))
        return {key_of(known.subject.uid): member for known, member in found if member}

    def member_in(self, subject: Rolled, known: KnownInstance | None) -> Member | None:
        if known is None:
            return None
        if not isinstance(subject, KnownSet):
            return known.member if known.template == subject.place else None
        is_its_own = known.in_set and known.in_set.place == subject.place
        is_reached = is_its_own and subject.generators.reaches(known.subject.namespace)
        return self._in_set(subject, known) if is_reached else None

    def rival_of(self, subject: Rolled) -> str:
        """A set that has begun goes first, and otherwise the Template. So both can't wait."""
        others = [
            each for each in self.related(subject) if each.rollout and each.rollout.needs_workflow
        ]
        if isinstance(subject, KnownSet):
            first = (t for t in others if not self._goes_before(subject, t))
            return next((f"{TEMPLATE_KIND} {each.place}" for each in first), "")
        sets = (s for s in others if isinstance(s, KnownSet) and self._goes_before(s, subject))
        return next((f"{SET_KIND} {each.place}" for each in sets), "")

    def related(self, subject: Rolled) -> list[Rolled]:
        """Returns the Templates of a set's instances, or the sets of a Template's."""
        directory = self._directory
        if not directory.sets:
            return []
        if isinstance(subject, KnownSet):
            places = {subject.template, *(known.template for known in self._instances(subject))}
            return list(filter(None, map(directory.templates_by_place.get, sorted(places))))
        places = {known.in_set.place for known in self._instances(subject) if known.in_set}
        places |= {each.place for each in directory.sets.values() if each.template == subject.place}
        return list(filter(None, map(directory.sets_by_place.get, sorted(places))))

    def _goes_before(self, the_set: KnownSet, template: Rolled) -> bool:
        """A tenant's set can't hold up the Template of another namespace."""
        rollout, home = the_set.rollout, the_set.subject.namespace
        if rollout is None or not (self._trusts(home) or home == template.subject.namespace):
            return False
        turns = (known.in_set.turn for known in self._instances(the_set) if known.in_set)
        return rollout.phase == Phase.ROLLING_BACK or (bool(rollout.id) and rollout.id in turns)

    def _instances(self, subject: Rolled) -> Iterator[KnownInstance]:
        directory = self._directory
        index = directory.by_set if isinstance(subject, KnownSet) else directory.by_template
        return (directory.instances[uid] for uid in index[subject.place])

    def _in_set(self, the_set: KnownSet, known: KnownInstance) -> Member:
        """The revisions and turns are the set's. The health is the instance's own."""
        assert known.in_set is not None
        (_, stamp, turn, observed), home = known.in_set, known.subject.namespace
        members = the_set.generators.members_in(home, self._directory.namespaces.get(home))
        own = known.member or Member(home, known.subject.name, problem=known.reason)
        is_away = known.deleting or own.is_suspended or known.synced in _APPLIES_NOTHING
        return own._replace(
            is_exempt=is_away or stamp.place not in members,
            was_applied=False,
            content=stamp.content,
            applied=stamp.revision or None,
            stays=False,
            turn=turn or None,
            observed_turn=observed or None,
            # Someone may yet approve the prune, so it is awaited until the deadline.
            problem=None if own.problem == Reason.PRUNE_HELD else own.problem,
            kept=(),
            pin="",  # It holds the Template's revision, and not the parameters.
        )
