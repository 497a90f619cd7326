"""Keeps copies of a Template's revisions as ControllerRevisions in the Template's namespace.

The built-in role `view` reads that kind, and a Template's text may hold secrets. So a copy is
encrypted with a key that stands in the Template's status, and its name is keyed too. A copy is not
bound to the Template's UID, because a restore changes that.

Version 0.2.0 stored plain copies, named by the digest. They are read until they are replaced.
"""

import asyncio
import base64
import hmac
import re
import secrets
import zlib
from collections.abc import Iterable
from contextlib import suppress

import orjson
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from crds import names
from crds.base import Json
from crds.raw import at
from crds.refs import ObjectRef, Subject
from crds.rollout import content_digest
from kube.client import Client, Selection
from kube.errors import AlreadyExists, NotFound

_KIND = ("apps/v1", "ControllerRevision")
_FORMAT = 1
_NONCE_BYTES = 12
# The content is padded to a multiple of this, so that a copy's size does not tell a value's length.
_BLOCK_BYTES = 1024
_LARGEST_CONTENT = 16 * 1024 * 1024
_PLAIN_SUFFIX, _KEYED_SUFFIX = 12, 20


def new_key() -> str:
    return secrets.token_hex(32)


class RevisionCopies:
    """Revisions are named by their digest. The methods raise KubeError."""

    def __init__(self, kube: Client, template: Subject, key: str) -> None:
        self._kube = kube
        self._template = template
        self._key = key.encode()

    async def read(self, digest: str) -> Json | None:
        """Returns None if the copy is missing or has been altered."""
        if copy := await self._kube.get_if_exists(self._ref(digest)):
            content = await asyncio.to_thread(self._decrypt, copy.get("data"))
        else:
            content = at(await self._kube.get_if_exists(self._plain_ref(digest)), "data", "spec")
        return content if isinstance(content, dict) and content_digest(content) == digest else None

    async def is_up_to_date(self, digest: str) -> bool:
        """Tells whether the revision has an encrypted copy, and no plain one."""
        has_copy = await self._kube.get_if_exists(self._ref(digest)) is not None
        return has_copy and await self._kube.get_if_exists(self._plain_ref(digest)) is None

    async def write(self, number: int, content: Json, owner_kind: str) -> None:
        ref, template = self._ref(content_digest(content)), self._template
        owner = {"apiVersion": names.API_VERSION, "kind": owner_kind}
        owner |= {"name": template.name, "uid": template.uid}
        metadata = {"namespace": ref.namespace, "name": ref.name, "ownerReferences": [owner]}
        copy = {"apiVersion": ref.api_version, "kind": ref.kind, "metadata": metadata}
        data = await asyncio.to_thread(self._encrypt, content)
        with suppress(AlreadyExists):
            await self._kube.create(copy | {"revision": number, "data": data})

    async def discard(self, digest: str) -> None:
        await self.discard_plain(digest)
        await self._delete(self._ref(digest))

    async def discard_plain(self, digest: str) -> None:
        await self._delete(self._plain_ref(digest))

    async def discard_plain_except(self, digests: Iterable[str]) -> None:
        """Deletes the Template's other plain copies, which a crash or a lost ledger has left."""
        kept = set(map(self._plain_ref, digests))
        prefix = re.escape(names.revision_copy_name(self._template.name, ""))
        selection = Selection(*_KIND, self._template.namespace, metadata_only=True)
        for listed in await self._kube.list(selection):
            ref, owners = ObjectRef.of(listed), listed["metadata"].get("ownerReferences", ())
            is_plain = re.fullmatch(f"{prefix}[0-9a-f]{{{_PLAIN_SUFFIX}}}", ref.name)
            if is_plain and ref not in kept and self._template.uid in (o["uid"] for o in owners):
                await self._delete(ref)

    async def _delete(self, ref: ObjectRef) -> None:
        with suppress(NotFound):
            await self._kube.delete(await self._kube.get(ref))

    def _ref(self, digest: str) -> ObjectRef:
        return self._ref_with(self._derive(f"name {digest}").hex()[:_KEYED_SUFFIX])

    def _plain_ref(self, digest: str) -> ObjectRef:
        return self._ref_with(digest[:_PLAIN_SUFFIX])

    def _ref_with(self, suffix: str) -> ObjectRef:
        name = names.revision_copy_name(self._template.name, suffix)
        return ObjectRef(*_KIND, self._template.namespace, name)

    def _derive(self, purpose: str) -> bytes:
        return hmac.digest(self._key, purpose.encode(), "sha256")

    def _encrypt(self, content: Json) -> Json:
        packed, nonce = zlib.compress(orjson.dumps(content)), secrets.token_bytes(_NONCE_BYTES)
        padded = packed + bytes(-len(packed) % _BLOCK_BYTES)
        encrypted = nonce + AESGCM(self._derive("content")).encrypt(nonce, padded, None)
        return {"format": _FORMAT, "encrypted": base64.b64encode(encrypted).decode()}

    def _decrypt(self, data: object) -> object:
        if at(data, "format") != _FORMAT:
            return None
        try:
            encrypted = base64.b64decode(at(data, "encrypted"))
            nonce, rest = encrypted[:_NONCE_BYTES], encrypted[_NONCE_BYTES:]
            padded = AESGCM(self._derive("content")).decrypt(nonce, rest, None)
            return orjson.loads(zlib.decompressobj().decompress(padded, _LARGEST_CONTENT))
        except (InvalidTag, TypeError, ValueError, zlib.error):
            return None
