"""`template-operator diff`."""

from typing import Annotated

import typer

from template_operator import terminal
from template_operator.commands.options import Filenames, Format, MoreFiles, Namespace, Output
from template_operator.errors import CommandError
from template_operator.settings import AdoptExisting, Context, Kubeconfig, flag

_DIFFERENCES, _ERROR = 1, 2


def diff(
    filename: Filenames,
    more_files: MoreFiles = None,
    namespace: Namespace = None,
    output: Output = Format.TEXT,
    as_user: Annotated[
        str | None,
        typer.Option("--as", metavar="USER", help="Impersonate this user, such as the operator."),
    ] = None,
    trusted_namespaces: Annotated[
        str | None,
        flag(
            "trusted-namespaces",
            "The operator's setting. Without it, trust is assumed where needed, with a note.",
            metavar="LIST",
        ),
    ] = None,
    adopt_existing: AdoptExisting = False,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    read_only: Annotated[
        bool,
        typer.Option(
            "--read-only", help="Estimate without a dry run or the right to read Secrets."
        ),
    ] = False,
    summary: Annotated[
        bool, typer.Option("--summary", help="Only count the objects, by action and kind.")
    ] = False,
) -> None:
    """Show what applying the files would delete, create and change, in every affected instance.

    It writes nothing. It exits with 0 if nothing would change, and with 1 if something would. It
    exits with 2 on an error, an invalid Template, or an instance that would fail.
    """
    import asyncio

    from template_operator.inspection.instances import Scope
    from template_operator.manifest_files import read_manifests
    from template_operator.preview import report
    from template_operator.preview.run import Assumptions, preview_manifests

    if read_only and as_user:
        raise typer.BadParameter("--read-only impersonates nobody", param_hint="--as")
    scope = Scope(kubeconfig, context, namespace)
    assumptions = Assumptions(as_user, trusted_namespaces, adopt_existing)
    try:
        manifests = read_manifests([*filename, *(more_files or ())])
        previews = asyncio.run(
            preview_manifests(manifests, scope, assumptions, read_only=read_only)
        )
    except CommandError as error:
        terminal.tell(f"error: {error}")
        raise typer.Exit(_ERROR) from None
    if output is Format.JSON:
        terminal.show_json(report.as_json(previews, is_estimate=read_only))
    else:
        terminal.show(report.as_lines(previews, is_estimate=read_only, is_summary=summary))
    if any(preview.fails for preview in previews):
        raise typer.Exit(_ERROR)
    if any(preview.effects for preview in previews):
        raise typer.Exit(_DIFFERENCES)
