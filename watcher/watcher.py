"""Decides which event makes which workflow look again."""

import asyncio
from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import Any

import structlog

from crds.base import Json
from crds.conditions import Reason
from crds.names import API_VERSION, INSTANCE_KIND, SET_KIND, TEMPLATE_KIND
from crds.refs import CRD, CRD_API_VERSION
from kube.client import Client, Selection
from kube.errors import KindNotServed
from kube.watch import Listener, Watch
from sets.members import Namespace
from watcher import waiting_revisions
from watcher.accounts import Accounts
from watcher.catch_up import CatchUp, until
from watcher.checkpoint import Checkpoint, Checkpoints
from watcher.delivery import Delivery
from watcher.derivatives import KnownDerivative, derivative_changed, derivative_selections
from watcher.directory import Directory
from watcher.fleets import Fleets
from watcher.known import KnownInstance, KnownSet, KnownTemplate
from watcher.mirror import Mirror
from watcher.object_watches import ObjectWatches
from watcher.queue import Lane, SignalQueue
from watcher.reporter import Reporter
from watcher.rights import RBAC_KINDS, rights_changed
from watcher.served_apis import ServedApis
from watcher.sets import Sets
from watcher.source_watches import SourceWatches
from watcher.sweep import Sweep
from watcher.temporal import Workflows
from workflows.signals import Cause

_SETTLE_SECONDS = 30
_MENDED_BY_A_REVISION = (Reason.INVALID_PARAMETER, Reason.REVISION_LOST, Reason.REVISION_NOT_FOUND)

log = structlog.get_logger()


class Watcher:
    def __init__(
        self,
        kube: Client,
        workflows: Workflows,
        *,
        namespace: str,
        trusts: Callable[[str], bool],
        sweep_seconds: float,
        bulk_slots: int,
        resync_seconds: float = 0,
        checkpoint: Checkpoint | None = None,
    ) -> None:
        self.queue = SignalQueue(lambda signal: self._delivery.send(signal), bulk_slots)
        self._checkpoint = checkpoint or Checkpoint(settings="")
        self._checkpoints = Checkpoints(self.queue, self._checkpoint.settings)
        self._has_caught_up = False
        self.instances = Mirror(
            KnownInstance.of,
            self._instance_changed,
            self._log_health,
            on_deletion=self._instance_deleted,
        )
        self.templates = Mirror(KnownTemplate.of, self._template_changed, self._log_health)
        self._namespaces = Mirror(Namespace.of, self._namespace_changed, self._log_health)
        self._directory = directory = Directory(
            self.instances.known, self.templates.known, self.queue
        )
        self._group = asyncio.TaskGroup()
        self._objects = ObjectWatches(kube, directory, directory.by_kind, self._group)
        self._sources = SourceWatches(kube, directory, directory.by_source_kind, self._group)
        self._accounts = Accounts(directory, self._watch)
        self._kube = kube
        self._workflows = workflows
        self._sweep = Sweep(kube, workflows, directory, namespace, sweep_seconds, resync_seconds)
        self._reporter = Reporter(directory, Fleets(directory, trusts), self._is_in_outage)
        self._sets = Sets(directory, self._reporter, trusts)
        self._delivery: Delivery = Delivery(
            workflows,
            directory,
            self._objects,
            self._sources,
            self._accounts,
            self._sweep.examiner,
            self._reporter,
            lambda uid: self._sets.tally(uid, self._essential[INSTANCE_KIND].position),
            lambda: self.instances.complete,
            lambda: not self.problem,
        )
        self._catch_up = CatchUp(directory)
        self._essential: dict[str, Watch] = {}
        self._of_sets: dict[str, Watch] = {}

    @property
    def sets(self) -> Collection[KnownSet]:
        return self._directory.sets.values()

    @property
    def problem(self) -> str | None:
        """Says why changes would go unseen now, if they would."""
        if not self._essential:
            return "the watcher is starting"
        for kind, watch in self._essential.items():
            if watch.error or not watch.synced:
                return f"can't watch {kind} objects: {watch.error or 'still listing them'}"
        return None

    @property
    def signal_problem(self) -> str | None:
        return self._workflows.problem

    def unhandled_changes(self) -> Iterator[tuple[KnownInstance, float]]:
        """Yields each instance with a change that no pass has handled, and the time of that."""
        for uid, known in list(self.instances.known.items()):
            since = self._directory.unhandled_since(known)
            if since := since or self._sweep.examiner.unanswered.get(uid):
                yield known, since

    def checkpoint(self) -> str | None:
        """Returns a checkpoint for the next watcher, or None while the last is still the best."""
        if not self._has_caught_up:
            return None
        positions = {kind: watch.position for kind, watch in self._essential.items()}
        positions |= self._objects.positions | self._sources.positions
        return self._checkpoints.latest(positions, self._sweep.examiner.unexamined)

    async def run(self) -> None:
        await self._workflows.end_replaced_runs()
        async with self._group:
            self._group.create_task(self.queue.run())
            self._group.create_task(self._reporter.watch_for_outages())
            self._group.create_task(ServedApis(self._kube, self._directory).run())
            self._start_watches()
            await self._signal_what_was_missed()
            while True:
                await asyncio.sleep(self._sweep.seconds)
                self._objects.stop_unused()
                self._sources.stop_unused()
                await self._sweep.run()

    def _start_watches(self) -> None:
        for selection, mirror in (
            (Selection(API_VERSION, TEMPLATE_KIND), self.templates),
            (Selection(API_VERSION, INSTANCE_KIND), self.instances),
            (Selection("v1", "Namespace", metadata_only=True), self._namespaces),
        ):
            watch = self._watch(selection, mirror, on_missed=self._catch_up.missed)
            watch.position = self._checkpoint.positions.get(selection.kind, "")
            self._essential[selection.kind] = watch
        definitions = Selection(CRD_API_VERSION, CRD[1], metadata_only=True)
        changed = self._definition_changed
        self._watch(definitions, Listener(changed, changed, self._retry_unserved), events_only=True)
        for rights in RBAC_KINDS:
            self._watch(
                rights, Listener(partial(rights_changed, self._directory)), events_only=True
            )
        for selection in derivative_selections():
            on_change = partial(derivative_changed, self._directory)
            self._watch(selection, Mirror(KnownDerivative.of, on_change))

    def _watch(self, selection: Selection, listener: Listener, **options: Any) -> Watch:
        watch = Watch(self._kube, selection, listener, **options)
        watch.start(self._group)
        return watch

    async def _signal_what_was_missed(self) -> None:
        await until(lambda: not self.problem)
        positions = self._checkpoint.positions
        has_checkpoint = all(positions.get(kind) for kind in self._essential)
        for uid in self._checkpoint.owed:
            self._catch_up.changed(uid)
        self._catch_up.signal(has_checkpoint=has_checkpoint)
        self._reporter.started(self.templates.known.values())
        for template in self.templates.known.values():
            waiting_revisions.template_changed(self._directory, None, template)
        # Templates and instances work without the sets' CRD, so this watch is not essential.
        mirror = Mirror(self._sets.summarize, self._sets.set_changed, self._sets_listed)
        self._of_sets[SET_KIND] = self._watch(Selection(API_VERSION, SET_KIND), mirror)
        self._accounts.compare_with_statuses()
        kinds = self._objects, self._sources
        for each in kinds:
            each.start(positions)
        # A watch that starts after an instance's first pass would ask for a second one.
        await until(lambda: all(each.is_announced for each in kinds), _SETTLE_SECONDS)
        self.queue.open_bulk()
        await until(lambda: all(each.has_taken_over for each in kinds), _SETTLE_SECONDS)
        for each in kinds:
            each.give_up_taking_over()
        if has_checkpoint:
            self._objects.compare_with_inventories()
            self._sweep.examiner.take_over(self._checkpoint.is_unexamined)
        self._has_caught_up = True
        log.info("caught up", has_checkpoint=has_checkpoint, instances=len(self.instances.known))
        if has_checkpoint:
            await self._sweep.start_missing()

    def _sets_listed(self) -> None:
        self._directory.awaits_sets = False
        if error := self._of_sets[SET_KIND].error:
            log.warning("can't watch sets", error=str(error))
        else:
            self._reporter.started(self.sets)

    def _instance_changed(self, old: KnownInstance | None, new: KnownInstance | None) -> None:
        instance = new or old
        assert instance is not None
        self._directory.reindex(old, new)
        self._delivery.instance_changed(instance.subject.uid)
        if self.instances.complete:
            self._reporter.instance_changed(old, new)
            self._sets.instance_changed(old, new)
        if old and (new is None or new.deleting or new.template != old.template):
            self._user_left(old.template)
        if self.instances.complete and (old and old.standing) != (new and new.standing):
            self._tell_relatives(instance)
        if new is None:
            self.queue.forget(INSTANCE_KIND, instance.subject)
            self._sources.feeds.forget(instance.subject.uid)
            self._objects.late.instance_went(instance)
            if not instance.deleting:  # Otherwise its workflow is ending by itself.
                self._directory.signal_instance(instance.subject, "the instance is gone")
            return
        if old and old.inventory != new.inventory:
            self._objects.late.inventory_changed(old, new)
        self._objects.ensure(new.kinds)
        self._sources.ensure(source.gvk for source in new.sources)
        if old is None and not self.instances.complete:
            return  # Whether it needs a pass is decided once all is listed.
        if old and old.newer_revision != new.newer_revision:
            waiting_revisions.instance_changed(self._directory, new)
        if reason := _what_changed(old, new):
            self._directory.signal_instance(new.subject, reason)
        elif old and old.turn != new.turn:
            self._directory.signal_turn(new, new.template)
        elif old and new.in_set and _set_turn(old) != _set_turn(new):
            self._directory.signal_turn(new, new.in_set.place)
        elif old and not set(old.sources).issuperset(new.sources):
            self._sources.joined(new)

    def _tell_relatives(self, instance: KnownInstance) -> None:
        """Its dependents may be waiting for it, and so may a dependency that is being deleted."""
        directory = self._directory
        dependents = directory.by_dependency[str(instance.subject)]
        directory.signal_instances(dependents, Cause.STATUS, "a dependency changed", paced=True)
        dependencies = filter(None, map(directory.named, instance.dependencies))
        leaving = [each.subject.uid for each in dependencies if each.deleting]
        directory.signal_instances(leaving, Cause.STATUS, "a dependent changed", paced=True)

    def _instance_deleted(self, last: KnownInstance) -> None:
        if last.protected and not last.deleting:
            reason = "the instance was removed in spite of its finalizer"
            self._directory.signal_instance(
                last.subject, reason, unfinalized_kinds=last.kinds, applied_as=last.applied_as
            )

    def _user_left(self, template: str) -> None:
        if (known := self._directory.templates_by_place.get(template)) and known.deleting:
            self._directory.signal_template(known.subject, "an instance left", paced=True)

    def _template_changed(self, old: KnownTemplate | None, new: KnownTemplate | None) -> None:
        template = new or old
        assert template is not None
        by_place = self._directory.templates_by_place
        if new:
            by_place[new.place] = new
            self._accounts.template_changed(new)
        else:
            self.queue.forget(TEMPLATE_KIND, template.subject)
            if by_place.get(template.place) == template:
                del by_place[template.place]
        is_news = old is None or new is None or old.generation != new.generation
        if is_news and self.templates.complete:
            self._catch_up.changed(template.subject.uid)
            self._directory.signal_instances(
                self._affected(old, new), Cause.CHANGE, "the Template changed"
            )
        if self.templates.complete:
            self._reporter.subject_changed(old, new)
        if new and self.templates.complete:
            waiting_revisions.template_changed(self._directory, old, new)
        before, after = old and old.rollout, new and new.rollout
        if before and after and 0 < before.stable_revision != after.stable_revision:
            self._directory.signal_template(template.subject, "another revision is stable")
        if old is None or (new is None and not old.deleting) or (new and _was_edited(old, new)):
            lane = Lane.URGENT if self.templates.complete else Lane.BULK
            self._directory.signal_template(template.subject, "the Template changed", lane)

    def _affected(self, old: KnownTemplate | None, new: KnownTemplate | None) -> Collection[str]:
        """A new revision reaches instances in their turn, but may declare what one already sets."""
        template, before, after = new or old, old and old.rollout, new and new.rollout
        assert template is not None
        users = self._directory.by_template[template.place]
        if before and after and before.settings == after.settings:
            known = self.instances.known
            return [uid for uid in users if known[uid].reason in _MENDED_BY_A_REVISION]
        return users

    def _namespace_changed(self, old: Namespace | None, new: Namespace | None) -> None:
        by_name = self._directory.namespaces
        if new:
            by_name[new.name] = new
        elif old and by_name.get(old.name) is old:
            del by_name[old.name]
        if self._namespaces.complete:
            self._sets.namespace_changed(old, new)
        if old and new and old.labels != new.labels:
            self._catch_up.changed(new.name)
            users = self._directory.by_namespace[new.name]
            self._directory.signal_instances(users, Cause.CHANGE, "the namespace's labels changed")
            for template in self._directory.templates_by_place:
                self._user_left(template)

    def _definition_changed(self, _: Json) -> None:
        self._retry_unserved()
        instances = self.instances.known.items()
        failed = [uid for uid, known in instances if known.reason == Reason.APPLY_FAILED]
        self._directory.signal_instances(failed, Cause.CHANGE, "a CRD changed", paced=True)

    def _retry_unserved(self, _: object = None) -> None:
        for watches in (
            self._objects.watches,
            self._sources.watches,
            self._essential,
            self._of_sets,
        ):
            for watch in watches.values():
                if isinstance(watch.error, KindNotServed):
                    watch.retry_now()

    def _is_in_outage(self) -> bool:
        """Tells whether changes of instances go unseen now, or unhandled."""
        return bool(self.problem or self.signal_problem or self._sweep.examiner.finds_no_worker)

    def _log_health(self) -> None:
        if any(watch.error for watch in self._essential.values()):
            log.warning("a watch is failing", problem=self.problem)


def _what_changed(old: KnownInstance | None, new: KnownInstance) -> str | None:
    """Returns the cause of a pass, or None for our own writes to the status and the finalizers."""
    if old is None:
        return "the instance was created"
    if new.deleting and not old.deleting:
        return "the instance is being deleted"
    if _was_edited(old, new):
        return "the instance changed"
    if old.inventory and not new.inventory and not new.deleting:
        return "the inventory was removed"
    return None


def _set_turn(known: KnownInstance) -> str:
    return known.in_set.stamp.turn if known.in_set else ""


def _was_edited(old: KnownInstance | KnownTemplate, new: KnownInstance | KnownTemplate) -> bool:
    return old.inputs != new.inputs or (old.protected and not new.protected and not new.deleting)
