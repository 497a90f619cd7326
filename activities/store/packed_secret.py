"""Keeps a JSON document of any size in Secrets in the operator's namespace.

The first Secret names the others, if there are more, and is written last, under a precondition.
"""

import asyncio
import base64
import secrets
import zlib
from contextlib import suppress
from dataclasses import replace
from typing import Any

import orjson

from activities.runtime.toolbox import Toolbox
from crds import names
from crds.base import Json
from crds.refs import ObjectRef, Subject
from kube.errors import KubeError, NotFound
from kube.quotes import hiding_values_of
from objects.ownership import annotations_of
from rendering.offload import in_thread_if, is_large

_FORMAT = 1
_PART_BYTES = 900 * 1024  # A Secret holds 1 MiB.
_PARTS_ANNOTATION = f"{names.GROUP}/parts"


class PackedSecret:
    """It is bound to its subject's UID, which `label` holds too. Call `read` before `write`."""

    def __init__(self, tools: Toolbox, name: str, label: str, subject: Subject) -> None:
        self.ref = ObjectRef("v1", "Secret", tools.namespace, name)
        self._kube = tools.kube
        self._label = label
        self._subject = subject
        self.first_part: Json | None = None

    async def read(self) -> Json | None:
        """A document that is damaged, or another's, counts as none. Raises KubeError."""
        if not self.ref.namespace:
            return None
        self.first_part = await self._kube.get_if_exists(self.ref)
        parts = [await self._kube.get_if_exists(ref) for ref in self._other_parts()]
        if None in parts and await self._kube.get_if_exists(self.ref) != self.first_part:
            return await self.read()  # A writer has replaced them in between.
        if self.first_part is None:
            return None
        return await asyncio.to_thread(_unpack, [self.first_part, *parts], self._subject.uid)

    @property
    def version(self) -> str:
        """Names the document as it was last read or written."""
        return _version_of(self.first_part)

    async def read_version(self) -> str:
        """Asks for the current version alone. Raises KubeError."""
        with suppress(NotFound):
            return _version_of(await self._kube.get_metadata(self.ref))
        return ""

    async def write(self, content: Json) -> None:
        """Raises Conflict if someone has written it since `read`."""
        chunks = await in_thread_if(is_large(content), _pack, content, self._subject.uid)
        old_parts, prefix = self._other_parts(), f"{self.ref.name}-{secrets.token_hex(4)}"
        new_parts = {f"{prefix}-{number}": chunk for number, chunk in enumerate(chunks[1:], 1)}
        if new_parts and self.first_part is None:
            self.first_part = await self._kube.create(self._secret(self.ref.name, ""))
        for name, chunk in new_parts.items():
            async with hiding_values_of(part := self._secret(name, chunk, owner=self.first_part)):
                await self._kube.create(part)
        first = self._secret(self.ref.name, chunks[0])
        first["metadata"]["annotations"][_PARTS_ANNOTATION] = " ".join(new_parts)
        async with hiding_values_of(self.first_part, first):
            if self.first_part is None:
                self.first_part = await self._kube.create(first)
            else:
                first["metadata"]["resourceVersion"] = self.first_part["metadata"][
                    "resourceVersion"
                ]
                self.first_part = await self._kube.merge(self.ref, first)
        await self._delete(old_parts)

    async def discard(self) -> None:
        """If this fails, the watcher's sweep comes back to it once the subject is gone."""
        with suppress(KubeError):
            self.first_part = await self._kube.get(self.ref)
            await self._delete(self._other_parts())
            await self._kube.delete(self.first_part)

    def _secret(self, name: str, chunk: str, owner: Json | None = None) -> Json:
        metadata: Json = {
            "namespace": self.ref.namespace,
            "name": name,
            "labels": {self._label: self._subject.uid},
            "annotations": {self._label: str(self._subject)},
        }
        if owner:  # With an owner, the garbage collector removes a part that a crash has left.
            place = {key: owner["metadata"][key] for key in ("name", "uid")}
            metadata["ownerReferences"] = [{"apiVersion": "v1", "kind": "Secret", **place}]
        content = {"type": self._label, "data": {"packed": chunk}}
        return {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, **content}

    def _other_parts(self) -> list[ObjectRef]:
        listed = (
            annotations_of(self.first_part).get(_PARTS_ANNOTATION, "") if self.first_part else ""
        )
        ours = [name for name in listed.split() if name.startswith(f"{self.ref.name}-")]
        return [replace(self.ref, name=name) for name in ours]

    async def _delete(self, parts: list[ObjectRef]) -> None:
        for ref in parts:
            with suppress(KubeError):
                await self._kube.delete(await self._kube.get(ref))


def _version_of(secret: Json | None) -> str:
    """A restore of etcd can repeat a resourceVersion, but hardly with the same time of writing."""
    metadata = secret["metadata"] if secret else {}
    written = [entry.get("time") for entry in metadata.get("managedFields", ())]
    return f"{metadata.get('uid')} {metadata.get('resourceVersion')} {written}"


def _pack(content: Json, uid: str) -> list[str]:
    data = zlib.compress(orjson.dumps({"format": _FORMAT, "uid": uid, "content": content}))
    chunks = (data[start : start + _PART_BYTES] for start in range(0, len(data), _PART_BYTES))
    return [base64.b64encode(chunk).decode() for chunk in chunks]


def _unpack(parts: list[Any], uid: str) -> Json | None:
    try:
        data = b"".join(base64.b64decode(part["data"]["packed"]) for part in parts)
        document = orjson.loads(zlib.decompress(data))
        is_ours = (document["format"], document["uid"]) == (_FORMAT, uid)
        return dict(document["content"]) if is_ours else None
    except (KeyError, TypeError, ValueError, zlib.error):
        return None
