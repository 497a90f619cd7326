"""`template-operator completion`."""

from enum import StrEnum
from typing import Annotated

import typer

from template_operator import shells


class Shell(StrEnum):
    BASH = "bash"
    ZSH = "zsh"
    FISH = "fish"


def completion(shell: Annotated[Shell, typer.Argument(help="bash, zsh or fish.")]) -> None:
    """Print the script that makes Tab complete commands, flags and names.

    Load it with `source <(template-operator completion bash)`. Do the same for zsh, after
    `compinit`. In fish, pipe it to `source`.
    """
    typer.echo(shells.script(shell))
