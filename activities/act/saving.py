"""Saves the render before each batch of writes, and notes which objects have been written."""

from collections.abc import Sequence
from dataclasses import replace

from activities.plan.decisions import Decision
from activities.read.snapshot import Snapshot
from activities.read.stable_values import is_worth_saving, may_generate_values
from activities.runtime.failure import Failure
from activities.runtime.toolbox import Toolbox
from activities.store.saved_render import SavedRender, save_render
from crds.base import Json
from crds.conditions import Reason
from crds.refs import ObjectRef


class Saver:
    def __init__(self, tools: Toolbox, snapshot: Snapshot) -> None:
        self.is_saved: bool | None = None
        self._tools = tools
        self._snapshot = snapshot
        self._stored = snapshot.stored

    def written_before(self, batch: Sequence[Decision]) -> list[Json]:
        """Leaves out the old version of an object that moves to another API group in this batch.

        A repair through the old group would undo the move.
        """
        saved = self._stored.render
        wanted = {ObjectRef.of(obj).identity for obj in self._snapshot.objects}
        places = {decision.key[1:] for decision in batch}
        return [
            obj
            for obj in (saved.last_applied if saved else ())
            if (key := ObjectRef.of(obj).identity) in wanted or key[1:] not in places
        ]

    async def save(
        self, before: Sequence[Json], written: Sequence[Decision], *, is_all: bool
    ) -> None:
        """Raises Failure if the render has generated values that would then have no record."""
        snapshot, saved = self._snapshot, self._stored.render
        if not is_worth_saving(snapshot.template):
            self.is_saved = False
            return
        objects = {ObjectRef.of(obj).identity: obj for obj in before}
        objects |= {decision.key: decision.wanted.manifest for decision in written}
        render, cause = snapshot.to_save(None if is_all else list(objects.values())), ""
        # Without generated values, a saved render that looks outdated costs only a fresh one.
        is_same = saved and saved == replace(render, values_digest=saved.values_digest)
        if not is_same or may_generate_values(snapshot.template):
            subject = snapshot.instance.subject
            self._stored, cause = await save_render(self._tools, subject, self._stored, render)
        if cause and snapshot.render.has_generated_values and not _has_values(saved, render):
            raise Failure(
                Reason.APPLY_FAILED,
                "generated values are applied only once they are saved, and the saved render can't"
                f" be written to a Secret in the namespace {self._tools.namespace}: {cause}",
            )
        self.is_saved = not cause


def _has_values(saved: SavedRender | None, render: SavedRender) -> bool:
    """Tells whether the saved render would give the same generated values as the new one."""
    if saved is None or (saved.generated, saved.rotation) != (render.generated, render.rotation):
        return False
    return not render.chart_generates or saved.as_helm_release() == render.as_helm_release()
