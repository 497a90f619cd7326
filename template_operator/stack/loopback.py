"""Ports and health probes on 127.0.0.1."""

import http.client
import random
import socket
import ssl
from collections.abc import Mapping
from contextlib import closing

from template_operator.errors import CommandError

HOST = "127.0.0.1"

# Below the ephemeral range, so that no outgoing connection takes a port during a restart.
_PORTS = range(15000, 30000)
_handed_out: set[int] = set()


def free_port(preferred: int | None = None) -> int:
    """`preferred` if nothing listens on it, else a port not handed out before."""
    port = preferred
    while port is None or _bind_error(port):
        # SystemRandom, because processes that seed `random` alike must not pick alike.
        candidate = random.SystemRandom().choice(_PORTS)
        port = None if candidate in _handed_out else candidate
    _handed_out.add(port)
    return port


def require_free(port: int, purpose: str) -> None:
    """Without this, a probe could take someone else's server for ours."""
    if error := _bind_error(port):
        raise CommandError(f"can't use {HOST}:{port} for {purpose}: {error}")


def answers(
    port: int,
    path: str,
    tls: ssl.SSLContext | None = None,
    headers: Mapping[str, str] | None = None,
) -> bool:
    """Whether a GET gives 200. Not urllib, which would send it through the user's proxy."""
    connection = (
        http.client.HTTPSConnection(HOST, port, timeout=5, context=tls)
        if tls
        else http.client.HTTPConnection(HOST, port, timeout=5)
    )
    try:
        with closing(connection):
            connection.request("GET", path, headers=headers or {})
            return connection.getresponse().status == http.HTTPStatus.OK
    except (OSError, http.client.HTTPException):
        return False


def _bind_error(port: int) -> Exception | None:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((HOST, port))
        except (OSError, OverflowError) as error:
            return error
    return None
