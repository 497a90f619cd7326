"""Records a render's random calls, and answers them with values that were drawn before."""

import hashlib
import string
import time
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from rendering.generated.memory import NAMED, NOW, Call

# Adding this to a time changes every part of it, from the year to the microsecond.
_ANOTHER_TIME = (((400 * 24 + 1) * 60 + 1) * 60 + 1) * 1_000_000 + 111_111
_CLASSES = (string.ascii_lowercase, string.ascii_uppercase, string.digits)
_NEXT_CHARACTER = str.maketrans("".join(_CLASSES), "".join(c[1:] + c[0] for c in _CLASSES))


@dataclass(frozen=True)
class Use:
    """A call as one render made it."""

    call: Call
    site: str
    """A digest of the call's text, since a line of Jinja2 may be long."""
    choices: Sequence[Any] | None = None
    """The items that the call picks from. Its value is then the position of one."""


class Tape:
    """Serves one render. Each call takes the first of these that fits it.

    1. The value that is `planned` for its position in the render.
    2. A `spare` value of the same function and arguments.
    3. A new value.

    The calls at the `altered` positions give another value than planned, so that the caller can
    see what depends on them. With `alters_lost_parts`, only the stand-in part of a value differs.
    """

    def __init__(
        self,
        edition: str,
        planned: Sequence[Call | None] = (),
        spare: Iterable[Call] = (),
        altered: Collection[int] = (),
        *,
        alters_lost_parts: bool = False,
    ) -> None:
        """`edition` stands for the template and its parameters. The time moves when it changes."""
        self.uses: list[Use] = []
        self._site = ""
        self._edition = edition
        self._planned = planned
        self._altered = altered
        self._alters_lost_parts = alters_lost_parts
        self._spare: dict[tuple[str, str | None], deque[Call]] = defaultdict(deque)
        for call in spare:
            self._spare[call.function, call.arguments].append(call)
        self._now: int | None = None

    def set_site(self, text: str, *, sets_variable: bool) -> None:
        """The engine gives this the text of the call that it is about to make."""
        self._site = NAMED * sets_variable + digest_of(text)

    def value_of(
        self,
        function: str,
        arguments: object,
        draw: Callable[[], Any],
        choices: Sequence[Any] | None = None,
    ) -> Any:
        position = len(self.uses)
        digest = digest_of(ascii(arguments))
        call = self._planned[position] if position < len(self._planned) else None
        if call and call.function == function:
            if call.arguments is None:
                call = replace(call, arguments=digest)
            # A certificate depends on its CA. An altered one shows that, without a costly new key.
            is_altered = position in self._altered or call.arguments != digest
            if self._altered or not is_altered:
                self.uses.append(Use(call, self._site, choices))
                is_partial = self._alters_lost_parts and call.arguments == digest
                return _another(call, choices, is_partial) if is_altered else call.value
        spare = self._spare[function, digest]
        call = spare.popleft() if spare else Call(function, digest, draw())
        self.uses.append(Use(call, self._site, choices))
        return call.value

    def now(self) -> int:
        """Microseconds since the epoch. A whole render sees one time."""
        if self._now is None:
            self._now = self.value_of(NOW, self._edition, lambda: time.time_ns() // 1000)
        return self._now


_current: ContextVar[Tape] = ContextVar("tape")


def current_tape() -> Tape:
    """Outside of `playing`, every call draws a new value."""
    return _current.get(None) or Tape("")


@contextmanager
def playing(tape: Tape) -> Iterator[None]:
    token = _current.set(tape)
    try:
        yield
    finally:
        _current.reset(token)


@lru_cache(maxsize=16)
def digest_of(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def _another(call: Call, choices: Sequence[Any] | None, only_lost_part: bool) -> Any:
    """A value of the same form, which leaves the rendered YAML as valid as it was."""
    value = call.value
    if choices is not None:
        others = ((value + step) % len(choices) for step in range(1, len(choices)))
        text = str(choices[value]).lower()
        return next((other for other in others if str(choices[other]).lower() != text), value - 1)
    if isinstance(value, int):
        return value + _ANOTHER_TIME if call.function == NOW else value + (-1 if value > 0 else 1)
    if isinstance(value, list):
        certificate, key = value
        is_known = only_lost_part and call.lost == "key"
        return [certificate if is_known else _shifted(certificate), _shifted(key)]
    return _shifted(value)


def _shifted(text: str) -> str:
    lines = text.split("\n")
    return "\n".join(x if x.startswith("-----") else x.translate(_NEXT_CHARACTER) for x in lines)
