"""Time as a rollout counts it: only while the watcher, Temporal and the API server all work."""

import time
from datetime import timedelta

from temporalio import activity
from temporalio.service import RPCError

from activities.runtime.toolbox import Toolbox
from crds.names import LEASE
from crds.refs import ObjectRef
from kube.errors import KubeError
from objects.fields import at

_LOOK_EVERY = 0.5
_OUTAGE_SECONDS = 8  # The watcher renews its Lease every 2.5 s.


class Clock:
    """It moves on with each sign of life. After an outage, all timers start anew."""

    def __init__(self) -> None:
        self.is_needed = False
        """Some timer has been read since the last look."""
        self._alive_at = self._looked_at = time.monotonic()
        self._started: dict[str, float] = {}
        self._paused: dict[str, float] = {}
        self._renewal: object = None

    def seconds_of(self, timer: str) -> float:
        """Starts the timer, unless it runs."""
        self.is_needed = True
        began_at = time.monotonic() - self._paused.pop(timer, 0)
        return self._alive_at - self._started.setdefault(timer, began_at)

    def pause(self, timer: str) -> None:
        if timer in self._started:
            self._paused[timer] = max(self._alive_at - self._started.pop(timer), 0)

    def stop(self, timer: str) -> None:
        self._paused.pop(timer, None)
        self._started.pop(timer, None)

    def sign_of_life(self, now: float) -> None:
        if now - self._alive_at > _OUTAGE_SECONDS:
            self._started.clear()
            self._paused.clear()
        self._alive_at = now

    async def look(self, tools: Toolbox) -> None:
        now = time.monotonic()
        if not self.is_needed or now - self._looked_at < _LOOK_EVERY:
            return
        self.is_needed, self._looked_at = False, now
        ref = ObjectRef("coordination.k8s.io/v1", "Lease", tools.namespace, LEASE)
        try:
            renewal = at(await tools.kube.get_if_exists(ref), "spec", "renewTime")
            known, self._renewal = self._renewal, renewal
            if known not in (None, renewal):
                await activity.client().service_client.check_health(timeout=timedelta(seconds=2))
                self.sign_of_life(now)
        except (KubeError, RPCError):
            self._started.clear()
