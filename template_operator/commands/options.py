"""The flags that several commands share with kubectl."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from template_operator.commands import suggestions


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"


Output = Annotated[Format, typer.Option("--output", "-o", help="Print text or JSON.")]
# Not TEMPLATE_OPERATOR_NAMESPACE, which is where the operator itself runs.
Namespace = Annotated[
    str | None,
    typer.Option(
        "--namespace",
        "-n",
        metavar="NAME",
        help="The namespace. Default: the context's.",
        autocompletion=suggestions.namespaces,
    ),
]
AllNamespaces = Annotated[
    bool, typer.Option("--all-namespaces", "-A", help="Look in every namespace.")
]
InstanceName = Annotated[
    str,
    typer.Argument(
        metavar="NAME",
        help="An instance, as NAME or tpli/NAME.",
        autocompletion=suggestions.instances,
    ),
]
InstanceNames = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="NAME",
        help="Instances, each as NAME or tpli/NAME.",
        autocompletion=suggestions.instances,
    ),
]
InstanceOrTemplate = Annotated[
    str,
    typer.Argument(
        metavar="NAME",
        help="An instance, a Template as tpl/NAME, or a set as set/NAME.",
        autocompletion=suggestions.instances,
    ),
]
AllInstances = Annotated[bool, typer.Option("--all", help="Pick every instance in the namespace.")]
Selector = Annotated[
    str | None,
    typer.Option(
        "--selector", "-l", metavar="LABELS", help="Pick by label, as in `tier=canary,!legacy`."
    ),
]
OfTemplate = Annotated[
    str | None,
    typer.Option(
        "--template",
        metavar="[NAMESPACE/]NAME",
        help="Pick the instances of this Template.",
        autocompletion=suggestions.templates_anywhere,
    ),
]
OfSet = Annotated[
    str | None,
    typer.Option(
        "--set",
        metavar="[NAMESPACE/]NAME",
        help="Pick the instances of this set.",
        autocompletion=suggestions.sets_anywhere,
    ),
]
DEFAULT_TIMEOUT = "5m"
Timeout = Annotated[
    str | None,
    typer.Option(
        "--timeout",
        metavar="DURATION",
        help=f"Wait this long, or for ever if 0. Implies --wait. Default: {DEFAULT_TIMEOUT}.",
    ),
]
Filenames = Annotated[
    list[str],
    typer.Option(
        "--filename",
        "-f",
        metavar="FILE",
        help="Read manifests from a file, a folder, or `-` for stdin. More files may follow.",
    ),
]
MoreFiles = Annotated[list[str] | None, typer.Argument(metavar="[FILE]...", hidden=True)]
Charts = Annotated[
    list[str] | None,
    typer.Option(
        "--chart",
        metavar="NAME=PATH",
        help="Take this chart from a local folder or archive. Repeatable.",
    ),
]


def local_charts(given: list[str] | None) -> dict[str, Path]:
    parts = [each.partition("=") for each in given or ()]
    if not all(name and path for name, _, path in parts):
        raise typer.BadParameter("it takes NAME=PATH", param_hint="--chart")
    return {name: Path(path).expanduser() for name, _, path in parts}
