"""`template-operator import`."""

from typing import Annotated

import typer

from template_operator.commands.options import DEFAULT_TIMEOUT, Namespace
from template_operator.settings import Context, Kubeconfig

app = typer.Typer(
    name="import",
    no_args_is_help=True,
    help="Take over what another tool manages.",
    rich_markup_mode=None,
)


@app.command()
def helm(
    release: Annotated[str, typer.Argument(metavar="RELEASE", help="The Helm release's name.")],
    repo: Annotated[
        str, typer.Option(metavar="URL", help="The chart's repository, which Helm does not record.")
    ],
    namespace: Namespace = None,
    apply: Annotated[
        bool, typer.Option("--apply", help="Move the release over, and delete Helm's records.")
    ] = False,
    accept_changes: Annotated[
        bool, typer.Option("--accept-changes", help="Go on even if objects would change.")
    ] = False,
    timeout: Annotated[
        str, typer.Option(metavar="DURATION", help="Wait this long for Ready, or for ever if 0.")
    ] = DEFAULT_TIMEOUT,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Print a Template and an instance that can take over a Helm release."""
    import asyncio

    from template_operator.durations import timeout_seconds
    from template_operator.helm_import.run import move, printed
    from template_operator.inspection.instances import Scope
    from template_operator.inspection.names import INSTANCE

    scope, name = Scope(kubeconfig, context, namespace), INSTANCE.name_in(release)
    if apply:
        seconds = timeout_seconds(timeout) or None
        asyncio.run(move(scope, name, repo, seconds, accepts_changes=accept_changes))
    else:
        typer.echo(asyncio.run(printed(scope, name, repo)), nl=False)
