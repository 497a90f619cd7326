"""The record of a template's generated values, which is part of the saved render."""

import json
import re
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, NamedTuple, Self

NOW = "now"
NAMED = "="

# These are the functions of Sprig and Jinja2 whose result differs from one call to the next.
# A false match costs only time.
RANDOM_FUNCTIONS = r"rand\w*|uuidv4|shuffle|gen[A-Z]\w*|bcrypt|htpasswd|encryptAES|lipsum"
CLOCK_FUNCTIONS = r"now|ago|date\w*|htmlDate\w*|durationRound"
_GENERATES = re.compile(rf"\b({RANDOM_FUNCTIONS}|{CLOCK_FUNCTIONS})\b")
_SHORTEST_SECRET = 8


def may_generate(source: str) -> bool:
    """Whether the text names a function that gives a random value or reads the clock."""
    return bool(_GENERATES.search(source))


class Place(NamedTuple):
    """A field that a call reaches. No part of it depends on a generated value."""

    field: str
    """The object and the path in it."""
    sharers: int
    """How many values of that function give the same characters, as all do in a checksum."""
    siblings: tuple[str, ...]
    """The other fields of the list item, if that has no name to tell it from its neighbours."""
    before: str
    after: str
    """The text around the value, which tells apart the values in one configuration file."""


@dataclass(frozen=True, eq=False)
class Call:
    """One call of a function that generates a value, with its result."""

    function: str
    arguments: str | None
    """A digest. None if the value was read from a live object, and so fits any arguments."""
    value: Any = field(repr=False)
    """A string or a number. For a certificate, it is the list of certificate and key."""
    site: str = ""
    """A digest of the call's text in the template, after NAMED if that sets a variable."""
    places: tuple[Place, ...] = ()
    home: tuple[str, ...] = ()
    """The fields where the value first landed. They have the first claim to it."""
    objects: tuple[str, ...] = ()
    """The objects that it reaches, as `object_key` names them."""
    lost: Literal["", "all", "key"] = ""
    """How much of `value` only stands in for a real one that no live object showed."""


@dataclass(frozen=True)
class Memory:
    calls: list[Call] = field(default_factory=list)
    """Those of the last render, in order."""
    retired: list[Call] = field(default_factory=list)
    """Earlier calls, newest first. They return if a rollback or an edit brings them back."""
    aliases: dict[str, str] = field(default_factory=dict, repr=False)
    """For each text that is made from a stand-in, the text that the real value had given."""
    source: str = ""
    """A digest of the template's text."""

    def dumps(self) -> str:
        """Gives ASCII text, since a value may hold bytes that the saved render's JSON can't."""
        return json.dumps(asdict(self)) if self.calls or self.retired else ""

    @classmethod
    def loads(cls, text: str) -> Self:
        if not text:
            return cls()
        stored = json.loads(text)
        calls, retired = (list(map(_call, stored[key])) for key in ("calls", "retired"))
        return cls(calls, retired, stored["aliases"], stored["source"])

    def secrets(self) -> list[str]:
        """The values that an error must not quote."""
        parts = (part for call in (*self.calls, *self.retired) for part in parts_of(call.value))
        return [part for part in parts if len(part) >= _SHORTEST_SECRET]


def parts_of(value: Any) -> list[str]:
    """The strings in a call's value."""
    return value if isinstance(value, list) else [value] if isinstance(value, str) else []


def _call(stored: dict[str, Any]) -> Call:
    places = [Place(*place) for place in stored["places"]]
    tuples: dict[str, Any] = {
        "places": tuple(place._replace(siblings=tuple(place.siblings)) for place in places),
        "home": tuple(stored["home"]),
        "objects": tuple(stored["objects"]),
    }
    return Call(**stored | tuples)
