"""Works out when a rollout's windows are open, and holds the turns back until then."""

import math
from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple, Self
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from crds.base import seconds_in
from crds.controls import Window
from crds.rollout import Phase, Rollout
from crds.times import timestamp
from rollouts.approvals import NOW, is_given
from rollouts.clock import Clock
from rollouts.course import Course, Wait

_DAY = 86400
_HORIZON = 5 * 366 * _DAY
_MOST_LOOKS = 2000  # This bounds the cost of windows that follow each other without a gap.
_NEVER = "do not open within five years, or within 2,000 spans"
_CRON_FIELDS = 5


class _Recurring(NamedTuple):
    allows: bool
    schedule: str
    seconds: int
    zone: str

    @classmethod
    def of(cls, window: Window) -> Self:
        allows = window.kind == "allow"
        return cls(allows, window.schedule, seconds_in(window.duration), window.time_zone)

    def start_after(self, moment: float) -> float:
        """In the hour that comes twice, the library begins with a start from the first time."""
        starts = (each.timestamp() for each in CronSim(self.schedule, self._local(moment)))
        return next((start for start in starts if start > moment), math.inf)

    def end_of_span_at(self, moment: float) -> float | None:
        """Returns None if no span covers the moment. A span lasts as long in any season."""
        if (first := self.start_after(moment - self.seconds)) > moment:
            return None
        last = next(CronSim(self.schedule, self._local(moment + 1), reverse=True)).timestamp()
        return (last if first <= last <= moment else first) + self.seconds

    def _local(self, moment: float) -> datetime:
        return datetime.fromtimestamp(int(moment), ZoneInfo(self.zone))


_Calendar = tuple[_Recurring, ...]


def _calendar(windows: Sequence[Window]) -> _Calendar:
    return tuple(map(_Recurring.of, windows))


def why_invalid(rollout: Rollout, now: float) -> str:
    """Names the first list of windows that can't be read or never opens, if there is one."""
    lists = {"windows": rollout.windows}
    lists |= {f"stages[{n}].windows": s.windows or [] for n, s in enumerate(rollout.stages)}
    for field, windows in lists.items():
        if problem := _problem(_calendar(windows), now // _DAY * _DAY):
            return f"spec.rollout.{field}{problem}"
    return ""


def while_invalid(course: Course, phase: Phase) -> Wait | None:
    problem = why_invalid(course.rollout, course.report.taken_at)
    return Wait(phase, f"Nobody gets a turn: {problem}.", is_stalled=True) if problem else None


def until_open(course: Course, clock: Clock) -> Wait | None:
    """A report may be hours old after an outage, so this goes by the time of the decision too."""
    progress = course.progress
    if is_given(course, NOW):
        return None
    own = progress.gates[progress.stage].windows or [None]
    calendars = [_calendar(course.rollout.windows if each is None else each) for each in own]
    moment, name = max(clock.now, course.settings.decided_at), progress.stages[progress.stage][0]
    # A gate keeps the windows of a stage that is gone, even if they were invalid.
    is_valid = not any(_problem(each, moment // _DAY * _DAY) for each in calendars)
    if (opening := _next_opening(calendars, moment) if is_valid else None) == moment:
        return None
    way_out = "To go on now, run: template-operator rollout approve --now."
    if opening is None:
        message = f"The windows of stage {name} {_NEVER}. {way_out}"
        return Wait(Phase.WAITING_FOR_WINDOW, message, is_stalled=True)
    clock.has_come(clock.now + opening - moment)
    message = f"Stage {name} gives no turn until {timestamp(opening)}. {way_out}"
    return Wait(Phase.WAITING_FOR_WINDOW, message, opens_at=timestamp(opening))


def _next_opening(calendars: Sequence[_Calendar], moment: float) -> float | None:
    """Returns the first time from `moment` on at which all are open."""
    latest = moment + _HORIZON
    for _ in range(_MOST_LOOKS // max(sum(map(len, calendars)), 1)):
        earliest = max((_closed_until(each, moment) for each in calendars), default=moment)
        if earliest == moment or earliest > latest:
            return moment if earliest == moment else None
        moment = earliest
    return None


def _closed_until(calendar: _Calendar, moment: float) -> float:
    """Returns the moment itself if it is open."""
    ends = [each.end_of_span_at(moment) or moment for each in calendar if not each.allows]
    allowing = [each for each in calendar if each.allows]
    if allowing and not any(each.end_of_span_at(moment) for each in allowing):
        ends.append(min(each.start_after(moment) for each in allowing))
    return max(ends, default=moment)


@lru_cache(maxsize=1024)
def _problem(calendar: _Calendar, day: float) -> str:
    for index, window in enumerate(calendar):
        if window.zone not in _zones():
            return f"[{index}].timeZone {window.zone!r} is no IANA name, such as Europe/Berlin"
        if not window.seconds:
            return f"[{index}].duration must be more than zero"
        if len(window.schedule.split()) != _CRON_FIELDS:
            return f"[{index}].schedule needs the five fields of cron"
        try:
            window.start_after(day)
        except CronSimError as error:
            return f"[{index}].schedule is invalid: {error}"
    return "" if _next_opening([calendar], day) is not None else f" {_NEVER}"


_zones = lru_cache(maxsize=1)(available_timezones)
