"""HTTP to the API server: JSON in and out, fresh credentials, failures as our own errors."""

import asyncio
import math
import random
import re
import time
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any, Self
from urllib.parse import urlencode

import aiohttp
import orjson
from aiohttp_socks import ProxyConnectionError, ProxyError, ProxyTimeoutError
from prometheus_client import Counter
from yarl import URL

from crds.base import Json
from kube.connections import Connections
from kube.credentials import Credentials, Source, load_credentials
from kube.errors import Rejected, Unavailable, error_from_response
from kube.impersonation import advice_for
from kube.login import Login

_CREDENTIALS_MAX_AGE = 60.0
# Longer than the 30 s that a webhook may take, so that its failure is named.
_REQUEST_TIMEOUT = aiohttp.ClientTimeout(total=35, sock_connect=5)
_SOCKS_ERRORS = (ProxyError, ProxyConnectionError, ProxyTimeoutError)
_SHORTEST_RESTART = 1.0  # No API server stops and serves again within this many seconds.
_MOST_RETRIES = 10
_LONGEST_RETRY_AFTER = 30
_LONGEST_EVENT = 8 * 2**20
# An apply patch is parsed as YAML, which refuses or folds these unless they are escaped.
_UNSAFE_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_RESOURCE = re.compile(r"/(?:api|apis/[^/]+)/[^/]+(?:/namespaces/[^/]+)?/([^/?]+)")

REQUESTS = Counter(
    "template_operator_api_requests_total", "Requests to the API server.", ["method", "resource"]
)

Query = Mapping[str, str]
Headers = Mapping[str, str]


class Transport:
    def __init__(self, credentials: Credentials, kubeconfig: str | None, context: str | None):
        self._login = Login(credentials, credentials.source or Source(kubeconfig, context))
        self._connections = Connections(credentials.proxy)
        self._ready_at = -math.inf
        self.disconnected_at = -math.inf
        """At this monotonic time, a request last lost its connection or got none."""

    @property
    def credentials(self) -> Credentials:
        return self._login.credentials

    @classmethod
    async def open(cls, kubeconfig: str | None, context: str | None) -> Self:
        return cls(await load_credentials(kubeconfig, context), kubeconfig, context)

    async def close(self) -> None:
        await self._login.close()
        await self._connections.close()

    async def request(
        self,
        method: str,
        path: str,
        query: Query | None = None,
        headers: Headers | None = None,
        body: Any = None,
    ) -> Json:
        data = None if body is None else _encode(body)
        async with self._send(method, path, query, headers, data, _REQUEST_TIMEOUT) as response:
            return _decode(await response.read())

    async def stream(
        self, path: str, query: Query, headers: Headers, seconds: float
    ) -> AsyncGenerator[Json | None, None]:
        """Yields None once connected, then one object per line, for at most `seconds`."""
        timeout = aiohttp.ClientTimeout(total=seconds, sock_connect=5)
        async with self._send("GET", path, query, headers, None, timeout) as response:
            yield None
            rest = b""
            async for chunk in response.content.iter_any():
                *lines, rest = (rest + chunk).split(b"\n")
                if len(rest) > _LONGEST_EVENT:
                    raise Unavailable("the API server sent an event without an end")
                for line in filter(None, lines):
                    yield _decode(line)

    @asynccontextmanager
    async def _send(
        self,
        method: str,
        path: str,
        query: Query | None,
        headers: Headers | None,
        data: bytes | None,
        timeout: aiohttp.ClientTimeout,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        target = f"{path}?{urlencode(query)}" if query else path
        credentials = await self._login.current(_CREDENTIALS_MAX_AGE)
        headers, sent_at = headers or {}, time.monotonic()
        try:
            response = await self._open(credentials, method, target, headers, data, timeout)
            if response.status == 401:
                response.release()
                credentials = await self._login.instead_of(credentials)
                response = await self._open(credentials, method, target, headers, data, timeout)
            if response.status == 403 and not 0 <= sent_at - self._ready_at <= _SHORTEST_RESTART:
                response.release()
                await self._require_ready(credentials)
                response = await self._open(credentials, method, target, headers, data, timeout)
            for _ in range(_MOST_RETRIES):
                if (seconds := _retry_after(response)) is None:
                    break
                response.release()
                await asyncio.sleep(seconds)
                sent_at = time.monotonic()
                response = await self._open(credentials, method, target, headers, data, timeout)
            async with response:
                if response.status >= 300:
                    raise error_from_response(
                        response.status,
                        await response.read(),
                        advice=advice_for(headers),
                    )
                yield response
        except asyncio.CancelledError:  # The caller's own deadline.
            self._connections.unanswered(sent_at)
            raise
        except (aiohttp.ClientError, TimeoutError, OSError, *_SOCKS_ERRORS) as error:
            if isinstance(error, TimeoutError):
                self._connections.unanswered(sent_at)
            else:
                self.disconnected_at = time.monotonic()
            raise Unavailable(
                f"can't reach the API server at {self.credentials.server}: {_cause(error)}"
            ) from None

    async def _require_ready(self, credentials: Credentials) -> None:
        """Raises Unavailable for a server that is starting.

        Such a server refuses any request until it has read its roles and admission rules, in
        the words of a real refusal. So only one that follows its "ready" counts.
        """
        async with await self._open(
            credentials, "GET", "/readyz", {}, None, _REQUEST_TIMEOUT
        ) as response:
            await response.read()
        if response.status == 403 or response.status >= 500:
            raise Unavailable(f"the API server is not ready: /readyz answers {response.status}")
        self._ready_at = time.monotonic()

    async def _open(
        self,
        credentials: Credentials,
        method: str,
        target: str,
        headers: Headers,
        data: bytes | None,
        timeout: aiohttp.ClientTimeout,
    ) -> aiohttp.ClientResponse:
        REQUESTS.labels(method, _resource_in(target)).inc()
        fields = list(headers.items())
        if credentials.authorization:
            fields.append(("Authorization", credentials.authorization))
        # A ServiceAccount that we act as must not gain the kubeconfig's groups.
        if "Impersonate-User" not in headers:
            fields += credentials.impersonation
        return await self._connections.session.request(
            method,
            URL(credentials.server + target, encoded=True),
            headers=fields,
            data=data,
            timeout=timeout,
            ssl=credentials.tls,
            server_hostname=credentials.tls_server_name,
            allow_redirects=False,
        )


def _retry_after(response: aiohttp.ClientResponse) -> float | None:
    """How long a busy server has asked us to wait before we send the request again.

    A random part is added, so that requests which were refused together do not return together.
    """
    text = response.headers.get("Retry-After", "")
    # A 504 has the header too, but is for a version that the server may never reach.
    is_busy = response.status in (429, 503)
    if not (is_busy and text.isdecimal() and int(text) <= _LONGEST_RETRY_AFTER):
        return None
    return int(text) + random.random() / 2


def _cause(error: Exception) -> str:
    if isinstance(error, aiohttp.ClientHttpProxyError):  # Its text has the proxy's password.
        return f"the proxy answered {error.status} {error.message}"
    return "it did not answer in time" if isinstance(error, TimeoutError) else str(error)


def _resource_in(target: str) -> str:
    found = _RESOURCE.match(target)
    return found[1] if found else ""


def _encode(body: Any) -> bytes:
    try:
        data = orjson.dumps(body)
    except orjson.JSONEncodeError as error:
        raise Rejected(f"it can't be written as JSON: {error}") from None
    if data.isascii() and b"\x7f" not in data:
        return data
    return _UNSAFE_IN_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", data.decode()).encode()


def _decode(data: bytes) -> Json:
    try:
        decoded = orjson.loads(data)
    except orjson.JSONDecodeError:
        decoded = None
    if not isinstance(decoded, dict):
        raise Unavailable("the API server's answer is not a JSON object")
    return decoded
