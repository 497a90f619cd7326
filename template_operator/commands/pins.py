"""`template-operator pin` and `unpin`."""

from typing import Annotated

import typer

from template_operator.commands.options import InstanceName, Namespace
from template_operator.settings import Context, Kubeconfig


def pin(
    name: InstanceName,
    revision: Annotated[
        str | None,
        typer.Option(
            "--revision", metavar="N", help="Its number or digest. Default: the current one."
        ),
    ] = None,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Hold an instance on a revision that has been stable. Its drift is still repaired."""
    import asyncio

    from template_operator.inspection.instances import Scope
    from template_operator.rollouts.pins import pin_instance

    asyncio.run(pin_instance(Scope(kubeconfig, context, namespace), name, revision))


def unpin(
    name: InstanceName,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Return an instance to the stable revision, and let it take part in rollouts."""
    import asyncio

    from template_operator.inspection.edits import edit_chosen
    from template_operator.inspection.fleet import Choice
    from template_operator.inspection.instances import Scope

    scope, patch = (
        Scope(kubeconfig, context, namespace),
        {"spec": {"templateRef": {"revision": None}}},
    )
    asyncio.run(edit_chosen(scope, Choice.of([name]), patch, "unpinned"))
