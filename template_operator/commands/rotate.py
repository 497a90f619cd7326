"""`template-operator rotate`."""

from typing import Annotated

import typer

from template_operator.commands.options import DEFAULT_TIMEOUT, InstanceName, Namespace, Timeout
from template_operator.settings import Context, Kubeconfig


def rotate(
    name: InstanceName,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    objects: Annotated[
        list[str] | None,
        typer.Option(
            "--object",
            metavar="KIND/NAME",
            help="Renew only the values in this object, and their copies. Repeatable.",
        ),
    ] = None,
    wait: Annotated[
        bool, typer.Option("--wait", help="Wait for the pass, as reconcile does.")
    ] = False,
    timeout: Timeout = None,
) -> None:
    """Give an instance new generated values, such as passwords and certificates.

    Only the objects change, so tell a database its new password yourself.
    """
    import asyncio

    from template_operator.durations import timeout_seconds
    from template_operator.inspection.fleet import Choice
    from template_operator.inspection.instances import Scope
    from template_operator.inspection.reconciling import reconcile_and_wait
    from template_operator.inspection.rotating import request_rotation

    scope = Scope(kubeconfig, context, namespace)
    seconds = timeout_seconds(DEFAULT_TIMEOUT if timeout is None else timeout)
    asyncio.run(request_rotation(scope, name, objects or []))
    waits = wait or timeout is not None
    if waits and not asyncio.run(reconcile_and_wait(scope, Choice.of([name]), seconds)):
        raise typer.Exit(1)
