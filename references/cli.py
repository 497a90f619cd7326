"""The generated parts of docs/cli.md: commands, flags and variables."""

from functools import cache

import typer
from typer.core import TyperArgument, TyperCommand, TyperGroup, TyperOption

from references.markdown import codes, prose
from template_operator.cli import app

_SHARED_BY = "status"
"""The flags of this command are explained once, since many commands have them."""


def commands(*names: str) -> str:
    """Returns the help of some related commands, and one list of their flags."""
    takers: dict[str, list[str]] = {}
    for name in names:
        for option in _options(name):
            takers.setdefault(_flag(option), []).append(name)
    shared = shared_flags().splitlines()
    flags = [
        line + (f" For {codes(some)}." if len(some) < len(names) else "")
        for line, some in takers.items()
        if line not in shared
    ]
    # A paragraph that the commands have in common is said once, where the last one has it.
    paragraphs = [paragraph for name in names for paragraph in _help(name)]
    once = [*dict.fromkeys(reversed(paragraphs))][::-1]
    return "\n\n".join([*once, "\n".join(flags)]).rstrip()


def shared_flags() -> str:
    return "\n".join(map(_flag, _options(_SHARED_BY)))


@cache
def all_commands() -> dict[str, TyperCommand]:
    """Returns every command by its full name, such as `rollout status`."""
    return _commands_in(typer.main.get_command(app), "")


def _commands_in(command: object, name: str) -> dict[str, TyperCommand]:
    if isinstance(command, TyperCommand):
        return {name.strip(): command}
    assert isinstance(command, TyperGroup)
    inner = (_commands_in(each, f"{name} {word}") for word, each in command.commands.items())
    return {full: each for found in inner for full, each in found.items()}


def _options(name: str) -> list[TyperOption]:
    return [each for each in all_commands()[name].params if isinstance(each, TyperOption)]


def _help(name: str) -> list[str]:
    """Returns the paragraphs of the help. The first begins with the command's usage."""
    command = all_commands()[name]
    arguments = (p for p in command.params if isinstance(p, TyperArgument) and not p.hidden)
    shared = shared_flags().splitlines()
    short = (f"[{o.opts[1]}]" for o in _options(name) if o.opts[1:] and _flag(o) in shared)
    usage = " ".join([name, *map(_argument, arguments), *short])
    first, *others = map(prose, (command.help or "").strip().split("\n\n"))
    return [f"**`{usage}`**: {first}", *others]


def _argument(argument: TyperArgument) -> str:
    word = argument.metavar or argument.opts[0].upper()
    return word if argument.required or word.startswith("[") else f"[{word}]..."


def _flag(option: TyperOption) -> str:
    long, *short = option.opts
    value = "" if option.is_flag else f" {option.metavar or long.rpartition('-')[2].upper()}"
    variable = f" (`{option.envvar}`)" if option.envvar else ""
    default = option.show_default if isinstance(option.show_default, str) else option.default
    ending = f" Default: `{default}`." if default else ""
    return f"- {codes([long + value, *short])}{variable}: {prose(option.help or '')}{ending}"
