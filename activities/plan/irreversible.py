"""Plans the return of an object to the stable revision when the API server refuses part of it.

A claim that has grown can't shrink, and a Job can't be changed. Such fields keep their live
values, so that one object does not hold up the rollback of all others.
"""

import re
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from dataclasses import replace

from activities.plan.decisions import Decision, Leave, Wanted
from crds.base import Json
from crds.instance import WHOLE_OBJECT
from crds.raw import at
from kube.errors import Invalid, Rejected
from objects.ownership import ignored_but_ours

_MOST_FIELDS = 16


async def as_far_as_possible(
    wanted: Wanted, live: Json, refusal: Rejected, dry_run: Callable[[Wanted], Awaitable[Decision]]
) -> Decision:
    """Keeps as few fields as the dry runs allow, or else the whole object. Raises an outage."""
    refused = refusal.fields if isinstance(refusal, Invalid) else []
    paths = list(dict.fromkeys(p for field in refused for p in _changes(wanted, live, field)))
    try:
        decision = await dry_run(_keeping(wanted, paths))
    except Rejected:
        return Leave(replace(wanted, kept_fields=[WHOLE_OBJECT]), live)
    # A refusal may name all of `spec`, though most of that can go back.
    for path in paths[:_MOST_FIELDS] if len(paths) > 1 else ():
        with suppress(Rejected):
            fewer = [each for each in decision.wanted.kept_fields if each != path]
            decision = await dry_run(_keeping(wanted, fewer))
    return decision


def _keeping(wanted: Wanted, paths: list[str]) -> Wanted:
    return replace(wanted, ignored=[*wanted.ignored, *paths], kept_fields=paths)


def _changes(wanted: Wanted, live: Json, field: str) -> Iterator[str]:
    """Yields the paths at or below the field that the apply would change. A list is one value."""
    waiting = [[step for step in field.partition("[")[0].split(".") if step]]
    while waiting:
        steps = waiting.pop()
        ours, theirs = at(wanted.manifest, *steps), at(live, *steps)
        path = ".".join(re.sub(r"([.\[\]\\])", r"\\\1", step) for step in steps)
        if not steps or ours == theirs or (ours is None and not ignored_but_ours(live, [path])):
            continue
        if isinstance(ours, dict) and isinstance(theirs, dict):
            waiting += ([*steps, key] for key in sorted({*ours, *theirs}, reverse=True) if key)
        else:
            yield path
