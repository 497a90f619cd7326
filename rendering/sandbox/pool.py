"""The processes that render: a few that stay, and more for as long as some jobs run long."""

import asyncio
from dataclasses import dataclass
from functools import partial
from typing import Any

from rendering.sandbox.jobs import Program, engine_of
from rendering.sandbox.memory_budget import Claim, MemoryBudget
from rendering.sandbox.process import Died, Process, Reply, encode
from rendering.sandbox.shares import Quotas, Shares, Ticket

# A job that has run this long is overdue: it gets less CPU, and another job may start beside it.
_PATIENCE_SECONDS = 0.5
_EXTRA_PROCESSES = 8
_IDLE_EXTRA_SECONDS = 5.0


@dataclass(eq=False)
class _Child:
    process: Process
    used: bool = False
    demoted_by: Ticket | None = None
    """The overdue job for which the process's priority was lowered."""


class Pool:
    def __init__(self, processes: int, memory_limit: int | None = None) -> None:
        self._memory = MemoryBudget(memory_limit)
        self._size = processes
        self._most = processes + _EXTRA_PROCESSES
        self._shares = Shares(
            Quotas(
                total=self._most,
                active=processes,
                shared=processes + _EXTRA_PROCESSES // 2,
                per_namespace=processes + 2,
                per_template=processes + 1,
            )
        )
        self._engines: set[str] = set()
        self._idle: list[_Child] = []
        self._living: set[_Child] = set()
        self._exits: set[asyncio.Task[None]] = set()
        self._trim_timer: asyncio.TimerHandle | None = None

    async def run(
        self, name: str, job: Program, *, seconds: int, owner: str, namespace: str = ""
    ) -> Any:
        """The job's result, or its Fault. It counts against `namespace` and Template `owner`."""
        engine = engine_of(job)
        self._engines.add(engine)
        async with self._shares.place(namespace, owner) as ticket:
            request = await encode(name, job, seconds)
            attempt = partial(self._attempt, ticket, engine, request, seconds)
            try:
                reply = await attempt(self._take(ticket), Claim(is_spared=False))
            except Died:
                # It may have been killed for no fault of this job: while idle, or to free memory.
                async with self._memory.second_try:
                    reply = await attempt(self._start(), Claim(is_spared=True))
        return reply.unwrap()

    async def close(self) -> None:
        if self._trim_timer is not None:
            self._trim_timer.cancel()
        for child in list(self._living):
            self._stop(child)
        await asyncio.gather(*self._exits)

    async def _attempt(
        self, ticket: Ticket, engine: str, request: bytes, seconds: int, child: _Child, claim: Claim
    ) -> Reply:
        child.used, reusable = True, False
        try:
            if self._shares.is_heavy(ticket):
                self._keep_a_spare()
            await child.process.prepare(engine)
            loop = asyncio.get_running_loop()
            timer = loop.call_later(_PATIENCE_SECONDS, self._demote, child, ticket)
            try:
                with self._memory.watching(child.process, claim):
                    reply = await child.process.ask(request, seconds)
            finally:
                timer.cancel()
            # A process with low priority is kept only while its jobs go on being slow.
            is_sound = not (reply.retire or claim.was_stopped)
            reusable = is_sound and child.demoted_by in (None, ticket)
            return reply
        finally:
            if reusable and child in self._living:
                self._idle.append(child)
                self._schedule_trim()
            else:
                self._stop(child)

    def _take(self, ticket: Ticket) -> _Child:
        """An idle child if one is suitable, else a new one."""
        suitable = [child for child in self._idle if _was_demoted_for(child, ticket)]
        if not suitable:
            suitable = [child for child in self._idle if child.demoted_by is None]
            if len(suitable) == 1 and self._shares.is_heavy(ticket):
                suitable = []  # The last one is the other namespaces' spare.
        if not suitable:
            return self._start()
        # Last in, first out: the same few children do the work, and the extras can be trimmed.
        self._idle.remove(suitable[-1])
        return suitable[-1]

    def _demote(self, child: _Child, ticket: Ticket) -> None:
        if child in self._living:
            child.demoted_by = ticket
            child.process.lower_priority()
            self._shares.mark_overdue(ticket)
            self._keep_a_spare()

    def _keep_a_spare(self) -> None:
        """Starting a child takes far longer than a common render, so one is started ahead."""
        if all(child.demoted_by for child in self._idle) and len(self._living) < self._most:
            self._idle.insert(0, self._start(self._engines))
            self._schedule_trim()

    def _start(self, engines: set[str] | None = None) -> _Child:
        if len(self._living) >= self._most and self._idle:
            self._stop(min(self._idle, key=lambda child: child.demoted_by is None))
        child = _Child(Process(engines or ()))
        self._living.add(child)
        return child

    def _stop(self, child: _Child) -> None:
        if child in self._idle:
            self._idle.remove(child)
        if child in self._living:
            self._living.remove(child)
            exit_ = asyncio.create_task(child.process.stop())
            self._exits.add(exit_)
            exit_.add_done_callback(self._exits.discard)

    def _schedule_trim(self) -> None:
        surplus = len(self._idle) > self._size or not all(child.used for child in self._idle)
        if surplus and self._trim_timer is None:
            loop = asyncio.get_running_loop()
            self._trim_timer = loop.call_later(_IDLE_EXTRA_SECONDS, self._trim)

    def _trim(self) -> None:
        self._trim_timer = None
        if not self._shares.under_pressure:
            for spare in [child for child in self._idle if not child.used]:
                self._stop(spare)
        demoted_first = sorted(self._idle, key=lambda child: child.demoted_by is None)
        for child in demoted_first[: -self._size]:
            self._stop(child)
        self._schedule_trim()


def _was_demoted_for(child: _Child, ticket: Ticket) -> bool:
    slow = child.demoted_by
    return slow is not None and (
        slow.namespace == ticket.namespace or slow.template == ticket.template
    )
