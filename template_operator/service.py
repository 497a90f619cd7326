"""Wires the watcher and the worker into a process that ends cleanly on SIGTERM."""

import asyncio
import gc
import hashlib
import logging
import os
import signal
import socket
import sys
from collections.abc import Callable, Coroutine
from contextlib import AsyncExitStack, suppress
from functools import partial
from importlib import import_module
from importlib.metadata import version
from typing import Any

import structlog
import uvloop
from prometheus_client import REGISTRY
from temporalio.client import Client as TemporalClient
from temporalio.envconfig import ClientConnectConfig
from temporalio.runtime import (
    LogForwardingConfig,
    LoggingConfig,
    PrometheusConfig,
    Runtime,
    TelemetryConfig,
    TelemetryFilter,
)

from crds.names import LEASE
from crds.principals import is_trusted
from kube.client import Client
from kube.errors import KubeError
from kube.lease import Lease
from rendering.allowed_urls import AllowedUrls
from template_operator.connections import (
    connect_cluster,
    connect_temporal,
    require_temporal_config,
    temporal_config,
)
from template_operator.endpoints import sdk_socket_address, serving
from template_operator.errors import CommandError
from template_operator.instance_policies import install_policies
from template_operator.logs import configure_logging
from template_operator.settings import Settings, amount_of, bytes_in, state_dir_of, trusted_set
from template_operator.stack.temporal import TemporalServer
from template_operator.temporal_probe import PROBE_SECONDS, TemporalProbe, temporal_problem
from template_operator.tenant_role import ensure_tenant_role
from watcher.checkpoint import Checkpoint
from watcher.metrics import WatcherMetrics
from watcher.temporal import Workflows
from watcher.watcher import Watcher

Job = Callable[[], Coroutine[Any, Any, None]]

_TEMPORAL_PATIENCE = 30

log = structlog.get_logger()


def serve(settings: Settings, *, watches: bool, works: bool) -> None:
    configure_logging(settings.log_level, settings.log_format)
    if works:  # A watcher alone is a tenth smaller without the steps.
        import_module("template_operator.worker")
    # Modules live for ever, and a pass makes much short-lived garbage but few cycles.
    gc.freeze()
    # A workflow that leaves the cache is an old cycle, so full collections must not get rarer too.
    gc.set_threshold(10_000, 3, 1)
    # Large inputs are handled in threads, which would otherwise keep the event loop waiting.
    sys.setswitchinterval(0.0005)
    uvloop.run(_until_signalled(Service(settings, watches=watches, works=works).run))


async def _until_signalled(job: Job) -> None:
    task = asyncio.create_task(job())

    def stop() -> None:
        if not task.cancelling():
            log.info("shutting down")
            task.cancel()

    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop)
    with suppress(asyncio.CancelledError):
        await task


async def _together(*jobs: Job) -> None:
    try:
        async with asyncio.TaskGroup() as group:
            for job in jobs:
                group.create_task(job())
    except* CommandError as errors:
        raise errors.exceptions[0] from None


class Service:
    def __init__(self, settings: Settings, *, watches: bool, works: bool) -> None:
        self._settings = settings
        self._watches = watches
        self._works = works
        self._embedded: TemporalServer | None = None
        self._connections: tuple[Client, TemporalClient] | None = None
        self._lease: Lease | None = None
        self._watcher: Watcher | None = None

    async def run(self) -> None:
        settings = self._settings
        async with AsyncExitStack() as stack:
            kube = await stack.enter_async_context(
                connect_cluster(settings.kubeconfig, settings.context)
            )
            if settings.http_address:
                await stack.enter_async_context(serving(settings.http_address, self._problem))
            if self._works:
                await ensure_tenant_role(kube)
            runtime = _runtime(settings)
            config = await self._temporal_config(stack)
            temporal = await connect_temporal(config, patience=_TEMPORAL_PATIENCE, runtime=runtime)
            await _together(*self._jobs(kube, temporal))

    def _jobs(self, kube: Client, temporal: TemporalClient) -> list[Job]:
        namespace = self._settings.namespace or kube.transport.credentials.own_namespace
        trusted = trusted_set(self._settings.trusted_namespaces, namespace)
        log.info(
            "started",
            namespace=namespace,
            trusted_namespaces=sorted(trusted),
            http=self._settings.http_address,
        )
        self._connections = kube, temporal
        worker: list[Job] = (
            [partial(self._work, kube, temporal, namespace, trusted)] if self._works else []
        )
        if not self._watches:
            return worker
        lease = self._lease = Lease(kube, namespace, LEASE, f"{socket.gethostname()}-{os.getpid()}")
        watcher = partial(self._watch, kube, temporal, namespace, trusted, lease)
        if self._embedded:
            # Two embedded servers would each run a workflow for the same instance.
            return [partial(lease.lead, partial(_together, watcher, *worker)), self._mind_embedded]
        return [partial(lease.lead, watcher), *worker]

    async def _temporal_config(self, stack: AsyncExitStack) -> ClientConnectConfig:
        if not (self._watches and self._works):
            return require_temporal_config()
        if config := temporal_config():
            return config
        state_dir = state_dir_of(self._settings)
        server = self._embedded = TemporalServer(
            state_dir, self._settings.temporal_port, self._settings.temporal_ui_port
        )
        stack.callback(server.stop)
        try:
            await asyncio.to_thread(server.start)
        except CommandError as error:  # The slim image has none, for example.
            problem = "TEMPORAL_ADDRESS is not set, and no embedded Temporal can be started"
            raise CommandError(f"{problem}: {error}") from None
        log.warning(
            "TEMPORAL_ADDRESS is not set: started an embedded Temporal, which is for trying out",
            address=server.address,
            ui=server.ui_url,
            state_dir=str(state_dir),
        )
        return {"target_host": server.address}

    async def _mind_embedded(self) -> None:
        while self._embedded:
            self._embedded.process.check()
            await asyncio.sleep(1)

    async def _work(
        self, kube: Client, temporal: TemporalClient, namespace: str, trusted: frozenset[str]
    ) -> None:
        from activities.runtime.toolbox import Toolbox
        from template_operator.worker import new_renderer, work

        # Their pending steps would come to this worker before any watcher has the Lease.
        await Workflows(temporal, self._settings.task_queue).end_replaced_runs()
        memory_limit = bytes_in(self._settings.memory_limit)
        async with new_renderer(state_dir_of(self._settings), memory_limit) as renderer:
            tools = Toolbox(
                kube,
                renderer,
                trusted,
                self._settings.adopt_existing,
                namespace,
                amount_of(self._settings.prune_limit),
                AllowedUrls.parse(self._settings.chart_repositories),
            )
            with suppress(KubeError):  # The first pass tries again.
                await tools.seals.load()
            await work(temporal, tools, self._settings)

    async def _watch(
        self,
        kube: Client,
        temporal: TemporalClient,
        namespace: str,
        trusted: frozenset[str],
        lease: Lease,
    ) -> None:
        self._watcher = Watcher(
            kube,
            Workflows(temporal, self._settings.task_queue),
            namespace=namespace,
            trusts=partial(is_trusted, trusted),
            sweep_seconds=self._settings.sweep_interval,
            bulk_slots=self._settings.bulk_concurrency,
            resync_seconds=self._settings.resync_interval,
            checkpoint=Checkpoint.read(lease.memo, _digest_of(self._settings)),
        )
        lease.next_memo = self._watcher.checkpoint
        probe = TemporalProbe(temporal)
        lease.next_problem = lambda: probe.report
        metrics = WatcherMetrics(self._watcher, lambda: probe.report is None)
        REGISTRY.register(metrics)
        try:
            await _together(self._watcher.run, probe.run, partial(install_policies, kube))
        finally:
            REGISTRY.unregister(metrics)
            self._watcher = None

    async def _problem(self) -> str | None:
        """Asks both servers now. A watcher that is standing by is ready."""
        if self._connections is None:
            return "connecting to Temporal"
        kube, temporal = self._connections
        if problem := await _cluster_problem(kube) or await temporal_problem(temporal):
            return problem
        if self._lease and (self._lease.error or not self._lease.tried):
            return f"can't use the Lease: {self._lease.error or 'not tried yet'}"
        if self._lease and self._lease.held:
            if self._watcher is None:
                return "the watcher is starting"
            return self._watcher.problem or self._watcher.signal_problem
        return None


def _digest_of(settings: Settings) -> str:
    """Of the version, and of the flags that decide what a pass does and where it runs."""
    flags = settings.trusted_namespaces, settings.adopt_existing, settings.prune_limit
    text = repr(
        (version("template-operator"), settings.task_queue, *flags, settings.chart_repositories)
    )
    return hashlib.sha256(text.encode()).hexdigest()[:12]


async def _cluster_problem(kube: Client) -> str | None:
    try:
        async with asyncio.timeout(PROBE_SECONDS):
            await kube.transport.request("GET", "/api")  # Unlike /version, it needs a login.
    except (KubeError, TimeoutError) as error:
        return f"the API server fails: {str(error) or 'no answer'}"
    return None


def _runtime(settings: Settings) -> Runtime:
    metrics = None
    if address := settings.sdk_metrics_address:
        address = sdk_socket_address(address)
        metrics = PrometheusConfig(
            address, counters_total_suffix=True, unit_suffix=True, durations_as_seconds=True
        )
    forwarded = LoggingConfig(
        TelemetryFilter(core_level="WARN", other_level="ERROR"),
        LogForwardingConfig(logging.getLogger("temporalio.core")),
    )
    try:
        return Runtime(telemetry=TelemetryConfig(logging=forwarded, metrics=metrics))
    except (RuntimeError, ValueError) as error:
        raise CommandError(f"can't serve the SDK's metrics on {address}: {error}") from None
