"""`template-operator rbac` and `check-upgrade`."""

from typing import TYPE_CHECKING, Annotated

import typer

from template_operator import terminal
from template_operator.commands.options import Charts, Filenames, MoreFiles, local_charts
from template_operator.settings import (
    DEFAULT_CHART_REPOSITORIES,
    ChartRepositories,
    Context,
    Kubeconfig,
    flag,
    trusted_set,
)

if TYPE_CHECKING:
    from crds.refs import ObjectRef


def rbac(
    filename: Filenames,
    more_files: MoreFiles = None,
    namespace: Annotated[
        str, typer.Option("--namespace", "-n", help="The namespace of manifests without one.")
    ] = "default",
    all_namespaces: Annotated[
        bool,
        typer.Option("--all-namespaces", "-A", help="Print ClusterRoles, for instances anywhere."),
    ] = False,
    chart: Charts = None,
) -> None:
    """Print the account, least role and binding that each render needs. Needs no cluster."""
    import asyncio

    import yaml

    from template_operator.manifest_files import read_manifests
    from template_operator.offline.render import Assumptions, render_files
    from template_operator.rights.roles import account_of, rbac_objects

    manifests = read_manifests([*filename, *(more_files or ())])
    assumptions = Assumptions(namespace, charts=local_charts(chart))
    renders = asyncio.run(render_files(manifests, assumptions)).instances
    known = [manifest.content for manifest in manifests]
    objects = rbac_objects(renders, known, is_cluster_wide=all_namespaces)
    typer.echo(yaml.safe_dump_all(objects, sort_keys=False, default_flow_style=None), nl=False)
    for account in dict.fromkeys(account_of(r) for r in renders if not r.template.spec.apply_as):
        terminal.tell(
            f"note: to use this, give the Template {account.namespace}/{account.name}"
            f" spec.applyAs: {{serviceAccount: {account.name}}}"
        )


def check_upgrade(
    trusted_namespaces: Annotated[
        str,
        flag(
            "trusted-namespaces", "The operator's setting, with its own namespace.", metavar="LIST"
        ),
    ] = "template-operator",
    chart_repositories: ChartRepositories = DEFAULT_CHART_REPOSITORIES,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """List the untrusted Templates that this version would refuse.

    These write a kind that the tenant identity may not, or pull from a URL that is not allowed. It
    only reads, and follows no index or redirect. It exits with 1 if it finds any.
    """
    import asyncio

    from rendering.allowed_urls import AllowedUrls
    from template_operator.inspection.instances import Scope
    from template_operator.rights.upgrade import refused_templates

    async def find() -> "dict[ObjectRef, list[str]]":
        async with Scope(kubeconfig, context, None).connect() as (kube, _):
            trusted = trusted_set(trusted_namespaces, "")
            return await refused_templates(kube, trusted, AllowedUrls.parse(chart_repositories))

    if not (found := asyncio.run(find())):
        terminal.tell("No Template needs a change.")
        return
    terminal.show([f"{ref} {', '.join(causes)}" for ref, causes in found.items()])
    terminal.tell(
        "Give each spec.applyAs or move it to a trusted namespace, or extend the chart's values"
        " rbac.tenantRules and chartRepositories."
    )
    raise typer.Exit(1)
