"""Pairs each instance in some files with its Template, and keeps where both are written."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from crds import names
from crds.base import Json, ObjectMeta
from crds.conditions import Reason
from crds.instance import TemplateInstance, TemplateInstanceSpec, TemplateRef
from crds.template import Template
from rendering.masking import plain_text
from rendering.offline import OfflineCluster
from template_operator.errors import CommandError
from template_operator.manifest_files import Manifest
from template_operator.offline.sets import instances_of_sets

Templates = dict[str, tuple[Template, Manifest]]
"""By `namespace/name`. As with `kubectl apply`, the last of two with one name wins."""


class RenderFailure(CommandError):
    """A Template or an instance would fail in a cluster too, with this reason."""

    def __init__(
        self, where: str, subject: Template | TemplateInstance, reason: Reason, problem: str
    ) -> None:
        about = f"{type(subject).__name__} {name_of(subject)}"
        super().__init__(plain_text(f"{where}: {about}: {reason}: {problem}"))
        self.reason = reason
        self.problem = problem


@dataclass(frozen=True)
class Binding:
    instance: TemplateInstance
    instance_file: Manifest
    template: Template
    template_file: Manifest


def name_of(obj: Template | TemplateInstance) -> str:
    return f"{obj.metadata.namespace}/{obj.metadata.name}"


def templates_in(manifests: Sequence[Manifest], namespace: str) -> Templates:
    ours = (each for each in manifests if each.is_ours(names.TEMPLATE_KIND))
    parsed = ((each.parse(Template, namespace), each) for each in ours)
    return {name_of(template): (template, file) for template, file in parsed}


def chart_names(templates: Templates) -> set[str]:
    return {t.spec.helm.chart.repository.name for t, _ in templates.values() if t.spec.helm}


def bindings_in(
    manifests: Sequence[Manifest], templates: Templates, namespace: str
) -> list[Binding]:
    """Files with neither instances nor sets get one instance for each Template."""
    ours = (each for each in manifests if each.is_ours(names.INSTANCE_KIND))
    parsed = ((each.parse(TemplateInstance, namespace), each) for each in ours)
    if instances := {name_of(instance): (instance, file) for instance, file in parsed}:
        return [Binding(*each, *_template_of(*each, templates)) for each in instances.values()]
    if any(manifest.is_ours(names.SET_KIND) for manifest in manifests):
        return []
    if not templates:
        raise CommandError(f"the files hold no Template or TemplateInstance of {names.API_VERSION}")
    return [Binding(_instance_of(each), file, each, file) for each, file in templates.values()]


def followed(instances: Sequence[Manifest], templates: Templates) -> Iterator[Binding]:
    """Binds those members and children whose Templates are in the files."""
    for manifest in instances:
        instance = manifest.parse(TemplateInstance, "")
        if found := templates.get(_wanted_by(instance)):
            yield Binding(instance, manifest, *found)


def children_of(
    parent: Binding, objects: Sequence[Json], cluster: OfflineCluster
) -> tuple[list[Manifest], list[Manifest]]:
    """Returns the instances that a parent renders, and the members of the sets that it renders."""
    placed = [replace(parent.template_file, content=obj, is_rendered=True) for obj in objects]
    instances = [each for each in placed if each.is_ours(names.INSTANCE_KIND)]
    return instances, list(instances_of_sets(placed, cluster, parent.instance.metadata.namespace))


def _instance_of(template: Template) -> TemplateInstance:
    return TemplateInstance(
        metadata=ObjectMeta(name=template.metadata.name, namespace=template.metadata.namespace),
        spec=TemplateInstanceSpec(template_ref=TemplateRef(name=template.metadata.name)),
    )


def _wanted_by(instance: TemplateInstance) -> str:
    return f"{instance.template_namespace}/{instance.spec.template_ref.name}"


def _template_of(
    instance: TemplateInstance, file: Manifest, templates: Templates
) -> tuple[Template, Manifest]:
    if found := templates.get(wanted := _wanted_by(instance)):
        return found
    raise CommandError(
        plain_text(
            f"{file.location(['spec', 'templateRef'])}: {names.INSTANCE_KIND} {name_of(instance)}:"
            f" Template {wanted} is not in the files, which hold {', '.join(templates) or 'none'};"
            " add its file"
        )
    )
