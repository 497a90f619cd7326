"""Connects to the cluster and to Temporal, with errors fit for a terminal."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from temporalio.client import Client as TemporalClient
from temporalio.envconfig import ClientConfig, ClientConnectConfig
from temporalio.runtime import Runtime

from kube.client import Client, connect
from kube.errors import KubeError
from template_operator.errors import CommandError
from workflows.payloads import DATA_CONVERTER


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
    """Keeps trying for `patience` seconds."""
    deadline = time.monotonic() + patience
    while True:
        try:
            return await TemporalClient.connect(
                **config, data_converter=DATA_CONVERTER, runtime=runtime
            )
        except (RuntimeError, ValueError) as error:
            if time.monotonic() >= deadline:
                raise CommandError(
                    f"can't connect to Temporal at {config.get('target_host')}: {error}"
                ) from None
            await asyncio.sleep(1)
