"""`rollout status`: the stages as bars, once or until the rollout ends."""

import asyncio
import sys
from collections.abc import Iterator
from contextlib import suppress

import typer

from crds.refs import ObjectRef
from crds.rollout import Phase, RolloutStatus, StageStatus
from kube.client import Client
from kube.errors import Unavailable
from template_operator import terminal
from template_operator.durations import timeout_seconds
from template_operator.errors import CommandError
from template_operator.inspection.instances import Scope
from template_operator.rollouts.subjects import (
    read_current,
    read_subject,
    rollout_of,
    subject_ref,
)

_BAR = 24
_LOOK_EVERY = 0.3


async def show_status(
    scope: Scope, argument: str, *, watch: bool, timeout: str | None, as_json: bool
) -> None:
    seconds = timeout_seconds(timeout) if timeout else 0
    async with scope.connect() as (kube, namespace):
        ref = subject_ref(namespace, argument)
        if watch or timeout:
            try:
                async with asyncio.timeout(seconds or None):
                    status = await follow(kube, ref, quiet=as_json)
            except TimeoutError:
                raise CommandError(f"the rollout has not ended within {timeout}") from None
        else:
            _, status = await read_current(kube, ref)
            terminal.show([] if as_json else as_lines(status))
    if as_json:
        terminal.show_json(status.to_json())
    if (watch or timeout) and status.phase != Phase.COMPLETE:
        raise typer.Exit(1)


async def follow(kube: Client, ref: ObjectRef, *, quiet: bool = False) -> RolloutStatus:
    """Until it has completed or stalled. A terminal is redrawn, and a log gets each new state."""
    screen, said, status = terminal.Screen(), "", None
    while True:
        with suppress(Unavailable):
            status = rollout_of(await read_subject(kube, ref))
        has_ended = status is not None and bool(status.is_stalled or not status.is_under_way)
        if status and not quiet:
            if has_ended or sys.stdout.isatty():
                screen.draw(as_lines(status))
            elif said != _headline(status):
                terminal.show([said := _headline(status)])
        if status and has_ended:
            return status
        await asyncio.sleep(_LOOK_EVERY)


def as_lines(status: RolloutStatus) -> Iterator[str]:
    stable = f" ({status.stable_revision or 'none'} is stable)" * (status.phase != Phase.COMPLETE)
    yield f"Revision {status.revision}: {status.phase}{stable}"
    if tried := status.preflight:
        yield (
            f"Preflight of {terminal.counted(tried.instances, 'instance')}: {tried.created} objects"
            f" to create, {tried.changed} to change, {tried.deleted} to delete"
        ) + f", {tried.failing_already} failing already" * bool(tried.failing_already)
        if tried.unchecked:
            yield f"  It can't tell for {tried.unchecked} until hooks or earlier waves have run"
        yield from (f"  {each}, which it ignores" for each in tried.dropped_parameters or ())
    yield from terminal.table([_stage_row(stage) for stage in status.stages], indent="  ")
    yield from (f"  {each.summary}" for each in status.analysis or ())
    yield status.message
    if status.failures:
        rows = [(each.instance, each.reason, each.message) for each in status.failures]
        yield from terminal.table([("FAILED", "REASON", "MESSAGE"), *rows], indent="  ")
    if (unlisted := status.failed - len(status.failures)) > 0:
        yield f"  and {unlisted} more"


def _headline(status: RolloutStatus) -> str:
    counts = f"{status.updated} of {status.total} updated, {status.failed} failed"
    counts += f", {status.unhealthy_before} unhealthy before" * bool(status.unhealthy_before)
    waits = f". {status.message}" if status.approval or status.opens_at else ""
    stage = f" at stage {status.stage}" if status.stage else ""
    return f"Revision {status.revision}: {status.phase}{stage}, {counts}{waits}"


def _stage_row(stage: StageStatus) -> tuple[str, str, str]:
    def cells(count: int) -> int:
        return -(-count * _BAR // max(stage.total, 1))

    done = cells(stage.updated + stage.skipped + stage.pinned)
    bar = ("█" * done + "▒" * cells(stage.failed))[:_BAR].ljust(_BAR, "░")
    notes = {"failed": stage.failed, "skipped": stage.skipped, "pinned": stage.pinned}
    notes["unhealthy before"] = stage.unhealthy_before
    said = "".join(f", {count} {note}" for note, count in notes.items() if count)
    return stage.name, bar, f"{stage.updated}/{stage.total}{said}"
