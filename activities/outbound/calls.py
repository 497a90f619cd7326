"""Reads the Secret of a call, checks its URL, and makes it."""

import base64
import ssl
from collections.abc import Mapping
from typing import Any

import aiohttp

from activities.runtime.toolbox import Toolbox
from crds.names import is_operator_record
from crds.refs import ObjectRef
from kube.errors import Rejected

SECONDS = 10
_LARGEST_REPLY = 1 << 20


class CallFailed(Exception):
    """Its message has no part of a URL, a login or a reply."""


async def read_secret(tools: Toolbox, namespace: str, name: str) -> dict[str, str]:
    """Raises CallFailed, or an outage. A value may end in a line break, as from `echo`."""
    ref = ObjectRef("v1", "Secret", namespace, name)
    try:
        live = None if is_operator_record("v1", "Secret", name) else await tools.kube.find(ref)
    except Rejected as error:
        raise CallFailed(f"{ref} can't be read: {error}") from None
    if live is None:
        raise CallFailed(f"{ref} does not exist")
    data = (live.get("data") or {}).items()
    return {key: base64.b64decode(v).decode("utf-8-sig", "replace").strip() for key, v in data}


async def post(
    tools: Toolbox, namespace: str, url: str, secret: Mapping[str, str], **body: Any
) -> bytes:
    """Calls for an author in that namespace, and follows no redirect. Raises CallFailed."""
    allowed = tools.urls_allowed_in(namespace)
    if allowed and not allowed.allow(url):
        starts = " or ".join(allowed.prefixes)
        raise CallFailed(
            f"outside the trusted namespaces, a URL must start with {starts};"
            " use such a URL, or extend --chart-repositories"
        )
    try:
        body |= {"ssl": _trust(secret), "headers": _login(secret), "allow_redirects": False}
        timeout = aiohttp.ClientTimeout(total=SECONDS)
        async with (
            aiohttp.ClientSession(timeout=timeout, trust_env=True) as session,
            session.post(url, **body) as answer,
        ):
            if not 200 <= answer.status < 300:
                raise CallFailed(f"the server answers {answer.status}")
            return await _read(answer)
    except TimeoutError:
        raise CallFailed(f"the server has not answered within {SECONDS} s") from None
    except (aiohttp.ClientSSLError, ssl.SSLError):
        raise CallFailed("its certificate can't be verified; check ca.crt in the Secret") from None
    except ValueError:
        raise CallFailed("its URL or its login is malformed") from None
    except aiohttp.ClientError as error:
        raise CallFailed(f"the server can't be reached ({type(error).__name__})") from None


async def _read(answer: aiohttp.ClientResponse) -> bytes:
    content = bytearray()
    async for chunk in answer.content.iter_any():
        content += chunk
        if len(content) > _LARGEST_REPLY:
            raise CallFailed("the reply is larger than 1 MiB")
    return bytes(content)


def _trust(secret: Mapping[str, str]) -> ssl.SSLContext | bool:
    return ssl.create_default_context(cadata=secret["ca.crt"]) if secret.get("ca.crt") else True


def _login(secret: Mapping[str, str]) -> dict[str, str]:
    if token := secret.get("token"):
        return {"Authorization": f"Bearer {token}"}
    if user := secret.get("username"):
        pair = f"{user}:{secret.get('password', '')}"
        return {"Authorization": f"Basic {base64.b64encode(pair.encode()).decode()}"}
    return {}
