"""Turns the files into a preview of every instance that they affect."""

from dataclasses import dataclass, replace

from activities.read.controls import check_controls
from activities.runtime.toolbox import Toolbox
from rendering.errors import RenderError
from rendering.parameters import check_defaults
from template_operator import tools as programs
from template_operator.errors import CommandError
from template_operator.inspection.instances import Scope
from template_operator.manifest_files import Manifest
from template_operator.preview.cascade import Cascade
from template_operator.preview.client import PreviewClient
from template_operator.preview.instance import Preview
from template_operator.preview.proposal import Proposal, read_proposal, sources_in
from template_operator.preview.read_only import ReadOnlyClient
from template_operator.preview.renders import trusting
from template_operator.preview.sets import preview_set
from template_operator.settings import trusted_set
from template_operator.worker import new_renderer


@dataclass(frozen=True)
class Assumptions:
    """About the operator, whose flags can't be seen from here."""

    user: str | None
    trusted_namespaces: str | None
    adopt_existing: bool


async def preview_manifests(
    manifests: list[Manifest], scope: Scope, assumptions: Assumptions, *, read_only: bool = False
) -> list[Preview]:
    async with scope.connect() as (kube, namespace), new_renderer(programs.cache_dir()) as renderer:
        user, sources = assumptions.user, sources_in(manifests, namespace)
        client = PreviewClient(kube.transport, kube.discovery, user, own_user=user, sources=sources)
        reader = ReadOnlyClient(kube.transport, kube.discovery, sources=sources, files=sources)
        trusted = trusted_set(assumptions.trusted_namespaces or "", namespace)
        tools = Toolbox(
            reader if read_only else client, renderer, trusted, assumptions.adopt_existing
        )
        proposal = await read_proposal(client, manifests, namespace)
        await _check_templates(tools, proposal)
        trust_is_known = assumptions.trusted_namespaces is not None
        of_sets, proposal = await _with_sets(tools if trust_is_known else trusting(tools), proposal)
        return of_sets + await Cascade(tools, client, proposal, trust_is_known).previews()


async def _with_sets(tools: Toolbox, proposal: Proposal) -> tuple[list[Preview], Proposal]:
    """What a set would write wins over what its instance is now."""
    previews, instances = [], {str(one.proposed.subject): one for one in proposal.instances}
    for the_set in proposal.sets:
        own, affected = await preview_set(tools, the_set, dict(proposal.namespaces))
        previews += own
        instances |= {str(one.proposed.subject): one for one in affected}
    return previews, replace(proposal, instances=list(instances.values()))


async def _check_templates(tools: Toolbox, proposal: Proposal) -> None:
    """A broken Template is an error even where no instance would render it now."""
    for ref, template in proposal.templates.items():
        try:
            check_defaults(template.spec)
            await tools.renderer.check_syntax(template)
            await check_controls(tools.renderer, template.subject, template.spec.rollout)
        except RenderError as error:
            raise CommandError(f"{ref} is invalid: {error.message}") from None
