"""The `template-operator` command."""

import re
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from template_operator import shells, terminal
from template_operator.commands import (
    catalog,
    completion,
    control,
    crds,
    demo,
    dev,
    diff,
    importing,
    pins,
    render,
    replay,
    rights,
    rollout,
    rotate,
    serve,
    status,
    test,
)
from template_operator.errors import CommandError

app = typer.Typer(
    name="template-operator",
    no_args_is_help=True,
    add_completion=False,
    # Its tracebacks print local variables, which may hold secrets.
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)

for _command in (
    serve.run,
    serve.watcher,
    serve.worker,
    crds.crds,
    dev.dev,
    demo.demo,
    render.render,
    test.test,
    diff.diff,
    rights.rbac,
    catalog.catalog,
    catalog.explain,
    catalog.new,
    status.status,
    status.stuck,
    control.reconcile,
    control.suspend,
    control.resume,
    pins.pin,
    pins.unpin,
    control.approve_prune,
    rotate.rotate,
    replay.replay,
    rights.check_upgrade,
    completion.completion,
):
    app.command()(_command)
app.add_typer(rollout.app)
app.add_typer(importing.app)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"template-operator {version('template-operator')}")
        raise typer.Exit


@app.callback()
def _root(
    _version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Renders Templates into Kubernetes objects, with one durable workflow per instance."""


def _split_short_flags(arguments: list[str]) -> list[str]:
    """kubectl reads `-o=json` as `-o json`. Typer would keep the `=` in the value."""
    return [
        part
        for argument in arguments
        for part in (argument.split("=", 1) if re.match(r"-[a-z]=", argument) else [argument])
    ]


def main() -> None:
    shells.answer_if_asked()
    _run(shells.PROGRAM)


def kubectl_plugin() -> None:
    _run(f"kubectl {shells.PROGRAM}")


def kubectl_completion() -> None:
    """kubectl runs this for Tab after `kubectl template-operator`."""
    typer.echo("\n".join(shells.answer_kubectl(app, _split_short_flags(sys.argv[1:]))))


def _run(name: str) -> None:
    try:
        app(_split_short_flags(sys.argv[1:]), prog_name=name)
    except CommandError as error:
        terminal.tell(f"error: {error}")
        sys.exit(1)
