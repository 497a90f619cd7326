"""`reconcile --wait`: asks for passes, and reports how each of them ended."""

import asyncio
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from functools import partial

from activities.runtime.concurrency import each
from activities.store.instance import Instance
from crds.base import Json
from crds.conditions import ConditionType, Reason
from crds.names import AWAITED_SUFFIX, RECONCILE_ANNOTATION, awaited_reconcile
from crds.raw import at
from crds.refs import ObjectRef
from kube.client import Client
from kube.errors import KubeError, Unavailable
from objects.health import condition_of
from objects.ownership import annotations_of
from template_operator import terminal
from template_operator.errors import CommandError
from template_operator.inspection.edits import edit_each, edit_one, nothing_found
from template_operator.inspection.fleet import Choice, Picked
from template_operator.inspection.instances import Scope, refusal

_LOOK_EVERY = 0.3
# A slow answer means a large fleet or a busy server, so the pause grows with it.
_PAUSE_PER_SECOND_READ = 3
_WORTH_A_LIST = 10
_NO_ANSWER = (
    "the operator has not reported on this pass; check that it is running, and that it and its"
    " CRDs are as new as this command"
)


class Result(StrEnum):
    RECONCILED = "reconciled"
    FROZEN = "frozen"
    SUSPENDED = "suspended"
    FAILED = "failed"
    DELETED = "deleted"
    TIMED_OUT = "timed out"


@dataclass
class _Request:
    uid: str
    values: list[str]
    """Our value of the annotation, and those that have replaced it. A pass for any is ours."""
    waits_for: str = ""


def request_patch(*, awaited: bool = False) -> Json:
    value = datetime.now(UTC).isoformat() + AWAITED_SUFFIX * awaited
    return {"metadata": {"annotations": {RECONCILE_ANNOTATION: value}}}


async def reconcile_and_wait(scope: Scope, choice: Choice, seconds: int) -> bool:
    """Tells whether all went well. 0 seconds is no limit."""
    async with scope.connect() as (kube, namespace):
        picked = await choice.pick(kube, namespace)
        if not picked.refs:
            raise CommandError(nothing_found(picked))
        waiter = _Waiter(kube, picked)
        await waiter.ask()
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds or None):
                await waiter.wait()
        return waiter.conclude()


class _Waiter:
    def __init__(self, kube: Client, picked: Picked) -> None:
        self._kube = kube
        self._picked = picked
        self._pending: dict[ObjectRef, _Request] = {}
        self._results: Counter[Result] = Counter()
        self._outage = ""

    async def ask(self) -> None:
        refs = list(dict.fromkeys(self._picked.refs))
        async for ref, edited in edit_each(self._kube, refs, request_patch(awaited=True)):
            if isinstance(edited, CommandError):
                self._end(ref, Result.FAILED, str(edited))
            else:
                value = annotations_of(edited).get(RECONCILE_ANNOTATION, "")
                self._pending[ref] = _Request(edited["metadata"]["uid"], [value])

    async def wait(self) -> None:
        while self._pending:
            began = time.monotonic()
            try:
                await self._look()
                self._outage = ""
            except Unavailable as error:
                self._outage = str(error)
            if self._pending:
                took = 0 if self._outage else time.monotonic() - began
                await asyncio.sleep(max(_LOOK_EVERY, _PAUSE_PER_SECOND_READ * took))

    def conclude(self) -> bool:
        for ref, request in list(self._pending.items()):
            self._end(ref, Result.TIMED_OUT, self._outage or request.waits_for or _NO_ANSWER)
        results, is_selected = self._results, self._picked.listing is not None
        if is_selected or results.total() > 1:
            counts = ", ".join(f"{results[each]} {each}" for each in Result if results[each])
            terminal.show([f"{terminal.counted(results.total(), 'instance')}: {counts}"])
        # One instance that is suspended on purpose must not fail every run over its fleet.
        skipped = {Result.SUSPENDED} if is_selected else set()
        return results.keys() <= {Result.RECONCILED, Result.FROZEN, *skipped}

    async def _look(self) -> None:
        listed: dict[ObjectRef, Json] = {}
        if self._picked.listing and len(self._pending) > _WORTH_A_LIST:
            listed = {ObjectRef.of(raw): raw for raw in await self._kube.list(self._picked.listing)}
        await each(list(self._pending), partial(self._look_at, listed))

    async def _look_at(self, listed: dict[ObjectRef, Json], ref: ObjectRef) -> None:
        """One that the list lacks may only have lost its label."""
        request = self._pending[ref]
        try:
            raw = listed.get(ref) or await self._kube.get_if_exists(ref)
            if raw is None or raw["metadata"]["uid"] != request.uid:
                self._end(ref, Result.DELETED, "it is gone")
            else:
                await self._judge(ref, request, Instance(raw))
        except Unavailable:
            raise
        except (KubeError, CommandError) as error:
            self._end(ref, Result.FAILED, refusal(error))

    async def _judge(self, ref: ObjectRef, request: _Request, instance: Instance) -> None:
        raw = instance.raw
        ready = partial(condition_of, raw, ConditionType.READY)
        phase, problem = at(raw, "status", "phase"), f"{ready('reason')}: {ready('message')}"
        synced = condition_of(raw, ConditionType.SYNCED, "reason")
        if instance.deleting:
            self._end(ref, Result.DELETED, "its deletion has begun, so nothing more is applied")
        elif raw["spec"].get("suspend"):
            self._end(ref, Result.SUSPENDED, "nothing is applied until it is resumed")
        elif at(raw, "status", "observedReconcile") not in request.values:
            await self._keep_asking(ref, request, raw)
        elif synced == Reason.SUSPENDED and phase != "Failed":
            pass  # It has been resumed since, which brings another pass.
        elif phase == "Failed":
            self._end(ref, Result.FAILED, problem)
        elif synced == Reason.AWAITING_TURN:
            self._end(ref, Result.SUSPENDED, "nothing is applied until its turn in the rollout")
        elif phase == "Ready" and synced == Reason.FROZEN:
            self._end(ref, Result.FROZEN, "nothing more is applied while sync.mode is off")
        elif phase == "Ready":
            self._end(ref, Result.RECONCILED)
        elif phase and request.waits_for != problem:
            request.waits_for = problem
            terminal.tell(f"{self._picked.label_of(ref)} waits: {problem}")

    async def _keep_asking(self, ref: ObjectRef, request: _Request, raw: Json) -> None:
        """Someone may have replaced our request before a pass has read it."""
        latest = awaited_reconcile(annotations_of(raw))
        if latest in request.values:
            return
        # An older value may have been put back, and a pass for that proves nothing.
        if latest is None or latest < request.values[0]:
            edited = await edit_one(self._kube, ref, request_patch(awaited=True))
            latest = annotations_of(edited).get(RECONCILE_ANNOTATION, "")
        request.values.append(latest)

    def _end(self, ref: ObjectRef, result: Result, detail: str = "") -> None:
        self._pending.pop(ref, None)
        self._results[result] += 1
        terminal.show([f"{self._picked.label_of(ref)} {result}" + f": {detail}" * bool(detail)])
