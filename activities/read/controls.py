"""Checks the windows and the metrics of a rollout, as far as its schema can't."""

import asyncio
import math
import time

from crds.conditions import Reason
from crds.refs import Subject
from crds.rollout import Rollout
from rendering.errors import RenderError
from rendering.renderer import Renderer
from rollouts.windows import why_invalid

_A_STAGE = {"stage": {"namespaces": "trial", "instances": "trial"}, "revision": 1}


async def check_controls(renderer: Renderer, owner: Subject, rollout: Rollout | None) -> None:
    """Raises RenderError."""
    if rollout is None:
        return
    if problem := await asyncio.to_thread(why_invalid, rollout, time.time()):
        raise RenderError(Reason.VALIDATION_FAILED, problem)
    for stage, metric in ((s, each) for s in rollout.stages for each in s.analysis):
        about, bounds = f"the metric {metric.name} of stage {stage.name}", metric.threshold_range
        if bounds.min is not None and bounds.min > (math.inf if bounds.max is None else bounds.max):
            raise RenderError(Reason.VALIDATION_FAILED, f"{about} has a min above its max")
        try:
            await renderer.render_query(metric.prometheus.query, _A_STAGE, owner)
        except RenderError as error:
            raise RenderError(Reason.VALIDATION_FAILED, f"{about}: {error.message}") from None
