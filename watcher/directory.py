"""Finds the instances that exist by what they depend on, and signals their workflows."""

from collections.abc import Callable, Collection, Hashable, Iterable
from typing import Any, Generic, TypeVar

from crds.names import INSTANCE_KIND, SET_KIND, TEMPLATE_KIND
from crds.refs import Subject
from sets.members import Namespace
from watcher.known import KnownInstance, KnownSet, KnownTemplate, Rolled, Source
from watcher.queue import ROLLOUT, Lane, QueuedSignal, SignalQueue
from workflows.signals import Cause

Key = TypeVar("Key", bound=Hashable)

_A_FEW = 16
# More renders at once than Helm keeps up with would run out of time, and be done again.
_WEIGHT_OF_A_CHART = 2


class Index(Generic[Key]):
    def __init__(self, keys_of: Callable[[KnownInstance], Iterable[Key]]) -> None:
        self._keys_of = keys_of
        self._uids: dict[Key, set[str]] = {}

    def __getitem__(self, key: Key) -> Collection[str]:
        return self._uids.get(key, ())

    def update(self, old: KnownInstance | None, new: KnownInstance | None) -> None:
        if old:
            for key in set(self._keys_of(old)):
                self._uids[key].discard(old.subject.uid)
                if not self._uids[key]:
                    del self._uids[key]
        if new:
            for key in self._keys_of(new):
                self._uids.setdefault(key, set()).add(new.subject.uid)


class Directory:
    def __init__(
        self,
        instances: dict[str, KnownInstance],
        templates: dict[str, KnownTemplate],
        queue: SignalQueue,
    ) -> None:
        self.instances = instances
        self.templates = templates
        self.templates_by_place: dict[str, KnownTemplate] = {}
        self.sets: dict[str, KnownSet] = {}
        self.sets_by_place: dict[str, KnownSet] = {}
        self.awaits_sets = True
        """The first list of the sets has neither ended nor failed."""
        self.namespaces: dict[str, Namespace] = {}
        """The keys are their names."""
        self.by_set: Index[str] = Index(lambda known: [known.in_set.place] if known.in_set else ())
        self.by_template: Index[str] = Index(lambda known: [known.template])
        self.by_namespace: Index[str] = Index(lambda known: [known.subject.namespace])
        self.by_kind: Index[str] = Index(lambda known: known.kinds)
        self.by_source: Index[Source] = Index(lambda known: known.sources)
        self.by_source_kind: Index[str] = Index(lambda known: [s.gvk for s in known.sources])
        self.by_dependency: Index[str] = Index(lambda known: known.dependencies)
        self.queue = queue

    def reindex(self, old: KnownInstance | None, new: KnownInstance | None) -> None:
        for index in (
            self.by_template,
            self.by_set,
            self.by_namespace,
            self.by_kind,
            self.by_source,
            self.by_source_kind,
            self.by_dependency,
        ):
            index.update(old, new)

    def template_of(self, instance: KnownInstance) -> KnownTemplate | None:
        return self.templates_by_place.get(instance.template)

    def unhandled_since(self, instance: KnownInstance) -> float | None:
        return instance.unhandled_since(self.template_of(instance))

    @property
    def subjects(self) -> dict[Subject, str]:
        """Gives the kind of each instance, Template and set. All should have a workflow."""
        instances = {known.subject: INSTANCE_KIND for known in self.instances.values()}
        instances |= {known.subject: SET_KIND for known in self.sets.values()}
        return instances | {known.subject: TEMPLATE_KIND for known in self.templates.values()}

    def named(self, place: str) -> KnownInstance | None:
        """Returns the instance at `namespace/name`."""
        neighbours = (self.instances[uid] for uid in self.by_namespace[place.partition("/")[0]])
        return next((each for each in neighbours if str(each.subject) == place), None)

    @property
    def rolling(self) -> list[Rolled]:
        """Gives the Templates and sets whose rollout has work, and so should have a workflow."""
        subjects: list[Rolled] = [*self.templates.values(), *self.sets.values()]
        return [each for each in subjects if each.rollout and each.rollout.needs_workflow]

    def rolled(self, uid: str) -> Rolled | None:
        return self.templates.get(uid) or self.sets.get(uid)

    def set_of(self, instance: KnownInstance) -> KnownSet | None:
        """A set outside the trusted namespaces has no instance in another."""
        found = self.sets_by_place.get(instance.in_set.place) if instance.in_set else None
        return found if found and found.generators.reaches(instance.subject.namespace) else None

    def signal_turn(self, known: KnownInstance, giver: str) -> None:
        """A turn counts towards the share of the Template's or set's namespace."""
        share = giver.partition("/")[0]
        reason, flow = "its turn in a rollout came", f"turns in {share}"
        self.signal_instance(known.subject, reason, Lane.ROLLOUT, flow=flow, share=share)

    def signal_rollout(self, template: Subject, reason: str) -> None:
        """Reports have a flow of their own, so that none waits for a large stage's turns."""
        flow, share = f"reports in {template.namespace}", template.namespace
        self.queue.post(
            QueuedSignal(ROLLOUT, template, Cause.CHANGE, reason, Lane.ROLLOUT, flow, share)
        )

    def dependent_namespaces(self, instance: Subject) -> tuple[str, ...]:
        """Past a few, one list of all instances is cheaper than one for each namespace."""
        found = {self.instances[uid].subject.namespace for uid in self.by_dependency[str(instance)]}
        return tuple(sorted(found)) if len(found) <= _A_FEW else ("",)

    def signal_instances(
        self,
        uids: Collection[str],
        cause: Cause,
        reason: str,
        *,
        paced: bool = False,
        feedback: Collection[str] = (),
    ) -> None:
        """Many at once take the bulk lane, so that they hold up nobody else.

        So do all while the watcher starts, when each list looks like a burst of small changes.
        `feedback` are those of the instances whose own writes led to the event.
        """
        lane = Lane.URGENT if len(uids) <= _A_FEW and self.queue.is_bulk_open else Lane.BULK
        for uid in uids:
            if known := self.instances.get(uid):
                self.signal_instance(
                    known.subject, reason, lane, cause, paced=paced, feedback=uid in feedback
                )

    def signal_health(self, subject: Subject, reason: str) -> None:
        self.signal_instance(subject, reason, Lane.HEALTH, Cause.STATUS, paced=True)

    def signal_progress(self, known: KnownInstance, gvk: str) -> None:
        """Reports a change of an object's status, which is urgent if anything waits for it.

        Waits have a flow of their own, so that a flood of edits in the namespace holds up no wave.
        A gate that is awaited is judged on a read of all objects, since a watch may lag.
        """
        lane, kinds = (Lane.URGENT, ()) if self._is_awaited(known) else (Lane.HEALTH, (gvk,))
        reason, flow = f"an object of {gvk} changed", f"waits in {known.subject.namespace}"
        self.signal_instance(
            known.subject, reason, lane, Cause.STATUS, paced=True, flow=flow, progress_in=kinds
        )

    def _is_awaited(self, known: KnownInstance) -> bool:
        """Tells whether its next wave or hook, a parent, a dependent or a rollout waits for it."""
        dependents = (self.instances[uid] for uid in self.by_dependency[str(known.subject)])
        parent, template = self.instances.get(known.parent), self.template_of(known)
        is_rolling = template and template.rollout and template.rollout.needs_workflow
        the_set = self.set_of(known)
        is_set_rolling = the_set and the_set.rollout and the_set.rollout.needs_workflow
        return bool(
            known.waits
            or (is_set_rolling and known.in_set and known.in_set.turn and known.gate != "Passed")
            or (parent and parent.waits)
            or any(each.waits for each in dependents)
            or (is_rolling and known.turn and known.gate != "Passed")
        )

    def signal_instance(
        self,
        subject: Subject,
        reason: str,
        lane: Lane = Lane.URGENT,
        cause: Cause = Cause.CHANGE,
        *,
        paced: bool = False,
        **details: Any,
    ) -> None:
        """`details` are further fields of a QueuedSignal."""
        signal = QueuedSignal(INSTANCE_KIND, subject, cause, reason, lane, **details)
        known = self.instances.get(subject.uid)
        if known and known.in_set and lane == Lane.URGENT:
            # One edit of a set reaches many namespaces, and must not crowd others out.
            signal.flow = signal.flow or f"set {known.in_set.place}"
        template = self.template_of(known) if known and not known.deleting else None
        if template and template.is_chart and cause == Cause.CHANGE:
            signal.weight = _WEIGHT_OF_A_CHART
        self.queue.post(signal, paced=paced)

    def signal_set(
        self,
        subject: Subject,
        cause: Cause,
        reason: str,
        namespaces: Iterable[str] = (),
        lane: Lane = Lane.URGENT,
    ) -> None:
        flow, listed = f"sets in {subject.namespace}", tuple(namespaces)
        self.queue.post(
            QueuedSignal(
                SET_KIND,
                subject,
                cause,
                reason,
                lane,
                flow,
                namespaces=listed,
                has_tally=cause != Cause.SOURCE,
            )
        )

    def signal_template(
        self, subject: Subject, reason: str, lane: Lane = Lane.URGENT, *, paced: bool = False
    ) -> None:
        self.queue.post(
            QueuedSignal(TEMPLATE_KIND, subject, Cause.CHANGE, reason, lane), paced=paced
        )
