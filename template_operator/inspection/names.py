"""Reads the names of objects on a command line, by kubectl's rules."""

import re
from typing import NamedTuple

from crds.names import GROUP, VERSION
from template_operator.errors import CommandError

_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]*[a-z0-9])?")


class Kind(NamedTuple):
    noun: str
    prefixes: tuple[str, ...]
    """Messages recommend the first."""

    def is_named_in(self, argument: str) -> bool:
        suffixes = "", f".{GROUP}", f".{VERSION}.{GROUP}"
        spellings = {prefix + suffix for prefix in self.prefixes for suffix in suffixes}
        return argument.rpartition("/")[0].lower() in spellings

    def name_in(self, argument: str) -> str:
        """Takes NAME or PREFIX/NAME."""
        _, slash, name = argument.rpartition("/")
        if slash and not self.is_named_in(argument):
            article = "an" if self.noun[0] in "aeiou" else "a"
            raise CommandError(
                f"{argument!r} is not {article} {self.noun}; write NAME or"
                f" {self.prefixes[0]}/NAME, and the namespace with -n"
            )
        if not _NAME.fullmatch(name):
            raise CommandError(f"no {self.noun} can be named {name!r}")
        return name

    def place_in(self, argument: str) -> tuple[str, str]:
        """Takes [NAMESPACE/]NAME too. The namespace that it returns may be empty."""
        if "/" not in argument or self.is_named_in(argument):
            return "", self.name_in(argument)
        namespace, _, name = argument.partition("/")
        return namespace_name(namespace), self.name_in(name)


INSTANCE = Kind("instance", ("tpli", "templateinstance", "templateinstances"))
TEMPLATE = Kind("Template", ("tpl", "template", "templates"))
SET = Kind("set", ("set", "sets", "tpls", "templateinstanceset", "templateinstancesets"))


def namespace_name(argument: str) -> str:
    if not _NAME.fullmatch(argument):
        raise CommandError(f"no namespace can be named {argument!r}")
    return argument
