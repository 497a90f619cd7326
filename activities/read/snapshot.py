"""Takes the snapshot of a pass: the instance, its revision, its sources and what they render."""

from collections.abc import MutableMapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from secrets import token_hex

from cachetools import TTLCache

from activities.read.basis import Basis
from activities.read.chart_render import render_chart
from activities.read.helm_release import NextHelmRelease
from activities.read.limits import require_room_for_children, require_room_in_status
from activities.read.principal import record_for
from activities.read.rendered import Render, Rendering, render_program
from activities.read.revision import staging_of
from activities.read.stable_values import is_worth_saving
from activities.runtime.contracts.instances import PassRequest, Revision
from activities.runtime.failure import Failure, masker_for
from activities.runtime.toolbox import Toolbox
from activities.store.instance import Instance
from activities.store.saved_render import SavedRender, StoredRender, load_render
from activities.target.target import Target
from crds.base import Json
from crds.conditions import Reason
from crds.instance import AppliedAs, Lookup, ResolvedParameter
from crds.names import TURN_ANNOTATION, awaited_reconcile
from crds.refs import Identity, ObjectRef
from crds.template import Template
from objects.set_marks import stamp_of
from rendering.errors import RenderError
from rendering.masking import Masker
from rendering.object_rules import IgnoredFields
from rendering.objects import secret_values
from rendering.offload import in_thread_if, is_large
from rendering.parameters import Parameters, sourced_defaults

_OBJECTS_CACHED, _SECONDS_CACHED = 8000, 10


@dataclass(frozen=True, kw_only=True, eq=False)
class PartialSnapshot:
    """Holds what a pass has read by the time that it stops. The status says no more than this."""

    instance: Instance
    request: PassRequest
    template: Template | None = None
    applied_as: AppliedAs | None = None
    """This is set once the Template is permitted, and its account exists."""
    basis: Basis | None = None

    @property
    def turn(self) -> str | None:
        """The instance was read before the ledger, so the pass runs the revision of this turn."""
        return self.instance.annotations.get(TURN_ANNOTATION)

    @property
    def set_turn(self) -> str | None:
        return (stamp.turn or None) if (stamp := stamp_of(self.instance.raw)) else None

    @property
    def reconcile(self) -> str | None:
        return awaited_reconcile(self.instance.annotations)

    @cached_property
    def revision(self) -> Revision | None:
        if self.template is None:
            return None
        metadata, staging = self.template.metadata, staging_of(self.template)
        place = metadata.namespace, metadata.name, metadata.generation
        number = staging.number if staging else None
        return Revision(
            *place,
            number,
            self.turn,
            self.template.spec.content_mark,
            self.reconcile,
            self.set_turn,
        )

    @cached_property
    def default_sources(self) -> list[ResolvedParameter]:
        """Lists the sources of those defaults of the Template that the instance uses."""
        if self.template and any(each.value_from for each in self.template.spec.parameters):
            with suppress(Failure):  # An instance that can't be parsed reads nothing.
                defaults = sourced_defaults(self.template.spec, self.instance.model)
                return [
                    ResolvedParameter(name=name, value_from=each.value_from.to_json())
                    for name, each in defaults.items()
                    if each.value_from
                ]
        return []

    @property
    def has_sources(self) -> bool:
        own = self.instance.raw["spec"].get("parameters", [])
        return any("valueFrom" in each for each in own) or bool(self.default_sources)


@dataclass(frozen=True, kw_only=True, eq=False)
class Snapshot(PartialSnapshot):
    template: Template
    applied_as: AppliedAs
    target: Target
    basis: Basis
    stored: StoredRender
    render: Render
    on_trial: int | None
    """This is the number of the revision, unless that is the stable one."""
    recorded_parameters: list[ResolvedParameter]
    secrets: list[str] = field(repr=False)
    """Parameters and lookups have read these values from Secrets."""
    masker: Masker
    lookups: list[Lookup]
    lookups_digest: str
    looked_up: set[Identity]
    """The chart has read these objects of the instance. They are no orphans, rendered or not."""
    helm_release: NextHelmRelease | None
    fingerprint_key: str = field(repr=False)
    rotation: str
    """The render has met this request for new values."""

    @property
    def objects(self) -> list[Json]:
        return self.render.objects

    @property
    def is_as_applied(self) -> bool:
        """No input has changed since a pass last applied all objects."""
        return self.instance.status.applied_inputs == self.basis.digest

    def to_save(self, written: list[Json] | None = None) -> SavedRender:
        template, release, saved = self.template, self.helm_release, self.stored.render
        unrendered = self.looked_up - {ObjectRef.of(obj).identity for obj in self.objects}
        before = (*saved.dormant, *saved.objects) if saved and unrendered else ()
        earlier = {ObjectRef.of(obj).identity: obj for obj in before}
        return SavedRender(
            self.basis.values_digest,
            self.basis.environment_digest,
            template.metadata.namespace,
            template.metadata.name,
            IgnoredFields.of(template.spec).to_json(),
            self.secrets,
            **vars(self.render),
            written=written,
            hook_timeout=template.spec.helm.hook_timeout if template.spec.helm else "",
            lookups=[lookup.to_json() for lookup in self.lookups],
            lookups_digest=self.lookups_digest,
            dormant=[obj for identity, obj in earlier.items() if identity in unrendered],
            release_key=release.key if release else "",
            chart_values_digest=release.values_digest if release else "",
            release_identity=release.identity if release else "",
            fingerprint_key=self.fingerprint_key,
            rotation=self.rotation,
            applied_as=self.applied_as.user,
            revision=staging.number if (staging := staging_of(template)) else None,
        )


SnapshotCache = MutableMapping[str, Snapshot]
"""This hands a snapshot from the render step to the apply step, if that runs on this worker."""


def new_snapshot_cache() -> SnapshotCache:
    return TTLCache(_OBJECTS_CACHED, _SECONDS_CACHED, getsizeof=lambda each: len(each.objects) + 1)


async def take_snapshot(
    tools: Toolbox, instance: Instance, basis: Basis, request: PassRequest | None = None
) -> Snapshot:
    """Reads the saved render, renders, and checks the limits. Raises Failure."""
    template, parameters, stored = basis.template, basis.inputs.parameters, StoredRender()
    if instance.protected and is_worth_saving(template):  # Nothing is saved before the finalizer.
        stored = await load_render(tools, instance.subject)
    await _check_rules(tools, instance, template)
    rendering, release = Rendering(tools, instance, basis, stored.render), None
    if template.spec.helm:
        render, release = await render_chart(rendering)
    else:
        render = await render_program(rendering)
    objects, lookups = [*render.objects, *render.hooks], rendering.lookups
    rendering.target.require_in_scope(objects)
    await require_room_for_children(tools, instance, objects)
    rendered_secrets = await in_thread_if(is_large(objects), secret_values, objects)
    recorded = _recordable(parameters, objects, rendered_secrets)
    require_room_in_status(instance, objects, recorded, has_outputs=bool(template.spec.outputs))
    secrets = [*parameters.secrets, *await lookups.secrets()]
    return Snapshot(
        instance=instance,
        request=request or PassRequest(instance.subject),
        template=template,
        applied_as=await record_for(tools, instance, template),
        target=rendering.target,
        basis=rendering.basis,
        stored=stored,
        render=render,
        on_trial=staging.on_trial if (staging := staging_of(template)) else None,
        recorded_parameters=recorded,
        secrets=secrets,
        masker=masker_for(objects, [*secrets, *rendered_secrets]),
        lookups=lookups.made,
        lookups_digest=await lookups.digest(),
        looked_up=lookups.own_found,
        helm_release=release,
        fingerprint_key=(stored.render and stored.render.fingerprint_key) or token_hex(16),
        rotation=rendering.rotation,
    )


async def _check_rules(tools: Toolbox, instance: Instance, template: Template) -> None:
    try:
        IgnoredFields.of(template.spec).check()
        await tools.renderer.check_health_rules(template, instance.subject.namespace)
    except (ValueError, RenderError) as error:
        raise Failure(Reason.TEMPLATE_EXECUTION_FAILED, str(error)) from None


def _recordable(
    parameters: Parameters, objects: list[Json], secrets: list[str]
) -> list[ResolvedParameter]:
    """Returns the parameters for the status, without any value that a rendered Secret holds.

    A value that is part of an object's name stays. It is public anyway, and outputs may need it.
    """
    hidden = set(secrets)
    places = "\0".join(str(ObjectRef.of(obj)) for obj in objects) if hidden else ""
    return [
        each.model_copy(update={"value": None})
        if each.value in hidden and each.value not in places
        else each
        for each in parameters.status
    ]
