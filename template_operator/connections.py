"""Connects to the cluster and to Temporal, with errors fit for a terminal."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

import structlog
from temporalio.client import Client as TemporalClient
from temporalio.envconfig import ClientConfig, ClientConnectConfig
from temporalio.runtime import Runtime
from temporalio.service import HttpConnectProxyConfig
from yarl import URL

from kube.client import Client, connect
from kube.errors import KubeError
from kube.proxies import proxy_from_environment
from template_operator.errors import CommandError
from workflows.payloads import DATA_CONVERTER

_PROXY_SECONDS = 10
_SILENT_SECONDS = 3


@asynccontextmanager
async def connect_cluster(kubeconfig: str | None, context: str | None) -> AsyncIterator[Client]:
    try:
        async with connect(kubeconfig, context) as kube:
            yield kube
    except KubeError as error:
        raise CommandError(str(error)) from None


def temporal_config() -> ClientConnectConfig | None:
    """From the standard variables and configuration file. None if they name no address."""
    try:
        config = ClientConfig.load_client_connect_config()
    except (RuntimeError, ValueError, OSError) as error:
        raise CommandError(f"can't use the Temporal settings: {error}") from None
    return config if config.get("target_host") else None


def require_temporal_config() -> ClientConnectConfig:
    if config := temporal_config():
        return config
    raise CommandError("no Temporal is configured: set TEMPORAL_ADDRESS to its HOST:PORT")


async def connect_temporal(
    config: ClientConnectConfig, *, patience: float = 0, runtime: Runtime | None = None
) -> TemporalClient:
    """Keeps trying for `patience` seconds, and meanwhile logs each new cause."""
    deadline, told = time.monotonic() + patience, set()

    def tell(cause: str) -> None:
        if patience and cause not in told:
            told.add(cause)
            address = config.get("target_host")
            structlog.get_logger().warning(
                "can't connect to Temporal", address=address, cause=cause
            )

    while True:
        # An attempt at an address that drops packets takes minutes to fail.
        silence = asyncio.get_running_loop().call_later(_SILENT_SECONDS, tell, "it does not answer")
        try:
            return await _connect(config, runtime)
        except (RuntimeError, ValueError) as error:
            tell(str(error))
            if time.monotonic() >= deadline:
                raise CommandError(
                    f"can't connect to Temporal at {config.get('target_host')}: {error}"
                ) from None
        finally:
            silence.cancel()
        await asyncio.sleep(1)


async def _connect(config: ClientConnectConfig, runtime: Runtime | None) -> TemporalClient:
    """Through HTTPS_PROXY, as Temporal's own command does, and directly if that fails.

    A proxy that was set for chart repositories need not lead to a Temporal in the cluster.
    """
    connect = partial(
        TemporalClient.connect, **config, data_converter=DATA_CONVERTER, runtime=runtime
    )
    try:
        proxy = _proxy_to(config.get("target_host", ""))
    except ValueError as error:
        problem = str(error)
    else:
        if proxy is None:
            return await connect()
        try:
            async with asyncio.timeout(_PROXY_SECONDS):
                return await connect(http_connect_proxy_config=proxy)
        except (RuntimeError, TimeoutError) as error:
            problem = f"through the proxy {proxy.target_host}: {str(error) or 'no answer'}"
    try:
        client = await connect()
    except RuntimeError as error:
        raise RuntimeError(f"{problem}; directly: {error}") from None
    if structlog.is_configured():  # In a command, it would print to standard output.
        structlog.get_logger().warning(
            "reached Temporal only without the proxy: add it to NO_PROXY", problem=problem
        )
    return client


def _proxy_to(address: str) -> HttpConnectProxyConfig | None:
    proxy = proxy_from_environment(URL(f"https://{address.rpartition('://')[2]}"))
    if proxy is None:
        return None
    if proxy.scheme != "http":
        raise ValueError("for Temporal, HTTPS_PROXY must be an http:// URL")
    login = (proxy.user, proxy.password or "") if proxy.user else None
    return HttpConnectProxyConfig(f"{proxy.host_subcomponent}:{proxy.port}", login)
