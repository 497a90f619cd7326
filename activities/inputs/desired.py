"""From a Template and an instance to the objects that should exist. Reads, and never writes."""

from dataclasses import dataclass, field
from secrets import token_hex

from activities.inputs.basis import Basis
from activities.inputs.chart_render import render_chart
from activities.inputs.owners import require_room_for_children
from activities.inputs.program_render import render_program
from activities.inputs.release import NextRelease
from activities.inputs.rendered import Render, Rendering
from activities.inputs.revision import staging_of
from activities.inputs.sources import Inputs
from activities.runtime.failure import Failure, masker_for
from activities.runtime.toolbox import Toolbox
from activities.status.record import InstanceRecord
from activities.status.saved_render import SavedRender
from activities.status.size import require_room_in_status
from crds.base import Json
from crds.conditions import Reason
from crds.instance import Lookup, ResolvedParameter
from crds.names import is_operator_record
from crds.refs import Identity, ObjectRef, Subject
from crds.template import Template
from rendering.errors import RenderError
from rendering.masking import Masker
from rendering.object_rules import IgnoredFields
from rendering.objects import secret_values
from rendering.offload import in_thread_if, is_large
from rendering.parameters import Parameters


@dataclass(frozen=True)
class Desired:
    basis: Basis
    recorded_parameters: list[ResolvedParameter]
    render: Render
    secrets: list[str] = field(repr=False)
    """What was read from Secrets, by parameters and by lookups."""
    masker: Masker
    lookups: list[Lookup]
    lookups_digest: str
    looked_up: set[Identity]
    """Objects of the instance that its chart has read. They are no orphans, rendered or not."""
    release: NextRelease | None
    fingerprint_key: str = field(repr=False)
    rotation: str
    """The request for new values that this render has met."""

    @property
    def objects(self) -> list[Json]:
        return self.render.objects

    @property
    def template(self) -> Template:
        return self.basis.template

    @property
    def inputs(self) -> Inputs:
        return self.basis.inputs

    def to_save(self, written: list[Json] | None, saved: SavedRender | None) -> SavedRender:
        helm, release, staging = self.template.spec.helm, self.release, staging_of(self.template)
        unrendered = self.looked_up - {ObjectRef.of(obj).identity for obj in self.objects}
        earlier = (
            {ObjectRef.of(obj).identity: obj for obj in (*saved.dormant, *saved.objects)}
            if saved and unrendered
            else {}
        )
        return SavedRender(
            self.basis.values_digest,
            self.basis.environment_digest,
            self.template.metadata.namespace,
            self.template.metadata.name,
            IgnoredFields.of(self.template.spec).to_json(),
            self.secrets,
            **vars(self.render),
            written=written,
            hook_timeout=helm.hook_timeout if helm else "",
            lookups=[lookup.to_json() for lookup in self.lookups],
            lookups_digest=self.lookups_digest,
            dormant=[obj for identity, obj in earlier.items() if identity in unrendered],
            release_key=release.key if release else "",
            chart_values_digest=release.values_digest if release else "",
            release_identity=release.identity if release else "",
            fingerprint_key=self.fingerprint_key,
            rotation=self.rotation,
            revision=staging.number if staging else None,
        )


async def desired_state(
    tools: Toolbox, record: InstanceRecord, basis: Basis, saved: SavedRender | None = None
) -> Desired:
    """Raises Failure."""
    template, parameters = basis.template, basis.inputs.parameters
    await _check_rules(tools, record, template)
    rendering, release = Rendering(tools, record, basis, saved), None
    if template.spec.helm:
        render, release = await render_chart(rendering)
    else:
        render = await render_program(rendering)
    basis, lookups, rotation = rendering.basis, rendering.lookups, rendering.rotation
    objects = [*render.objects, *render.hooks]
    require_in_scope(tools, template.metadata.namespace, record.subject, objects)
    await require_room_for_children(record, objects)
    rendered_secrets = await in_thread_if(is_large(objects), secret_values, objects)
    recorded = _recordable(parameters, objects, rendered_secrets)
    refs = map(ObjectRef.of, objects)
    require_room_in_status(record, refs, recorded, has_outputs=bool(template.spec.outputs))
    secrets = [*parameters.secrets, *await lookups.secrets()]
    masker = masker_for(objects, [*secrets, *rendered_secrets])
    seen = lookups.made, await lookups.digest(), lookups.own_found
    key = (saved and saved.fingerprint_key) or token_hex(16)
    return Desired(basis, recorded, render, secrets, masker, *seen, release, key, rotation)


async def _check_rules(tools: Toolbox, record: InstanceRecord, template: Template) -> None:
    try:
        IgnoredFields.of(template.spec).check()
        await tools.renderer.check_health_rules(template, record.subject.namespace)
    except (ValueError, RenderError) as error:
        raise Failure(Reason.TEMPLATE_EXECUTION_FAILED, str(error)) from None


def require_in_scope(
    tools: Toolbox, template_namespace: str, instance: Subject, objects: list[Json]
) -> None:
    trusted = tools.trusts(template_namespace)
    for ref in map(ObjectRef.of, objects):
        if is_operator_record(ref.api_version, ref.kind, ref.name):
            message = f"{ref} has a name that is kept for saved renders and revisions; rename it"
            raise Failure(Reason.SCOPE_NOT_PERMITTED, message)
        if not trusted and ref.namespace != instance.namespace:
            raise Failure(
                Reason.SCOPE_NOT_PERMITTED,
                f"{ref} is outside the instance's namespace, where only a Template in a trusted"
                " namespace may write; move the Template, or extend --trusted-namespaces",
            )


def _recordable(
    parameters: Parameters, objects: list[Json], secrets: list[str]
) -> list[ResolvedParameter]:
    """The parameters for the status. A value that a rendered Secret holds is left out.

    One that is also part of an object's name is public anyway, and outputs may need it.
    """
    hidden = set(secrets)
    places = "\0".join(str(ObjectRef.of(obj)) for obj in objects) if hidden else ""
    return [
        each.model_copy(update={"value": None})
        if each.value in hidden and each.value not in places
        else each
        for each in parameters.status
    ]
