"""Renders a Go or Jinja2 template, with the generated values that its objects already have."""

from activities.inputs.rendered import Render, Rendering, with_marks


async def render_program(rendering: Rendering) -> Render:
    """Raises Failure."""
    if saved := await rendering.saved_if_current():
        return saved
    settled = await rendering.settle(rendering.history, rendering.live_values.read)
    marked = with_marks(settled.objects, set(settled.with_random_values).__contains__)
    return Render(await rendering.prepare(marked), generated=settled.memory)
