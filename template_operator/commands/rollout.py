"""`template-operator rollout`. These need no access to Temporal."""

from typing import Annotated

import typer

from template_operator.commands import suggestions
from template_operator.commands.options import Format, Namespace, Output
from template_operator.settings import Context, Kubeconfig

app = typer.Typer(
    name="rollout",
    help="Follow and steer the rollout of a Template or a set.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

TemplateName = Annotated[
    str,
    typer.Argument(
        metavar="TEMPLATE",
        help="A Template, or a set as set/NAME.",
        autocompletion=suggestions.templates,
    ),
]


@app.command()
def status(
    name: TemplateName,
    namespace: Namespace = None,
    watch: Annotated[
        bool,
        typer.Option("--watch", "-w", help="Wait for the end. Exit with 1 unless it completes."),
    ] = False,
    timeout: Annotated[
        str | None,
        typer.Option("--timeout", metavar="DURATION", help="Stop watching after this long."),
    ] = None,
    output: Output = Format.TEXT,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Show the stages, their progress, and the failures with their causes."""
    import asyncio

    from template_operator.inspection.instances import Scope
    from template_operator.rollouts.progress import show_status

    scope, as_json = Scope(kubeconfig, context, namespace), output is Format.JSON
    asyncio.run(show_status(scope, name, watch=watch, timeout=timeout, as_json=as_json))


@app.command()
def history(
    name: TemplateName,
    namespace: Namespace = None,
    revision: Annotated[
        int | None, typer.Option("--revision", metavar="N", help="Show what this revision changed.")
    ] = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """List the revisions, with their time and result."""
    import asyncio

    from template_operator.inspection.instances import Scope
    from template_operator.rollouts.revisions import show_history

    asyncio.run(show_history(Scope(kubeconfig, context, namespace), name, revision))


@app.command()
def approve(
    name: TemplateName,
    namespace: Namespace = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Skip all remaining approvals and soaks too.")
    ] = False,
    now: Annotated[bool, typer.Option("--now", help="Open the windows for this rollout.")] = False,
    revision: Annotated[
        str | None,
        typer.Option("--revision", metavar="N", help="Approve only this number or digest."),
    ] = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Give the approval that the rollout waits for."""
    import asyncio

    from rollouts.approvals import EVERYTHING, NOW
    from template_operator.inspection.instances import Scope
    from template_operator.rollouts import requests

    wider = [EVERYTHING] * everything + [NOW] * now
    asyncio.run(requests.approve(Scope(kubeconfig, context, namespace), name, wider, revision))


def _add_request(verb: str, text: str) -> None:
    def command(
        name: TemplateName,
        namespace: Namespace = None,
        kubeconfig: Kubeconfig = None,
        context: Context = None,
    ) -> None:
        _request(verb, name, namespace, kubeconfig, context)

    app.command(verb, help=text)(command)


_add_request("pause", "Update no more instances until resume.")
_add_request("resume", "Undo pause.")
_add_request("abort", "Return every instance to the stable revision.")
_add_request("retry", "Try a refused revision again, from its preflight.")


@app.command()
def undo(
    name: TemplateName,
    namespace: Namespace = None,
    to_revision: Annotated[
        int | None,
        typer.Option(
            "--to-revision", metavar="N", help="The revision. Default: the previous completed one."
        ),
    ] = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Write an earlier revision's content into the Template or set."""
    import asyncio

    from template_operator.inspection.instances import Scope
    from template_operator.rollouts.revisions import write_back

    asyncio.run(write_back(Scope(kubeconfig, context, namespace), name, to_revision))


def _request(
    verb: str, name: str, namespace: str | None, kubeconfig: str | None, context: str | None
) -> None:
    import asyncio

    from template_operator.inspection.instances import Scope
    from template_operator.rollouts.requests import request

    asyncio.run(request(Scope(kubeconfig, context, namespace), name, verb))
