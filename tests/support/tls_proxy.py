"""Mutual TLS in front of the local Temporal, which speaks only plain gRPC."""

import asyncio
import ssl
import threading
from contextlib import contextmanager, suppress

from template_operator.stack.loopback import HOST, free_port


@contextmanager
def tls_proxy(upstream_port, certificate, key, client_certificate):
    """Yields the HOST:PORT on which it admits the holder of `client_certificate`."""
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_verify_locations(client_certificate)
    tls.load_cert_chain(certificate, key)
    tls.verify_mode = ssl.CERT_REQUIRED
    tls.set_alpn_protocols(["h2"])
    port, listening, done = free_port(), threading.Event(), threading.Event()

    async def relay(from_client, to_client):
        with suppress(asyncio.CancelledError):
            from_server, to_server = await asyncio.open_connection(HOST, upstream_port)
            await asyncio.gather(_copy(from_client, to_server), _copy(from_server, to_client))

    async def serve():
        server = await asyncio.start_server(relay, HOST, port, ssl=tls)
        listening.set()
        await asyncio.to_thread(done.wait)
        server.close()

    thread = threading.Thread(target=asyncio.run, args=[serve()], daemon=True)
    thread.start()
    assert listening.wait(10)
    try:
        yield f"{HOST}:{port}"
    finally:
        done.set()
        thread.join()


async def _copy(reader, writer):
    try:
        with suppress(OSError):
            while data := await reader.read(1 << 16):
                writer.write(data)
                await writer.drain()
    finally:
        writer.close()
