"""Judges a stage by its metrics. A measurement without a number is evidence for neither side."""

import math
from collections.abc import Iterator

from crds.base import seconds_in
from crds.controls import Metric, MetricStatus, ThresholdRange
from crds.rollout import Phase
from crds.times import timestamp
from objects.digests import digest_of
from rollouts.actions import Measure
from rollouts.approvals import ask_for, is_given
from rollouts.clock import Clock
from rollouts.course import Course, Wait
from rollouts.events import Measured, Measurement
from rollouts.ledger import Progress, Reading, Step

_UNCLEAR_UNTIL_ASKING = 3
_LONGEST_ALTERNATION = 200_000


def metrics_of(progress: Progress) -> dict[str, Metric]:
    """Gives those of the current stage. An edit gives a metric another key, and so a new start."""
    listed = progress.gates[progress.stage].analysis if progress.gates else []
    return {digest_of(progress.stage, each.to_json())[:10]: each for each in listed}


def until_measured(course: Course, clock: Clock) -> Wait | None:
    """Marks the metrics that are due, which `next_measure` then asks for."""
    progress = course.progress
    name = progress.stages[progress.stage][0]
    if is_given(course, approval := f"analysis/{name}"):
        return None
    unfinished = []
    for key, metric in metrics_of(progress).items():
        reading = progress.readings.setdefault(key, Reading(name=metric.name))
        reading.due_at = reading.due_at or clock.now + seconds_in(metric.initial_delay)
        if reading.good < metric.count:
            reading.is_due = clock.has_come(reading.due_at)
            unfinished.append((metric, reading))
    if not unfinished:
        return None
    metric, reading = max(unfinished, key=lambda each: each[1].unclear)
    if not reading.unclear:
        said = f"Stage {name}: {metric.name} has {reading.good} of {metric.count} good measurements"
        return Wait(Phase.ANALYZING, said + _latest(reading))
    why = f"Stage {name} can't be judged by {metric.name}: {reading.message}. It is measured again."
    wait = ask_for(approval, why)
    is_lasting = reading.unclear >= _UNCLEAR_UNTIL_ASKING
    return wait if is_lasting else Wait(Phase.ANALYZING, wait.message, approval)


def start_anew(progress: Progress) -> None:
    """The stage has to pass its gates again. Its failures count to the end."""
    for reading in progress.readings.values():
        if reading.due_at:
            reading.good, reading.unclear, reading.due_at = 0, 0, None
            reading.serial += 1


def update_status(progress: Progress) -> None:
    """Also forgets which metrics were due, so that only a rule that is reached makes them so."""
    keys = metrics_of(progress)
    progress.readings = {key: each for key, each in progress.readings.items() if key in keys}
    for reading in progress.readings.values():
        reading.is_due = False
    if shown := [MetricStatus(**each.model_dump()) for each in progress.readings.values()]:
        progress.status.analysis = shown


def failure(progress: Progress) -> str:
    """Says which metric has failed more often than it may, if one has."""
    for key, metric in metrics_of(progress).items():
        if (reading := progress.readings.get(key)) and reading.failed > metric.failure_limit:
            return (
                f"Revision {progress.revision} has failed the analysis of stage"
                f" {progress.stages[progress.stage][0]}: {metric.name} must be"
                f" {_in_words(metric.threshold_range)}{_latest(reading)}"
            )
    return ""


def next_measure(course: Course) -> Measure | None:
    progress = course.progress
    due = {key: each.serial for key, each in progress.readings.items() if each.is_due}
    if progress.step != Step.STAGES or not due:
        return None
    keys = set(progress.stages[progress.stage][1]).intersection(progress.released)
    members = [course.fleet[key] for key in keys if key in course.fleet]
    namespaces, names = (m.namespace for m in members), (m.name for m in members)
    return Measure(progress.id, tuple(due.items()), _alternation(namespaces), _alternation(names))


def record_measurements(course: Course, measured: Measured) -> None:
    """Ignores those of another try, those that are recorded, and those from before a new start."""
    progress, metrics = course.progress, metrics_of(course.progress)
    for each in measured.measurements if measured.rollout_id == progress.id else ():
        reading = progress.readings.get(each.key)
        if reading and reading.due_at and reading.serial == each.serial and each.key in metrics:
            _count(reading, metrics[each.key], each)
            taken_at = max(measured.taken_at, reading.due_at)
            reading.due_at = taken_at + max(seconds_in(metrics[each.key].interval), 1)
            reading.measured_at, reading.is_due = timestamp(taken_at), False
            reading.serial += 1


def _count(reading: Reading, metric: Metric, measurement: Measurement) -> None:
    numbers, bounds = list(map(float, measurement.values)), metric.threshold_range
    lowest = -math.inf if bounds.min is None else bounds.min
    highest = math.inf if bounds.max is None else bounds.max
    reading.values, reading.message = list(measurement.values), ""
    if any(number < lowest or number > highest for number in numbers):
        reading.failed, reading.unclear = reading.failed + 1, 0
    elif numbers and not any(map(math.isnan, numbers)):
        reading.good, reading.unclear = reading.good + 1, 0
    else:
        reading.unclear += 1
        reading.message = (
            measurement.trouble or f"the query gives {'NaN' if numbers else 'no series'}"
        )


def _latest(reading: Reading) -> str:
    return f", and was last {', '.join(reading.values)}." if reading.values else "."


def _in_words(bounds: ThresholdRange) -> str:
    parts = {"at least": bounds.min, "at most": bounds.max}
    return " and ".join(f"{word} {each:g}" for word, each in parts.items() if each is not None)


def _alternation(names: Iterator[str]) -> str:
    """Returns a pattern that needs no escaping in PromQL, or nothing if it is too long."""
    pattern = "|".join(sorted(set(names))).replace(".", "[.]")
    return pattern if len(pattern) <= _LONGEST_ALTERNATION else ""
