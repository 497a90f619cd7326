"""A template that runs away fails alone, and no process is left behind."""

import asyncio
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from rendering import limits
from rendering.errors import RenderError
from rendering.sandbox import pool
from tests.rendering.builders import config_map, render, template

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

LOOP = "{{ range 1000000000000 }}{{ end }}"
FINE = template(name="fine", gotemplate=config_map("a: b"))


def children(parent=None):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        if stat(process.name)[1:2] == [str(parent or os.getpid())]:
            with suppress(OSError):
                if b"rendering.sandbox.child" in (process / "cmdline").read_bytes():
                    found.append(int(process.name))
    return found


def stat(pid):
    """The fields of /proc/PID/stat from the state on, or [] if the process is gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return []


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.05)


async def test_a_loop_is_stopped(renderer, monkeypatch):
    monkeypatch.setattr(limits, "RENDER_SECONDS", 1)
    with pytest.raises(RenderError, match="time limit of 1 s"):
        await render(renderer, template(gotemplate=LOOP))
    await until(lambda: not children())


async def test_loops_hold_up_no_other_template(renderer, monkeypatch):
    monkeypatch.setattr(limits, "RENDER_SECONDS", 250)
    looping = template(gotemplate=LOOP)
    loops = [asyncio.create_task(render(renderer, looping)) for _ in range(30)]
    await until(lambda: len(children()) == 4)
    assert await render(renderer, FINE)
    assert not any(loop.done() for loop in loops)
    for loop in loops:
        loop.cancel()
    await until(lambda: len(children()) == 1)


async def test_extra_children_leave_when_idle(renderer, monkeypatch):
    monkeypatch.setattr(pool, "_PATIENCE_SECONDS", 0)
    monkeypatch.setattr(pool, "_IDLE_EXTRA_SECONDS", 0.2)
    renders = asyncio.gather(*(render(renderer, FINE) for _ in range(4)))
    await until(lambda: len(children()) > 2 or renders.done())
    await renders
    await until(lambda: len(children()) == 2)


@pytest.mark.parametrize(
    "spec, problem",
    [
        ({"gotemplate": '{{ repeat 900000000 "x" | len }}'}, "512 MiB"),
        ({"gotemplate": '{{ $s := "x" }}{{ range 40 }}{{ $s = print $s $s }}{{ end }}'}, "512 MiB"),
        ({"jinja2": "{{ ('x' * 900000000) | length }}"}, "512 MiB"),
        ({"gotemplate": '{{ range 17 }}{{ repeat 1048576 "x" }}{{ end }}'}, "16 MiB"),
        ({"gotemplate": '{{ repeat 9000000 "é" }}'}, "16 MiB"),
        ({"jinja2": "{% for _ in range(17) %}{{ 'x' * 2**20 }}{% endfor %}"}, "16 MiB"),
        ({"gotemplate": '{{ $d := dict }}{{ set $d "d" $d | toJson }}'}, "contains itself"),
        ({"gotemplate": '{{ $d := dict }}{{ set $d "d" $d }}'}, "contains itself"),
        ({"gotemplate": '{{ define "a" }}{{ template "a" }}{{ end }}{{ template "a" }}'}, "depth"),
        ({"jinja2": "{% macro a() %}{{ a() }}{% endmacro %}{{ a() }}"}, "nested too deeply"),
        (
            {"gotemplate": "l0: &l0 [x]\n{{ range 40 }}k: &l0 [*l0, *l0]\n{{ end }}"},
            "aliases expand",
        ),
    ],
)
async def test_a_runaway_fails_and_the_next_render_works(renderer, spec, problem):
    with pytest.raises(RenderError, match=problem):
        await render(renderer, template(**spec))
    assert await render(renderer, FINE)


async def test_just_within_the_limits(renderer):
    def many(count):
        item = config_map('a: {{ repeat 8000 "x" }}', name='"c{{ . }}"')
        return template(gotemplate=f"{{{{ range {count} }}}}---\n{item}{{{{ end }}}}")

    assert len(await render(renderer, many(2000))) == 2000
    with pytest.raises(RenderError, match="more than 2,000 objects"):
        await render(renderer, many(2001))


async def test_children_start_late_stay_small_and_see_no_credentials(renderer, monkeypatch):
    monkeypatch.setenv("TEMPORAL_API_KEY", "operator-only")
    assert children() == []
    await render(renderer, FINE)
    await render(renderer, template(jinja2=""))
    [child] = children()
    assert b"operator-only" not in Path(f"/proc/{child}/environ").read_bytes()
    libraries = Path(f"/proc/{child}/maps").read_text()
    assert not any(name in libraries for name in ("pydantic", "temporalio", "aiohttp"))


async def test_a_killed_child_is_replaced(renderer):
    await render(renderer, FINE)
    os.kill(children()[0], signal.SIGKILL)
    assert await render(renderer, FINE)


async def test_a_busy_child_dies_with_its_parent():
    script = f"""
import asyncio
from rendering.sandbox.pool import Pool
async def main():
    pool = Pool(1)
    job = dict(field="gotemplate", source={LOOP!r}, context=dict(parameters=dict()), distrusted=[])
    await pool.run("check", job, seconds=250, owner="")
    print("ready", flush=True)
    await pool.run("render", job, seconds=250, owner="")
asyncio.run(main())
"""
    parent = await asyncio.create_subprocess_exec(
        sys.executable, "-c", script, stdout=asyncio.subprocess.PIPE
    )
    try:
        assert await parent.stdout.readline() == b"ready\n"
        [child] = children(parent.pid)
        await until(lambda: stat(child)[0] == "R")
    finally:
        parent.kill()
        await parent.wait()
    await until(lambda: stat(child)[:1] in ([], ["Z"]))
