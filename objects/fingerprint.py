"""Tells without a dry run that neither an object's manifest nor our part of it has changed."""

import hashlib
import json
from dataclasses import dataclass, field
from typing import Any

from crds.base import Json
from crds.raw import at
from objects.ownership import applied_fields, has_hidden_writer

_PRECONDITIONS = ("uid", "resourceVersion")


@dataclass(frozen=True)
class Fingerprints:
    key: str = field(repr=False)
    """The key is in the saved render, so a reader of the status can't test guesses at a value."""
    are_trusted: bool

    def of(self, body: Json, live: Json) -> str:
        """Covers values as well as managed fields, since a webhook changes only the former."""
        metadata = {k: v for k, v in body["metadata"].items() if k not in _PRECONDITIONS}
        manifest = body | {"metadata": metadata}
        parts = manifest, _values_at(manifest, live), applied_fields(live), live["metadata"]["uid"]
        text = json.dumps(parts, sort_keys=True)
        return hashlib.blake2b(text.encode(), key=self.key.encode(), digest_size=6).hexdigest()

    def holds(self, recorded: str | None, body: Json, live: Json) -> bool:
        may_hold = self.are_trusted and recorded and not has_hidden_writer(live)
        return bool(may_hold) and self.of(body, live) == recorded


def _values_at(manifest: Any, live: Any) -> Any:
    """Returns what the live object has where the manifest has something. A list is taken whole."""
    if not isinstance(manifest, dict) or not manifest:
        return live
    return {key: _values_at(value, at(live, key)) for key, value in manifest.items()}
