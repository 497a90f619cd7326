"""Renders a chart's `valuesTemplate`, whose own generated values stay as any Go template's do."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from activities.read.chart_runs import ChartRuns
from activities.read.rendered import Rendering
from crds.base import Json
from rendering.generated.charts import Keeper, Renders
from rendering.generated.memory import Memory, parts_of
from rendering.generated.reading import with_live_values
from rendering.generated.settling import History, Settled, Unrecorded
from rendering.generated.texts import decoded
from rendering.masking import strings_in
from rendering.offload import in_thread_if, is_large


class Values(NamedTuple):
    digest: str
    """It must be keyed before it is shown, as the values may hold a secret."""
    memory: str
    digest_before_rotation: str
    """The digest that the values would have if no object were rotated."""


async def settle_values(rendering: Rendering) -> Values:
    """Raises Failure."""
    saved, history = rendering.saved, rendering.history
    has_record = saved is not None and saved.generated is not None
    if saved and has_record and rendering.has_saved_inputs:
        return Values(saved.chart_values_digest, history.memory, saved.chart_values_digest)
    remembered = _without_rotated(rendering)
    settled = await _settle(rendering, replace(history, memory=remembered))
    if settled.memory and not has_record and (memory := await _from_live(rendering, settled)):
        settled = await _settle(rendering, replace(history, memory=memory, rotated=()))
    digest = before = await _digest_of(settled)
    if remembered != history.memory:
        before = await _digest_of(await _settle(rendering, history))
    return Values(digest, settled.memory, before)


async def _settle(rendering: Rendering, history: History) -> Settled:
    async def no_objects(_: list[Unrecorded]) -> Mapping[int, Json]:
        return {}

    return await rendering.settle(replace(history, is_unchanged=False), no_objects)


def _without_rotated(rendering: Rendering) -> str:
    """Returns the memory, without the values that stand in an object which is to get new ones."""
    history, saved = rendering.history, rendering.saved
    if not (history.memory and history.rotated and saved):
        return history.memory
    rotated = filter(rendering.rotates, (*saved.objects, *saved.hooks))
    text, memory = "\n".join(strings_in(list(map(decoded, rotated)))), Memory.loads(history.memory)
    calls = [c for c in memory.calls if not any(part in text for part in parts_of(c.value))]
    return replace(memory, calls=calls).dumps()


async def _from_live(rendering: Rendering, settled: Settled) -> str:
    """Returns the memory with the values that the chart has put into live objects, if it has."""
    runs, keeper = ChartRuns(rendering, settled.memory), Keeper()
    fresh = await runs.run()
    renders = Renders(fresh, fresh, await runs.run_again(), [])
    if not (live := await runs.live_versions(renders)):
        return ""
    await in_thread_if(is_large(fresh), keeper.keep, renders._replace(kept=live))
    return with_live_values(Memory.loads(settled.memory), keeper.replaced).dumps()


async def _digest_of(settled: Settled) -> str:
    values = settled.objects[0]["values"]
    return await in_thread_if(is_large(values), _digest, values)


def _digest(values: Json) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()
