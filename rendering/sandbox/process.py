"""One child process, as the operator sees it."""

import asyncio
import os
import signal
import subprocess
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from rendering import limits
from rendering.fault import Fault
from rendering.offload import LARGE, in_thread_if, is_large
from rendering.sandbox import wire
from rendering.sandbox.time_limit import TICK_SECONDS, TimeLimit, longest

# A third of the normal share of a busy core. With less, a large render that is sound would
# crawl on a loaded machine.
_LOW_PRIORITY = 5
_LOAD_SECONDS = 60
_EXIT_POLL_SECONDS = 0.01
_COMMAND = (sys.executable, "-P", "-m", "rendering.sandbox.child")
# Children get none of the operator's own credentials, only what Python and Helm's pulls need.
_INHERITED = (
    *("PATH", "PYTHONHOME", "LD_LIBRARY_PATH", "TMPDIR", "TZ", "SSL_CERT_FILE", "SSL_CERT_DIR"),
    *("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"),
)


class Died(Fault):
    """The process ended without an answer."""

    def __init__(self) -> None:
        memory = limits.MEMORY_BYTES // limits.MIB
        super().__init__("limit", f"the render process died; it may use {memory} MiB")


class Reply(NamedTuple):
    result: Any
    fault: dict[str, Any] | None
    retire: bool
    """The process has grown, and should not get another job."""

    def unwrap(self) -> Any:
        if self.fault is not None:
            raise Fault(**self.fault)
        return self.result


class Process:
    """Starts in the background. It does one job at a time, and must be stopped if one raises."""

    def __init__(self, engines: Iterable[str] = ()) -> None:
        self._engines: set[str] = set()
        self._spawning = asyncio.create_task(_spawn())
        self._loading = asyncio.create_task(self._load(set(engines)))

    @property
    def pid(self) -> int:
        """Known once `prepare` has returned."""
        return self._spawning.result().pid

    def kill(self) -> None:
        """Ends the job with Died. The process must still be stopped."""
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)

    async def prepare(self, engine: str) -> None:
        """Returns once the process has imported the engine. Raises Fault."""
        await self._loading
        await self._load({engine})

    async def ask(self, request: bytes, seconds: int) -> Reply:
        """Raises Fault at the time limit, or Died."""
        process = await asyncio.shield(self._spawning)
        limit = TimeLimit(process.pid, seconds)
        try:
            async with limit.enforced():
                body = await _exchange(process, request)
        except TimeoutError:
            raise limit.fault from None
        except (asyncio.IncompleteReadError, ConnectionError):
            raise Died from None
        return Reply(*await in_thread_if(len(body) > LARGE, wire.parse, body))

    def lower_priority(self) -> None:
        """For the process and its Helm, and for good: raising it again takes a privilege."""
        with suppress(OSError):
            niceness = os.getpriority(os.PRIO_PROCESS, 0) + _LOW_PRIORITY
            os.setpriority(os.PRIO_PGRP, self.pid, niceness)

    async def stop(self) -> None:
        """Kills the process and its Helm, and waits for the exit."""
        self._loading.cancel()
        process, _ = await asyncio.gather(self._spawning, self._loading, return_exceptions=True)
        if isinstance(process, BaseException):
            return
        # A child that has only just started does not lead a process group yet.
        for kill in (os.kill, os.killpg) if process.returncode is None else ():
            with suppress(ProcessLookupError, PermissionError):
                kill(process.pid, signal.SIGKILL)
        assert process.stdin is not None and process.stdout is not None
        process.stdin.close()
        # asyncio reports the exit only once the pipes are closed, which unread output prevents.
        with suppress(RuntimeError):
            await process.stdout.read()
        await process.wait()
        await _collect_orphans(process.pid)

    async def _load(self, engines: set[str]) -> None:
        for engine in engines - self._engines:
            await self.ask(await encode("load", engine, _LOAD_SECONDS), _LOAD_SECONDS)
            self._engines.add(engine)


async def encode(name: str, job: Any, seconds: int) -> bytes:
    """The request for one of `jobs.JOBS`. Raises Fault."""
    try:
        return await in_thread_if(is_large(job), _frame, name, job, seconds)
    except RecursionError:
        raise Fault("limit", limits.TOO_DEEP) from None


def run_blocking(name: str, job: Any, seconds: int) -> Any:
    """Does one job in a new process, for a caller in a thread. Raises Fault."""
    request = _frame(name, job, seconds)
    pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
    with (
        subprocess.Popen(
            _COMMAND, stdin=pipe, stdout=pipe, stderr=nowhere, env=_environment()
        ) as process,
        ThreadPoolExecutor(1) as thread,
    ):
        limit = TimeLimit(process.pid, seconds)
        exchange = thread.submit(process.communicate, request)
        while not wait([exchange], TICK_SECONDS).done:
            if not limit.tick():
                process.kill()
                raise limit.fault
    if process.returncode:
        raise Died
    return Reply(*wire.parse(exchange.result()[0][wire.HEADER_SIZE :])).unwrap()


def _frame(name: str, job: Any, seconds: int) -> bytes:
    return wire.frame((name, longest(seconds), job))


def _environment() -> dict[str, str]:
    inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    search_path = [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH", "")]
    return inherited | {"PYTHONPATH": os.pathsep.join(filter(None, search_path))}


async def _spawn() -> asyncio.subprocess.Process:
    return await asyncio.create_subprocess_exec(
        *_COMMAND,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,  # A traceback could quote a secret.
        env=_environment(),
    )


async def _collect_orphans(group: int) -> None:
    """As PID 1 we inherit a dead child's Helm, which stays a zombie until we wait for it."""
    with suppress(ChildProcessError, ProcessLookupError):
        while True:
            if os.waitpid(-group, os.WNOHANG) == (0, 0):
                os.killpg(group, signal.SIGKILL)
                await asyncio.sleep(_EXIT_POLL_SECONDS)


async def _exchange(process: asyncio.subprocess.Process, request: bytes) -> bytes:
    assert process.stdin is not None and process.stdout is not None
    if process.stdin.is_closing():
        raise ConnectionResetError
    process.stdin.write(request)
    await process.stdin.drain()
    header = await process.stdout.readexactly(wire.HEADER_SIZE)
    return await process.stdout.readexactly(wire.length(header))
