"""Watches the objects that parameters read."""

from collections.abc import Iterable
from functools import cached_property, partial

from activities.runtime.contracts.instances import WatchState
from crds.base import Json
from crds.names import is_operator_record, split_tracked_gvk
from kube.client import Selection
from kube.errors import KindNotServed
from kube.watch import Listener, Watch
from watcher.feedback import Feeds
from watcher.kind_watches import Coverage, KindWatches
from watcher.known import KnownInstance, Source
from watcher.queue import Lane
from workflows.signals import Cause


class SourceWatches(KindWatches):
    """Keeps nothing of the sources, so no Secret is ever held."""

    purpose = "sources"

    @cached_property
    def feeds(self) -> Feeds:
        return Feeds(self._directory)

    def state(self, sources: Iterable[Source]) -> WatchState:
        kinds = {source.gvk for source in sources if self.coverage[source.gvk] != Coverage.WATCHED}
        if any(
            self.coverage[gvk] == Coverage.REFUSED
            and not isinstance(self.watches[gvk].error, KindNotServed)
            for gvk in kinds
        ):
            return WatchState.INACTIVE
        return WatchState.PENDING if kinds else WatchState.ACTIVE

    def joined(self, reader: KnownInstance) -> None:
        """A pass has read a source of its Template before we knew to watch that for it."""
        is_active = self.state(reader.sources) == WatchState.ACTIVE
        cause = Cause.SOURCE if is_active else Cause.CHANGE  # Only a pass reports on the watches.
        reason = "a source of its Template is watched now"
        self._directory.signal_instance(reader.subject, reason, Lane.BULK, cause=cause)

    def _watch(self, gvk: str) -> Watch:
        selection = Selection(*split_tracked_gvk(gvk), metadata_only=True)
        changed = partial(self._changed, gvk)
        listener = Listener(
            changed, changed, partial(self._listed, gvk), partial(self._health_changed, gvk)
        )
        return Watch(
            self._kube, selection, listener, events_only=True, on_missed=changed, key=_place
        )

    def _listed(self, gvk: str, places: set[str]) -> None:
        """What has gone shows only by its absence, so one who reads a list always looks again."""

        def may_have_gone(source: Source) -> bool:
            return places.isdisjoint((f"{source.namespace}/{source.name}", f"/{source.name}"))

        readers = [
            uid
            for uid in self._users[gvk]
            for known in [self._directory.instances[uid]]
            if any(
                may_have_gone(source) and not (source.name and source in known.defaulted)
                for source in known.sources
                if source.gvk == gvk
            )
        ]
        self._directory.signal_instances(readers, Cause.SOURCE, f"a source of {gvk} may have gone")

    def _changed(self, gvk: str, obj: Json) -> None:
        if is_operator_record(*split_tracked_gvk(gvk), obj["metadata"]["name"]):
            return
        readers = self._readers(gvk, obj["metadata"])
        feedback = self.feeds.loops(obj, readers) if readers else ()
        self._directory.signal_instances(
            readers, Cause.SOURCE, f"a source of {gvk} changed", paced=True, feedback=feedback
        )

    def _readers(self, gvk: str, metadata: Json) -> set[str]:
        namespace, name = metadata.get("namespace"), metadata["name"]
        if namespace is None:  # A source's namespace means nothing for a cluster-scoped kind.
            return {
                uid
                for uid in self._users[gvk]
                for source in self._directory.instances[uid].sources
                if source.gvk == gvk and source.name in (name, "")
            }
        sources = (Source(gvk, namespace, name), Source(gvk, namespace, ""), Source(gvk, "", ""))
        return {uid for source in sources for uid in self._directory.by_source[source]}


def _place(obj: Json) -> str:
    return f"{obj['metadata'].get('namespace', '')}/{obj['metadata']['name']}"
