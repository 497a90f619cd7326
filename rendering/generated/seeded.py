"""A tape whose values follow from a seed, for tests and `render --seed`. None is fit for use."""

import base64
import random
import string
import uuid
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Any

from rendering.generated.memory import NOW
from rendering.generated.tape import Tape

FIXED_TIME = datetime(2020, 1, 1, 12, tzinfo=UTC)

_ALPHABETS = {
    "randAlpha": string.ascii_letters,
    "randAlphaNum": string.ascii_letters + string.digits,
    "randNumeric": string.digits,
    "randAscii": "".join(map(chr, range(32, 127))),
}
_BCRYPT_ALPHABET = f"./{string.ascii_letters}{string.digits}"


class SeededTape(Tape):
    """A call's value depends on its function and on how often that has been called before."""

    def __init__(self, seed: str) -> None:
        super().__init__("")
        self._seed = seed
        self._calls: Counter[str] = Counter()

    def value_of(
        self,
        function: str,
        arguments: Any,
        draw: Callable[[], Any],
        choices: Sequence[Any] | None = None,
    ) -> Any:
        self._calls[function] += 1
        source = random.Random(f"{self._seed} {function} {self._calls[function]}")
        return super().value_of(
            function, arguments, lambda: _seeded(source, function, arguments, draw), choices
        )


def _seeded(source: random.Random, function: str, arguments: Any, draw: Callable[[], Any]) -> Any:
    if function == NOW:
        return int(FIXED_TIME.timestamp()) * 1_000_000
    if function.startswith("gen"):  # A real key would be slow, and might be taken for a safe one.
        key = _pem(source, "PRIVATE KEY")
        return key if function == "genPrivateKey" else [_pem(source, "CERTIFICATE"), key]
    drawn = draw()  # This checks the arguments, and gives the value's length.
    match function:
        case "randInt":
            return source.randrange(*map(int, arguments))
        case "random":
            return source.randrange(len(arguments))
        case "uuidv4":
            return str(uuid.UUID(bytes=source.randbytes(16), version=4))
        case "shuffle":
            return "".join(source.sample(sorted(drawn), len(drawn)))
        case "randBytes" | "encryptAES":
            return base64.b64encode(source.randbytes(len(base64.b64decode(drawn)))).decode()
        case "bcrypt" | "htpasswd":
            head, dollar, salted = drawn.rpartition("$")
            return head + dollar + "".join(source.choices(_BCRYPT_ALPHABET, k=len(salted)))
        case "lipsum":
            return "Lorem ipsum."
    return "".join(source.choices(_ALPHABETS[function], k=len(drawn)))


def _pem(source: random.Random, label: str) -> str:
    body = base64.b64encode(source.randbytes(48)).decode()
    return f"-----BEGIN {label}-----\n{body}\n-----END {label}-----\n"
