"""Renders that each keep to their own limit also stay within the worker's together."""

import asyncio
import sys
from contextlib import ExitStack

import psutil
import pytest

from rendering.limits import MIB
from rendering.renderer import Renderer
from rendering.sandbox.memory_budget import MARGIN, Claim, MemoryBudget
from tests.rendering.builders import config_map, instance, render, template

HOLD = "import sys; held = b'x' * int(sys.argv[1]); print(flush=True); sys.stdin.read()"
SLOW = "{% for _ in range(40) %}{% for _ in range(50000) %}{% endfor %}{% endfor %}"


def memory_in_use():
    own = psutil.Process()
    return sum(process.memory_info().rss for process in (own, *own.children(recursive=True)))


async def holding(size):
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-c", HOLD, str(size), stdin=pipe, stdout=pipe
    )
    await process.stdout.readline()
    return process


@pytest.mark.parametrize(("spared", "stopped"), [(None, 2), (2, 1)])
async def test_the_largest_job_that_is_not_spared_is_stopped_and_no_other(spared, stopped):
    processes = [await holding(size * MIB) for size in (20, 150, 200)]
    claims = [Claim(is_spared=number == spared) for number in range(3)]
    budget = MemoryBudget(memory_in_use() + MARGIN - 75 * MIB)
    try:
        with ExitStack() as watched:
            for process, claim in zip(processes, claims, strict=True):
                watched.enter_context(budget.watching(process, claim))
            await asyncio.wait_for(processes[stopped].wait(), 60)
    finally:
        for process in processes:
            process.stdin.close()
            await process.wait()

    assert [claim.was_stopped for claim in claims] == [number == stopped for number in range(3)]


async def test_renders_all_succeed_however_short_memory_is(tmp_path):
    async def render_for(number):
        bound = instance()
        bound.metadata.namespace = f"team-{number}"
        source = template(f"t{number}", jinja2=f"{SLOW}\n{config_map('a: b')}")
        return await render(renderer, source, bound)

    async with Renderer(None, tmp_path, processes=3, memory_limit=1) as renderer:
        renders = await asyncio.gather(*map(render_for, range(3)))

    assert [obj["data"] for [obj] in renders] == [{"a": "b"}] * 3
