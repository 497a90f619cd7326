"""Reads one `valueFrom`."""

import asyncio
import json
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from crds.base import Json
from crds.conditions import Reason
from crds.names import API_VERSION, INSTANCE_KIND
from crds.raw import at
from crds.refs import ObjectRef
from crds.sources import KeyRef, ObjectFieldRef, OutputRef, ValueFrom
from rendering import jsonpath, limits
from rendering.masking import decode_base64, strings_in
from rendering.masking.plain import some_of
from rendering.objects import is_secret
from rendering.offload import in_thread_if, is_large, size_of
from rendering.selectors import selector_string
from rendering.sources import SourceDenied, SourceMissing, SourceReader

# On a small source, a path gets this many visits on the event loop before it moves to a thread.
_QUICK_VISITS = 1000
# A path can match one value many times. Beyond the limit on text, the result may be so many
# times the size of its source.
_MAX_GROWTH = 4
_NAMED = 10


class Unreadable(Exception):
    """`fallback_reason` is set where `defaultValue` may stand in."""

    def __init__(
        self,
        message: str,
        fallback_reason: str | None,
        reason: Reason = Reason.PARAMETER_RESOLUTION_FAILED,
    ) -> None:
        super().__init__(message)
        self.fallback_reason = fallback_reason
        self.reason = reason


@dataclass(frozen=True)
class Reading:
    value: Any
    from_secret: bool = False
    secrets: list[str] = field(default_factory=list)


@dataclass
class ValueReader:
    """Reads for an instance in `namespace`."""

    reader: SourceReader
    namespace: str

    async def read(self, source: ValueFrom, wanted: str | None) -> Reading:
        """`wanted` is the type of the parameter."""
        try:
            if source.object_field_ref is not None:
                return await self._field(source.object_field_ref, wanted == "array")
            if source.output_ref is not None:
                return await self._output(source.output_ref, wanted in ("array", "object"))
            if source.secret_key_ref is not None:
                value = await self._key("Secret", source.secret_key_ref)
                return Reading(value, from_secret=True, secrets=[value])
            assert source.config_map_key_ref is not None
            return Reading(await self._key("ConfigMap", source.config_map_key_ref))
        except SourceMissing as error:
            raise Unreadable(str(error) or "the source does not exist", "SourceNotFound") from None
        except SourceDenied as error:
            message = str(error) or "access to the source is denied"
            raise Unreadable(message, "AccessDenied", Reason.PARAMETER_ACCESS_DENIED) from None

    async def _key(self, kind: str, ref: KeyRef) -> str:
        namespace = ref.namespace or self.namespace
        source = await self.reader.get("v1", kind, namespace, ref.name)
        if kind == "ConfigMap" and ref.key in (source.get("data") or {}):
            return str(source["data"][ref.key] or "")
        encoded = source.get("data" if kind == "Secret" else "binaryData") or {}
        if ref.key not in encoded:
            message = f"{kind} {namespace}/{ref.name} has no key {ref.key!r}"
            raise Unreadable(message, "SourceNotFound")
        data = str(encoded[ref.key] or "")
        value = await in_thread_if(is_large(data), decode_base64, data)
        if value is None:
            raise Unreadable(
                f"key {ref.key!r} of {kind} {namespace}/{ref.name} is not base64", None
            )
        return value

    async def _output(self, ref: OutputRef, is_structured: bool) -> Reading:
        namespace = ref.namespace or self.namespace
        source = await self.reader.get(API_VERSION, INSTANCE_KIND, namespace, ref.instance)
        about, outputs = (
            f"instance {namespace}/{ref.instance}",
            at(source, "status", "outputs") or {},
        )
        if not (entries := outputs.get(ref.field)):
            others = some_of([name for name in outputs if name != ref.field], _NAMED) or "none"
            message = f"{about} has no output {ref.field!r} so far; it has {others}"
            raise Unreadable(message, "SourceNotFound")
        about, keys = f"output {ref.field!r} of {about}", some_of(list(entries), _NAMED)
        if ref.key is None and len(entries) > 1:
            raise Unreadable(f"{about} has several entries; set key to one of {keys}", None)
        if (text := entries.get(ref.key or next(iter(entries)))) is None:
            raise Unreadable(f"{about} has no key {ref.key!r}; it has {keys}", "SourceNotFound")
        # A status holds lists and maps as JSON.
        with suppress(ValueError, RecursionError):
            return Reading(json.loads(text) if is_structured else text)
        return Reading(text)

    async def _field(self, ref: ObjectFieldRef, want_list: bool) -> Reading:
        try:
            path = jsonpath.parse_path(ref.json_path)
        except jsonpath.JsonPathError as error:
            message = f"jsonPath {ref.json_path}: {error}"
            raise Unreadable(message, None, Reason.INVALID_PARAMETER) from None
        if ref.name is None:
            sources = await self._list(ref)
        else:
            namespace = ref.namespace or self.namespace
            sources = [await self.reader.get(ref.api_version, ref.kind, namespace, ref.name)]
            # Messages name the namespace that the source is in, which a cluster-scoped one lacks.
            ref = ref.model_copy(update={"namespace": at(sources[0], "metadata", "namespace")})
        if not is_large(sources):
            with suppress(jsonpath.TooExpensive), jsonpath.limited_work(_QUICK_VISITS):
                found = _matches(path, sources, ref)
                if not is_large(found):
                    return _reading(found, path, sources, ref, want_list)
        return await asyncio.to_thread(_read_within_limits, path, sources, ref, want_list)

    async def _list(self, ref: ObjectFieldRef) -> list[Json]:
        if ref.namespace_selector is None:
            return await self.reader.list(ref.api_version, ref.kind, ref.namespace or None)
        if not await self.reader.is_namespaced(ref.api_version, ref.kind):
            message = f"{ref.kind} is cluster-scoped; remove the namespaceSelector"
            raise Unreadable(message, None, Reason.INVALID_PARAMETER)
        selector = selector_string(ref.namespace_selector)
        candidates = await self.reader.namespaces(selector)
        matched = [obj["metadata"]["name"] for obj in candidates if not _is_terminating(obj)]
        if not matched:
            message = f"no namespace has the labels {selector!r}"
            raise Unreadable(message, "SourceNotFound", Reason.NAMESPACE_SELECTOR_MATCHED_ZERO)
        items: list[Json] = []
        for namespace in matched:
            items += await self.reader.list(ref.api_version, ref.kind, namespace)
        return items


def _read_within_limits(
    path: jsonpath.Path, sources: list[Json], ref: ObjectFieldRef, want_list: bool
) -> Reading:
    try:
        with jsonpath.limited_work():
            found = _matches(path, sources, ref)
    except jsonpath.TooExpensive as error:
        raise _failed(ref, str(error)) from None
    if size_of(found, stop_at=limits.TEXT_BYTES) > limits.TEXT_BYTES:
        most = limits.TEXT_BYTES + _MAX_GROWTH * size_of(sources)
        if size_of(found, stop_at=most) > most:
            raise _failed(ref, "it matches the same values too often; use a narrower path")
    return _reading(found, path, sources, ref, want_list)


def _matches(path: jsonpath.Path, sources: list[Json], ref: ObjectFieldRef) -> list[Any]:
    """Raises Unreadable, or TooExpensive if the caller's budget runs out."""
    if ref.name is None:
        items = sorted(sources, key=_list_order)
        root = {"apiVersion": ref.api_version, "kind": f"{ref.kind}List", "items": items}
    else:
        [root] = sources
    try:
        found = [value for value in path.values(root) if value is not None]
    except jsonpath.TooExpensive:
        raise
    except jsonpath.JsonPathError as error:
        raise _failed(ref, str(error)) from None
    if not found:
        message = f"jsonPath {ref.json_path} matches nothing in {_source_name(ref)}"
        raise Unreadable(message, "ResolutionFailed")
    return found


def _reading(
    found: list[Any], path: jsonpath.Path, sources: list[Json], ref: ObjectFieldRef, want_list: bool
) -> Reading:
    if not path.matches_many:
        single = ref.name is not None or isinstance(found[0], list)
    else:
        single = ref.name is not None and len(found) == 1
        single = single and (isinstance(found[0], list) or not want_list)
    value = found[0] if single else found
    if is_secret({"apiVersion": ref.api_version, "kind": ref.kind}):
        return Reading(value, from_secret=True, secrets=_secrets_in(value, sources))
    return Reading(value)


def _failed(ref: ObjectFieldRef, problem: str) -> Unreadable:
    return Unreadable(f"jsonPath {ref.json_path} on {_source_name(ref)}: {problem}", None)


def _source_name(ref: ObjectFieldRef) -> str:
    if ref.name:
        return str(ObjectRef(ref.api_version, ref.kind, ref.namespace or "", ref.name))
    return f"the list of {ref.kind}" + f" in {ref.namespace}" * bool(ref.namespace)


def _secrets_in(value: Any, sources: list[Json]) -> list[str]:
    """The texts to mask in a value read from Secrets. The Secrets' own names are left out."""
    public = {"v1", "Secret"}
    for source in sources:
        public.update(_list_order(source))
    texts = [text for text in dict.fromkeys(strings_in(value)) if text not in public]
    return [*texts, *filter(None, map(decode_base64, texts))]


def _list_order(obj: Json) -> tuple[str, str]:
    return obj["metadata"].get("namespace", ""), obj["metadata"]["name"]


def _is_terminating(namespace: Json) -> bool:
    phase = (namespace.get("status") or {}).get("phase")
    return phase == "Terminating" or bool(namespace["metadata"].get("deletionTimestamp"))
