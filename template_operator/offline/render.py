"""Renders the instances in some files with the operator's own steps, and says where one fails."""

import asyncio
import tempfile
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from activities.read.controls import check_controls
from crds import names
from crds.base import Json
from crds.conditions import Reason
from crds.instance import TemplateInstance
from crds.names import MAX_NESTING
from crds.principals import is_trusted
from crds.refs import ObjectRef
from crds.template import Template
from objects.ordering import waves_of
from rendering.errors import ChartUnavailable, RenderError
from rendering.helm_environment import HelmEnvironment, ReleaseFacts
from rendering.objects import prepare_objects
from rendering.offline import OfflineCluster
from rendering.parameters import check_defaults, resolve_parameters
from rendering.renderer import Renderer
from rendering.selectors import admits
from rendering.sources import SourceMissing
from template_operator import tools
from template_operator.errors import CommandError
from template_operator.manifest_files import Manifest
from template_operator.offline.bindings import (
    Binding,
    RenderFailure,
    bindings_in,
    chart_names,
    children_of,
    followed,
    name_of,
    templates_in,
)
from template_operator.offline.charts import LocalCharts, check_chart_names, with_stand_ins
from template_operator.offline.sets import instances_of_sets
from template_operator.offline.sources import cluster_of

_MOST_CHILDREN = 10_000


@dataclass(frozen=True)
class Assumptions:
    """What a cluster and its operator would otherwise decide."""

    namespace: str = "default"
    trusted_namespaces: frozenset[str] = frozenset()
    kube_version: str = ""
    api_versions: tuple[str, ...] = ()
    charts: Mapping[str, Path] = field(default_factory=dict)
    """Folders and archives that stand in for the repositories, by the charts' names."""
    seed: int | None = None
    """Fixes the random values and the time."""


@dataclass(frozen=True)
class RenderedInstance:
    instance: TemplateInstance
    template: Template
    objects: list[Json]
    """These are in the order of their waves."""


@dataclass
class Renders:
    members: list[Json] = field(default_factory=list)
    """The instances that the sets would make."""
    instances: list[RenderedInstance] = field(default_factory=list)
    """Those in the files, and the members and children whose Templates are in the files."""

    @property
    def objects(self) -> list[Json]:
        return [*self.members, *(obj for each in self.instances for obj in each.objects)]


@asynccontextmanager
async def open_renderer(charts: Mapping[str, Path]) -> AsyncIterator[Renderer]:
    for path in charts.values():
        if not (path.is_file() or (path / "Chart.yaml").is_file()):
            raise CommandError(f"{path} is neither a chart's archive nor a folder with Chart.yaml")
    with tempfile.TemporaryDirectory() as scratch:
        local = partial(LocalCharts, paths=charts, scratch=Path(scratch))
        async with Renderer(
            lambda version: tools.program(f"helm{version[1:]}"), tools.cache_dir(), charts=local
        ) as renderer:
            yield renderer


async def render_files(manifests: Sequence[Manifest], assumptions: Assumptions) -> Renders:
    async with open_renderer(assumptions.charts) as renderer:
        return await render_each(renderer, manifests, assumptions)


async def render_each(
    renderer: Renderer,
    manifests: Sequence[Manifest],
    assumptions: Assumptions,
    sources: Sequence[Manifest] = (),
) -> Renders:
    """Raises CommandError for the first failure in the order of the files.

    An instance among the `sources` can be read, but is not rendered.
    """
    namespace = assumptions.namespace
    templates = templates_in(manifests, namespace)
    bindings = bindings_in(manifests, templates, namespace)
    cluster = cluster_of([*manifests, *sources], namespace)
    members = list(instances_of_sets(manifests, cluster, namespace))
    bindings += followed(members, templates)
    check_chart_names(assumptions.charts, chart_names(templates))
    for template, manifest in templates.values():
        await _check(renderer, template, manifest)
    done = Renders([member.content for member in members])
    seen: set[str] = set()
    for depth in range(1, MAX_NESTING + 1):
        bindings = list(
            {name_of(b.instance): b for b in bindings if name_of(b.instance) not in seen}.values()
        )
        seen.update(name_of(each.instance) for each in bindings)
        renders = await asyncio.gather(
            *(_render(renderer, cluster, binding, assumptions) for binding in bindings),
            return_exceptions=True,
        )
        children: list[Binding] = []
        for binding, objects in zip(bindings, renders, strict=True):
            if isinstance(objects, BaseException):
                raise objects
            done.instances.append(RenderedInstance(binding.instance, binding.template, objects))
            cluster.add(objects)  # A child may read what its parent has rendered.
            instances, members = children_of(binding, objects, cluster)
            done.members += (member.content for member in members)
            children += followed([*instances, *members], templates)
            if children and (depth == MAX_NESTING or len(children) > _MOST_CHILDREN):
                raise _endless(binding)
        bindings = children
    return done


def _endless(parent: Binding) -> RenderFailure:
    return RenderFailure(
        parent.template_file.location(),
        parent.instance,
        Reason.TEMPLATE_EXECUTION_FAILED,
        f"its children are more than {MAX_NESTING} levels deep, or more than {_MOST_CHILDREN:,} on"
        " one; a Template that renders an instance of itself needs a condition that ends it",
    )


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
        raise _failure(where, template, error) from None


async def _render(
    renderer: Renderer, cluster: OfflineCluster, binding: Binding, assumptions: Assumptions
) -> list[Json]:
    instance, template = binding.instance, binding.template
    trusted = is_trusted(assumptions.trusted_namespaces, instance.metadata.namespace)
    secret = await _repository_secret(cluster, template)
    helm = HelmEnvironment(assumptions.kube_version, assumptions.api_versions, secret)
    if any(not kind.startswith(f"{names.GROUP}/") for kind in cluster.kinds):
        helm = replace(helm, reader=cluster, readable=cluster.kinds)
    _check_permitted(cluster, binding)
    with _located(binding):
        parameters = await resolve_parameters(template.spec, instance, cluster)
        if template.spec.helm:
            helm = replace(helm, release=ReleaseFacts.of(template.spec.helm, is_upgrade=False))
        render = partial(
            renderer.render_with_hooks if helm.release.runs_hooks else renderer.render,
            template,
            instance,
            parameters,
            trusted=trusted,
            helm=helm,
            seed=assumptions.seed,
        )
        rendered = await render()
        if template.spec.helm and assumptions.seed is not None:
            rendered = with_stand_ins(rendered, await render())
        objects = prepare_objects(rendered, instance, template.metadata.uid, cluster.namespaced)
    for obj in objects:
        for label in (names.INSTANCE_UID_LABEL, names.TEMPLATE_UID_LABEL):
            obj["metadata"].get("labels", {}).pop(label, None)  # Only a cluster gives out UIDs.
    waves = waves_of(objects)
    return sorted(objects, key=lambda obj: waves[ObjectRef.of(obj).identity])


async def _repository_secret(cluster: OfflineCluster, template: Template) -> Json | None:
    auth = template.spec.helm.chart.repository.auth if template.spec.helm else None
    if auth is not None and auth.secret_ref is not None:
        with suppress(SourceMissing):
            namespace = template.metadata.namespace
            return await cluster.get("v1", "Secret", namespace, auth.secret_ref.name)
    return None


def _check_permitted(cluster: OfflineCluster, binding: Binding) -> None:
    if binding.instance_file is binding.template_file:
        return
    template, namespace = binding.template, binding.instance.metadata.namespace
    targets, labels = template.spec.target_namespaces, cluster.namespace_labels(namespace)
    if not admits(targets, template.metadata.namespace, namespace, labels):
        raise RenderFailure(
            binding.instance_file.location(),
            binding.instance,
            Reason.NAMESPACE_NOT_PERMITTED,
            f"the targetNamespaces of Template {name_of(template)}"
            f" don't admit namespace {namespace}",
        )


@contextmanager
def _located(binding: Binding) -> Iterator[None]:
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
        raise _failure(where, binding.instance, error) from None


def _source_field(template: Template) -> list[str]:
    if template.spec.helm is not None:
        return ["spec", "helm", "valuesTemplate"]
    return ["spec", "gotemplate" if template.spec.jinja2 is None else "jinja2"]


def _failure(where: str, subject: Template | TemplateInstance, error: RenderError) -> RenderFailure:
    excerpt = f". That line is: {error.excerpt}" if error.excerpt else ""
    return RenderFailure(where, subject, error.reason, f"{error.message}{excerpt}")
