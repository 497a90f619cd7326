"""Keeps a few child processes, and adds more for as long as some are stuck."""

import asyncio
import marshal
import os
import signal
import sys
import weakref
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from rendering import limits
from rendering.fault import Fault
from rendering.sandbox import wire

# A job that has run this long gives up its turn, and the next job gets a new child.
_PATIENCE_SECONDS = 0.5
_EXTRA_PROCESSES = 8
_IDLE_EXTRA_SECONDS = 5.0
# Children get none of the operator's own credentials, only what Python and Helm's pulls need.
_INHERITED = (
    *("PATH", "PYTHONHOME", "LD_LIBRARY_PATH", "TMPDIR", "TZ", "SSL_CERT_FILE", "SSL_CERT_DIR"),
    *("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"),
)


class Pool:
    def __init__(self, processes: int) -> None:
        self._size = processes
        self._turns = asyncio.Semaphore(processes)
        self._places = asyncio.Semaphore(processes + _EXTRA_PROCESSES)
        self._shares: weakref.WeakValueDictionary[str, asyncio.Semaphore] = (
            weakref.WeakValueDictionary()
        )
        self._idle: list[asyncio.subprocess.Process] = []
        self._living: set[asyncio.subprocess.Process] = set()
        self._exits: set[asyncio.Task[Any]] = set()
        self._trim_timer: asyncio.TimerHandle | None = None

    async def run(self, name: str, job: Any, *, seconds: int, owner: str) -> Any:
        """The job's result, or its Fault. No `owner` can take up the whole pool."""
        request = wire.frame((name, seconds, job))
        share = self._shares.setdefault(owner, asyncio.Semaphore(self._size + 2))
        async with share, self._places, self._turn():
            result, fault = await self._exchange(request, seconds)
        if fault is not None:
            raise Fault(**fault)
        return result

    async def close(self) -> None:
        if self._trim_timer is not None:
            self._trim_timer.cancel()
        self._idle.clear()
        for child in list(self._living):
            self._kill(child)
        await asyncio.gather(*self._exits)

    @asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        await self._turns.acquire()
        held = True

        def release() -> None:
            nonlocal held
            if held:
                held = False
                self._turns.release()

        timer = asyncio.get_running_loop().call_later(_PATIENCE_SECONDS, release)
        try:
            yield
        finally:
            timer.cancel()
            release()

    async def _exchange(self, request: bytes, seconds: int, *, retry: bool = True) -> Any:
        child = self._idle.pop() if self._idle and retry else await self._start()
        reusable = False
        try:
            async with asyncio.timeout(seconds):
                result, fault, retire = await _ask(child, request)
            reusable = not retire
            return result, fault
        except TimeoutError:
            raise Fault("limit", f"stopped at the time limit of {seconds} s") from None
        except (asyncio.IncompleteReadError, ConnectionError):
            if not retry:
                detail = f"the render process died; it may use {limits.MEMORY_BYTES >> 20} MiB"
                raise Fault("limit", detail) from None
        finally:
            if reusable:
                self._rest(child)
            else:
                self._kill(child)
        # It may have been killed for no fault of this job, even while it was idle.
        return await self._exchange(request, seconds, retry=False)

    async def _start(self) -> asyncio.subprocess.Process:
        environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        search_path = [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH", "")]
        child = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "rendering.sandbox.child"),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.DEVNULL,  # A traceback could quote a secret.
            env=environment | {"PYTHONPATH": os.pathsep.join(filter(None, search_path))},
            start_new_session=True,  # One signal then ends a child together with its Helm.
        )
        self._living.add(child)
        return child

    def _rest(self, child: asyncio.subprocess.Process) -> None:
        # Last in, first out: the same few children stay warm, and the extras stay unused.
        self._idle.append(child)
        if len(self._idle) > self._size and self._trim_timer is None:
            loop = asyncio.get_running_loop()
            self._trim_timer = loop.call_later(_IDLE_EXTRA_SECONDS, self._trim)

    def _trim(self) -> None:
        self._trim_timer = None
        while len(self._idle) > self._size:
            self._kill(self._idle.pop(0))

    def _kill(self, child: asyncio.subprocess.Process) -> None:
        if child not in self._living:
            return
        self._living.remove(child)
        if child.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGKILL)
        exit_ = asyncio.create_task(_reap(child))
        self._exits.add(exit_)
        exit_.add_done_callback(self._exits.discard)


async def _ask(child: asyncio.subprocess.Process, request: bytes) -> Any:
    assert child.stdin is not None and child.stdout is not None
    if child.stdin.is_closing():
        raise ConnectionResetError
    child.stdin.write(request)
    await child.stdin.drain()
    header = await child.stdout.readexactly(wire.HEADER_SIZE)
    return marshal.loads(await child.stdout.readexactly(wire.length(header)))


async def _reap(child: asyncio.subprocess.Process) -> None:
    assert child.stdin is not None and child.stdout is not None
    child.stdin.close()
    # asyncio reports the exit only once the pipes are closed, which unread output prevents.
    with suppress(RuntimeError):
        await child.stdout.read()
    await child.wait()
