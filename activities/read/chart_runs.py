"""Runs Helm for one instance: as it is now, or with one thing otherwise, for a comparison."""

from contextlib import suppress
from dataclasses import replace

from activities.read.lookups import Lookups
from activities.read.rendered import Rendering
from activities.read.shared_objects import SharedObjects
from activities.runtime.failure import Failure, failing_as
from activities.store.saved_render import KeptHelmRelease
from crds.base import Json
from crds.conditions import Reason
from crds.refs import ObjectRef
from crds.template import ObjectRule, Template
from rendering.chart_functions import Generators
from rendering.chart_search import ChartSearch
from rendering.generated.charts import Renders, generated_objects, has_this_year
from rendering.generated.settling import Unrecorded, is_create_only
from rendering.helm_environment import HelmEnvironment
from rendering.hooks import is_hook
from rendering.objects import is_secret


class ChartRuns:
    """Its methods raise Failure. Only `run` changes the reads that the render rests on."""

    def __init__(self, rendering: Rendering, memory: str, lookups: Lookups | None = None) -> None:
        """`memory` has the generated values of the `valuesTemplate`."""
        assert rendering.basis.helm is not None and rendering.basis.template.spec.helm is not None
        self.spec = rendering.basis.template.spec.helm
        self.skipped_hooks: list[str] = []
        self._rendering = rendering
        self._lookups = lookups or rendering.lookups
        self._helm = replace(rendering.basis.helm, memory=memory)
        self._shared = SharedObjects(rendering)

    async def generators(self) -> Generators:
        with failing_as(Reason.TEMPLATE_EXECUTION_FAILED, "can't render"):
            return await (await self._search()).generators(self._values)

    async def api_groups(self) -> list[str]:
        with failing_as(Reason.TEMPLATE_EXECUTION_FAILED, "can't render"):
            return await (await self._search()).api_groups(self._values)

    async def _search(self) -> ChartSearch:
        template, instance = self._rendering.basis.template, self._rendering.instance.model
        return await self._rendering.tools.renderer.search_chart(template, instance, self._helm)

    @property
    def _values(self) -> object:
        return [self.spec.values_template, self._rendering.basis.inputs.parameters.values]

    async def run(self) -> list[Json]:
        """Returns the objects and the hooks that will run, ready to be applied."""
        return await self._run(self._helm, self._lookups)

    async def run_again(self) -> list[Json]:
        """The `valuesTemplate` draws anew too, which shows where its values end up."""
        return await self._run(replace(self._helm, memory=""), self._lookups.copy())

    async def run_without_own_secrets(self) -> list[Json] | None:
        """Makes a chart that looks its passwords up draw new ones. For others it returns None."""

        def is_rotated(live: Json) -> bool:
            return is_secret(live) and self._rendering.rotates(live)

        if (blind := self._lookups.with_own(is_rotated, {})) is None:
            return None
        with suppress(Failure):
            return await self._run(self._helm, blind)
        # Many charts refuse an upgrade without their Secret, so they get those of an install.
        as_install = replace(self._helm.release, is_upgrade=False)
        installed = await self._run(replace(self._helm, release=as_install), blind)
        data = {ObjectRef.of(obj).identity: obj.get("data") for obj in installed if is_secret(obj)}
        return await self._run(self._helm, self._lookups.with_own(is_rotated, data) or blind)

    def before_it_found(
        self, earlier: list[Json] | None, objects: list[Json]
    ) -> "ChartRuns | None":
        """Returns runs that don't find what the chart has written, if that can matter."""
        known = {ObjectRef.of(obj).identity: obj for obj in earlier or ()}
        if all(_has_same_content(obj, known.get(ObjectRef.of(obj).identity)) for obj in objects):
            return None
        blind = self._lookups.without_own(earlier or objects)
        return ChartRuns(self._rendering, self._helm.memory, blind) if blind else None

    def environment(self) -> Json:
        """Returns all that `repeat` needs, besides the chart and its values."""
        rules = self._rendering.basis.template.spec.object_rules
        return {
            "kube_version": self._helm.kube_version,
            "api_versions": list(self._helm.api_versions),
            "is_upgrade": self._helm.release.is_upgrade,
            "revision": self._helm.release.revision,
            "rules": [rule.to_json() for rule in rules if rule.patch],
            "answers": self._lookups.answers(),
        }

    async def repeat(self, kept: KeptHelmRelease, fresh: list[Json]) -> list[Json]:
        """Returns what the inputs of an earlier render give now, or nothing if that is unknown."""
        rendering, then = self._rendering, kept["environment"]
        if then is None:
            return fresh if await rendering.has_saved_environment() else []
        if then == self.environment():
            return fresh
        helm = replace(
            self._helm,
            kube_version=then["kube_version"],
            api_versions=tuple(then["api_versions"]),
            release=replace(
                self._helm.release, is_upgrade=then["is_upgrade"], revision=then.get("revision", 1)
            ),
        )
        template = rendering.basis.template.model_copy(deep=True)
        template.spec.object_rules = list(map(ObjectRule.model_validate, then["rules"]))
        with suppress(Failure):
            return await self._run(helm, self._lookups.answering(then["answers"]), template)
        return []

    async def live_versions(
        self, renders: Renders, *, keeps_dates: bool = False, only_fixed: bool = False
    ) -> list[Json]:
        """Reads the objects with generated values that have no record, or that are CreateOnly."""
        generated = list(generated_objects(renders.first, renders.second))
        if keeps_dates and self._rendering.history.inventory:
            known = {ObjectRef.of(obj) for obj, _ in generated}
            others = (obj for obj in renders.fresh if ObjectRef.of(obj) not in known)
            generated += [(o, [o["metadata"]["name"]]) for o in others if has_this_year(str(o))]
        home = self._rendering.instance.subject.namespace
        wanted = [
            Unrecorded(number, ref.api_version, ref.kind, ref.namespace or home, pieces, is_fixed)
            for number, (obj, pieces) in enumerate(generated)
            for ref, is_fixed in [(ObjectRef.of(obj), is_create_only(obj))]
            if is_fixed or not (only_fixed or self._rendering.rotates(obj))
        ]
        return list((await self._rendering.live_values.read(wanted)).values())

    async def _run(
        self, helm: HelmEnvironment, lookups: Lookups, template: Template | None = None
    ) -> list[Json]:
        rendering = self._rendering
        template = template or rendering.basis.template
        lookups.begin_render()
        with failing_as(Reason.TEMPLATE_EXECUTION_FAILED, "can't render"):
            objects = await rendering.tools.renderer.render_with_hooks(
                template,
                rendering.instance.model,
                rendering.basis.inputs.parameters,
                trusted=rendering.is_trusted,
                helm=replace(helm, reader=lookups),
            )
        if not helm.release.runs_hooks:
            if lookups is self._lookups:
                hooks = (f"{o['kind']} {o['metadata']['name']}" for o in objects if is_hook(o))
                self.skipped_hooks = list(dict.fromkeys(hooks))
            objects = [obj for obj in objects if not is_hook(obj)]
        return await rendering.prepare(await self._shared.kept_shared(objects))


def _has_same_content(obj: Json, other: Json | None) -> bool:
    """A saved Secret has one annotation more than a rendered one."""
    if other is None or is_secret(obj):
        return other is not None and obj.get("data") == other.get("data")
    return obj == other
