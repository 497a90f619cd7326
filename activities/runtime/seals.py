"""Seals what the operator records on an instance, so that no editor of the instance can forge it.

The key is in a Secret in the operator's namespace, and a worker reads it once. If it is lost, a
new one is made, and each instance's next pass seals its record again.
"""

import base64
import hmac
import math
import secrets
import time
from contextlib import suppress

import structlog

from activities.runtime.failure import is_outage
from crds.base import Json
from crds.names import SEAL_KEY_SECRET
from crds.raw import at
from crds.refs import ObjectRef
from kube.client import Client
from kube.errors import AlreadyExists, KubeError
from kube.quotes import hiding_values_of

_RETRY_SECONDS = 60
_SEAL_LENGTH = 24

log = structlog.get_logger()


class Seals:
    """Without a key nothing is sealed, and no seal holds. Its methods raise only an outage."""

    def __init__(self, kube: Client, namespace: str) -> None:
        self._kube = kube
        self._namespace = namespace
        self._secret: Json | None = None
        self._refused_at = -math.inf

    async def seal(self, text: str) -> str:
        key = at(await self.load(), "data", "key")
        return (
            hmac.digest(key.encode(), text.encode(), "sha256").hex()[:_SEAL_LENGTH] if key else ""
        )

    async def holds(self, text: str, seal: str) -> bool:
        for _ in range(2 if seal else 0):
            if hmac.compare_digest(seal.encode(), (await self.seal(text)).encode()):
                return True
            self._secret = None  # Another worker may have made a new key.
        return False

    async def predates_key(self, obj: Json) -> bool:
        """Tells whether the object may be from a time when nothing was sealed with this key."""
        made_at = at(await self.load(), "metadata", "creationTimestamp")
        return not made_at or obj["metadata"].get("creationTimestamp", "") <= made_at

    async def load(self) -> Json | None:
        is_due = time.monotonic() - self._refused_at > _RETRY_SECONDS
        if self._namespace and not self._secret and is_due:
            try:
                self._secret = await _read_or_make(self._kube, self._namespace)
            except KubeError as error:
                if is_outage(error):
                    raise
                log.warning("can't keep the key that seals identities", error=str(error))
                self._refused_at = time.monotonic()
        return self._secret


async def _read_or_make(kube: Client, namespace: str) -> Json:
    ref = ObjectRef("v1", "Secret", namespace, SEAL_KEY_SECRET)
    if found := await kube.get_if_exists(ref):
        return found
    metadata = {"namespace": namespace, "name": ref.name}
    data = {"key": base64.b64encode(secrets.token_bytes(32)).decode()}
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data}
    with suppress(AlreadyExists):
        async with hiding_values_of(secret):
            return await kube.create(secret | {"immutable": True})
    return await kube.get(ref)
