"""Holds what the render of a program and that of a chart have in common: inputs and result."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property

from activities.read.basis import Basis
from activities.read.live_values import LiveValues
from activities.read.lookups import Lookups
from activities.read.principal import target_for
from activities.read.revision import staging_of
from activities.read.stable_values import Rotation
from activities.runtime.failure import Failure, failing_as, masked, masker_for
from activities.runtime.toolbox import Toolbox
from activities.store.instance import Instance
from activities.store.saved_render import KeptHelmRelease, SavedRender
from crds.base import Json
from crds.conditions import Reason
from crds.instance import Lookup
from crds.names import GENERATED_ANNOTATION, group_of
from crds.refs import ObjectRef
from kube.client import Client
from kube.errors import KindNotServed
from objects.ownership import with_annotation
from rendering.generated.settling import History, Settled, Unrecorded, is_create_only
from rendering.generated.texts import object_key
from rendering.helm_environment import ReleaseFacts
from rendering.object_rules import IgnoredFields
from rendering.objects import declared_wave, is_secret, prepare_objects, scopes_defined_by
from rendering.offload import in_thread_if, is_large


@dataclass(frozen=True)
class Render:
    """Its fields are those of the same names in SavedRender."""

    objects: list[Json]
    hooks: list[Json] = field(default_factory=list)
    skipped_hooks: list[str] = field(default_factory=list)
    generated: str = field(default="", repr=False)
    chart_generates: bool = False
    chart_environment: Json | None = field(default=None, repr=False)
    stable_release: KeptHelmRelease | None = field(default=None, repr=False)
    api_groups: list[str] | None = None
    drops_stray_fields: bool = False

    @property
    def has_generated_values(self) -> bool:
        return bool(self.generated) or self.chart_generates


class Rendering:
    """Holds one instance's inputs and its past. Its methods raise Failure."""

    def __init__(
        self, tools: Toolbox, instance: Instance, basis: Basis, saved: SavedRender | None
    ) -> None:
        self.tools = tools
        self.instance = instance
        self.basis = basis
        self.saved = saved
        self.target = target_for(tools, instance, basis.template)
        self.is_trusted = tools.trusts(instance.subject.namespace)
        asked = Rotation.of(instance)
        self.rotation = asked.text or (saved.rotation if saved else "")
        """This render is to meet this request for new values, which is the last."""
        earlier = map(Lookup.model_validate, saved.lookups if saved else ())
        self.lookups = Lookups(self.target, earlier)
        """After the render, it has the reads that the render rests on."""
        self._rotated = asked.due(instance, saved)

    @cached_property
    def live_values(self) -> LiveValues:
        ignored = IgnoredFields.of(self.basis.template.spec)
        return LiveValues(self.target, self.saved, ignored)

    @cached_property
    def history(self) -> History:
        saved, staging = self.saved, staging_of(self.basis.template)
        refs = (entry.ref for entry in self.instance.inventory.entries)
        return History(
            memory=(saved and saved.generated) or "",
            inventory=list(map(self._key, refs)),
            keeps_retired=bool(
                staging and saved and (staging.on_trial or staging.number != saved.revision)
            ),
            rotated=self._rotated,
            is_unchanged=self._was_applied_without_record(),
            is_estimate=not self.tools.namespace,
        )

    @property
    def has_saved_inputs(self) -> bool:
        """The program, the parameters and the labels are those of the saved render."""
        is_same = self.saved and self.saved.values_digest == self.basis.values_digest
        return bool(is_same) and not self._rotated

    def rotates(self, obj: Json) -> bool:
        return not is_create_only(obj) and self.history.rotates([self._key(ObjectRef.of(obj))])

    def for_release(self, facts: ReleaseFacts) -> None:
        """Tells the chart which Helm release it is rendered for."""
        helm = self.basis.helm
        assert helm is not None
        digest = self.basis.environment_digest + " upgrade" * facts.is_upgrade
        if (facts.revision, facts.runs_hooks) != (1, helm.release.runs_hooks):
            digest += f" {facts.revision} {facts.runs_hooks}"
        self.basis = replace(
            self.basis, helm=replace(helm, release=facts), environment_digest=digest
        )

    async def saved_if_current(self, release_identity: str = "") -> Render | None:
        """Returns the saved render, if nothing has changed that it depends on."""
        saved = self.saved
        if saved is None or saved.generated is None or not self.has_saved_inputs:
            return None
        render = Render(**{each.name: getattr(saved, each.name) for each in fields(Render)})
        is_current = (
            saved.release_identity == release_identity
            and await _scopes_hold(self.tools.kube, render)
            and await self._has_environment_of(saved, self.lookups)
        )
        return render if is_current else None

    async def has_saved_environment(self) -> bool:
        """Tells whether the cluster's APIs and the chart's lookups are as in the saved render."""
        return bool(self.saved and await self._has_environment_of(self.saved, self.lookups.copy()))

    async def settle(
        self,
        history: History,
        read_live: Callable[[list[Unrecorded]], Awaitable[Mapping[int, Json]]],
    ) -> Settled:
        """Runs the Go or Jinja2 program with the values that it has generated before."""
        template, parameters = self.basis.template, self.basis.inputs.parameters
        with failing_as(Reason.TEMPLATE_EXECUTION_FAILED, "can't render"):
            return await self.tools.renderer.settle(
                template,
                self.instance.model,
                parameters,
                history,
                read_live,
                trusted=self.is_trusted,
            )

    async def prepare(self, objects: list[Json]) -> list[Json]:
        """Gives the objects their namespaces and the marks of ownership."""
        try:
            scopes = await _scopes(self.tools.kube, objects)
            with failing_as(Reason.TEMPLATE_EXECUTION_FAILED, "can't render"):
                return await in_thread_if(
                    is_large(objects),
                    prepare_objects,
                    objects,
                    self.instance.model,
                    self.basis.template.metadata.uid,
                    lambda *kind: scopes.get(kind, True),
                )
        except Failure as failure:  # These messages quote rendered names.
            secrets = [*self.basis.inputs.parameters.secrets, *await self.lookups.secrets()]
            message = await masked(failure.message, masker_for(objects, secrets))
            raise Failure(failure.reason, message, outage=failure.outage) from None

    async def _has_environment_of(self, saved: SavedRender, lookups: Lookups) -> bool:
        if saved.environment_digest != self.basis.environment_digest:
            return False
        await lookups.repeat([Lookup.model_validate(each) for each in saved.lookups])
        return await lookups.digest() == saved.lookups_digest

    def _key(self, ref: ObjectRef) -> str:
        namespace = ref.namespace or self.instance.subject.namespace
        return object_key(ref.api_version, ref.kind, namespace, ref.name)

    def _was_applied_without_record(self) -> bool:
        """Tells whether the objects were made from these inputs, and their values not recorded."""
        status, template = self.instance.status, self.basis.template
        if self.saved:
            is_same = self.saved.values_digest == self.basis.values_digest
            if self.saved.generated is not None or is_same:
                return self.saved.generated is None
        used = status.resolved_template_ref
        has_same_content = (
            status.applied_content == template.spec.content_mark
            if status.applied_content
            else used is not None and used.generation == template.metadata.generation
        )
        is_current = status.observed_generation == self.instance.generation
        return has_same_content and is_current and status.phase == "Ready"


async def render_program(rendering: Rendering) -> Render:
    """Renders a Go or Jinja2 template, with the generated values that its objects already have."""
    if saved := await rendering.saved_if_current():
        return saved
    settled = await rendering.settle(rendering.history, rendering.live_values.read)
    marked = with_marks(settled.objects, set(settled.with_random_values).__contains__)
    return Render(await rendering.prepare(marked), generated=settled.memory)


def with_marks(objects: list[Json], is_generated: Callable[[int], bool]) -> list[Json]:
    """Notes on each Secret whether it has a generated value, which makes it data to be kept."""
    return [
        with_annotation(obj, GENERATED_ANNOTATION, str(is_generated(number)).lower())
        if is_secret(obj)
        else obj
        for number, obj in enumerate(objects)
    ]


async def _scopes(kube: Client, objects: list[Json]) -> dict[tuple[str, str], bool]:
    """Tells for each kind whether it is namespaced.

    Left out are those that the render itself defines, and those that an earlier wave may bring.
    """
    defined, first_wave = scopes_defined_by(objects), min(map(declared_wave, objects), default=0)
    scopes: dict[tuple[str, str], bool] = {}
    unserved: set[tuple[str, str]] = set()
    for obj in sorted(objects, key=declared_wave):
        kind = obj["apiVersion"], obj["kind"]
        if kind in scopes or kind in unserved or (group_of(kind[0]), kind[1]) in defined:
            continue
        with failing_as(Reason.APPLY_FAILED, f"{obj['kind']} {obj['metadata']['name']}"):
            try:
                scopes[kind] = (await kube.discovery.resource(*kind)).namespaced
            except KindNotServed:
                if declared_wave(obj) == first_wave:
                    raise
                unserved.add(kind)
    return scopes


async def _scopes_hold(kube: Client, render: Render) -> bool:
    """A kind that was not served at the render was taken to be namespaced."""
    objects = [*render.objects, *render.hooks]
    scopes = await _scopes(kube, objects)
    namespaced = (obj for obj in objects if "namespace" in obj["metadata"])
    return all(scopes.get((obj["apiVersion"], obj["kind"]), True) for obj in namespaced)
