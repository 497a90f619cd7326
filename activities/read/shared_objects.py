"""Keeps an object shared that a later version of its chart has moved from `crds` to `templates`.

Other instances still rely on it, so none may come to own it and delete it.
"""

from contextlib import suppress

from activities.read.rendered import Rendering
from activities.runtime.concurrency import each
from activities.runtime.failure import failing_as
from crds.base import Json
from crds.conditions import Reason
from crds.names import CHART_ANNOTATION, HOOK_RUN_ANNOTATION
from crds.refs import CRD, ObjectRef
from kube.errors import Forbidden, NotFound
from objects.ownership import annotations_of
from rendering.chart_crds import as_shared, is_shared


class SharedObjects:
    def __init__(self, rendering: Rendering) -> None:
        assert rendering.basis.template.spec.helm is not None
        chart, saved = rendering.basis.template.spec.helm.chart.repository, rendering.saved
        self._origin = chart.name, chart.version
        self._target = rendering.target
        before = map(ObjectRef.of, filter(is_shared, saved.objects if saved else ()))
        self._verdicts = {(ref.group_kind, ref.name): True for ref in before}

    async def kept_shared(self, objects: list[Json]) -> list[Json]:
        """Goes by the saved render and, for a CRD, also by the live object. Raises Failure."""
        return await each(objects, self._kept_shared)

    async def _kept_shared(self, obj: Json) -> Json:
        ref = ObjectRef.of(obj)
        if is_shared(obj):
            return obj
        if (key := (ref.group_kind, ref.name)) not in self._verdicts and ref.group_kind == CRD:
            self._verdicts[key] = await self._is_shared_by_this_chart(ref)
        if not self._verdicts.get(key):
            return obj
        shared = as_shared(obj, self._origin)
        shared["metadata"]["annotations"].pop(HOOK_RUN_ANNOTATION, None)  # A hook would replace it.
        return shared

    async def _is_shared_by_this_chart(self, crd: ObjectRef) -> bool:
        if self._target.owner.inventory.get(crd) or not self._target.may_reach(crd):
            return False
        with failing_as(Reason.APPLY_FAILED, "can't read a CRD"), suppress(Forbidden, NotFound):
            live = await self._target.home.get_metadata(crd)
            return annotations_of(live).get(CHART_ANNOTATION) == self._origin[0]
        return False
