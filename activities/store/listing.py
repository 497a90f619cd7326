"""Writes and removes the listing of a published Template."""

from collections.abc import Collection
from contextlib import suppress

from crds.base import Json
from crds.listing import ListedParameter, TemplateListingSpec, listing_ref, veiled
from crds.names import LISTS_ANNOTATION
from crds.refs import Subject
from crds.template import Parameter, TargetNamespaces, Template
from kube.client import BOOKKEEPER, Client
from kube.errors import Forbidden, NotFound


async def publish(kube: Client, template: Template, known_parameters: Collection[str]) -> None:
    """`known_parameters` are those that any revision declares."""
    spec, ref = template.spec, listing_ref(template.subject)
    listed = TemplateListingSpec(
        template=str(template.subject),
        description=spec.description or "",
        target_namespaces=_veiled(spec.target_namespaces, template.subject.uid),
        parameters=[_listed(each) for each in spec.parameters if not each.disable_override],
        other_parameters=sorted({*known_parameters} - {each.name for each in spec.parameters}),
        outputs=[field.name for output in spec.outputs for field in output.fields],
    )
    # By this mark the watcher finds the Template of a listing that was changed or left behind.
    marks = {LISTS_ANNOTATION: f"{template.subject}/{template.subject.uid}"}
    obj: Json = {"apiVersion": ref.api_version, "kind": ref.kind, "spec": listed.to_json()}
    await kube.apply(
        obj | {"metadata": {"name": ref.name, "annotations": marks}}, manager=BOOKKEEPER
    )


async def withdraw(kube: Client, template: Subject, *, was_published: bool) -> None:
    """A Template that never was published needs no rights to listings."""
    try:
        if live := await kube.find(listing_ref(template)):
            with suppress(NotFound):
                await kube.delete(live)
    except Forbidden:
        if was_published:
            raise


def _listed(parameter: Parameter) -> ListedParameter:
    shown = parameter.model_dump(
        include={"name", "description", "type", "required", "enum", "pattern"}
    )
    if parameter.required:
        return ListedParameter(**shown)
    return ListedParameter(**shown, value=parameter.value, sourced=bool(parameter.value_from))


def _veiled(targets: TargetNamespaces | None, uid: str) -> TargetNamespaces | None:
    copy = targets.model_copy(deep=True) if targets else None
    for names in (copy.explicit.allow, copy.explicit.deny) if copy and copy.explicit else ():
        if names:
            names.literal = sorted(veiled(name, uid) for name in names.literal)
    return copy
