"""Binds each step's name to its code."""

from collections.abc import Callable
from functools import partial
from typing import Any

from activities import contracts
from activities.apply import apply
from activities.check_template import check_template
from activities.cleanup import finalize, prune
from activities.observe import observe
from activities.render import RenderCache, render
from activities.runtime import as_activity
from activities.toolbox import Toolbox


def all_activities(tools: Toolbox) -> list[Callable[..., Any]]:
    cache = RenderCache()
    return [
        as_activity(contracts.RENDER, partial(render, tools, cache)),
        as_activity(contracts.APPLY, partial(apply, tools, cache)),
        as_activity(contracts.OBSERVE, partial(observe, tools)),
        as_activity(contracts.PRUNE, partial(prune, tools)),
        as_activity(contracts.FINALIZE, partial(finalize, tools)),
        as_activity(contracts.CHECK_TEMPLATE, partial(check_template, tools)),
    ]
