"""Picks the values of a live object that a message must not repeat.

Nothing records which of them came from a Secret: the source may have been rotated since, or
another writer may have put the value there. So each counts as a secret, unless today's render of
the object has it too. The secrets of that render are known, and are masked on their own.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from crds.base import Json
from crds.names import GROUP
from rendering import scalars
from rendering.masking.index import SHORTEST_PART
from rendering.masking.values import decode_base64, strings_in

# Words joined by punctuation, as in `imagePullPolicy` or `x-k8s.io/v1`. A digit may end a word
# only as a version does.
_WORD = r"(?:k8s|v[0-9]|[A-Z]*+[a-z]++|[A-Z]++)"
_WORDS = re.compile(rf"\W*+{_WORD}(?:[-_./:']?{_WORD})*+\W*+")
_SHORTEST_CODE = 6
_NO_SECRETS = frozenset({"true", "false"})


def possible_secrets(live: Json, rendered: Json | None = None) -> list[str]:
    """The texts for a Masker. `rendered` is the manifest that was sent for the object, if any."""
    known = set(_texts(rendered)) if rendered else set()
    found = dict.fromkeys(text for text in _texts(live) if text not in known)
    # A very short value is masked only in quotes, or a `1` would take every count with it.
    secrets = [text if len(text) >= SHORTEST_PART else f'"{text}"' for text in found]
    if live.get("kind") == "Secret":
        secrets += filter(None, map(decode_base64, strings_in(live.get("data"))))
    return secrets


def _texts(obj: Json) -> Iterator[str]:
    """Each line of each value, and each key that does not read like the name of a field."""
    waiting = _parts(obj)
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict):
            yield from filter(_is_code, value)
            waiting += (child for key, child in value.items() if not key.startswith(f"{GROUP}/"))
        elif isinstance(value, list):
            waiting += value
        elif isinstance(value, str) and (inner := _manifest_in(value)):
            waiting += _parts(inner)
        elif value is not None and (text := scalars.as_text(value)) not in _NO_SECRETS:
            decoded = decode_base64(text) or ""
            lines = [*text.splitlines(), *filter(str.isprintable, decoded.splitlines())]
            yield from filter(None, map(str.strip, lines))


def _parts(obj: Json) -> list[Any]:
    """Leaves out what is public: the object's identity, and the status of a kind of ours."""
    content = {key: value for key, value in obj.items() if key not in ("apiVersion", "kind")}
    metadata, status = content.pop("metadata"), content.pop("status", None)
    parts = [content, metadata.get("labels"), metadata.get("annotations")]
    if str(obj.get("apiVersion")).startswith(f"{GROUP}/"):
        return parts
    if isinstance(status, dict) and "conditions" in status:
        # A condition often repeats the very refusal that is to be shown, so its words stay.
        words = " ".join(strings_in(status["conditions"])).split()
        status = status | {"conditions": list(filter(_is_code, words))}
    return [*parts, status]


def _manifest_in(text: str) -> Json | None:
    """Finds kubectl's copy of an object, which as one text would hide the name of every field."""
    if text.startswith('{"apiVersion"'):
        with suppress(ValueError, RecursionError):
            if isinstance((inner := json.loads(text)).get("metadata"), dict):
                return dict(inner)
    return None


def _is_code(text: str) -> bool:
    return len(text) >= _SHORTEST_CODE and not _WORDS.fullmatch(text)
