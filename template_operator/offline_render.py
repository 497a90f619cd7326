"""Renders the instances in some files with the operator's own steps, and says where one fails."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

from pydantic import ValidationError

from activities.read.controls import check_controls
from crds import names
from crds.base import Json, LabelSelector, ObjectMeta
from crds.conditions import Reason
from crds.instance import TemplateInstance, TemplateInstanceSpec, TemplateRef
from crds.instance_set import TemplateInstanceSet
from crds.names import MAX_NESTING
from crds.refs import INSTANCE, ObjectRef, template_ref_of
from crds.template import Template
from objects.ordering import waves_of
from objects.ownership import annotations_of
from rendering import yaml
from rendering.errors import ChartUnavailable, RenderError
from rendering.helm_environment import HelmEnvironment, ReleaseFacts
from rendering.manifests import checked_object
from rendering.masking import plain_text
from rendering.objects import fold_string_data, is_secret, prepare_objects
from rendering.offline import OfflineCluster
from rendering.parameters import check_defaults, resolve_parameters
from rendering.renderer import Renderer
from rendering.selectors import namespace_permitted
from rendering.sources import SourceMissing
from template_operator import tools
from template_operator.errors import CommandError
from template_operator.manifest_files import Manifest
from template_operator.offline_sets import instances_of_sets

_ROLLED: tuple[type[Template | TemplateInstanceSet], ...] = Template, TemplateInstanceSet


@dataclass(frozen=True)
class Assumptions:
    """What a cluster and its operator would otherwise decide."""

    namespace: str = "default"
    trusted_namespaces: frozenset[str] = frozenset()
    kube_version: str = ""
    api_versions: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Binding:
    """An instance and its Template, each with the place where it is written."""

    instance: TemplateInstance
    instance_file: Manifest
    template: Template
    template_file: Manifest


@dataclass(frozen=True)
class RenderedInstance:
    instance: TemplateInstance
    template: Template
    objects: list[Json]
    """These are in the order of their waves."""


async def render_manifests(manifests: list[Manifest], assumptions: Assumptions) -> list[Json]:
    """Raises CommandError for the first failure in the order of the files."""
    return [obj for each in await render_each(manifests, assumptions) for obj in each.objects]


async def render_each(
    manifests: list[Manifest], assumptions: Assumptions, *, with_children: bool = False
) -> list[RenderedInstance]:
    """`with_children` adds the instances that are rendered, if their Templates are in the files."""
    namespace = assumptions.namespace
    templates = [
        (manifest.parse(Template, namespace), manifest)
        for manifest in manifests
        if manifest.is_ours(names.TEMPLATE_KIND)
    ]
    bindings = _bindings(manifests, templates, namespace)
    cluster = OfflineCluster(map(_as_source, manifests), namespace)
    async with Renderer(
        lambda version: tools.program(f"helm{version[1:]}"), tools.cache_dir()
    ) as renderer:
        for template, manifest in templates:
            await _check(renderer, template, manifest)
        done: list[RenderedInstance] = []
        for _ in range(MAX_NESTING if with_children else 1):
            renders = await asyncio.gather(
                *(_render(renderer, cluster, binding, assumptions) for binding in bindings),
                return_exceptions=True,
            )
            children: list[_Binding] = []
            for binding, objects in zip(bindings, renders, strict=True):
                if isinstance(objects, BaseException):
                    raise objects
                done.append(RenderedInstance(binding.instance, binding.template, objects))
                children += _children(binding, objects, templates) if with_children else ()
            bindings = children
    return done


def with_members(manifests: list[Manifest], namespace: str) -> tuple[list[Manifest], list[Json]]:
    """Adds the sets' instances whose Templates are in the files. Also returns all of them."""
    if not any(manifest.is_ours(names.SET_KIND) for manifest in manifests):
        return manifests, []
    cluster = OfflineCluster(map(_as_source, manifests), namespace)
    members = list(instances_of_sets(manifests, cluster, namespace))
    ours = (each for each in manifests if each.is_ours(names.TEMPLATE_KIND))
    given = {_name(each.parse(Template, namespace)) for each in ours}
    refs = (template_ref_of(member.content) for member in members)
    followed = (m for m, r in zip(members, refs, strict=True) if f"{r.namespace}/{r.name}" in given)
    return [*manifests, *followed], [member.content for member in members]


def digests_in(manifests: list[Manifest], namespace: str) -> Iterator[tuple[str, bool]]:
    """Yields a line for each Template and set, and whether it has a rollout."""
    for manifest in manifests:
        for model in _ROLLED:
            if manifest.is_ours(kind := model.__name__):
                metadata = manifest.parse(model, namespace).metadata
                line = f"{manifest.digest} {kind} {metadata.namespace}/{metadata.name}"
                yield line, manifest.content["spec"].get("rollout") is not None


def _children(
    parent: _Binding, objects: list[Json], templates: list[tuple[Template, Manifest]]
) -> Iterator[_Binding]:
    by_name = {_name(template): (template, file) for template, file in templates}
    for obj in (each for each in objects if ObjectRef.of(each).group_kind == INSTANCE):
        try:
            child = TemplateInstance.model_validate(obj)
        except ValidationError as error:
            problem = f"{ObjectRef.of(obj)} is invalid: {error.errors()[0]['msg']}"
            raise _failure(parent.template_file.location(), parent.instance, problem) from None
        if found := by_name.get(f"{child.template_namespace}/{child.spec.template_ref.name}"):
            yield _Binding(child, parent.instance_file, *found)


def _bindings(
    manifests: list[Manifest], templates: list[tuple[Template, Manifest]], namespace: str
) -> list[_Binding]:
    """As with `kubectl apply`, the last of two objects with one name wins."""
    instances = {}
    for manifest in manifests:
        if manifest.is_ours(names.INSTANCE_KIND):
            instance = manifest.parse(TemplateInstance, namespace)
            instances[_name(instance)] = (instance, manifest)
    if instances:
        return [_Binding(*each, *_template_of(*each, templates)) for each in instances.values()]
    if any(manifest.is_ours(names.SET_KIND) for manifest in manifests):
        return []
    if not templates:
        raise CommandError(f"the files hold no Template or TemplateInstance of {names.API_VERSION}")
    latest = {_name(template): (template, manifest) for template, manifest in templates}
    return [_Binding(_instance_of(each), file, each, file) for each, file in latest.values()]


def _instance_of(template: Template) -> TemplateInstance:
    """For files without instances: one that takes all the defaults."""
    return TemplateInstance(
        metadata=ObjectMeta(name=template.metadata.name, namespace=template.metadata.namespace),
        spec=TemplateInstanceSpec(template_ref=TemplateRef(name=template.metadata.name)),
    )


def _template_of(
    instance: TemplateInstance, file: Manifest, templates: list[tuple[Template, Manifest]]
) -> tuple[Template, Manifest]:
    wanted = f"{instance.template_namespace}/{instance.spec.template_ref.name}"
    for template, manifest in reversed(templates):
        if _name(template) == wanted:
            return template, manifest
    given = ", ".join(_name(template) for template, _ in templates) or "none"
    problem = f"Template {wanted} is not in the files, which hold {given}; add it with -f"
    raise _failure(file.location(["spec", "templateRef"]), instance, problem)


def _as_source(manifest: Manifest) -> Json:
    """Files such as a kustomization have no name, and can't be a source."""
    obj = manifest.content
    if not isinstance(obj.get("metadata"), dict) or not obj["metadata"].get("name"):
        return obj
    try:
        checked_object(obj)
        if is_secret(obj):
            fold_string_data(obj)
        if obj["apiVersion"] == "v1" and obj["kind"] in ("ConfigMap", "Secret"):
            _check_data(obj)
    except (ValueError, RenderError) as error:
        raise CommandError(plain_text(f"{manifest.location()}: {error}")) from None
    return obj


def _check_data(obj: Json) -> None:
    for field in ("data", "binaryData"):
        data = obj.get(field) or {}
        if not isinstance(data, dict) or not all(isinstance(v, str | None) for v in data.values()):
            name = f"{obj['kind']} {obj['metadata']['name']}"
            raise ValueError(f"{name}: {field} must map keys to strings; quote the values")


async def _check(renderer: Renderer, template: Template, manifest: Manifest) -> None:
    try:
        check_defaults(template.spec)
        await renderer.check_syntax(template)
        await check_controls(renderer, template.subject, template.spec.rollout)
    except RenderError as error:
        if error.template_line:
            where = manifest.location(_source_field(template), error.template_line)
        else:
            about_defaults = error.reason is Reason.INVALID_PARAMETER
            where = manifest.location(["spec", "parameters"] if about_defaults else ["spec"])
        raise _failure(where, template, _described(error)) from None


async def _render(
    renderer: Renderer, cluster: OfflineCluster, binding: _Binding, assumptions: Assumptions
) -> list[Json]:
    instance, template = binding.instance, binding.template
    trusted = not assumptions.trusted_namespaces.isdisjoint({"*", instance.metadata.namespace})
    secret = await _repository_secret(cluster, template)
    helm = HelmEnvironment(assumptions.kube_version, assumptions.api_versions, secret)
    if any(not kind.startswith(f"{names.GROUP}/") for kind in cluster.kinds):
        helm = replace(helm, reader=cluster, readable=cluster.kinds)
    _check_permitted(cluster, binding)
    with _located(binding):
        parameters = await resolve_parameters(template.spec, instance, cluster)
        if template.spec.helm:
            helm = replace(helm, release=ReleaseFacts.of(template.spec.helm, is_upgrade=False))
        render = renderer.render_with_hooks if helm.release.runs_hooks else renderer.render
        rendered = await render(template, instance, parameters, trusted=trusted, helm=helm)
        objects = prepare_objects(rendered, instance, template.metadata.uid, cluster.namespaced)
    for obj in objects:
        for label in (names.INSTANCE_UID_LABEL, names.TEMPLATE_UID_LABEL):
            obj["metadata"].get("labels", {}).pop(label, None)  # Only a cluster gives out UIDs.
    waves = waves_of(objects)
    return sorted(objects, key=lambda obj: waves[ObjectRef.of(obj).identity])


def as_yaml(objects: list[Json]) -> Iterator[str]:
    """One instance's documents. Where it has several waves, a comment names each object's."""
    waves = waves_of(objects)
    has_waves = len(set(waves.values())) > 1
    for obj in objects:
        notes = [f"Wave {waves[ObjectRef.of(obj).identity]}."] if has_waves else []
        if annotations_of(obj).get(names.APPLY_POLICY_ANNOTATION) == "Recreate":
            notes.append("Recreated when an immutable field changes.")
        yield (f"# {' '.join(notes)}\n" if notes else "") + yaml.dump(obj)


async def _repository_secret(cluster: OfflineCluster, template: Template) -> Json | None:
    auth = template.spec.helm.chart.repository.auth if template.spec.helm else None
    if auth is not None and auth.secret_ref is not None:
        with suppress(SourceMissing):
            namespace = template.metadata.namespace
            return await cluster.get("v1", "Secret", namespace, auth.secret_ref.name)
    return None


def _check_permitted(cluster: OfflineCluster, binding: _Binding) -> None:
    if binding.instance_file is binding.template_file:
        return
    template, namespace = binding.template, binding.instance.metadata.namespace
    labels = cluster.namespace_labels(namespace)
    targets = template.spec.target_namespaces
    if labels is None and targets is not None and targets.selector is not None:
        # Without the Namespace among the files, its labels get the benefit of the doubt.
        template = template.model_copy(deep=True)
        assert template.spec.target_namespaces is not None
        template.spec.target_namespaces.selector = LabelSelector()
    if not namespace_permitted(template, namespace, labels or {}):
        problem = (
            f"{Reason.NAMESPACE_NOT_PERMITTED}: the targetNamespaces of Template "
            f"{_name(template)} don't admit namespace {namespace}"
        )
        raise _failure(binding.instance_file.location(), binding.instance, problem)


@contextmanager
def _located(binding: _Binding) -> Iterator[None]:
    try:
        yield
    except RenderError as error:
        if isinstance(error, ChartUnavailable):
            where = binding.template_file.location(["spec", "helm", "chart"])
        elif error.reason in (Reason.TEMPLATE_EXECUTION_FAILED, Reason.INVALID_DELETION_POLICY):
            source = _source_field(binding.template)
            where = binding.template_file.location(source, error.template_line)
        else:
            where = binding.instance_file.location(["spec", "parameters"])
        raise _failure(where, binding.instance, _described(error)) from None


def _source_field(template: Template) -> list[str]:
    if template.spec.helm is not None:
        return ["spec", "helm", "valuesTemplate"]
    return ["spec", "gotemplate" if template.spec.jinja2 is None else "jinja2"]


def _described(error: RenderError) -> str:
    excerpt = f". That line is: {error.excerpt}" if error.excerpt else ""
    return f"{error.reason}: {error.message}{excerpt}"


def _failure(where: str, subject: Template | TemplateInstance, problem: str) -> CommandError:
    return CommandError(
        plain_text(f"{where}: {type(subject).__name__} {_name(subject)}: {problem}")
    )


def _name(obj: Template | TemplateInstance) -> str:
    return f"{obj.metadata.namespace}/{obj.metadata.name}"
