"""From a Template and resolved parameters to objects, by any of the three engines."""

import asyncio
import hashlib
import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from cachetools import LRUCache

from crds.base import Json, ObjectMeta
from crds.conditions import Reason
from crds.instance import TemplateInstance, TemplateInstanceSpec, TemplateRef
from crds.names import instance_ref
from crds.refs import Subject
from crds.template import Helm, Template, TemplateSpec
from rendering import limits
from rendering.chart_objects import with_helms_marks
from rendering.chart_runs import render_against
from rendering.chart_search import ChartSearch, Findings
from rendering.charts import ChartCache
from rendering.engines.helm import Release
from rendering.errors import RenderError
from rendering.fault import Fault
from rendering.generated.memory import Memory
from rendering.generated.settling import History, Settled, Unrecorded
from rendering.helm_environment import HelmEnvironment
from rendering.helm_server import HelmServer
from rendering.hooks import is_hook
from rendering.masking import Masker, plain_text
from rendering.object_rules import Expressions, IgnoredFields, patches_of
from rendering.offload import in_thread_if, is_large
from rendering.outputs import check_outputs
from rendering.parameters import Parameters, render_context
from rendering.sandbox.jobs import Assess, CheckHealthRules, Program, Render, Settle
from rendering.sandbox.pool import Pool

_RELEASE_NAME_LENGTH = 53
_CHARTS_REMEMBERED = 1000
_SECONDS = {"assess": limits.HEALTH_SECONDS, "settle": limits.TRACE_SECONDS}
_REASONS = {"unsafe": Reason.UNSAFE_PARAMETER, "lost": Reason.GENERATED_VALUE_LOST}


_NO_CLUSTER = HelmEnvironment("", (), None)


class Renderer:
    """Holds the child processes, which start on first use. All methods raise RenderError."""

    def __init__(
        self,
        helm_program: Callable[[str], Path],
        cache_dir: Path,
        processes: int = 2,
        memory_limit: int | None = None,
        charts: Callable[[Path], ChartCache] = ChartCache,
    ) -> None:
        self._find_helm = helm_program
        self._helm_programs: dict[str, Path] = {}
        self._pool = Pool(processes, memory_limit)
        self._charts = charts(cache_dir / "charts")
        self._found_in_charts: Findings = LRUCache(_CHARTS_REMEMBERED)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._charts.close()
        await self._pool.close()

    async def render(
        self,
        template: Template,
        instance: TemplateInstance,
        parameters: Parameters,
        *,
        trusted: bool,
        helm: HelmEnvironment | None = None,
        seed: int | None = None,
    ) -> list[Json]:
        """The objects in render order, each with apiVersion, kind and metadata.name."""
        objects = await self.render_with_hooks(
            template, instance, parameters, trusted=trusted, helm=helm, seed=seed
        )
        return [obj for obj in objects if not is_hook(obj)]

    async def render_with_hooks(
        self,
        template: Template,
        instance: TemplateInstance,
        parameters: Parameters,
        *,
        trusted: bool,
        helm: HelmEnvironment | None = None,
        seed: int | None = None,
    ) -> list[Json]:
        job = await self._job(template, instance, parameters.values, helm)
        if seed is not None:
            job["seed"] = f"{seed} {instance.metadata.namespace}/{instance.metadata.name}"
        job["distrusted"] = _distrusted(template, parameters, trusted=trusted)
        secrets = parameters.secrets
        if helm and helm.memory:
            job["memory"], job["edition"] = helm.memory, await _edition(job)
            secrets = [*secrets, *Memory.loads(helm.memory).secrets()]
        namespace = instance.metadata.namespace
        return await self._render("render", job, template, namespace, helm, secrets)

    async def settle(
        self,
        template: Template,
        instance: TemplateInstance,
        parameters: Parameters,
        history: History,
        read_live: Callable[[list[Unrecorded]], Awaitable[Mapping[int, Json]]],
        *,
        trusted: bool,
    ) -> Settled:
        """Renders with the generated values that the instance already has.

        For a chart this runs only the `valuesTemplate`, and the one object holds the values.
        `read_live` gives the live versions of those objects whose values have no record.
        """
        job = _job_for(template, instance, parameters.values)
        job["distrusted"] = _distrusted(template, parameters, trusted=trusted)
        job["memory"], job["edition"] = history.memory, await _edition(job)
        known = await in_thread_if(is_large(history.memory), Memory.loads, history.memory)
        run = partial(
            self._run,
            template=template,
            namespace=instance.metadata.namespace,
            secrets=[*parameters.secrets, *known.secrets()],
        )
        objects, drawn = await run("draw", job)
        if drawn is None and not history.memory:
            return Settled(objects, "", [], [])

        async def settled(history: History) -> Settled:
            asked: Settle = {**job, "memory": drawn or "", "history": vars(history)}
            objects, memory, unrecorded, reached = await run("settle", asked)
            return Settled(objects, memory, [Unrecorded(*each) for each in unrecorded], reached)

        result = await settled(history)
        live = await read_live(result.unrecorded)
        return await settled(replace(history, live=dict(live))) if live else result

    async def search_chart(
        self, template: Template, instance: TemplateInstance, helm: HelmEnvironment
    ) -> ChartSearch:
        job = await self._job(template, instance, {}, helm)
        return self._search(job, template, instance.metadata.namespace)

    async def check_syntax(self, template: Template) -> None:
        spec = template.spec
        has_paths = bool(spec.outputs or spec.sync.ignore_fields or spec.object_rules)
        await in_thread_if(has_paths, _check_paths, spec)
        await self._run("check", _program(spec), template, template.metadata.namespace)
        await self.check_health_rules(template, template.metadata.namespace)

    async def render_query(self, source: str, context: Json, owner: Subject) -> str:
        """Renders the Go template of a rollout's metric."""
        job = Render(field="query", source=source, context=context, distrusted=[])
        run = partial(self._pool.run, seconds=limits.RENDER_SECONDS, namespace=owner.namespace)
        try:
            return str(await run("text", job, owner=str(owner)))
        except Fault as fault:
            raise await _published(fault, "text", ()) from None

    async def check_health_rules(self, template: Template, namespace: str) -> None:
        expressions = {
            f"objectRules[{number}].health.{name}": source
            for number, rule in enumerate(template.spec.object_rules)
            for name, source in (rule.health.to_json() if rule.health else {}).items()
        }
        if expressions:
            job = CheckHealthRules(field="health", source="", expressions=expressions)
            await self._run("check_health_rules", job, template, namespace)

    async def assess(
        self, template: Template, namespace: str, cases: list[tuple[Expressions, Json]]
    ) -> list[tuple[str, str]]:
        """For each rule and object, the answer of `rendering.engines.cel.decide`."""
        job = Assess(field="health", source="", cases=cases)
        answers: list[tuple[str, str]] = await self._run("assess", job, template, namespace)
        return answers

    async def trial_render(
        self, template: Template, values: dict[str, Any], helm: HelmEnvironment | None
    ) -> None:
        """Renders for a made-up instance in the Template's namespace, with any label asked for."""
        instance = TemplateInstance(
            metadata=ObjectMeta(name="trial", namespace=template.metadata.namespace or "default"),
            spec=TemplateInstanceSpec(template_ref=TemplateRef(name=template.metadata.name)),
        )
        job = await self._job(template, instance, values, helm)
        await self._render("trial", job, template, template.metadata.namespace, helm)

    async def fetch_chart(self, template: Template, helm: HelmEnvironment | None) -> None:
        """Raises ChartUnavailable unless the chart is in the cache afterwards."""
        if template.spec.helm is not None:
            await self._archive(template, template.spec.helm, helm or _NO_CLUSTER)

    async def _job(
        self,
        template: Template,
        instance: TemplateInstance,
        values: dict[str, Any],
        helm: HelmEnvironment | None,
    ) -> Render:
        job = _job_for(template, instance, values)
        if template.spec.helm is not None:
            job["release"] = await self._release(
                template, template.spec.helm, instance, helm or _NO_CLUSTER
            )
        return job

    async def _release(
        self,
        template: Template,
        spec: Helm,
        instance: TemplateInstance,
        environment: HelmEnvironment,
    ) -> Release:
        name = spec.release_name or instance.metadata.name
        if len(name) > _RELEASE_NAME_LENGTH:
            raise RenderError(
                Reason.TEMPLATE_EXECUTION_FAILED,
                f"a Helm release's name may have {_RELEASE_NAME_LENGTH} characters; shorten the "
                "instance's name or set helm.releaseName",
            )
        return Release(
            program=str(await self._helm(spec)),
            chart=str(await self._archive(template, spec, environment)),
            name=name,
            namespace=instance.metadata.namespace,
            kube_version=environment.kube_version,
            api_versions=list(environment.api_versions),
            version=spec.version,
            is_upgrade=environment.release.is_upgrade,
            revision=environment.release.revision,
            runs_hooks=environment.release.runs_hooks,
            crds=spec.crds,
            origin=(spec.chart.repository.name, spec.chart.repository.version),
        )

    async def _archive(self, template: Template, spec: Helm, environment: HelmEnvironment) -> Path:
        """The Template chose the repository, so a pull counts against its namespace."""
        return await self._charts.archive(
            spec.chart.repository,
            environment.auth_secret,
            await self._helm(spec),
            template.metadata.namespace,
            environment.allowed_urls,
        )

    async def _helm(self, spec: Helm) -> Path:
        if spec.version not in self._helm_programs:
            self._helm_programs[spec.version] = await asyncio.to_thread(
                self._find_helm, spec.version
            )
        return self._helm_programs[spec.version]

    def _search(self, job: Render, template: Template, namespace: str) -> ChartSearch:
        run = partial(self._run, job=job, template=template, namespace=namespace)
        return ChartSearch(job["release"]["chart"], run, self._found_in_charts)

    async def _render(
        self,
        name: str,
        job: Render,
        template: Template,
        namespace: str,
        helm: HelmEnvironment | None,
        secrets: Sequence[str] = (),
    ) -> list[Json]:
        if "release" not in job or helm is None or not (helm.is_exact or helm.reader):
            return list(await self._run(name, job, template, namespace, secrets))
        if not await self._search(job, template, namespace).may_ask_the_cluster():
            job["release"]["api_versions"] = []
            return list(await self._run(name, job, template, namespace, secrets))
        capabilities = helm.kube_version, helm.api_versions
        if not helm.is_exact:
            capabilities = await self._run("default_capabilities", job, template, namespace)
        instance = instance_ref(namespace, job["context"]["instance"]["name"])
        as_seen = partial(with_helms_marks, job["release"], instance)
        async with HelmServer(*capabilities, helm.reader, helm.readable, as_seen) as server:
            job["release"] |= {"server": server.url, "api_versions": []}
            ask = partial(self._ask, job=job, template=template, namespace=namespace)
            try:
                return await render_against(
                    server, name, ask, brings_crds=job["release"].get("crds") != "Skip"
                )
            except Fault as fault:
                failure = await _published(fault, name, [*secrets, *server.secrets])
        raise failure

    async def _run(
        self,
        name: str,
        job: Program,
        template: Template,
        namespace: str,
        secrets: Sequence[str] = (),
    ) -> Any:
        try:
            return await self._ask(name, job, template, namespace)
        except Fault as fault:
            failure = await _published(fault, name, secrets)
        # Raised outside the handler, so that the unmasked Fault does not become its __context__.
        raise failure

    async def _ask(self, name: str, job: Program, template: Template, namespace: str) -> Any:
        seconds = limits.HELM_SECONDS if "release" in job else limits.RENDER_SECONDS
        seconds = _SECONDS.get(name, seconds)
        owner = f"{template.metadata.namespace}/{template.metadata.name}"
        return await self._pool.run(name, job, seconds=seconds, owner=owner, namespace=namespace)


def _job_for(template: Template, instance: TemplateInstance, values: dict[str, Any]) -> Render:
    program, context = _program(template.spec), render_context(values, instance)
    patches = patches_of(template.spec)
    return Render(
        field=program["field"],
        source=program["source"],
        context=context,
        distrusted=[],
        patches=patches,
    )


def _distrusted(template: Template, parameters: Parameters, *, trusted: bool) -> list[str]:
    raw = {parameter.name for parameter in template.spec.parameters if parameter.raw}
    return [] if trusted else sorted(parameters.supplied - raw)


async def _edition(job: Render) -> str:
    """A digest of the inputs whose change moves the time that a template sees."""
    inputs = job["source"], job["context"]["parameters"]
    text = await in_thread_if(is_large(inputs[1]), lambda: json.dumps(inputs, sort_keys=True))
    return hashlib.sha256(text.encode()).hexdigest()


async def _published(fault: Fault, job_name: str, secrets: Sequence[str]) -> RenderError:
    reason = Reason.VALIDATION_FAILED if job_name.startswith("check") else _reason(fault)
    heavy = bool(secrets) or is_large([fault.detail, fault.excerpt])
    return await in_thread_if(heavy, _masked, fault, reason, secrets)


def _program(spec: TemplateSpec) -> Program:
    if spec.helm is not None:
        return Program(field="valuesTemplate", source=spec.helm.values_template or "")
    if spec.jinja2 is not None:
        return Program(field="jinja2", source=spec.jinja2)
    return Program(field="gotemplate", source=spec.gotemplate or "")


def _check_paths(spec: TemplateSpec) -> None:
    try:
        check_outputs(spec.outputs)
        IgnoredFields.of(spec).check()
    except ValueError as error:
        raise RenderError(Reason.VALIDATION_FAILED, plain_text(str(error))) from None


def _reason(fault: Fault) -> Reason:
    return _REASONS.get(fault.kind, Reason.TEMPLATE_EXECUTION_FAILED)


def _masked(fault: Fault, reason: Reason, secrets: Sequence[str]) -> RenderError:
    masker = Masker(secrets)
    quotes_no_data = fault.kind in ("limit", "unsafe")
    # Only the ends are masked and kept, as `fail` can be given megabytes.
    detail = fault.detail if quotes_no_data else masker.mask_ends(fault.detail)
    return RenderError(
        reason,
        plain_text(f"{fault.where}: {detail}" if fault.where else detail),
        template_line=fault.template_line,
        excerpt=plain_text(masker.mask_ends(fault.excerpt), 200),
    )
