"""Gives digests that are stored, so their form must stay the same from version to version."""

import hashlib
import json
from collections.abc import Iterable

from crds.refs import ObjectRef


def digest_of(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def digest_of_set(refs: Iterable[ObjectRef]) -> str:
    return digest_of(sorted(ref.identity for ref in refs))[:10]


def digest_of_deletions(refs: Iterable[ObjectRef]) -> str:
    """Names the set for a rollout's last approval, unlike the digest that only lifts a limit."""
    return f"deletions-{digest_of_set(refs)}"
