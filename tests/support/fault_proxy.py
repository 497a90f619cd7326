"""A loopback proxy between the operator and the real API server, which breaks chosen requests.

    proxy.rule = lambda call: proxy.lose_reply if call.method == "DELETE" else None

The rule sees each Call, and returns one of the proxy's coroutine methods, or None to relay it.
"""

import asyncio
import ssl
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import aiohttp
import yaml
from aiohttp import web
from yarl import URL

from template_operator.stack.files import write_private
from template_operator.stack.loopback import HOST, free_port

_PASSED_ON = ("Authorization", "Accept", "Content-Type", "User-Agent")
_IMPERSONATION = "impersonate-"


@dataclass(eq=False)
class Call:
    request: web.BaseRequest
    body: bytes
    status: int | None = None
    """The API server's answer, once it has given one."""
    version: str = ""
    """Passed on in place of the resourceVersion that it asks for."""
    is_abandoned: bool = False
    """Its sender hung up while it was held."""

    @property
    def method(self):
        return self.request.method

    @property
    def path(self):
        return self.request.path

    @property
    def is_watch(self):
        return "watch" in self.request.query

    @property
    def is_write(self):
        return self.method != "GET" and "dryRun" not in self.request.query

    @property
    def succeeded(self):
        return self.status is not None and self.status < 300


class FaultProxy:
    """A context manager. Run the operator with `kubeconfig`."""

    def __init__(self, stack, directory):
        self.kubeconfig = directory / "proxied.kubeconfig"
        self.rule = lambda call: None
        self.writes = []
        """The Calls that changed something, in the order of their answers."""
        self.held = []
        self.expired = []
        """The watches that the API server answered with 410."""
        self.silenced = set()
        """The watches that hear nothing any more, until their sender hangs up."""
        self._stack = stack
        self._port = free_port()
        self._watches = set()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._released = asyncio.Event()

    def __enter__(self):
        config = yaml.safe_load(self._stack.operator_kubeconfig.read_text())
        config["clusters"][0]["cluster"] = {"server": f"http://{HOST}:{self._port}"}
        write_private(self.kubeconfig, yaml.safe_dump(config))
        self._thread.start()
        self._run(self._start())
        return self

    def __exit__(self, *_):
        self._run(self._stop())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def heal(self):
        """Drops the rule. Held requests go on, if their sender is still there."""
        self.rule = lambda call: None
        self.release()

    def release(self):
        self._run(self._release())

    def silence_watches(self):
        """Each open watch becomes half-open: no event comes through, and no end. New ones work."""
        self._run(self._silence_watches())

    def cut_watches(self):
        self._run(self._cut_watches())

    @contextmanager
    def watches_expiring(self):
        """No watch works inside the block, and afterwards the API server refuses to resume any."""
        resumed = set()

        def expire_once(call):
            place = call.path, call.request.query.get("labelSelector")
            if call.is_watch and place not in resumed:
                resumed.add(place)
                return self.expire
            return None

        self.rule = lambda call: self.drop if call.is_watch else None
        self.cut_watches()
        yield
        self.rule = expire_once

    async def drop(self, call):
        """Hangs up before the API server hears of it."""
        if transport := call.request.transport:
            transport.abort()
        return web.Response(status=502)

    async def lose_reply(self, call):
        await self._fetch(call)
        return await self.drop(call)

    async def expire(self, call):
        """Has a watch start from the first version, which a restarted API server refuses."""
        call.version = "1"
        return await self._relay(call)

    async def forbid(self, call):
        """Answers 403, as RBAC does."""
        status = {"kind": "Status", "code": 403, "reason": "Forbidden", "message": "forbidden"}
        return web.json_response(status, status=403)

    async def hold(self, call):
        """Keeps the request from the API server until `heal`."""
        await self._wait_for_release(call)
        return await self._relay(call)

    async def hold_reply(self, call):
        reply = await self._fetch(call)
        await self._wait_for_release(call)
        return reply

    async def _handle(self, request):
        call = Call(request, await request.read())
        try:
            return await (self.rule(call) or self._relay)(call)
        except (aiohttp.ClientError, OSError):
            return await self.drop(call)

    async def _relay(self, call):
        return await (self._stream(call) if call.is_watch else self._fetch(call))

    async def _fetch(self, call):
        """A write that has been passed on is recorded, even if its sender then hangs up."""
        return await asyncio.shield(self._pass_on(call))

    async def _pass_on(self, call):
        async with self._send(call) as answer:
            body = await answer.read()
        call.status = answer.status
        if call.is_write and call.succeeded:
            self.writes.append(call)
        return web.Response(status=answer.status, body=body, content_type=answer.content_type)

    async def _stream(self, call):
        self._watches.add(call)
        try:
            async with self._send(call) as answer:
                reply = web.StreamResponse(status=answer.status)
                await reply.prepare(call.request)
                async for chunk in answer.content.iter_any():
                    if b'"reason":"Expired","code":410' in chunk:
                        self.expired.append(call)
                    await self._hang_if_silenced(call)
                    await reply.write(chunk)
            await self._hang_if_silenced(call)
            return reply
        except (aiohttp.ClientError, OSError):
            await self._hang_if_silenced(call)
            raise
        finally:
            self._watches.discard(call)
            self.silenced.discard(call)

    async def _hang_if_silenced(self, call):
        if call in self.silenced:
            await asyncio.Future()

    async def _silence_watches(self):
        self.silenced |= self._watches

    def _send(self, call):
        request = call.request
        url = URL(self._stack.control_plane.url + request.raw_path, encoded=True)
        if call.version:
            url = url.update_query(resourceVersion=call.version)
        headers = {key: request.headers[key] for key in _PASSED_ON if key in request.headers}
        headers |= {
            k: v for k, v in request.headers.items() if k.lower().startswith(_IMPERSONATION)
        }
        return self._session.request(call.method, url, headers=headers, data=call.body or None)

    async def _wait_for_release(self, call):
        self.held.append(call)
        try:
            await self._released.wait()
        except asyncio.CancelledError:
            call.is_abandoned = True
            raise

    async def _release(self):
        # The hang-up of a sender that was just killed must be seen before its request goes on.
        await asyncio.sleep(0.05)
        self._released.set()
        self._released = asyncio.Event()

    async def _cut_watches(self):
        for call in list(self._watches):
            await self.drop(call)

    async def _start(self):
        tls = ssl.create_default_context(cafile=self._stack.control_plane.certificate)
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=tls, limit=0), timeout=aiohttp.ClientTimeout()
        )
        # As the API server does, give up on a request whose sender has hung up.
        server = web.Server(self._handle, handler_cancellation=True, access_log=None)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, HOST, self._port, backlog=1024).start()

    async def _stop(self):
        with suppress(TimeoutError):
            await self._runner.cleanup()
        await self._session.close()

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(60)
