"""Runs the cases of the suites."""

import json
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass

from crds.base import Json
from crds.refs import ObjectRef
from rendering.renderer import Renderer
from template_operator.offline.bindings import RenderFailure
from template_operator.offline.render import open_renderer, render_each
from template_operator.testing import assertions, snapshots
from template_operator.testing.format import Case, Expectation
from template_operator.testing.schemas import Schemas
from template_operator.testing.suites import Suite

_LISTED_OBJECTS = 10

Problem = list[str]
"""Its first line says what is wrong, and the others give the actual values."""


@dataclass(frozen=True)
class Result:
    file: str
    name: str
    problems: list[Problem]
    seconds: float


async def run_suites(suites: Sequence[Suite], *, update: bool) -> AsyncIterator[Result]:
    """With `update`, a case that passes otherwise has its snapshot written and not compared."""
    for suite in suites:
        async with open_renderer(suite.charts) as renderer:
            for index, case in enumerate(suite.test.cases):
                began = time.monotonic()
                problems = await _run(renderer, suite, index, update=update)
                yield Result(suite.manifest.file, case.name, problems, time.monotonic() - began)
    if update:
        wanted = {s.snapshot_of(case) for s in suites for case in s.test.cases if case.snapshot}
        for suite in suites:
            snapshots.remove_others(suite.snapshot_of(suite.test.cases[0]).parent, wanted)


async def _run(renderer: Renderer, suite: Suite, index: int, *, update: bool) -> list[Problem]:
    case, where = suite.test.cases[index], suite.manifest.location
    rendered, sources = suite.inputs_of(index)
    try:
        renders = await render_each(renderer, rendered, suite.assumptions_for(case), sources)
    except RenderFailure as failure:
        return list(_unexpected(case, failure))
    if case.expect_failure:
        place = where(["cases", index, "expectFailure"])
        return [[f"{place}: it renders, but should fail with {case.expect_failure}"]]
    objects = renders.objects
    schemas = Schemas([*(each.content for each in (*rendered, *sources)), *objects])
    problems = [[f"{ObjectRef.of(o)}: {text}"] for o in objects for text in schemas.objections(o)]
    for number, expectation in enumerate(case.expect):
        for first, *rest in _unmet(expectation, objects):
            problems.append([f"{where(['cases', index, 'expect', number])}: {first}", *rest])
    if case.snapshot and not update:
        problems += filter(None, [snapshots.differences(suite.snapshot_of(case), objects)])
    elif case.snapshot and not problems:
        snapshots.write(suite.snapshot_of(case), objects)
    return problems


def _unexpected(case: Case, failure: RenderFailure) -> Iterator[Problem]:
    if case.expect_failure is None:
        yield [str(failure)]
    elif failure.reason != case.expect_failure:
        yield [f"it should fail with {case.expect_failure}", str(failure)]
    elif case.expect_message and case.expect_message not in failure.problem:
        yield [f"the message should have {case.expect_message!r} in it", str(failure)]


def _unmet(expectation: Expectation, objects: list[Json]) -> Iterator[Problem]:
    found = list(filter(expectation.match.fits, objects))
    wanted = json.dumps(expectation.match.model_dump(exclude_defaults=True), ensure_ascii=False)
    if expectation.count is None and not found:
        yield [f"no object matches {wanted}; these are rendered:", *_listed(objects)]
    elif expectation.count not in (None, len(found)):
        yield [f"{wanted} matches {len(found)}, not {expectation.count}", *_listed(found)]
    for obj in found if expectation.assertion else ():
        if lines := assertions.objection(str(expectation.assertion), obj):
            yield [f"{ObjectRef.of(obj)}: {lines[0]}", *lines[1:]]


def _listed(objects: list[Json]) -> list[str]:
    more = len(objects) - _LISTED_OBJECTS
    return [str(ObjectRef.of(o)) for o in objects[:_LISTED_OBJECTS]] + [f"and {more} more"] * (
        more > 0
    )
