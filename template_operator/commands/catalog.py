"""`template-operator catalog`, `explain` and `new`."""

from typing import Annotated

import typer

from template_operator import terminal
from template_operator.commands.options import Format, Namespace, Output
from template_operator.settings import Context, Kubeconfig

Published = Annotated[
    str, typer.Argument(metavar="[NAMESPACE/]NAME", help="A Template that catalog lists.")
]


def catalog(
    namespace: Namespace = None,
    output: Output = Format.TEXT,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """List the published Templates that the namespace may use."""
    import asyncio

    from template_operator.inspection.catalog import as_json, as_table, read_catalog
    from template_operator.inspection.instances import Scope

    meant, listings = asyncio.run(read_catalog(Scope(kubeconfig, context, namespace)))
    if output is Format.JSON:
        terminal.show_json({"items": list(map(as_json, listings))})
    elif listings:
        terminal.show(as_table(listings))
    else:
        terminal.tell(f"No published Template is open to namespace {meant}.")


def explain(
    template: Published,
    namespace: Namespace = None,
    output: Output = Format.TEXT,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Show the parameters and outputs of a published Template."""
    import asyncio

    from template_operator.inspection.catalog import as_json, explained, pick, read_catalog
    from template_operator.inspection.instances import Scope

    meant, listings = asyncio.run(read_catalog(Scope(kubeconfig, context, namespace)))
    listing = pick(listings, template, meant)
    if output is Format.JSON:
        terminal.show_json(as_json(listing))
    else:
        terminal.show(explained(listing))


def new(
    template: Published,
    name: Annotated[
        str | None, typer.Option(help="The instance's name. Default: the Template's.")
    ] = None,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Print an instance of a published Template, to fill in and apply."""
    import asyncio

    from template_operator.inspection.catalog import new_instance, pick, read_catalog
    from template_operator.inspection.instances import Scope
    from template_operator.inspection.names import INSTANCE

    meant, listings = asyncio.run(read_catalog(Scope(kubeconfig, context, namespace)))
    listing = pick(listings, template, meant)
    own_name = INSTANCE.name_in(name or listing.template.partition("/")[2])
    terminal.show(new_instance(listing, own_name, meant))
