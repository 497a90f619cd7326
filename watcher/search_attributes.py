"""Registers our search attributes where we may. Everything else works without them."""

import asyncio
from datetime import timedelta

import structlog
from temporalio.api.enums.v1 import IndexedValueType
from temporalio.api.operatorservice.v1 import AddSearchAttributesRequest
from temporalio.client import Client
from temporalio.service import RPCError, RPCStatusCode

from workflows.display import SEARCH_ATTRIBUTES

_TIMEOUT = timedelta(seconds=5)
_CHECKS, _CHECK_EVERY = 50, 0.3
# Each of Temporal's services reads its namespaces again every 2 s. A query shows only that the
# frontend has done so, and until the history service has too, it fails a task that sets them.
_CACHE_SECONDS = 2.5

log = structlog.get_logger()


class SearchAttributes:
    def __init__(self, temporal: Client) -> None:
        self.usable = False
        self._temporal = temporal
        self._registering: asyncio.Task[None] | None = None

    async def settled(self) -> None:
        if self._registering is None:
            self.register_again()
        if self._registering and not self._registering.done():
            await asyncio.shield(self._registering)

    def register_again(self) -> None:
        if self._registering is None or self._registering.done():
            self._registering = asyncio.create_task(self._register())

    async def look_again(self) -> None:
        """An administrator may have registered them since."""
        self.usable = self.usable or await self._are_known()

    async def _register(self) -> None:
        self.usable = await self._are_known()
        if self.usable:
            return
        try:
            await self._add()
        except RPCError as error:
            names = [key.name for key in SEARCH_ATTRIBUTES]
            log.warning("running without search attributes", names=names, error=error.message)
            return
        await asyncio.sleep(_CACHE_SECONDS)
        for _ in range(_CHECKS):
            if await self._are_known():
                self.usable = True
                return
            await asyncio.sleep(_CHECK_EVERY)

    async def _add(self) -> None:
        keyword = IndexedValueType.INDEXED_VALUE_TYPE_KEYWORD
        request = AddSearchAttributesRequest(
            namespace=self._temporal.namespace,
            search_attributes={key.name: keyword for key in SEARCH_ATTRIBUTES},
        )
        try:
            await self._temporal.operator_service.add_search_attributes(
                request, retry=True, timeout=_TIMEOUT
            )
        except RPCError as error:
            if error.status != RPCStatusCode.ALREADY_EXISTS:
                raise

    async def _are_known(self) -> bool:
        """A query tells, and needs no right beyond reading workflows."""
        query = " AND ".join(f"{key.name} = '-'" for key in SEARCH_ATTRIBUTES)
        try:
            await self._temporal.count_workflows(query, rpc_timeout=_TIMEOUT)
        except RPCError:
            return False
        return True
