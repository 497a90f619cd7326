"""Puts Sprig's random functions and its clock on the current tape."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import wraps
from typing import Any

from rendering.engines.go.internals import Certificate
from rendering.generated.tape import current_tape

_Function = Callable[..., Any]

SET_SITE = "_site"
"""The compiler calls this function before each action that may generate a value."""
RANDOM = (
    *("randAlpha", "randAlphaNum", "randAscii", "randNumeric", "randBytes", "randInt"),
    *("uuidv4", "shuffle", "bcrypt", "htpasswd", "encryptAES", "genPrivateKey"),
    *("genCA", "genSelfSignedCert", "genSignedCert"),
    *("genCAWithKey", "genSelfSignedCertWithKey", "genSignedCertWithKey"),
)
READ_THE_CLOCK = (
    *("now", "ago", "durationRound"),
    *("date", "dateInZone", "date_in_zone", "htmlDate", "htmlDateInZone"),
)
_DECLARATION = re.compile(r"\$\w+ ?:?=")


def set_site(text: str) -> str:
    current_tape().set_site(text, sets_variable=bool(_DECLARATION.match(text)))
    return ""


def clock() -> datetime:
    since_epoch = timedelta(microseconds=current_tape().now())
    return (datetime.fromtimestamp(0, UTC) + since_epoch).astimezone()


def on_tape(name: str, function: _Function) -> _Function:
    @wraps(function)
    def call(*arguments: Any) -> Any:
        def draw() -> Any:
            value = function(*arguments)
            return [value.Cert, value.Key] if isinstance(value, Certificate) else value

        value = current_tape().value_of(name, arguments, draw)
        return Certificate(*value) if isinstance(value, list) else value

    return call
