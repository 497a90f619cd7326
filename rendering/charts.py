"""Pulls each chart once, and keeps the archives apart by the credentials that fetched them."""

import asyncio
import hashlib
import json
import os
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from crds.base import Json
from crds.conditions import Reason
from crds.template import ChartRepository
from rendering import limits
from rendering.allowed_urls import AllowedUrls
from rendering.engines.helm import Pull
from rendering.errors import ChartUnavailable, RenderError
from rendering.fault import Fault
from rendering.masking import Masker, decode_base64, plain_text
from rendering.offload import in_thread_if, is_large
from rendering.sandbox.process import Process, encode
from rendering.sandbox.shares import Quotas, Shares

# A pull mostly waits, so all that run count as active.
_QUOTAS = Quotas(total=6, active=6, shared=3, per_namespace=2, per_template=2)
_KEPT_ARCHIVES = 200
_ABANDONED_AFTER_SECONDS = 3600
_DOCKER_HUB = ("docker.io", "index.docker.io", "registry-1.docker.io")

Credentials = tuple[str, str]


class ChartCache:
    """Each pull gets a process of its own, apart from those that render."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.absolute()
        self._shares = Shares(_QUOTAS)
        self._pulls: dict[tuple[str, Path], asyncio.Task[None]] = {}

    async def archive(
        self,
        chart: ChartRepository,
        secret: Json | None,
        helm: Path,
        namespace: str,
        allowed: AllowedUrls | None,
    ) -> Path:
        """Raises RenderError. A pull counts against the share of `namespace`.

        Concurrent calls for one chart share a pull, but only within a namespace: another
        namespace's pull may be queued behind its hanging ones.
        """
        credentials = await in_thread_if(is_large(secret), _credentials, chart, secret)
        if allowed and not allowed.allow_chart(chart.url, chart.name):
            raise RenderError(
                Reason.TEMPLATE_EXECUTION_FAILED, plain_text(allowed.refusal(chart.url))
            )
        # What a trusted Template has pulled may have come by a way that is closed to others.
        guard = [allowed.prefixes] if allowed else []
        identity = json.dumps([chart.url, chart.name, chart.version, credentials, *guard])
        path = self._folder / f"{hashlib.sha256(identity.encode()).hexdigest()}.tgz"
        with suppress(FileNotFoundError):
            os.utime(path)
            return path
        key = namespace, path
        if key not in self._pulls:
            pull = self._pull(chart, credentials, helm, path, namespace, allowed)
            self._pulls[key] = asyncio.create_task(pull)
            self._pulls[key].add_done_callback(lambda task: self._forget(key, task))
        await asyncio.shield(self._pulls[key])
        return path

    async def close(self) -> None:
        pulls = list(self._pulls.values())
        for pull in pulls:
            pull.cancel()
        await asyncio.gather(*pulls, return_exceptions=True)

    def _forget(self, key: tuple[str, Path], pull: asyncio.Task[None]) -> None:
        del self._pulls[key]
        if not pull.cancelled():
            pull.exception()  # Keeps asyncio from logging it if every caller has given up.

    async def _pull(
        self,
        chart: ChartRepository,
        credentials: Credentials | None,
        helm: Path,
        path: Path,
        namespace: str,
        allowed: AllowedUrls | None,
    ) -> None:
        try:
            async with self._shares.place(namespace, f"{namespace}/{chart.url}"):
                if not path.exists():  # Another namespace may have pulled it meanwhile.
                    await self._download(chart, credentials, helm, path, allowed)
        except OSError as error:
            raise _unavailable(chart, f"the chart cache is unusable: {error}") from None
        except Fault as fault:
            secrets = [credentials[1], ":".join(credentials)] if credentials else []
            cause = await asyncio.to_thread(Masker(secrets).mask_ends, fault.detail)
            raise _unavailable(chart, cause) from None
        await asyncio.to_thread(self._evict)

    async def _download(
        self,
        chart: ChartRepository,
        credentials: Credentials | None,
        helm: Path,
        path: Path,
        allowed: AllowedUrls | None,
    ) -> None:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(
            prefix="pull-", dir=self._folder, ignore_cleanup_errors=True
        ) as scratch:
            job = Pull(
                program=str(helm),
                url=chart.url,
                name=chart.name,
                version=chart.version,
                credentials=credentials,
                scratch=scratch,
                destination=str(path),
                allowed_urls=list(allowed.prefixes) if allowed else [],
            )
            request = await encode("guarded_pull" if allowed else "pull", job, limits.HELM_SECONDS)
            process = Process()
            try:
                (await process.ask(request, limits.HELM_SECONDS)).unwrap()
            finally:
                await process.stop()

    def _evict(self) -> None:
        with suppress(OSError):  # Another process may be evicting too.
            archives = sorted(self._folder.glob("*.tgz"), key=lambda path: path.stat().st_mtime)
            for archive in archives[:-_KEPT_ARCHIVES]:
                archive.unlink()
            # A process that was killed in the middle of a pull has left credentials there.
            for scratch in self._folder.glob("pull-*"):
                if time.time() - scratch.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                    shutil.rmtree(scratch)


def _credentials(chart: ChartRepository, secret: Json | None) -> Credentials | None:
    try:
        url = urlsplit(chart.url)
    except ValueError:
        raise _unavailable(chart, "the URL is malformed") from None
    if url.username is not None:
        raise _unavailable(chart, "move the credentials from the URL to auth.secretRef")
    if chart.auth is None or chart.auth.secret_ref is None:
        return None
    name = f"Secret {chart.auth.secret_ref.name}"
    if secret is None:
        raise _unavailable(chart, f"{name} does not exist in the Template's namespace")
    data = {key: decode_base64(value or "") for key, value in (secret.get("data") or {}).items()}
    username, password = data.get("username"), data.get("password")
    if username and password:
        # `echo` and editors leave a line break at the end.
        return username.rstrip("\r\n"), password.rstrip("\r\n")
    if login := _docker_login(data.get(".dockerconfigjson") or "", url.netloc):
        return login
    problem = f"{name} needs username and password, or a .dockerconfigjson for {url.netloc}"
    raise _unavailable(chart, problem)


def _docker_login(config: str, host: str) -> Credentials | None:
    """Only the host's own entry is used: the rest of such a file can name programs to run."""
    try:
        entries: list[tuple[str, Any]] = list(json.loads(config)["auths"].items())
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return None
    hosts = _DOCKER_HUB if host in _DOCKER_HUB else (host,)
    for server, entry in entries:
        if server.rpartition("://")[2].partition("/")[0] not in hosts:
            continue
        match entry:
            case {"username": str(username), "password": str(password)} if password:
                return username, password
            case {"auth": str(encoded)} if ":" in (pair := decode_base64(encoded) or ""):
                username, _, password = pair.partition(":")
                return username, password
    return None


def _unavailable(chart: ChartRepository, cause: str) -> ChartUnavailable:
    scheme, _, address = chart.url.partition("://")
    url = f"{scheme}://{address.rpartition('@')[2]}"
    message = f"can't pull chart {chart.name} {chart.version} from {url}: {cause}"
    return ChartUnavailable(plain_text(message))
