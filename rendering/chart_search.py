"""Tells what a chart may do, by the text of its files and of the values that it is given."""

from collections.abc import Awaitable, Callable, MutableMapping
from dataclasses import dataclass
from typing import Any

from rendering.chart_apis import groups_in_text
from rendering.chart_functions import Generators, generators_in_text
from rendering.offload import in_thread_if, is_large

Findings = MutableMapping[tuple[str, str], Any]
"""This has the results of earlier searches, by the job's name and the archive's path."""


@dataclass(frozen=True)
class ChartSearch:
    """Its methods raise RenderError. The values count too, since a chart can run a text in them."""

    archive: str
    run_job: Callable[[str], Awaitable[Any]]
    findings: Findings

    async def generators(self, values: object) -> Generators:
        in_chart = await self._find("generators")
        in_values = await in_thread_if(is_large(values), lambda: generators_in_text(str(values)))
        return Generators(*map(any, zip(in_chart, in_values, strict=True)))

    async def api_groups(self, values: object) -> list[str]:
        """Returns marks of the API groups that the chart may ask about."""
        if (in_chart := await self._find("api_groups")) is None:
            return []
        in_values = await in_thread_if(is_large(values), lambda: groups_in_text(str(values)))
        return sorted({*in_chart, *in_values})

    async def may_ask_the_cluster(self) -> bool:
        return bool(await self._find("asks"))

    async def _find(self, job: str) -> Any:
        if (key := (job, self.archive)) not in self.findings:
            self.findings[key] = await self.run_job(job)
        return self.findings[key]
