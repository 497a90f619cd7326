"""A template that runs away fails alone, and no process is left behind."""

import asyncio
import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from rendering import limits
from rendering.errors import RenderError
from rendering.sandbox import pool, process
from tests.rendering.builders import config_map, instance, render, template
from tests.support.helm_repositories import HttpRepository, package_chart

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

LOOP = "{{ range 1000000000000 }}{{ end }}"
FINE = template(name="fine", gotemplate=config_map("a: b"))


def children(parent=None):
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        if stat(entry.name)[1:2] == [str(parent or os.getpid())]:
            with suppress(OSError):
                if b"rendering.sandbox.child" in (entry / "cmdline").read_bytes():
                    found.append(int(entry.name))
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


async def test_a_pause_of_the_worker_is_not_the_templates_time(renderer, monkeypatch):
    async def paused_meanwhile(*arguments):
        exchanging = asyncio.create_task(exchange(*arguments))
        await asyncio.sleep(0)
        time.sleep(3.1)
        await asyncio.sleep(0.01)
        return await exchanging

    await render(renderer, FINE)
    exchange = process._exchange
    monkeypatch.setattr(process, "_exchange", paused_meanwhile)
    monkeypatch.setattr(limits, "RENDER_SECONDS", 3)
    assert (await render(renderer, FINE))[0]["data"] == {"a": "b"}


@pytest.fixture
async def starved(renderer, monkeypatch):
    """A child that gets no CPU until it is sent SIGCONT."""
    await render(renderer, FINE)
    [child] = children()
    os.kill(child, signal.SIGSTOP)
    monkeypatch.setattr(limits, "RENDER_SECONDS", 1)
    return child


async def test_waiting_for_a_core_is_not_the_templates_time(renderer, starved):
    asyncio.get_running_loop().call_later(2, os.kill, starved, signal.SIGCONT)
    assert (await render(renderer, FINE))[0]["data"] == {"a": "b"}


async def test_a_render_does_not_wait_for_a_core_without_end(renderer, starved, monkeypatch):
    monkeypatch.setattr(limits, "HELM_SECONDS", 2)
    with pytest.raises(RenderError, match="time limit"):
        await render(renderer, FINE)


def niceness(pid):
    return int(stat(pid)[16]) if stat(pid) else None


def demoted():
    return [pid for pid in children() if niceness(pid) not in (None, niceness(os.getpid()))]


def instance_in(namespace):
    bound = instance()
    bound.metadata.namespace = namespace
    return bound


@pytest.fixture
async def start_loop(renderer, monkeypatch):
    """Starts a render that outlasts the test, so whatever waits for it never ends."""
    monkeypatch.setattr(limits, "RENDER_SECONDS", 1000)
    loops = []

    def start(name="web", namespace="team"):
        looping = template(name, gotemplate=LOOP)
        loops.append(asyncio.create_task(render(renderer, looping, instance_in(namespace))))

    yield start
    assert not any(loop.done() for loop in loops)
    for loop in loops:
        loop.cancel()
    await asyncio.gather(*loops, return_exceptions=True)


async def test_loops_hold_up_no_other_template(renderer, start_loop):
    for _ in range(30):
        start_loop()
    await until(lambda: len(demoted()) == 3)
    assert await render(renderer, FINE)


async def test_a_namespace_of_loops_leaves_others_a_warm_child(renderer, start_loop, monkeypatch):
    for number in range(30):
        start_loop(f"loop{number}")
    await until(lambda: len(demoted()) == 4 and len(children()) == 5)
    monkeypatch.setattr(pool, "_PATIENCE_SECONDS", 1000)
    before = children()
    assert await render(renderer, FINE, instance_in("other"))
    assert children() == before


async def test_one_template_in_many_namespaces_leaves_room(renderer, start_loop):
    for number in range(30):
        start_loop(namespace=f"team{number}")
    await until(lambda: len(demoted()) == 6)
    assert await render(renderer, FINE, instance_in("other"))
    assert len(demoted()) <= 7


async def test_a_hanging_repository_holds_up_nobody_else(renderer, tmp_path, monkeypatch):
    def with_chart(namespace, name, chart):
        source = template(name, helm={"chart": chart})
        source.metadata.namespace = namespace
        return source

    monkeypatch.setattr(limits, "HELM_SECONDS", 1000)
    connections = []
    silent = await asyncio.start_server(lambda _, peer: connections.append(peer), "127.0.0.1", 0)
    url = f"http://127.0.0.1:{silent.sockets[0].getsockname()[1]}"
    with HttpRepository() as working:
        working.add(package_chart(tmp_path, "app", {"values.yaml": ""}))
        charts = [
            {"repository": {"url": f"{url}/{number}", "name": "app", "version": "1.0.0"}}
            for number in range(12)
        ]
        # The last one is the chart that the other namespace wants, queued behind the rest.
        pulls = [
            asyncio.create_task(renderer.fetch_chart(with_chart("bad", f"t{n}", chart), None))
            for n, chart in enumerate([*charts, working.chart("app")])
        ]
        await until(lambda: len(connections) >= 2)
        async with asyncio.timeout(60):
            await renderer.fetch_chart(with_chart("good", "t", working.chart("app")), None)
            assert await render(renderer, FINE)
    assert len(connections) == 2
    assert not any(pull.done() for pull in pulls[:-1])
    for pull in pulls:
        pull.cancel()
    silent.close()
    for connection in connections:
        connection.close()


async def test_extra_children_leave_when_idle(renderer, monkeypatch):
    monkeypatch.setattr(pool, "_PATIENCE_SECONDS", 0)
    monkeypatch.setattr(pool, "_IDLE_EXTRA_SECONDS", 0.2)
    seen = set()
    renders = asyncio.gather(*(render(renderer, FINE) for _ in range(4)))
    await until(lambda: seen.update(children()) or len(seen) > 2)
    assert all(await renders)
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
