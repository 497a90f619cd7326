"""Masks what a refusal quotes from a live object, and keeps the words that name its cause.

The API server, a webhook and a policy all see the stored object, and may repeat any part of it.
"""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from crds.base import Json
from crds.names import GROUP
from kube.errors import Invalid, KubeError, is_missing_right
from rendering.masking import Masker
from rendering.masking.live import possible_secrets

# A long text in an object, such as a description in a CRD, may hold these phrases by chance.
_STOCK_PHRASES = (
    "Invalid value",
    "Required value",
    "Unsupported value",
    "Duplicate value",
    "is invalid",
    "is forbidden",
    "is immutable",
    "field is immutable",
    "denied the request",
    "denied request",
    GROUP,
)
_WHO_REFUSED = re.compile(
    r'(?:admission|failed calling) webhook "[-\w.]+"'
    r"|ValidatingAdmissionPolicy '[-\w.]+'(?: with binding '[-\w.]+')?"
    r"|exceeded quota: [-\w.]+"
)
_FIELD_PATH = re.compile(r"[A-Za-z]+(?:\.[A-Za-z]+|\[[0-9]+\])+")


def masker_for_quotes(error: KubeError, live: Json, rendered: Json | None = None) -> Masker:
    """Hides each value of `live` that `rendered` lacks. Call it in a thread: it reads both."""
    metadata, fields = live["metadata"], error.fields if isinstance(error, Invalid) else []
    public = [
        *_STOCK_PHRASES,
        *_WHO_REFUSED.findall(str(error))[:1],
        *filter(_FIELD_PATH.fullmatch, fields),
        *(live.get(key, "") for key in ("apiVersion", "kind")),
        *(metadata.get(key, "") for key in ("namespace", "name")),
    ]
    return Masker(possible_secrets(live, rendered), public)


@asynccontextmanager
async def hiding_values_of(*objects: Json | None) -> AsyncIterator[None]:
    """Masks every value of the objects in a KubeError that passes through. Its type stays."""
    try:
        yield
    except KubeError as error:
        if not is_missing_right(error):
            error.args = (await asyncio.to_thread(_masked, error, list(filter(None, objects))),)
        raise


def _masked(error: KubeError, objects: list[Json]) -> str:
    maskers = [masker_for_quotes(error, obj) for obj in objects]
    return Masker([]).mask_ends(str(error), also=maskers)
